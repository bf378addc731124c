package opstest

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/event"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/config"
	"meshup/presets/ops"
)

// User is someone with a folder, a config file in it and a cluster.
type User struct {
	t testing.TB
	// Dir holds the config file. Options may be changed between calls; each call is a new session.
	Dir     string
	Options ops.Options
	Sandbox *sandbox.Sandbox
	// Cluster is for the test's own set-up and checks. Its requests are not recorded or intercepted.
	Cluster *kube.Cluster
	// HelmProgram is the helm command that Helm runs.
	HelmProgram string

	mu     sync.Mutex
	events []event.Event
}

// NewUser returns a user of a sandbox who has no upstream charts, only local ones.
func NewUser(t testing.TB, box *sandbox.Sandbox) *User {
	t.Helper()
	u := &User{t: t, Dir: t.TempDir(), Sandbox: box, HelmProgram: "helm"}
	u.Options = ops.Options{
		File: filepath.Join(u.Dir, ops.DefaultFile), Connection: kube.Connection{Kubeconfig: box.KubeconfigPath()},
		Mirror: t.TempDir(), CacheDir: t.TempDir(), LogDir: t.TempDir(), Timeout: 2 * time.Minute,
	}
	u.Reconnect()
	return u
}

// NewUserWithCharts returns a user of a sandbox who has the upstream charts.
func NewUserWithCharts(t testing.TB, box *sandbox.Sandbox) *User {
	t.Helper()
	u := NewUser(t, box)
	u.Options.Mirror = sandboxtest.Mirror(t)
	return u
}

// Reconnect has Cluster learn the kinds that were installed since.
func (u *User) Reconnect() {
	u.t.Helper()
	var err error
	u.Cluster, err = kube.ConnectWith(u.t.Context(), u.Sandbox.RESTConfig(), "sandbox")
	require.NoError(u.t, err)
}

// Session starts meshup afresh.
func (u *User) Session() *ops.Session { return ops.New(u.Options) }

// Config writes the config file, and returns the intent to apply it.
func (u *User) Config(text string, flags ...ops.Flags) ops.Intent {
	u.t.Helper()
	Write(u.t, u.Dir, ops.DefaultFile, withHeader(text))
	return u.Again(flags...)
}

// Again returns the intent to apply the config file as it is now.
func (u *User) Again(flags ...ops.Flags) ops.Intent {
	u.t.Helper()
	cfg, err := config.Load(u.Options.File)
	require.NoError(u.t, err)
	return ops.Apply(cfg, append(flags, ops.Flags{})[0])
}

// Plan plans an intent that must not be refused.
func (u *User) Plan(intent ops.Intent) *ops.Change {
	u.t.Helper()
	change, err := u.Session().Plan(u.t.Context(), intent, ops.Observer{})
	require.NoError(u.t, err)
	require.NoError(u.t, change.Err())
	return change
}

// Refusal returns why an intent is refused, and checks that nothing was written.
func (u *User) Refusal(intent ops.Intent) string {
	u.t.Helper()
	u.Sandbox.ResetRequests()
	change, err := u.Session().Plan(u.t.Context(), intent, ops.Observer{})
	if err == nil {
		err = change.Err()
	}
	require.Error(u.t, err)
	require.Empty(u.t, u.Writes())
	return err.Error()
}

// Try plans and runs an intent, planning again if the cluster moved. It may be called from any goroutine.
func (u *User) Try(ctx context.Context, intent ops.Intent) (*ops.Result, error) {
	return u.Session().Do(ctx, intent, func(*ops.Change) (bool, error) { return true, nil }, func(e event.Event) {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.events = append(u.events, e)
	})
}

// Do is Try for an intent that must succeed.
func (u *User) Do(intent ops.Intent) *ops.Result {
	u.t.Helper()
	result, err := u.Try(u.t.Context(), intent)
	require.NoError(u.t, err)
	require.True(u.t, result.OK(), result.Summary())
	u.Reconnect()
	return result
}

// Fail is Try for an intent that must start, and fail.
func (u *User) Fail(intent ops.Intent) *ops.Result {
	u.t.Helper()
	result, err := u.Try(u.t.Context(), intent)
	require.NoError(u.t, err)
	require.False(u.t, result.OK(), result.Summary())
	return result
}

// RequireSettled checks that the config file plans clean, and that applying it writes nothing.
func (u *User) RequireSettled() {
	u.t.Helper()
	u.Sandbox.ResetRequests()
	for _, step := range u.Plan(u.Again()).Plan.Steps {
		for _, change := range step.All() {
			require.False(u.t, change.Op.Writes(), "%s would %s %s\n%s", step.Name, change.Op, change.Title(), step.Diff(change))
		}
		require.Equal(u.t, plan.Unchanged, step.Action, step.Name)
	}
	u.Do(u.Again())
	require.Empty(u.t, u.Writes())
}

// Writes lists meshup's writes since the sandbox's ResetRequests.
func (u *User) Writes() (writes []string) {
	for _, request := range u.Sandbox.Requests() {
		if request.Write {
			writes = append(writes, request.Method+" "+request.Path)
		}
	}
	return writes
}

// Events returns every event of this user's runs so far.
func (u *User) Events() []event.Event {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.events)
}

// Said reports whether any event so far contains the text.
func (u *User) Said(text string) bool {
	return slices.ContainsFunc(u.Events(), func(e event.Event) bool { return strings.Contains(e.String(), text) })
}

// Get returns a live object, or nil.
func (u *User) Get(ref object.Ref) object.Object {
	u.t.Helper()
	found, err := u.Cluster.Get(u.t.Context(), ref)
	require.NoError(u.t, err)
	return found
}

// List returns the live objects of a kind.
func (u *User) List(apiVersion, kind, namespace, selector string) []object.Object {
	u.t.Helper()
	found, err := u.Cluster.List(u.t.Context(), apiVersion, kind, namespace, selector)
	require.NoError(u.t, err)
	return found
}

// Create makes the objects of a manifest, as kubectl would.
func (u *User) Create(manifest string) {
	u.t.Helper()
	objects, err := object.Parse([]byte(manifest))
	require.NoError(u.t, err)
	for _, o := range objects {
		Eventually(u.t, "the cluster to serve "+o.GetKind(), func() bool {
			_, served := u.Cluster.Resource(object.RefOf(o))
			if !served {
				require.NoError(u.t, u.Cluster.DiscoverKinds(u.t.Context()))
			}
			return served
		})
		client, _ := u.Cluster.Resource(object.RefOf(o))
		// A new namespace's ServiceAccount, and a new CRD's kind, take a moment to appear.
		soon := func(err error) bool {
			return apierrors.IsNotFound(err) || strings.Contains(err.Error(), "serviceaccount")
		}
		require.NoError(u.t, kube.RetryWhile(u.t.Context(), 10*time.Second, soon, func() error {
			_, err := client.Create(u.t.Context(), o, metav1.CreateOptions{})
			return err
		}))
		u.Cluster.Kinds.Learn(o)
	}
}

// Patch edits a live object by hand: a JSON 6902 patch if it is a list, else a merge patch.
func (u *User) Patch(ref object.Ref, patch string) {
	u.t.Helper()
	patchType := types.MergePatchType
	if strings.HasPrefix(patch, "[") {
		patchType = types.JSONPatchType
	}
	client, _ := u.Cluster.Resource(ref)
	_, err := client.Patch(u.t.Context(), ref.Name, patchType, []byte(patch), metav1.PatchOptions{FieldManager: "kubectl-edit"})
	require.NoError(u.t, err)
}

// Delete deletes a live object by hand.
func (u *User) Delete(ref object.Ref) {
	u.t.Helper()
	require.NoError(u.t, u.Cluster.Delete(u.t.Context(), ref))
}

// Helm runs the real helm command on the sandbox, and returns what it printed.
func (u *User) Helm(args ...string) string {
	u.t.Helper()
	out, err := u.HelmCommand(args...).CombinedOutput()
	require.NoError(u.t, err, "helm %s (`make tools` installs it): %s", strings.Join(args, " "), out)
	return string(out)
}

// HelmCommand is the command that Helm runs.
func (u *User) HelmCommand(args ...string) *exec.Cmd {
	program, err := exec.LookPath(u.HelmProgram)
	if err != nil {
		cache, _ := os.UserCacheDir()
		program = filepath.Join(cache, "meshup", "tools", "bin", u.HelmProgram)
	}
	return exec.CommandContext(u.t.Context(), program, append(args, "--kubeconfig", u.Sandbox.KubeconfigPath())...)
}

// Deployment names a Deployment.
func Deployment(namespace, name string) object.Ref {
	return object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: name}
}

// Eventually waits for something that the cluster does in its own time.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(25 * time.Millisecond) {
		require.False(t, time.Now().After(deadline), "gave up waiting for %s", what)
	}
}

// Kill runs an intent as a process would that dies at its nth write: nothing gets through from then on, but for the
// lock's release. It returns nil if it was killed, and the result if the run needed fewer writes than that.
func (u *User) Kill(intent ops.Intent, n int) *ops.Result {
	u.t.Helper()
	ctx, kill := context.WithCancel(u.t.Context())
	defer kill()
	var writes atomic.Int64
	u.Sandbox.Intercept(func(r sandbox.Request) int {
		if r.Write && !strings.Contains(r.Path, "/leases") && writes.Add(1) > int64(n) {
			kill()
			return http.StatusGone
		}
		return 0
	})
	defer u.Sandbox.Intercept(nil)

	result, err := u.Try(ctx, intent)
	if ctx.Err() != nil {
		return nil
	}
	require.NoError(u.t, err)
	return result
}
