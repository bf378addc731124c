package main

import (
	"context"
	"strings"

	"meshup/engine/problem"
	"meshup/presets/ops"
	"meshup/tui"
)

func (a *app) home(ctx context.Context) error {
	switch {
	case !a.terminal || a.json():
		return problem.Problem{Cause: "the app needs a terminal", Next: "use `meshup init --preset NAME`, `meshup apply --yes` or `meshup status`"}
	case !a.accessible:
		return a.open(ctx, tui.Start{Screen: tui.Home})
	}
	if err := a.wizardOnly(ctx); err != nil {
		return err
	}
	cfg, err := a.session().Load()
	if err != nil {
		return err
	}
	return a.change(ctx, ops.Apply(cfg, ops.Flags{}))
}

func (a *app) wizardOnly(ctx context.Context) error {
	return a.open(ctx, tui.Start{Screen: tui.Wizard, SaveOnly: true, Accessible: a.accessible})
}

func (a *app) preview(ctx context.Context, intent ops.Intent, confirmed bool) error {
	return a.open(ctx, tui.Start{Screen: tui.Preview, Intent: intent, Confirmed: confirmed})
}

func (a *app) canaryScreen(ctx context.Context, intro string) error {
	if !a.screens() {
		return problem.Problem{
			Cause: "the canary screen needs a terminal",
			Next:  "name a step, as in `meshup canary start VERSION --yes`; `meshup status` shows the revisions",
		}
	}
	return a.open(ctx, tui.Start{Screen: tui.Canary, Intro: intro})
}

func (a *app) monitorScreen(ctx context.Context) error {
	return a.open(ctx, tui.Start{Screen: tui.Monitor})
}

// open runs the screens, and leaves what happened in the scrollback.
func (a *app) open(ctx context.Context, start tui.Start) error {
	exit, err := tui.Run(ctx, a.session(), start)
	for _, result := range exit.Results {
		a.say("%s", strings.TrimSuffix(result.Summary(), "\n"))
	}
	if exit.Saved != "" {
		a.savedAnswers(ctx, exit)
	}
	switch {
	case err != nil:
		return err
	case exit.Interrupted:
		return exitCode(exitInterrupted)
	case exit.Err != nil || len(exit.Results) == 0:
		return exit.Err
	}
	return exitFor(exit.Results[len(exit.Results)-1])
}

// savedAnswers says where the file is. Screens save even one that is invalid, so that no answer is lost.
func (a *app) savedAnswers(ctx context.Context, exit tui.Exit) {
	var invalid error
	if len(exit.Results) == 0 { // a file that has been applied needs no other proof
		invalid = a.session().Validate(ctx)
	}
	if invalid == nil {
		a.saved(exit.Saved)
		return
	}
	a.say("Wrote %s, but it does not validate yet:\n\n%s", exit.Saved, problem.From(invalid).Report())
}
