package kube

import (
	"sync"
	"sync/atomic"

	"k8s.io/client-go/tools/metrics"
)

// Lender frees the terminal for a credential plugin, and returns the function that takes it back.
type Lender func() (takeBack func())

// LendTerminal has lend called before each run of a kubeconfig's credential plugin, until stop is called.
// A plugin may prompt at any time that its last token expires, and nothing says beforehand whether it will.
func LendTerminal(lend Lender) (stop func()) {
	signIn.lender.Store(&lend)
	return func() { signIn.lender.CompareAndSwap(&lend, nil) }
}

var signIn struct {
	lender atomic.Pointer[Lender]
	// running is held while a plugin runs, so that two never share the terminal.
	running  sync.Mutex
	takeBack func()
}

// client-go has no hook around a plugin but these two counters, which it raises just before the plugin starts and just after it ends.
func init() { metrics.ExecPluginPolicyCalls, metrics.ExecPluginCalls = pluginStarts{}, pluginEnds{} }

type pluginStarts struct{}

func (pluginStarts) Increment(status string) {
	if status != "allowed" {
		return
	}
	signIn.running.Lock()
	signIn.takeBack = func() {}
	if lend := signIn.lender.Load(); lend != nil {
		signIn.takeBack = (*lend)()
	}
}

type pluginEnds struct{}

func (pluginEnds) Increment(int, string) {
	defer signIn.running.Unlock()
	signIn.takeBack()
}
