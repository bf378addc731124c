//go:build full

package linkerd_test

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/base64"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/engine/record"
	"meshup/engine/sandbox"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

// watchTrust fails the test if any proxy distrusts the issuer in use, or the one that signed for another proxy that still runs.
func watchTrust(t *testing.T, u *opstest.User, namespace string) (stop func()) {
	cluster := u.Cluster
	ctx, cancel := context.WithCancel(t.Context())
	inUse := func() *x509.Certificate {
		secret, _ := cluster.Get(t.Context(), object.Secret(namespace, issuerRef.Name))
		if !assert.NotNil(t, secret, "the issuer's Secret went missing") {
			return nil
		}
		data, _ := base64.StdEncoding.DecodeString(cmp.Or(object.Text(secret.Object, "data", "tls.crt"), object.Text(secret.Object, "data", "crt.pem")))
		chain, err := pki.ParseBundle(data)
		if !assert.NoError(t, err) {
			return nil
		}
		return chain[0]
	}
	var watcher sync.WaitGroup
	watcher.Go(func() {
		signedBy := map[string]*x509.Certificate{}
		for ; ctx.Err() == nil && !t.Failed(); time.Sleep(100 * time.Millisecond) {
			issuer := inUse()
			pods, err := cluster.List(t.Context(), "v1", "Pod", "", "linkerd.io/control-plane-ns")
			if !assert.NoError(t, err) || issuer == nil || !issuer.Equal(inUse()) {
				continue
			}
			bundles, issuers := map[string]string{}, map[*x509.Certificate]bool{issuer: true}
			for _, pod := range pods {
				for _, container := range object.Containers(pod) {
					for _, variable := range object.Maps(container, "env") {
						if bundle := object.Text(variable, "value"); variable["name"] == "LINKERD2_PROXY_IDENTITY_TRUST_ANCHORS" && bundle != "" {
							signedBy[pod.GetName()] = cmp.Or(signedBy[pod.GetName()], issuer)
							bundles[bundle], issuers[signedBy[pod.GetName()]] = pod.GetName(), true
						}
					}
				}
			}
			assert.NotEmpty(t, bundles, "there is no proxy to check")
			for bundle, pod := range bundles {
				for signer := range issuers {
					assert.NoError(t, trusts(bundle, signer), "pod %s distrusts an issuer in use", pod)
				}
			}
		}
	})
	stop = func() {
		cancel()
		watcher.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// kill is a moment in a rotation: after so many writes in a phase.
type kill struct {
	phase  string
	writes int64
}

// finish kills an intent at each of the moments, and then lets it run to its end.
func finish(t *testing.T, u *opstest.User, intent ops.Intent, kills ...kill) {
	t.Helper()
	for _, moment := range kills {
		ctx, die := context.WithCancel(t.Context())
		var writes atomic.Int64
		u.Sandbox.Intercept(func(r sandbox.Request) int {
			if !r.Write || strings.Contains(r.Path, "/leases") {
				return 0
			}
			inventory, err := record.ReadInventory(t.Context(), u.Cluster)
			if ctx.Err() != nil || err == nil && inventory.Step != nil && inventory.Step.Phase == moment.phase && writes.Add(1) > moment.writes {
				die()
				return http.StatusGone // nothing gets through from a process that is dead
			}
			return 0
		})
		_, err := u.Try(ctx, intent)
		u.Sandbox.Intercept(nil)
		require.Error(t, ctx.Err(), "%s never came to %v: %v", intent.Command, moment, err)
		die()
	}
	u.Do(intent)
	require.Nil(t, u.Status().Step)
}

func rotateAnchor(t *testing.T, u *opstest.User, namespace string, kills ...kill) {
	t.Helper()
	old, err := pki.ParseBundle([]byte(roots(u, namespace)))
	require.NoError(t, err)
	defer watchTrust(t, u, namespace)()
	finish(t, u, ops.RotateAnchor(ops.Flags{}), kills...)
	bundle, err := pki.ParseBundle([]byte(roots(u, namespace)))
	require.NoError(t, err)
	require.Len(t, bundle, 1)
	issuer := certIn(t, u.Get(object.Secret(namespace, issuerRef.Name)))
	require.NoError(t, trusts(roots(u, namespace), issuer))
	require.Error(t, pki.Verify(issuer, old[:1], nil, time.Now()))
	for _, namespace := range u.Status().Namespaces {
		require.Zero(t, namespace.Stale, namespace.Name)
	}
	u.RequireSettled()
}

// rotateLeaves rotates the webhooks' certificates and the issuer.
func rotateLeaves(t *testing.T, u *opstest.User, namespace string, kills ...kill) {
	t.Helper()
	stopCreating, stopWatching := u.KeepCreatingPods("shop"), watchTrust(t, u, namespace)
	before, published := templates(u), roots(u, namespace)
	for ref, intent := range map[object.Ref]ops.Intent{injectorRef: ops.RotateWebhooks(), issuerRef: ops.RotateIssuer()} {
		old := certIn(t, u.Get(ref))
		finish(t, u, intent, kills...)
		require.False(t, old.Equal(certIn(t, u.Get(ref))), intent.Command)
		u.RequireSettled()
	}
	require.Equal(t, before, templates(u), "nothing restarts")
	require.Equal(t, published, roots(u, namespace))
	require.False(t, certIn(t, u.Get(issuerRef)).NotAfter.After(certIn(t, u.Get(anchorRef)).NotAfter))
	stopWatching()
	require.Positive(t, stopCreating())
}

func TestFullRotationsSurviveKills(t *testing.T) {
	u := newUser(t)
	u.Do(u.Config("linkerd: {inject: [shop], identity: {anchorValidity: 2400h, issuerValidity: 2400h}}"))
	runShop(t, u)
	rotateLeaves(t, u, "linkerd", kill{"renew", 1})

	// A mistake elsewhere in the file neither stops a rotation nor turns it into nothing.
	sound, err := os.ReadFile(u.Options.File)
	require.NoError(t, err)
	u.Config(string(sound) + "\nreleases: [{name: foo}]")
	require.True(t, u.Plan(ops.RotateAnchor(ops.Flags{})).Plan.Step("linkerd-control-plane").Writes())
	u.Config(string(sound))
	rotateAnchor(t, u, "linkerd", kill{"trust", 4}, kill{"switch", 1}, kill{"renew", 9}, kill{"drop", 3})

	// apply renews an issuer in the last third of its life, and no sooner.
	anchor := pairIn(t, u.Get(anchorRef))
	for age, renewed := range map[time.Duration]bool{19 * day: false, 21 * day: true} {
		aged := issueAt(t, pki.Intermediate, 30*day, anchor, time.Now().Add(-age))
		store(u, issuerRef, "tls.crt", "tls.key", aged)
		u.Do(u.Again())
		require.Equal(t, renewed, !aged.Cert.Equal(certIn(t, u.Get(issuerRef))), age)
	}
}

func TestFullARotationThatWouldStallNeverBegins(t *testing.T) {
	u := newUser(t)
	u.Do(u.Config("linkerd: {ha: true, inject: [shop], extensions: {viz: {}}}"))
	runShop(t, u)
	shop := object.RefOf(u.List("apps/v1", "Deployment", "shop", "")[0])
	u.Patch(shop, `{"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}`)

	refusal := u.Refusal(ops.RotateAnchor(ops.Flags{}))
	assert.Contains(t, refusal, shop.Name+": a restart leaves it with no ready pod")
	assert.NotContains(t, refusal, "linkerd-viz", "meshup's own workloads can keep serving")

	u.Patch(shop, `{"spec": {"strategy": {"type": "RollingUpdate"}}}`)
	assert.Contains(t, u.Refusal(ops.RotateAnchor(ops.Flags{LeaveOut: []string{"shop/deploy/" + shop.Name}})), "you left it out")
	rotateAnchor(t, u, "linkerd")
}

func TestFullOwnFilesMoveOnlyByRotation(t *testing.T) {
	u := newUser(t)
	bring := func(anchor *pki.Pair) ops.Intent {
		issuer := issue(t, pki.Intermediate, 100*day, anchor)
		return u.Config("linkerd: {inject: [shop], identity: " + files(t, u.Dir, anchor.CertPEM, issuer.CertPEM, issuer.KeyPEM) + "}")
	}
	u.Do(bring(issue(t, pki.Root, 400*day, nil)))
	runShop(t, u)
	require.Contains(t, u.Refusal(ops.RotateAnchor(ops.Flags{})), "put the new anchor and its issuer in the files first")
	require.Contains(t, u.Refusal(bring(issue(t, pki.Root, 400*day, nil))), "running proxies would reject it")

	// A pod that nothing can restart holds the rotation before the issuer changes.
	lone := object.Ref{APIVersion: "v1", Kind: "Pod", Namespace: "shop", Name: "lone"}
	u.Create("{apiVersion: v1, kind: Pod, metadata: {name: lone, namespace: shop}, spec: {containers: [{name: app, image: \"app:1\"}]}}")
	issuer := certIn(t, u.Get(issuerRef))
	require.Contains(t, u.Fail(ops.RotateAnchor(ops.Flags{})).Summary(), "Pod shop/lone")
	require.True(t, issuer.Equal(certIn(t, u.Get(issuerRef))))
	require.Contains(t, u.Refusal(ops.RotateIssuer()), "finish it with `meshup certs rotate anchor`")
	u.Delete(lone)
	rotateAnchor(t, u, "linkerd")
	require.NoError(t, os.Remove(u.Dir+"/issuer.key"))
	u.RequireSettled()
}

func TestFullAnExpiredIdentityIsReplacedOnlyWhenAsked(t *testing.T) {
	u := newUser(t)
	u.Do(u.Config("linkerd: {inject: [shop]}"))
	expired := issueAt(t, pki.Root, day, nil, time.Now().Add(-2*day))
	store(u, anchorRef, "tls.crt", "tls.key", expired)
	planeChart := u.Options.Mirror + "/helm.linkerd.io/edge/linkerd-control-plane-2026.6.3.tgz"
	u.Helm("upgrade", "linkerd-control-plane", planeChart, "-n", "linkerd", "--reuse-values", "--wait",
		"--set-file", "identityTrustAnchorsPEM="+opstest.Write(t, u.Dir, "ca.crt", string(expired.CertPEM)))
	runShop(t, u)
	u.Do(u.Again())
	require.True(t, expired.Cert.Equal(certIn(t, u.Get(anchorRef))))
	require.Contains(t, u.Status().Findings.Report(), "expired on")

	finish(t, u, ops.RotateAnchor(ops.Flags{}), kill{"replace", 1})
	require.NoError(t, trusts(roots(u, "linkerd"), certIn(t, u.Get(issuerRef))))
	require.Empty(t, u.Status().Findings)

	// An issuer that expires while a rotation waits for a pod does not leave the user stuck.
	anchor := pairIn(t, u.Get(anchorRef))
	u.Create("{apiVersion: v1, kind: Pod, metadata: {name: lone, namespace: shop}, spec: {containers: [{name: app, image: \"app:1\"}]}}")
	require.Contains(t, u.Fail(ops.RotateAnchor(ops.Flags{})).Summary(), "Pod shop/lone")
	store(u, issuerRef, "tls.crt", "tls.key", issueAt(t, pki.Intermediate, day, anchor, time.Now().Add(-2*day)))
	require.Contains(t, u.Refusal(ops.RotateIssuer()), "finish it with `meshup certs rotate anchor`")
	finish(t, u, ops.RotateAnchor(ops.Flags{}))
	require.NoError(t, trusts(roots(u, "linkerd"), certIn(t, u.Get(issuerRef))))
	require.Error(t, trusts(roots(u, "linkerd"), anchor.Cert))
}
