package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops/opstest"
)

// asMeshup is the variable that makes this test binary the program itself.
const asMeshup = "MESHUP_TEST_AS_MESHUP"

func TestMain(m *testing.M) {
	if os.Getenv(asMeshup) != "" {
		main()
	}
	sandboxtest.Main(m)
}

// shell is a user at a prompt with no terminal: in their folder, with their cluster in KUBECONFIG.
type shell struct {
	*opstest.User
	t *testing.T
}

func newShell(t *testing.T, u *opstest.User) shell {
	t.Chdir(u.Dir)
	t.Setenv("KUBECONFIG", u.Sandbox.KubeconfigPath())
	t.Setenv("MESHUP_MIRROR", u.Options.Mirror)
	t.Setenv("MESHUP_CACHE_DIR", t.TempDir())
	t.Setenv("MESHUP_LOG_DIR", t.TempDir())
	return shell{u, t}
}

// meshup runs a command line that must end with the given code.
func (s shell) meshup(code int, line string) (stdout, stderr string) {
	s.t.Helper()
	var out, errOut bytes.Buffer
	got := run(s.t.Context(), strings.Fields(line), streams{in: strings.NewReader(""), out: &out, err: &errOut})
	require.Equal(s.t, code, got, "meshup %s\n%s%s", line, &out, &errOut)
	return out.String(), errOut.String()
}

func jsonLines(t *testing.T, output string) (types []string, last map[string]any) {
	t.Helper()
	for line := range strings.Lines(output) {
		last = nil
		require.NoError(t, json.Unmarshal([]byte(line), &last), line)
		types = append(types, last["type"].(string))
	}
	return types, last
}

func TestPlanApplyAndRenderWithoutATerminal(t *testing.T) {
	s := newShell(t, opstest.Shared(t))
	t.Setenv("SHOP_PASSWORD", "correct-horse")
	s.Chart("shop", "1.0.0", map[string]string{
		"app.yaml":    opstest.App("", "shop", "shop:{{ .Values.tag }}", ""),
		"secret.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {dsn: 'db://{{ .Values.db }}'}}",
	})
	config := "releases: [{name: shop, chart: ./shop, values: {tag: one}, secretValues: {db: {env: SHOP_PASSWORD}}}]"
	s.Config(config)

	out, _ := s.meshup(0, "render")
	require.Contains(t, out, "image: shop:one")
	require.Contains(t, out, "dsn: (secret)")
	out, _ = s.meshup(0, "render --show-secrets")
	require.Contains(t, out, "dsn: db://correct-horse")

	s.Sandbox.ResetRequests()
	out, _ = s.meshup(2, "plan --detailed-exitcode")
	require.Equal(t, "Cluster sandbox, Kubernetes 1.34\n  + shop  1.0.0  install: 3 added\nPlan: 1 to install\n", out)
	_, errOut := s.meshup(1, "apply")
	require.Contains(t, errOut, "pass --yes")
	require.Empty(t, s.Writes())

	out, _ = s.meshup(0, "apply --yes -o json")
	types, result := jsonLines(t, out)
	require.Equal(t, "plan", types[0])
	require.Subset(t, types, []string{"progress", "log", "event", "result"})
	require.Equal(t, true, result["ok"])

	s.Sandbox.ResetRequests()
	s.meshup(0, "plan --detailed-exitcode")
	s.meshup(0, "apply --yes")
	require.Empty(t, s.Writes())
	out, _ = s.meshup(0, "status")
	require.Regexp(t, `✓ shop +1.0.0 +healthy +1 of 1 ready`, out)

	s.Config(strings.Replace(config, "one", "missing", 1))
	out, _ = s.meshup(0, "plan --diff -o json")
	var document planDocument
	require.NoError(t, json.Unmarshal([]byte(out), &document))
	require.Contains(t, document.Components[0].Objects[0].Diff, "+      - image: shop:missing")
	out, _ = s.meshup(1, "apply --yes")
	require.Regexp(t, `(?s)Applying.*Failed: apply on sandbox.*error: Pod shop/shop-\S+: cannot pull shop:missing \(not found\).*next: .*Log: `, out)
	out, _ = s.meshup(1, "apply --yes")
	require.Contains(t, out, "Failed to pull image", "a second attempt shows the events that still hold")
	out, _ = s.meshup(1, "status -o json")
	require.Contains(t, out, `"healthy": false`)
}

func TestInit(t *testing.T) {
	s := newShell(t, opstest.Shared(t))
	_, errOut := s.meshup(1, "init")
	require.Contains(t, errOut, "pass --preset NAME")
	_, errOut = s.meshup(1, "init --preset istio")
	require.Contains(t, errOut, "istio-minimal")
	s.meshup(0, "init --preset istio-minimal")
	written, err := os.ReadFile("meshup.yaml")
	require.NoError(t, err)
	require.Contains(t, string(written), "istio:")
	_, errOut = s.meshup(1, "init --preset istio-minimal")
	require.Contains(t, errOut, "meshup.yaml: already exists")
}

func TestBadInputGetsOneClearMessageAndWritesNothing(t *testing.T) {
	s := newShell(t, opstest.Shared(t))
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, closed.Close())
	good := string(s.Sandbox.Kubeconfig())
	opstest.Write(t, s.Dir, "unreachable", regexp.MustCompile(`server: .*`).ReplaceAllString(good, "server: https://"+closed.Addr().String()))
	opstest.Write(t, s.Dir, "expired", regexp.MustCompile(`token: .*`).ReplaceAllString(good, "token: expired"))
	opstest.Write(t, s.Dir, "empty", "")
	repository := filepath.Join(s.Options.Mirror, "charts.example.com")
	opstest.Write(t, repository, "index.yaml", "apiVersion: v1\nentries:\n  web:\n    - {name: web, version: 1.2.0, urls: [web-1.2.0.tgz]}\n")
	opstest.Write(t, repository, "web-1.2.0.tgz", "<html>sign in</html>")
	web := "releases: [{name: web, repo: 'https://charts.example.com', chart: web, version: %s}]"

	for name, c := range map[string]struct{ config, flags, want string }{
		"no kubeconfig":       {"", "--kubeconfig empty", "kubeconfig: none found"},
		"an unknown context":  {"", "--context prod", `has no context "prod"`},
		"an unreachable one":  {"", "--kubeconfig unreachable", "cannot be reached"},
		"expired credentials": {"", "--kubeconfig expired", "refused the credentials; they may have expired"},
		"no file":             {"", "-f other.yaml", "other.yaml: does not exist"},
		"an unknown version":  {fmt.Sprintf(web, "1.2.1"), "", "1.2.0"},
		"a corrupt archive":   {fmt.Sprintf(web, "1.2.0"), "", "the archive is not a valid chart"},
		"a misspelt key":      {"istio:\n  revisons: []", "", `did you mean "revisions"?`},
		"two stable revisions": {
			"istio:\n  revisions: [{version: 1.29.6, role: stable}, {version: 1.30.3, role: stable}]",
			"",
			"meshup.yaml:3: istio.revisions[1].role: two revisions are stable",
		},
	} {
		s.Config(c.config)
		s.Sandbox.ResetRequests()
		_, errOut := s.meshup(1, "apply --yes "+c.flags)
		assert.Contains(t, errOut, c.want, name)
		assert.Equal(t, 1, strings.Count(errOut, "error: "), "%s:\n%s", name, errOut)
		assert.Contains(t, errOut, "\n  next: ", name)
		assert.Empty(t, s.Writes(), name)
	}
}
