// Package sandboxtest gives tests a sandbox and the upstream charts.
package sandboxtest

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"meshup/engine/sandbox"
)

// podStartDelay is for a test that names none. It is short, but a pod is still seen before it is ready.
const podStartDelay = 20 * time.Millisecond

// Start returns a sandbox of the test's own, which stops when the test ends.
func Start(t testing.TB, opts sandbox.Options) *sandbox.Sandbox {
	t.Helper()
	needLinux(t)
	opts.PodStartDelay = cmp.Or(opts.PodStartDelay, podStartDelay)
	s, err := sandbox.Start(t.Context(), opts)
	if err != nil {
		t.Fatalf("starting the sandbox: %v", err)
	}
	t.Cleanup(s.Stop)
	return s
}

var shared struct {
	managed bool
	once    sync.Once
	sandbox *sandbox.Sandbox
	err     error
}

// Main runs a package's tests, stops the shared sandbox if one was started, and exits.
// Call it from TestMain.
func Main(m *testing.M) {
	shared.managed = true
	code := m.Run()
	if shared.sandbox != nil {
		shared.sandbox.Stop()
	}
	os.Exit(code)
}

// Shared returns the test binary's one sandbox, with default options, starting it on first use.
func Shared(t testing.TB) *sandbox.Sandbox {
	t.Helper()
	needLinux(t)
	if !shared.managed {
		t.Fatal("nothing would stop the shared sandbox: call sandboxtest.Main from TestMain")
	}
	shared.once.Do(func() {
		shared.sandbox, shared.err = sandbox.Start(context.Background(), sandbox.Options{PodStartDelay: podStartDelay})
	})
	if shared.err != nil {
		t.Fatalf("starting the sandbox: %v", shared.err)
	}
	return shared.sandbox
}

// Mirror returns the folder of upstream charts: MESHUP_MIRROR, else ../shared/charts beside
// the checkout, else the one that `make mirror` fills. With none the test is skipped, or fails in CI.
func Mirror(t testing.TB) string {
	t.Helper()
	if dir := os.Getenv("MESHUP_MIRROR"); dir != "" {
		if !isDir(dir) || !filepath.IsAbs(dir) {
			t.Fatalf("MESHUP_MIRROR is %q, but tests need the absolute path of a folder", dir)
		}
		return dir
	}
	for _, dir := range mirrorCandidates {
		if isDir(dir) {
			return dir
		}
	}
	unavailable(t, "this test needs upstream charts: run `make mirror`, or set MESHUP_MIRROR to a folder of them")
	return ""
}

// mirrorCandidates is worked out before any test can change the directory or the environment.
var mirrorCandidates = func() []string {
	var dirs []string
	if dir, err := os.Getwd(); err == nil {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
				dirs = append(dirs, filepath.Join(dir, "..", "shared", "charts"))
				break
			}
		}
	}
	if cache, err := os.UserCacheDir(); err == nil {
		dirs = append(dirs, filepath.Join(cache, "meshup", "mirror"))
	}
	return dirs
}()

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func needLinux(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" {
		unavailable(t, "this test needs the sandbox, which is Linux only")
	}
}

func unavailable(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}
