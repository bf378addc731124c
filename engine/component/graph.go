package component

import (
	"fmt"
	"slices"
	"strings"

	"meshup/engine/problem"
)

// Sort orders components so that each follows its needs, and otherwise keeps
// their order. It reports repeated names, unknown needs and cycles.
func Sort(components []Component) ([]Component, problem.List) {
	var problems problem.List
	refuse := func(c Component, cause, next string) {
		problems = append(problems, problem.Problem{At: c.At, Object: c.Name, Cause: cause, Next: next})
	}
	byName, releases := map[string]Component{}, map[string]string{}
	var names []string
	for _, c := range components {
		if _, taken := byName[c.Name]; taken {
			refuse(c, "two components have this name", "rename one of them")
			continue
		}
		byName[c.Name] = c
		names = append(names, c.Name)
		if c.Release != nil {
			key := c.Release.Namespace + "/" + c.Release.Name
			if other, taken := releases[key]; taken {
				refuse(c, fmt.Sprintf("release %s is also that of %s", key, other), "give one of them another releaseName or namespace")
			}
			releases[key] = c.Name
		}
	}

	var sorted []Component
	placed := map[string]bool{}
	var visit func(c Component, path []string)
	visit = func(c Component, path []string) {
		if start := slices.Index(path, c.Name); start >= 0 {
			refuse(c, "needs form a cycle: "+strings.Join(append(path[start:], c.Name), " → "), "remove one of these needs")
			return
		}
		if placed[c.Name] {
			return
		}
		for _, name := range c.Needs {
			if need, ok := byName[name]; ok {
				visit(need, append(slices.Clip(path), c.Name))
			} else if near := problem.Nearest(name, names); near != "" {
				refuse(c, fmt.Sprintf("needs %q, which is not in this file", name), fmt.Sprintf("did you mean %q?", near))
			} else {
				refuse(c, fmt.Sprintf("needs %q, which is not in this file", name), "name one of: "+strings.Join(names, ", "))
			}
		}
		placed[c.Name] = true
		sorted = append(sorted, c)
	}
	for _, name := range names {
		visit(byName[name], nil)
	}
	return sorted, problems
}
