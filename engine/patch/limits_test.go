package patch

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPatchWhoseAliasesExplodeIsRefused(t *testing.T) {
	bomb := "{a0: &a0 [x]"
	for level := 1; level <= 9; level++ {
		bomb += fmt.Sprintf(", a%d: &a%[1]d [%s]", level, strings.Repeat(fmt.Sprintf("*a%d, ", level-1), 9))
	}
	bomb += "}"

	for text, want := range map[string]string{
		"spec: " + bomb:                              "aliases expand past the limit of 4 MiB",
		"spec: {}\n---\nspec: " + bomb:               "on its line 3, aliases expand past",
		"- {op: add, path: /a, value: " + bomb + "}": "aliases expand past",
		"spec: &loop {a: *loop}":                     "nested deeper than",
	} {
		p := Patch{Text: text, Target: &Target{Kind: "Deployment"}}
		_, problems := Transform{Patches: []Patch{p}}.Apply(workloads(t))
		assert.Contains(t, problems.Error(), want)
		assert.Empty(t, p.Hits(workloads(t)))
		assert.Empty(t, p.Secrets())
	}
}
