// Package opstest drives meshup from tests, through the same API as the commands and screens.
package opstest

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"meshup/docs/examples"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/config"
	"meshup/presets/ops"
)

// Header is the line that every config starts with. The helpers here add it, as line 1.
const Header = "apiVersion: meshup/v1\n"

// Write puts a file in a folder, and returns its path.
func Write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Example returns the text of one of the configs in docs/examples.
func Example(t testing.TB, name string) string {
	t.Helper()
	data, err := fs.ReadFile(examples.Files, name)
	require.NoError(t, err)
	return string(data)
}

func withHeader(text string) string {
	if strings.Contains(text, strings.TrimSpace(Header)) {
		return text
	}
	return Header + strings.TrimPrefix(text, "\n")
}

// renderers keeps one session a mirror, so that each chart is loaded once for a whole test binary.
var renderers sync.Map

// TryRender renders a config for Kubernetes 1.34, with upstream charts and no cluster.
func TryRender(t testing.TB, text string) (*plan.Plan, error) {
	t.Helper()
	mirror := sandboxtest.Mirror(t)
	session, _ := renderers.LoadOrStore(mirror, ops.New(ops.Options{Mirror: mirror}))
	cfg, err := config.Load(Write(t, t.TempDir(), ops.DefaultFile, withHeader(text)))
	if err != nil {
		return nil, err
	}
	return session.(*ops.Session).Render(t.Context(), cfg, "")
}

// Render is TryRender for a config that must be good.
func Render(t testing.TB, text string) *plan.Plan {
	t.Helper()
	rendered, err := TryRender(t, text)
	require.NoError(t, err)
	return rendered
}

// Objects returns all that a plan renders, hooks included.
func Objects(p *plan.Plan) (objects []object.Object) {
	for _, step := range p.Steps {
		objects = append(objects, step.Rendered()...)
	}
	return objects
}

// Find returns the rendered object of a kind and name, which must exist.
func Find(t testing.TB, p *plan.Plan, kind, name string) object.Object {
	t.Helper()
	objects := Objects(p)
	i := slices.IndexFunc(objects, func(o object.Object) bool { return o.GetKind() == kind && o.GetName() == name })
	require.GreaterOrEqual(t, i, 0, "nothing renders %s %s", kind, name)
	return objects[i]
}
