// Package fault holds the failures that a test has asked the simulation to show.
package fault

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// Kind is a way to fail. Package sandbox documents each.
type Kind string

// The kinds of fault.
const (
	ImagePull             Kind = "ImagePull"
	SlowPull              Kind = "SlowPull"
	CrashLoop             Kind = "CrashLoop"
	OOMKill               Kind = "OOMKill"
	NeverReady            Kind = "NeverReady"
	SlowStart             Kind = "SlowStart"
	FailJob               Kind = "FailJob"
	LateWebhook           Kind = "LateWebhook"
	HangingWebhook        Kind = "HangingWebhook"
	NoLoadBalancerAddress Kind = "NoLoadBalancerAddress"
)

// Fault is a failure and the pods or Services that show it. Its functions are called
// concurrently, and must not change their argument.
type Fault struct {
	Kind Kind
	// Match chooses the pods, for the kinds that concern pods. Nil chooses all.
	Match func(*corev1.Pod) bool
	// MatchService chooses the Services, for the kinds that concern Services. Nil chooses all.
	MatchService func(*corev1.Service) bool
	// Container names the container that fails. The default is the first of spec.containers.
	Container string
	// Message is the registry's error for ImagePull, the probe's for NeverReady, and the
	// container's last log text for CrashLoop, OOMKill and FailJob. Each has a default.
	Message string
	// Tries is how many pulls an ImagePull fault fails in each pod, before it passes unaided. Zero means all.
	Tries int
}

// Set is the faults in force. Its zero value is empty.
type Set struct {
	mu        sync.Mutex
	active    []*Fault // replaced, never changed in place
	listeners []func(Fault)
}

// OnChange registers a function to call when a fault is added or healed.
func (s *Set) OnChange(listener func(Fault)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, listener)
}

// Add puts f in force until heal is called.
func (s *Set) Add(f Fault) (heal func()) {
	s.change(f, func(active []*Fault) []*Fault { return append(active, &f) })
	return func() {
		s.change(f, func(active []*Fault) []*Fault {
			return slices.DeleteFunc(active, func(other *Fault) bool { return other == &f })
		})
	}
}

func (s *Set) change(f Fault, edit func([]*Fault) []*Fault) {
	s.mu.Lock()
	s.active = edit(slices.Clone(s.active))
	listeners := s.listeners
	s.mu.Unlock()
	for _, listener := range listeners {
		listener(f)
	}
}

// OnContainer returns the first fault of one of the kinds that the container has, or nil.
func (s *Set) OnContainer(pod *corev1.Pod, container string, kinds ...Kind) *Fault {
	return s.find(func(f *Fault) bool {
		chosen := f.Container == container || f.Container == "" && container == pod.Spec.Containers[0].Name
		return chosen && slices.Contains(kinds, f.Kind) && (f.Match == nil || f.Match(pod))
	})
}

// OnService reports whether the Service has a fault of the kind.
func (s *Set) OnService(service *corev1.Service, kind Kind) bool {
	return s.find(func(f *Fault) bool { return f.Kind == kind && (f.MatchService == nil || f.MatchService(service)) }) != nil
}

func (s *Set) find(matches func(*Fault) bool) *Fault {
	s.mu.Lock()
	active := s.active
	s.mu.Unlock()
	if i := slices.IndexFunc(active, matches); i >= 0 {
		return active[i]
	}
	return nil
}
