package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/config"
	"meshup/presets/ops/opstest"
)

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		assert.Contains(t, cmd.Example, cmd.CommandPath())
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check((&app{}).rootCommand())
}

func TestCompletion(t *testing.T) {
	s := newShell(t, opstest.Shared(t))
	s.Chart("note", "1.0.0", map[string]string{"c.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}"})
	s.Do(s.Config("releases: [{name: note, chart: ./note}]"))
	for line, wanted := range map[string]string{
		"status --context s": "sandbox\n",
		"init --preset i":    "istio-minimal\t",
		"canary start 1":     "1.30.3\n",
		"uninstall n":        "note\n",
		"restart k":          "kube-system\n",
	} {
		out, _ := s.meshup(0, "__complete "+line)
		assert.Contains(t, out, wanted, line)
	}
	out, _ := s.meshup(0, "__complete uninstall note n")
	assert.NotContains(t, out, "note")
}

func TestAWrittenFileNamesASchemaThatIsBesideIt(t *testing.T) {
	s := newShell(t, opstest.Shared(t))
	s.meshup(0, "init --preset istio-minimal")
	file, err := os.ReadFile("meshup.yaml")
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(string(file), "# yaml-language-server: $schema=./meshup.schema.json\n"))
	saved, err := os.ReadFile(config.SchemaFile)
	require.NoError(t, err)
	printed, _ := s.meshup(0, "schema")
	assert.Equal(t, printed, string(saved))
}

func TestAMirrorServesWithNothingElse(t *testing.T) {
	s := newShell(t, opstest.NewUserWithCharts(t, sandboxtest.Shared(t)))
	s.Config("imageRegistry: registry.example.com\nistio: {mode: ambient}\naddons: {fission: {}}")
	images, _ := s.meshup(0, "mirror carried")
	for _, image := range []string{
		"docker.io/istio/proxyv2:1.30.3-distroless registry.example.com/istio/proxyv2:1.30.3-distroless",
		"/istio/ztunnel:",
		"/fission/fetcher:",
	} {
		assert.Contains(t, images, image)
	}
	whole, _ := s.meshup(0, "plan")

	// Any address that the folder lacks is an error, so the plan that comes back needs no other.
	t.Setenv("MESHUP_CACHE_DIR", t.TempDir())
	carried, _ := s.meshup(0, "plan --mirror carried")
	assert.Equal(t, whole, carried)
	archives, err := filepath.Glob("carried/*/*/*/istiod-*.tgz")
	require.NoError(t, err)
	assert.Len(t, archives, 1)
}

func TestAMistakeOnTheCommandLineNamesItsRemedy(t *testing.T) {
	for line, want := range map[string]string{
		"aply":           "error: meshup: has no command \"aply\"\n  next: did you mean \"apply\"?\n",
		"canary promot":  "error: meshup canary: has no command \"promot\"\n  next: did you mean \"promote\"?\n",
		"canary start":   "error: meshup canary start: takes VERSION, and was given 0 arguments\n  next: see `meshup canary start --help`\n",
		"apply own.yaml": "error: meshup apply: takes no arguments, and was given \"own.yaml\"\n  next: see `meshup apply --help`\n",
		"plan --dif":     "error: unknown flag: --dif\n  next: see `meshup plan --help`\n",
	} {
		_, message := shell{t: t}.meshup(1, line)
		assert.Equal(t, want, message)
	}
}
