package config

import (
	"fmt"
	"io/fs"
	"path"
	"strings"

	"meshup/assets"
	"meshup/engine/problem"
	"meshup/engine/yamldoc"
)

// Starter is a ready-made config.
type Starter struct{ Name, Summary string }

// Starters lists the ready-made configs by name.
func Starters() []Starter {
	var starters []Starter
	names, _ := fs.Glob(assets.Starters, "starters/*.yaml") // the pattern is valid
	for _, name := range names {
		data, _ := assets.Starters.ReadFile(name)
		first, _, _ := strings.Cut(string(data), "\n")
		starters = append(starters, Starter{strings.TrimSuffix(path.Base(name), ".yaml"), strings.TrimPrefix(first, "# ")})
	}
	return starters
}

// FromStarter returns a ready-made config, to be saved at file.
func FromStarter(name, file string) (*Config, error) {
	data, err := assets.Starters.ReadFile("starters/" + name + ".yaml")
	if err != nil {
		var names []string
		for _, starter := range Starters() {
			names = append(names, starter.Name)
		}
		return nil, problem.Problem{
			Object: "--preset",
			Cause:  fmt.Sprintf("there is no starter config %q", name),
			Next:   "choose one of: " + strings.Join(names, ", "),
		}
	}
	doc, err := yamldoc.Parse(file, append([]byte(header), data...))
	return fresh(doc, file), err
}
