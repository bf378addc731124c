package main

import (
	"bufio"
	"context"
	"errors"
	"runtime"
	"strings"
	"time"

	"meshup/engine/event"
	"meshup/engine/problem"
	"meshup/presets/ops"
)

// heapFloor is held but never touched. It spares a plan, whose heap starts small and grows fast, most of its garbage collections.
// The screens do without it, since they stay open, and would use that much more memory.
const heapFloor = 128 << 20

// change carries out any intent: on its screens, or as lines of text or JSON.
func (a *app) change(ctx context.Context, intent ops.Intent) error {
	switch {
	case a.dryRun:
		return a.showPlan(ctx, intent, planOptions{})
	case a.screens():
		return a.preview(ctx, intent, a.yes)
	case !a.yes && !a.terminal:
		return problem.Problem{Object: "meshup " + string(intent.Command), Cause: "there is no terminal to confirm on", Next: "pass --yes"}
	}

	defer runtime.KeepAlive(make([]byte, heapFloor))
	confirm := func(change *ops.Change) (bool, error) { return a.confirm(ctx, change) }
	result, err := a.session().Do(ctx, intent, confirm, a.printer())
	if errors.Is(err, ops.ErrDeclined) {
		a.warn("Nothing was changed.")
		return exitCode(exitFailure)
	} else if err != nil {
		return err
	}
	a.printResult(result)
	return exitFor(result)
}

func exitFor(result *ops.Result) error {
	switch {
	case result.Interrupted:
		return exitCode(exitInterrupted)
	case !result.OK():
		return exitCode(exitFailure)
	}
	return nil
}

func (a *app) confirm(ctx context.Context, change *ops.Change) (bool, error) {
	if a.json() {
		a.encode(planDocumentOf(change, false))
	} else {
		a.printPlan(change, false)
	}
	if !a.yes && change.Writes() {
		a.warn("Go ahead on %s? [y/N]", change.Cluster.Context)
		if agreed, err := a.saysYes(ctx); !agreed {
			return false, err
		}
	}
	if !a.json() && change.Writes() {
		a.say("Applying")
	}
	return true, nil
}

// saysYes reads one line. An interrupt does not wait for it.
func (a *app) saysYes(ctx context.Context) (bool, error) {
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.in).ReadString('\n') // the end of input is a no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes", nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}

// quietSpell is how often a component that is only taking its time gets a line.
const quietSpell = 3 * time.Second

// printer prints every event as JSON or, as text, those that say something new.
func (a *app) printer() event.Sink {
	if a.json() {
		return func(e event.Event) { a.encode(e) }
	}
	began, last := time.Now(), map[string]event.Event{}
	return func(e event.Event) {
		before := last[e.Component]
		isRoutine := e.Type == event.Log || e.Type == event.Kubernetes && !e.Warning
		isIdle := e.State == event.Unchanged || e.State == event.Waiting
		tooSoon := !e.Warning && e.Time.Sub(before.Time) < quietSpell
		isOldNews := e.State == event.Running && (e.Message == before.Message || tooSoon)
		if isRoutine || isIdle || isOldNews {
			return
		}

		if e.Type == event.Progress {
			last[e.Component] = e
		}
		a.say("%6.1fs %s", time.Since(began).Seconds(), e)
	}
}

func (a *app) printResult(result *ops.Result) {
	if !a.json() {
		a.say("\n%s", strings.TrimSuffix(result.Summary(), "\n"))
		return
	}
	a.encode(struct {
		Type    string  `json:"type"`
		OK      bool    `json:"ok"`
		Seconds float64 `json:"seconds"`
		*ops.Result
	}{"result", result.OK(), result.Took.Round(time.Millisecond).Seconds(), result})
	if result.WayBack != nil {
		a.printResult(result.WayBack)
	}
}
