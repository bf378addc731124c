package problem

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var repository = os.DirFS("../..")

func captured(pattern *regexp.Regexp, text string) (names []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

func TestAcceptTakesTheChecksThatAreDocumented(t *testing.T) {
	page, err := fs.ReadFile(repository, "docs/safety.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "## Named checks")
	section, _, _ = strings.Cut(section, "\n## ")
	assert.ElementsMatch(t, checkNames, captured(regexp.MustCompile("(?m)^\\| `([a-z-]+)` "), section))
}

func TestAcceptTakesTheChecksThatAreDeclared(t *testing.T) {
	declarations := map[string]*regexp.Regexp{
		".go":   regexp.MustCompile(`problem\.Check = "(.*)"`),
		".yaml": regexp.MustCompile(`(?m)^ +check: (\S+)$`),
	}
	var declared []string
	for _, folder := range []string{"engine", "presets", "assets/upgrades"} {
		require.NoError(t, fs.WalkDir(repository, folder, func(name string, _ fs.DirEntry, err error) error {
			pattern := declarations[path.Ext(name)]
			if err != nil || pattern == nil {
				return err
			}
			source, err := fs.ReadFile(repository, name)
			declared = append(declared, captured(pattern, string(source))...)
			return err
		}))
	}
	assert.Subset(t, checkNames, declared)
	assert.Subset(t, declared, checkNames)
}
