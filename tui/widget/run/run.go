// Package run is the latest run, as the rollout and the canary screen both show it.
package run

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"meshup/engine/event"
	"meshup/engine/text"
	"meshup/presets/ops"
	"meshup/tui/widget/theme"
)

// Run belongs to the screens' goroutine. It is zero before the first.
type Run struct {
	Change *ops.Change
	Began  time.Time
	// Rows and Notice are as of the last Refresh.
	Rows   []Row
	Notice string
	// Result is nil until it has ended.
	Result   *ops.Result
	Stopping bool
	// Interrupt stops it cleanly or, the second time, ends the app.
	Interrupt func()

	feed *feed
}

// Begin forgets the last run, and returns the sink for this one's events.
func (r *Run) Begin(change *ops.Change, interrupt func()) event.Sink {
	*r = Run{Change: change, Began: time.Now(), Interrupt: interrupt, feed: newFeed()}
	for _, step := range change.Plan.Steps {
		if step.Writes() || change.Intent.Config != nil {
			r.feed.row(step.Name)
		}
	}
	for _, w := range slices.Concat(change.Restarts()...) {
		r.feed.row(w.Row())
	}
	r.Refresh()
	return r.feed.emit
}

// Active reports whether it is under way.
func (r *Run) Active() bool { return r.Change != nil && r.Result == nil }

// Refresh takes in what the run has said since the last frame.
func (r *Run) Refresh() { r.Rows, r.Notice = r.feed.snapshot() }

// Clock is the time that it has taken.
func (r *Run) Clock() string {
	elapsed := time.Since(r.Began)
	if r.Result != nil {
		elapsed = r.Result.Took
		if r.Result.WayBack != nil {
			elapsed += r.Result.WayBack.Took
		}
	}
	return fmt.Sprintf("%d:%02d", int(elapsed.Minutes()), int(elapsed.Seconds())%60)
}

// Status is how it stands, in one line.
func (r *Run) Status(width int) string {
	if r.Result != nil {
		return r.ending()
	}
	// Every row has an equal share of the bar, which fills as its objects become ready.
	const share = 100
	var filled, finished, failed int
	for _, row := range r.Rows {
		switch {
		case row.State.Succeeded():
			filled, finished = filled+share, finished+1
		case row.Total > 0:
			filled += min(row.Done*share/row.Total, share-1)
		}
		if row.Failure != nil {
			failed++
		}
	}

	word, failures := theme.Bold.Render("Applying"), ""
	if r.Stopping {
		word = theme.Warn.Bold(true).Render("Stopping")
	}
	if failed > 0 {
		failures = theme.Bad.Render(fmt.Sprintf("%d failed", failed))
	}
	doing := text.Line(r.Change.Title)
	if r.Notice != "" {
		doing = text.Line(r.Notice)
	}
	bar := theme.Bar(filled, len(r.Rows)*share, min(width/6, 30))
	return word + "  " + bar + "  " + theme.Dotted(fmt.Sprintf("%d of %d", finished, len(r.Rows)), failures, doing)
}

func (r *Run) ending() string {
	// The header has the context, which may be long enough to push the counts off the line.
	headline := text.Line(strings.Replace(r.Result.Headline(), " on "+r.Result.Cluster.Context+" in ", " in ", 1))
	switch back := r.Result.WayBack; {
	case r.Result.OK():
		return theme.Good.Bold(true).Render("✓ " + headline)
	case r.Result.Interrupted:
		return theme.Warn.Bold(true).Render("■ " + headline)
	case back != nil && back.OK():
		return theme.Dotted(theme.Bad.Bold(true).Render("✗ Failed: "+string(r.Result.Command)), theme.Good.Render("✓ Everything was rolled back"))
	case back != nil:
		return theme.Bad.Bold(true).Render("✗ Failed: " + string(r.Result.Command) + ", and so did the way back")
	}
	return theme.Bad.Bold(true).Render("✗ " + headline)
}
