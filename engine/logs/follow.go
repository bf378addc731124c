// Package logs turns pods' logs and Kubernetes events into typed events.
package logs

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/text"
	"meshup/engine/watch"
)

const (
	// A DaemonSet on 500 nodes must not open 500 streams.
	maxHealthyStreams = 12
	maxStreams        = 24
	tailLines         = 100
	// reopenAfter is the pause before a stream that broke is taken up again.
	reopenAfter = time.Second
	// lastWords is how long streams that have just opened get to deliver when following stops.
	lastWords = 250 * time.Millisecond
)

// Follower sends the logs and Kubernetes events of some objects, and of all that they own.
type Follower struct {
	reader Reader
	hub    *watch.Hub
	emit   event.Sink
	since  time.Time

	mu      sync.Mutex
	refs    []object.Ref
	started map[string]bool
	open    int
	sent    map[string]string
	silent  []chan struct{} // each is closed at its stream's first line

	ctx     context.Context
	stop    context.CancelFunc
	streams sync.WaitGroup
}

// Follow starts a follower, which leaves out Kubernetes events from before since, but for an unready pod's warnings.
// emit is called from several goroutines.
func (r Reader) Follow(ctx context.Context, hub *watch.Hub, since time.Time, emit event.Sink) *Follower {
	f := &Follower{reader: r, hub: hub, emit: emit, since: since, started: map[string]bool{}, sent: map[string]string{}}
	f.ctx, f.stop = context.WithCancel(ctx)
	f.streams.Go(func() {
		_ = hub.Until(f.ctx, func() (bool, time.Duration, error) { // ends only with the context
			f.look()
			return false, 0, nil
		})
	})
	return f
}

// Add follows more objects.
func (f *Follower) Add(refs ...object.Ref) {
	f.mu.Lock()
	f.refs = append(f.refs, refs...)
	f.mu.Unlock()
	f.look()
}

// Drain looks once more and gives new streams a moment to deliver, for when a pod is about to go.
func (f *Follower) Drain() {
	f.look()
	f.mu.Lock()
	silent := f.silent
	f.silent = nil
	f.mu.Unlock()
	deadline := time.After(lastWords)
	for _, spoke := range silent {
		select {
		case <-spoke:
		case <-deadline:
			return
		}
	}
}

// Stop ends all streams. Nothing is emitted after it returns.
func (f *Follower) Stop() {
	f.Drain()
	f.mu.Lock()
	f.stop()
	f.mu.Unlock()
	f.streams.Wait()
}

func (f *Follower) look() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx.Err() != nil {
		return
	}
	family := health.FamilyOf(f.hub, f.refs)
	for _, e := range family.Events(f.hub) {
		// What is still wrong with a pod is news to a second attempt, however old the event.
		stillHolds := e.Type == corev1.EventTypeWarning && slices.ContainsFunc(family.Pods, func(pod *corev1.Pod) bool {
			return pod.UID == e.InvolvedObject.UID && !health.PodReady(pod)
		})
		if f.sent[e.Name] != e.Message && (stillHolds || !health.EventTime(e).Before(f.since.Truncate(time.Second))) {
			f.sent[e.Name] = e.Message
			f.emit(event.Event{
				Type: event.Kubernetes, Time: health.EventTime(e), Warning: e.Type == corev1.EventTypeWarning,
				Source:  text.Line(e.InvolvedObject.Kind + "/" + e.InvolvedObject.Name),
				Message: text.Line(f.reader.Masker.Safe(e.Reason + ": " + e.Message)),
			})
		}
	}

	for _, pod := range family.Pods {
		for _, status := range health.ContainersOf(pod) {
			f.start(pod, status)
		}
	}
}

func (f *Follower) start(pod *corev1.Pod, status corev1.ContainerStatus) {
	crashed := status.State.Waiting != nil && status.LastTerminationState.Terminated != nil
	run := fmt.Sprintf("%s/%s/%d", pod.UID, status.Name, status.RestartCount)
	hasNoLogYet := status.State.Waiting != nil && !crashed
	noRoom := f.open >= maxStreams || f.open >= maxHealthyStreams && status.Ready
	if f.started[run] || hasNoLogYet || pod.DeletionTimestamp != nil || noRoom {
		return
	}

	f.started[run] = true
	f.open++
	spoke := make(chan struct{})
	f.silent = append(f.silent, spoke)
	speak := sync.OnceFunc(func() { close(spoke) })
	source := text.Line(pod.Name + " " + status.Name)
	f.streams.Go(func() {
		defer speak()
		container := health.Container{Namespace: pod.Namespace, Pod: pod.Name, Name: status.Name, Previous: crashed}
		log := f.reader.open(container, tailLines, func(line string) {
			f.emit(event.Event{Type: event.Log, Time: time.Now(), Source: source, Message: line})
			speak()
		})
		err := log.read(f.ctx)
		// An API server's restart, or a proxy's idle timeout, ends a stream while its container runs on.
		for !crashed && (err == nil || kube.Passing(err)) && f.stillRuns(pod, status) {
			err = log.read(f.ctx)
		}
		if apierrors.IsForbidden(err) {
			f.emit(event.Event{
				Type:    event.Log,
				Time:    time.Now(),
				Source:  source,
				Warning: true,
				Message: "you may not read this log: it takes the right to get pods/log",
			})
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.open--
	})
}

// stillRuns waits for the watch to catch up, and reports whether the same run of a container goes on.
func (f *Follower) stillRuns(pod *corev1.Pod, status corev1.ContainerStatus) bool {
	select {
	case <-f.ctx.Done():
		return false
	case <-time.After(reopenAfter):
	}
	found, _ := f.hub.Get(object.Pod(pod.Namespace, pod.Name))
	now, exists := found.(*corev1.Pod)
	if !exists || now.UID != pod.UID {
		return false
	}

	containers := health.ContainersOf(now)
	return slices.ContainsFunc(containers, func(s corev1.ContainerStatus) bool {
		return s.Name == status.Name && s.RestartCount == status.RestartCount && s.State.Running != nil
	})
}
