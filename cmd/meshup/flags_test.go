package main

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/presets/ops/opstest"
)

// withoutCluster runs a command line that must fail, in a folder with no kubeconfig.
func withoutCluster(t *testing.T, line string) (stdout, stderr string) {
	t.Helper()
	t.Setenv("KUBECONFIG", opstest.Write(t, t.TempDir(), "kubeconfig", ""))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	var out, errOut bytes.Buffer
	code := run(t.Context(), strings.Fields(line), streams{in: strings.NewReader(""), out: &out, err: &errOut})
	require.Equal(t, exitFailure, code, line)
	return out.String(), errOut.String()
}

func TestAnUnknownCheckIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	for line, want := range map[string]string{
		"apply --yes --accept pod-securty":                `--accept: "pod-securty" is not a check`,
		"plan --accept pod-securty":                       `did you mean "pod-security"?`,
		"canary promote --yes --accept discovery,all":     `--accept: "all" is not a check`,
		"export flux out --accept all":                    "ambient-policies, chart-digest, discovery",
		"restart --yes --accept discovery --accept=":      "kubeconfig: none found",
		"upgrade 1.30.3 --check --accept inference-pools": "kubeconfig: none found",
	} {
		_, stderr := withoutCluster(t, line)
		assert.Contains(t, stderr, want, line)
	}
}

func TestABadFlagGivesAJSONErrorWhereverItStands(t *testing.T) {
	for line, wantsJSON := range map[string]bool{
		"plan -o json --bogus":                  true,
		"plan --bogus -o json":                  true,
		"plan --bogus value --output=json":      true,
		"--bogus -o json":                       true,
		"plan -x -ojson":                        true,
		"plan ---diff -o json":                  true,
		"canary promote --soak soon -yo json":   true,
		"render -f a.yaml -f b.yaml -o json":    true,
		"plan --bogus":                          false,
		"plan -o json --bogus -o text":          false,
		"plan --bogus --context -ojson":         false,
		"canary shift --bogus -- --output=json": false,
	} {
		stdout, _ := withoutCluster(t, line)
		assert.Equal(t, wantsJSON, strings.HasPrefix(stdout, `{"type":"error","problems":[{`), line)
	}
}
