package monitor

import (
	"context"
	"sync"
	"time"

	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/ledger"
	"meshup/engine/logs"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/engine/watch"
	"meshup/presets"
	"meshup/presets/spec"
)

const (
	// pace bounds the work on a cluster that never rests.
	pace = 200 * time.Millisecond
	// clockTick redraws for what changes with time alone, such as a lock that lapses. It makes no request.
	clockTick = 5 * time.Second
	// maxEvidence bounds the logs that are read for one picture.
	maxEvidence = 10
)

// Monitor watches a cluster until the context that it was made with ends. It is safe for concurrent use.
type Monitor struct {
	cluster *kube.Cluster
	hub     *watch.Hub
	masker  *text.Masker

	learnSecrets func()
	// The rest belongs to the inspection that is under way.
	inspecting sync.Mutex
	evidence   map[string]problem.Problem
	discovered string
}

// New starts no watch yet: each starts when a picture first needs it.
func New(ctx context.Context, cluster *kube.Cluster) *Monitor {
	m := &Monitor{cluster: cluster, hub: watch.NewWideHub(ctx, cluster), masker: &text.Masker{}}
	m.learnSecrets = sync.OnceFunc(func() { m.readSecrets(ctx) })
	return m
}

// Watch calls show with a picture at once, and again after every change, until ctx ends.
func (m *Monitor) Watch(ctx context.Context, show func(*Picture)) {
	_ = m.hub.Until(ctx, func() (bool, time.Duration, error) { // ends only with the context
		picture := m.inspect(ctx)
		show(picture)
		if !picture.Partial {
			select {
			case <-ctx.Done():
			case <-time.After(pace):
			}
		}
		return false, clockTick, nil
	})
}

// Once returns the first picture that is whole.
func (m *Monitor) Once(ctx context.Context) (picture *Picture, err error) {
	err = m.hub.Until(ctx, func() (bool, time.Duration, error) {
		picture = m.inspect(ctx)
		if since := picture.StaleSince; !since.IsZero() && time.Since(since) > 2*clockTick {
			return false, 0, problem.Problem{
				Object: "cluster " + m.cluster.Context, Cause: "has stopped answering", Next: "check the connection, then try again",
			}
		}
		return !picture.Partial && picture.StaleSince.IsZero(), time.Second, nil
	})
	return picture, err
}

// explain adds a container's last lines to a diagnosis. They are read once for each state of the trouble.
func (in *inspection) explain(ctx context.Context, trouble health.Trouble) problem.Problem {
	key := trouble.Headline()
	explained, known := in.evidence[key]
	if !known && trouble.Logs != nil && len(in.read) < maxEvidence {
		in.learnSecrets()
		explained, known = health.Waiter{Hub: in.hub, Cluster: in.cluster}.Explain(ctx, trouble), true
	}
	if !known {
		return trouble.Problem
	}
	in.read[key] = explained
	return explained
}

// readSecrets learns what to mask in logs. Whoever may not read Helm's records gets the logs as kubectl would show them.
func (m *Monitor) readSecrets(ctx context.Context) {
	inventory, err := record.ReadInventory(ctx, m.cluster)
	if err != nil {
		return
	}
	ledger.LearnSecrets(ctx, m.cluster, inventory.Installed(), m.masker)
}

// proxies reads the mesh that runs without its records. It is nil when there is none.
func (m *Monitor) proxies() spec.Proxies {
	_, proxies := presets.Observe(&spec.Live{Hub: m.hub, Inventory: &record.Inventory{}})
	return proxies
}

func (m *Monitor) reader() logs.Reader {
	m.learnSecrets()
	return logs.Reader{Cluster: m.cluster, Masker: m.masker}
}
