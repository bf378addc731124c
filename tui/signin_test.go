package tui

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/kube"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

// signInVariable names a kubeconfig, and turns the test binary into the monitor of its cluster, on the real terminal.
const signInVariable = "MESHUP_TEST_SIGN_IN"

func runMonitor(kubeconfig string) int {
	session := ops.New(ops.Options{File: filepath.Join(kubeconfig, "..", ops.DefaultFile), Connection: kube.Connection{Kubeconfig: kubeconfig}})
	if _, err := Run(context.Background(), session, Start{Screen: Monitor}); err != nil {
		return 1
	}
	return 0
}

// transcript is what a terminal or a server has been sent.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) await(t *testing.T, pattern string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		s.mu.Lock()
		defer s.mu.Unlock()
		assert.Regexp(c, regexp.MustCompile(pattern), s.text.String())
	}, time.Minute, 20*time.Millisecond)
}

func TestACredentialPluginsPromptCanBeReadAndAnswered(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs a pseudo-terminal")
	}
	var tokens, screen transcript
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(&tokens, r.Header.Get("Authorization")+"\n")
		w.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()

	dir := t.TempDir()
	plugin := opstest.Write(t, dir, "plugin", `printf 'Your code: ' >&2; read code
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'$code'"}}'`)
	kubeconfig := opstest.Write(t, dir, "kubeconfig", `
current-context: prod
clusters: [{name: prod, cluster: {server: "`+server.URL+`", insecure-skip-tls-verify: true}}]
contexts: [{name: prod, context: {cluster: prod, user: me}}]
users: [{name: me, user: {exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Always, command: sh, args: ["`+plugin+`"]}}}]
`)
	monitor := exec.CommandContext(t.Context(), os.Args[0])
	monitor.Env = append(os.Environ(), signInVariable+"="+kubeconfig, "TERM=xterm")
	terminal, err := pty.StartWithSize(monitor, &pty.Winsize{Cols: 80, Rows: 24})
	require.NoError(t, err)
	defer func() { _ = terminal.Close() }()
	go func() { _, _ = io.Copy(&screen, terminal) }()

	const enterScreen, leaveScreen = `\x1b\[\?1049h`, `\x1b\[\?1049l`
	screen.await(t, `(?s)`+enterScreen+`.*`+leaveScreen+`.*Your code: $`)
	_, err = terminal.WriteString("q1w2\r") // a screen would take the q for quit
	require.NoError(t, err)
	tokens.await(t, "Bearer q1w2")

	screen.await(t, `(?s)Your code: .*`+enterScreen+`.*refused the credentials`)
	_, err = terminal.WriteString("q")
	require.NoError(t, err)
	assert.NoError(t, monitor.Wait())
}
