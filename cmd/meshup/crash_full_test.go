//go:build full

package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/diff"
	"meshup/engine/lock"
	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops/opstest"
)

// crashing runs meshup as a process of its own, so that it can really be killed.
type crashing struct {
	*opstest.User
	t      *testing.T
	random *rand.Rand
	hits   map[string]int
}

// runUntil lets the command make a number of writes, and calls accident as the next arrives. It reports whether the command succeeded.
func (c *crashing) runUntil(line string, writes int64, accident func(*os.Process)) (hit, succeeded bool) {
	var output bytes.Buffer
	cmd := exec.CommandContext(c.t.Context(), os.Args[0], strings.Fields(line)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Dir, &output, &output
	cmd.Env = append(os.Environ(), asMeshup+"=1", "KUBECONFIG="+c.Sandbox.KubeconfigPath(),
		"MESHUP_MIRROR="+c.Options.Mirror, "MESHUP_CACHE_DIR="+c.Options.CacheDir, "MESHUP_LOG_DIR="+c.Options.LogDir)
	var seen atomic.Int64
	var accidents sync.WaitGroup
	require.NoError(c.t, cmd.Start())
	c.Sandbox.Intercept(func(r sandbox.Request) int {
		if r.Write && seen.Add(1) == writes+1 {
			accidents.Go(func() { accident(cmd.Process) }) // racing with the write, which may or may not get through
		}
		return 0
	})
	err := cmd.Wait()
	c.Sandbox.Intercept(nil)
	accidents.Wait()
	hit = seen.Load() > writes
	require.True(c.t, hit || err == nil, "meshup %s\n%s", line, &output)
	if c.Get(lock.Ref) != nil {
		c.Patch(lock.Ref, `{"spec": {"renewTime": "2000-01-01T00:00:00.000000Z"}}`) // in place of waiting for it to lapse
	}
	return hit, err == nil
}

// finish runs a command again and again, each time into an accident at a seeded point, until it gets through.
func (c *crashing) finish(line string, mostWrites int64) {
	for restarted := false; ; {
		name, accident := "kill -9", func(p *os.Process) { _ = p.Kill() } // it may have ended already
		switch draw := c.random.IntN(8); {
		case draw < 2:
			name, accident = "a closed terminal", func(p *os.Process) { _ = p.Signal(syscall.SIGHUP) }
		case draw < 4 && !restarted && c.hits["an API server restart"] < 3:
			restarted = true
			name, accident = "an API server restart", func(*os.Process) { assert.NoError(c.t, c.Sandbox.RestartAPIServer(c.t.Context())) }
		}
		writes := c.random.Int64N(mostWrites)
		hit, succeeded := c.runUntil(line, writes, accident)
		if hit {
			c.hits[name]++
			c.t.Logf("%s: %s after %d writes", line, name, writes)
		}
		if succeeded {
			c.Reconnect()
			return
		}
	}
}

func TestFullTheSameCommandFinishesAfterAnyCrash(t *testing.T) {
	c := &crashing{opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{})), t, rand.New(rand.NewPCG(15, 15)), map[string]int{}}
	c.Chart("shop", "1.0.0", map[string]string{"all.yaml": opstest.App("", "shop", "shop:{{ .Values.tag }}", "") + `
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: for-{{ .Values.tag }} }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: "pre-install,post-upgrade,pre-delete", helm.sh/hook-delete-policy: hook-succeeded}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: "job:1"}]}}}`})
	const config = "istio: {revisions: [{name: main, version: %s}], gateway: {}}\nreleases: [{name: shop, chart: ./shop, needs: [istio], values: {tag: %s}}]"
	applied := func(istio, tag string) {
		c.Config(fmt.Sprintf(config, istio, tag))
		c.finish("apply --yes --allow-downgrade", 24)
		c.RequireSettled()
		assert.Empty(t, c.List("v1", "Secret", "", "owner=helm,status notin (deployed,superseded,failed)"))
		assert.Len(t, c.List("v1", "Secret", "", "owner=helm,status=deployed"), 6)
		assert.Len(t, c.List("v1", "ConfigMap", "shop", "app.kubernetes.io/managed-by=Helm"), 1)
	}
	for c.hits["kill -9"] < 20 || c.hits["a closed terminal"] < 3 || c.hits["an API server restart"] < 3 {
		applied("1.29.6", "one")
		applied("1.30.3", "two")
		c.finish("uninstall --yes", 20)
		assert.Empty(t, c.List("v1", "Secret", "", "owner=helm"))
		assert.Empty(t, c.List("apps/v1", "Deployment", "", ""))
		for _, kind := range []string{diff.MutatingWebhooks, diff.ValidatingWebhooks} {
			assert.Empty(t, c.List("admissionregistration.k8s.io/v1", kind, "", ""))
		}
		assert.NotNil(t, c.Get(object.Secret("istio-system", "istio-ca-secret")))
	}
}
