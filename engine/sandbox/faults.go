package sandbox

import (
	"meshup/engine/sandbox/internal/fault"
	"meshup/engine/sandbox/internal/proxy"
)

// Fault is a failure for Inject. Match chooses its pods and MatchService its Services; nil
// chooses all. Container defaults to the first of spec.containers. Message sets the registry's
// error for ImagePull, the probe's for NeverReady, and a failing container's last log text.
// Tries lets an ImagePull fault pass after that many failed pulls.
type Fault = fault.Fault

// FaultKind is a way to fail.
type FaultKind = fault.Kind

const (
	// ImagePull holds a container that has not started in ErrImagePull, then ImagePullBackOff.
	ImagePull = fault.ImagePull
	// SlowPull holds a container that has not started while its image is being pulled.
	SlowPull = fault.SlowPull
	// CrashLoop makes a container, running or new, exit with code 1 each time it starts.
	CrashLoop = fault.CrashLoop
	// OOMKill is a crash loop with the reason OOMKilled and code 137.
	OOMKill = fault.OOMKill
	// NeverReady keeps a container running but unready. A Job's pod does not finish.
	NeverReady = fault.NeverReady
	// SlowStart makes a new container fail its startup probe once, and be ready a moment later.
	SlowStart = fault.SlowStart
	// FailJob makes a container that would have finished exit with code 1.
	FailJob = fault.FailJob
	// LateWebhook makes a Service refuse connections although its pods are ready.
	LateWebhook = fault.LateWebhook
	// HangingWebhook makes a Service accept calls and never answer.
	HangingWebhook = fault.HangingWebhook
	// NoLoadBalancerAddress withholds the address of a LoadBalancer Service that has none yet.
	NoLoadBalancerAddress = fault.NoLoadBalancerAddress
)

// Inject puts a fault in force. After heal, the pods and Services that had it recover.
func (s *Sandbox) Inject(f Fault) (heal func()) { return s.cluster.Faults.Add(f) }

// Request is a call made with the sandbox's kubeconfig: its Method, Path and Query, and
// whether it is a Write, which reads, dry runs and access reviews are not.
type Request = proxy.Request

// Requests returns the calls since the start or ResetRequests, oldest first, intercepted
// ones included. At least the latest 100,000 are kept.
func (s *Sandbox) Requests() []Request { return s.proxy.Requests() }

// ResetRequests forgets the calls so far.
func (s *Sandbox) ResetRequests() { s.proxy.Reset() }

// Intercept shows each call to decide, concurrently, before the API server sees it. A status
// other than 0 fails the call with that status. It replaces the last function; nil removes it.
func (s *Sandbox) Intercept(decide func(Request) (status int)) { s.proxy.Intercept(decide) }
