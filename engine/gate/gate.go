// Package gate reads proxies' counters over port forwards, and has package traffic judge them.
package gate

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/forward"
	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/traffic"
)

// Meter is what the gate must know of a mesh. Its methods are called from several goroutines.
type Meter interface {
	// Counters says where a pod's proxy serves its counters, and what they mean. It is false for a pod without one.
	Counters(pod *corev1.Pod) (Page, traffic.Format, bool)
	// ConfigStatus lists the control plane's pages that say whether these pods' proxies accepted their configuration.
	ConfigStatus(pods []*corev1.Pod) []Page
	// Rejection reads one of those pages. It returns what one of the pods' proxies rejected, or "".
	Rejection(page io.Reader, pods []*corev1.Pod) (string, error)
}

// Page is a path on a pod's port.
type Page struct {
	forward.Target
	Path string
}

// Pods returns a workload's pods as they are now, by name.
type Pods func() []*corev1.Pod

// mostPods is how many of a workload's pods are read. They all run the same proxy, so a few tell as much as 500.
const mostPods = 8

// Gate judges workloads by their traffic. It is safe for concurrent use.
type Gate struct {
	limits  traffic.Limits
	meter   Meter
	cluster *kube.Cluster
	pages   *pages
}

// New returns a gate, whose port forwards end with ctx.
func New(ctx context.Context, cluster *kube.Cluster, meter Meter, limits traffic.Limits) *Gate {
	return &Gate{limits: limits, meter: meter, cluster: cluster, pages: newPages(ctx, cluster)}
}

// Limits are what it judges by.
func (g *Gate) Limits() traffic.Limits { return g.limits }

// Before watches a workload's old pods until due is closed and it has seen enough.
func (g *Gate) Before(ctx context.Context, pods Pods, due <-chan struct{}) traffic.Baseline {
	watched := g.watch(pods)
	defer watched.close()
	builder := traffic.NewBaselineBuilder(g.limits)

	for began := time.Now(); ; {
		poll, err := watched.poll(ctx)
		if err != nil {
			return traffic.Baseline{Unreadable: err.Error()}
		}
		if len(poll) == 0 && builder.Idle() {
			return traffic.Baseline{Unreadable: "it had no ready pod with a proxy before its restart"}
		}
		builder.Add(time.Since(began), poll)
		// What has never had traffic is not worth reading again and again until its turn comes.
		if builder.Idle() || builder.Enough() && isClosed(due) || !g.pause(ctx) {
			break
		}
	}

	baseline := builder.Baseline(len(pods()) > mostPods)
	rejected, _ := g.rejection(ctx, pods()) // After says so if the control plane cannot be asked
	baseline.RejectedConfig = rejected != ""
	return baseline
}

// After watches a workload's new pods until the trial has a verdict, or ctx ends. progress hears the figures so far.
func (g *Gate) After(ctx context.Context, pods Pods, trial *traffic.Trial, progress func(traffic.Verdict)) traffic.Verdict {
	verdict := g.try(ctx, pods, trial, progress)
	if verdict.Outcome == traffic.Failed || trial.Baseline().RejectedConfig {
		return verdict
	}
	// A proxy that rejects its configuration keeps the last good one, so its traffic can look fine.
	rejected, err := g.rejection(ctx, pods())
	switch {
	case rejected != "":
		verdict.Outcome, verdict.Reason = traffic.Failed, "its proxy rejected its configuration: "+rejected
	case err != nil && verdict.Outcome == traffic.Passed:
		verdict.Outcome = traffic.NotJudged
		verdict.Reason = "its traffic is no worse, but the control plane did not say whether its proxy accepted its configuration: " + err.Error()
	}
	return verdict
}

// unreadablePolls is how many polls in a row may fail before the gate gives up on a workload.
const unreadablePolls = 3

func (g *Gate) try(ctx context.Context, pods Pods, trial *traffic.Trial, progress func(traffic.Verdict)) traffic.Verdict {
	watched := g.watch(pods)
	defer watched.close()

	began, failures, hasRate := time.Now(), 0, false
	for trial.Verdict().Outcome == traffic.Judging {
		poll, err := watched.poll(ctx)
		if err != nil || len(poll) == 0 {
			failures++
		} else {
			failures = 0
			trial.Add(time.Since(began), poll)
			if hasRate {
				progress(trial.Verdict())
			}
			hasRate = true // that takes two polls
		}
		if failures == unreadablePolls {
			return traffic.Verdict{Outcome: traffic.NotJudged, Reason: "its counters could not be read: " + cmp.Or(err, errNoPod).Error()}
		}
		if trial.Verdict().Outcome == traffic.Judging && !g.pause(ctx) {
			break
		}
	}
	return trial.Verdict()
}

// Busy reports whether a workload has had enough traffic to be judged, going by one look at its counters.
func (g *Gate) Busy(ctx context.Context, pods Pods) (bool, error) {
	watched := g.watch(pods)
	defer watched.close()
	poll, err := watched.poll(ctx)
	builder := traffic.NewBaselineBuilder(g.limits)
	builder.Add(0, poll)
	return builder.Busy(), err
}

// rejection asks each pod of the control plane, since any may be the one that serves these proxies.
func (g *Gate) rejection(ctx context.Context, pods []*corev1.Pod) (rejected string, unanswered error) {
	for _, page := range g.meter.ConfigStatus(pods) {
		err := g.pages.read(ctx, page, func(body io.Reader) (err error) {
			rejected, err = g.meter.Rejection(body, pods)
			return err
		})
		if rejected != "" {
			return rejected, nil
		}
		unanswered = cmp.Or(unanswered, err)
	}
	return "", unanswered
}

func (g *Gate) pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(g.limits.Interval()):
		return true
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// watched is the sample of one workload's pods that is being read.
type watched struct {
	*Gate
	pods   Pods
	opened []forward.Target
}

func (g *Gate) watch(pods Pods) *watched { return &watched{Gate: g, pods: pods} }

func (w *watched) close() { w.pages.release(w.opened) }

// poll reads the sample. It fails only if it has pods, and none of them can be read.
func (w *watched) poll(ctx context.Context) (traffic.Poll, error) {
	var mu sync.Mutex
	var all sync.WaitGroup
	var failure error
	poll := traffic.Poll{}
	for _, pod := range w.sample() {
		page, format, _ := w.meter.Counters(pod)
		if !slices.Contains(w.opened, page.Target) {
			w.opened = append(w.opened, page.Target)
		}
		all.Go(func() {
			sample := traffic.Sample{Age: w.cluster.Now().Sub(pod.CreationTimestamp.Time)}
			err := w.pages.read(ctx, page, func(body io.Reader) (err error) {
				sample.Reading, err = format.Read(body)
				return err
			})
			mu.Lock()
			defer mu.Unlock()
			failure = cmp.Or(failure, err)
			if err == nil {
				poll[string(pod.UID)] = sample
			}
		})
	}

	all.Wait()
	if len(poll) > 0 {
		return poll, nil
	}
	return poll, failure
}

// sample picks the oldest ready pods, so that it stays the same while an autoscaler adds more.
func (w *watched) sample() []*corev1.Pod {
	pods := slices.DeleteFunc(w.pods(), func(pod *corev1.Pod) bool {
		_, _, metered := w.meter.Counters(pod)
		return !metered || !health.PodReady(pod) || pod.DeletionTimestamp != nil
	})
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return pods[:min(len(pods), mostPods)]
}
