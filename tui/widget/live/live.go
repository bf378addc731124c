// Package live is the picture of the cluster that the monitor and the canary screen share.
package live

import (
	"context"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/object"
	"meshup/presets/ops"
	"meshup/presets/ops/monitor"
)

// View is the cluster as last seen. Monitor and Picture are nil until it has answered.
type View struct {
	Cluster ops.Cluster
	Monitor *monitor.Monitor
	Picture *monitor.Picture
	// Loading is true while the first picture is filling in. It has the components by then, but no verdict on them.
	Loading bool
	// Err is why there is no connection.
	Err error
}

// Stale reports whether the cluster has stopped answering.
func (v View) Stale() bool { return v.Picture != nil && !v.Picture.StaleSince.IsZero() }

// Pods lists the pods that objects own, as monitor.Monitor.Pods does.
func (v View) Pods(owners ...object.Ref) []monitor.Pod {
	if v.Monitor == nil {
		return nil
	}
	return v.Monitor.Pods(owners...)
}

// Feed keeps a View up to date, from when it is first asked to. It belongs to the screens' goroutine.
type Feed struct {
	View
	ctx     context.Context
	session *ops.Session

	context string
	stop    context.CancelFunc
	updates chan View
}

// Update is the message of a newer view. The app hands it to Take, then to the top screen.
type Update struct {
	view View
	from chan View
}

// New returns a feed that lives until ctx ends, and has not connected yet.
func New(ctx context.Context, session *ops.Session) *Feed { return &Feed{ctx: ctx, session: session} }

// Start connects, unless the feed already watches the cluster that a change would now go to.
// The wizard may have pinned the config file to another since.
func (f *Feed) Start() tea.Cmd {
	name := f.session.ContextName()
	if f.stop != nil && f.Err == nil && name == f.context {
		return nil
	}
	f.Stop()
	ctx, stop := context.WithCancel(f.ctx)
	f.View = View{Cluster: ops.Cluster{Context: name}}
	f.context = name
	f.stop = stop
	f.updates = make(chan View)
	go watch(ctx, f.session, f.View, f.updates)
	return next(f.updates)
}

// Stop ends the watches.
func (f *Feed) Stop() {
	if f.stop != nil {
		f.stop()
	}
}

// Take adopts an update, and waits for the next.
func (f *Feed) Take(update Update) tea.Cmd {
	if update.from != f.updates {
		return nil
	}
	f.View = update.view
	return next(f.updates)
}

func next(updates chan View) tea.Cmd {
	return func() tea.Msg {
		if view, open := <-updates; open {
			return Update{view, updates}
		}
		return nil
	}
}

// patience is how long a watch may take over its first list before the picture is judged without it.
const patience = 3 * time.Second

func watch(ctx context.Context, session *ops.Session, view View, updates chan<- View) {
	defer close(updates)
	send := func() {
		select {
		case updates <- view:
		case <-ctx.Done():
		}
	}
	watcher, cluster, err := session.Monitor(ctx)
	if view.Err = err; err != nil {
		send()
		return
	}
	view.Cluster, view.Monitor = cluster, watcher
	send()
	lastWhole := time.Now()
	watcher.Watch(ctx, func(picture *monitor.Picture) {
		if !picture.Partial {
			lastWhole = time.Now()
		}
		// A picture that is filling in would make rows and verdicts flicker, so only the first is shown.
		filling := picture.Partial && picture.StaleSince.IsZero() && time.Since(lastWhole) < patience
		isFirst := view.Picture == nil || view.Loading
		if filling && (!isFirst || len(picture.Components) == 0) {
			return
		}
		view.Picture, view.Loading = picture, filling
		send()
	})
}
