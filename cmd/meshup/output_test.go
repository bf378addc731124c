package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
	"meshup/tui"
)

// offline runs a command line that needs no cluster.
func offline(t *testing.T, out *os.File, line string) (code int, stderr string) {
	t.Helper()
	var errOut bytes.Buffer
	return run(t.Context(), strings.Fields(line), streams{in: strings.NewReader(""), out: out, err: &errOut}), errOut.String()
}

func TestOutputThatIsCutShortIsAnError(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("MESHUP_MIRROR", sandboxtest.Mirror(t))
	opstest.Write(t, ".", "meshup.yaml", opstest.Header+"istio: {revisions: [{version: 1.29.6}]}")
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = full.Close() })

	for _, line := range []string{"render", "schema", "mirror charts", "version -o json"} {
		code, stderr := offline(t, full, line)
		assert.Equal(t, 1, code, line)
		assert.Contains(t, stderr, "standard output: is not complete", line)
	}
}

func TestASecondFileIsRefused(t *testing.T) {
	code, stderr := offline(t, os.Stdout, "render -f base.yaml -f prod.yaml")
	assert.Equal(t, 1, code)
	assert.Contains(t, stderr, "only one file can be named")
}

func TestAZeroIsNeverTakenForTheDefault(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("MESHUP_MIRROR", sandboxtest.Mirror(t))
	refused := func(line, want string) {
		code, stderr := offline(t, os.Stdout, line)
		assert.Equal(t, 1, code, want)
		assert.Contains(t, stderr, want)
	}
	refused("render --timeout 0", "--timeout: must be more than 0")
	refused("sandbox --nodes 0 --kubeconfig-out kubeconfig", "--nodes: must be at least 1")

	opstest.Write(t, ".", "note.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}}")
	for config, want := range map[string]string{
		"rollout: {gate: {window: 0s}}":             "rollout.gate.window: must be at least 1s",
		"rollout: {batchSize: 0}":                   "rollout.batchSize: must be at least 1",
		"istio: {istiod: {timeout: 0s}}":            "istio.istiod.timeout: must be more than 0",
		"linkerd: {identity: {issuerValidity: 0s}}": "linkerd.identity.issuerValidity: must be more than 0",

		"releases: [{name: note, manifests: [note.yaml], timeout: 0s}]": "releases[0].timeout: must be more than 0",
	} {
		opstest.Write(t, ".", "meshup.yaml", opstest.Header+config)
		refused("render", "meshup.yaml:2: "+want)
	}
}

func TestASavedFileThatIsInvalidIsSaidToBe(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("KUBECONFIG", opstest.Write(t, ".", "kubeconfig", ""))
	said := func(config string) string {
		opstest.Write(t, ".", "meshup.yaml", opstest.Header+config)
		var out bytes.Buffer
		(&app{streams: streams{out: &out}}).savedAnswers(t.Context(), tui.Exit{Saved: "meshup.yaml"})
		return out.String()
	}
	assert.Contains(t, said("istio: {}"), "Wrote meshup.yaml. See what it would do")
	assert.Regexp(t, `(?s)^Wrote meshup.yaml, but it does not validate yet:.*meshup.yaml:3: addons.kiali: .*Istio.*next: `,
		said("linkerd: {}\naddons: {kiali: {}}"))
}

func TestAMirrorHasWhatPromotingTheCanaryNeeds(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("MESHUP_MIRROR", sandboxtest.Mirror(t))
	config := "istio: {revisions: [{version: 1.29.6, role: stable}, {version: 1.30.3, role: canary}], gateway: {}, cni: {}}"
	opstest.Write(t, ".", "meshup.yaml", opstest.Header+config)
	images, err := os.Create("images.txt")
	require.NoError(t, err)
	t.Cleanup(func() { _ = images.Close() })

	code, stderr := offline(t, images, "mirror charts")
	require.Zero(t, code, stderr)
	for _, archive := range []string{"gateway-1.29.6.tgz", "gateway-1.30.3.tgz", "cni-1.30.3.tgz"} {
		assert.FileExists(t, filepath.Join("charts/blob.istio.io/istio-release/charts", archive))
	}
}

func TestAnInterruptEndsAQuestion(t *testing.T) {
	silent, _ := io.Pipe()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	agreed, err := (&app{streams: streams{in: silent}}).saysYes(ctx)
	require.ErrorIs(t, err, context.Canceled)
	require.False(t, agreed)
}

func TestAResultWithNoOutcomesHasAnEmptyList(t *testing.T) {
	var out bytes.Buffer
	a := &app{streams: streams{out: &out}, output: "json"}
	a.printResult(&ops.Result{WayBack: &ops.Result{}})
	assert.Equal(t, 2, strings.Count(out.String(), `"outcomes":[]`))
}

func TestANegativeDurationNamesItsFlag(t *testing.T) {
	for flag, want := range map[string]string{"--soak": "--soak: cannot be negative", "--timeout": "--timeout: must be more than 0"} {
		code, stderr := offline(t, nil, "restart "+flag+"=-1s")
		assert.Equal(t, exitFailure, code)
		assert.Contains(t, stderr, want)
	}
}
