package main

import (
	"context"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/presets/ops"
)

// planOptions say how a plan is shown.
type planOptions struct {
	withDiff, detailedExit, findingsOnly bool
	// out names the file to save the plan in, or is "".
	out string
}

func (a *app) planCommand() *cobra.Command {
	var options planOptions
	cmd := &cobra.Command{
		Use: "plan", GroupID: groupInstall, Short: "Show what would change, and write nothing", Args: cobra.NoArgs,
		Example: "  meshup plan --diff\n  meshup plan --detailed-exitcode -o json\n  meshup plan --out prod.plan -o markdown",
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.session().Load()
			if err != nil {
				return err
			}
			if a.screens() && options == (planOptions{}) {
				return a.preview(cmd.Context(), ops.Apply(cfg, a.flags), false)
			}
			return a.showPlan(cmd.Context(), ops.Apply(cfg, a.flags), options)
		},
	}
	cmd.Flags().BoolVar(&options.withDiff, "diff", false, "show each object's diff")
	cmd.Flags().BoolVar(&options.detailedExit, "detailed-exitcode", false, "exit 2 when there are changes")
	cmd.Flags().StringVar(&options.out, "out", "", "save the plan in this file, for apply --plan")
	a.addPlanFlags(cmd)
	return cmd
}

// showPlan prints what an intent would do, and writes nothing.
func (a *app) showPlan(ctx context.Context, intent ops.Intent, options planOptions) error {
	defer runtime.KeepAlive(make([]byte, heapFloor))
	session := a.session()
	change, err := session.Plan(ctx, intent, ops.Observer{})
	if err != nil {
		return err
	}
	switch {
	case a.json():
		a.encodeIndented(planDocumentOf(change, options.withDiff), "  ")
	case a.output == markdown:
		a.say("%s", markdownOf(change))
	case options.findingsOnly:
		a.printFindings(change)
	default:
		a.printPlan(change, options.withDiff)
	}

	if change.Err() != nil {
		return exitCode(exitFailure)
	}
	if options.out != "" {
		if err := session.SavePlan(ctx, change, options.out); err != nil {
			return err
		}
		a.warn("Saved. `meshup apply --plan %s` does exactly this, or nothing.", options.out)
	}
	if options.detailedExit && change.Writes() {
		return exitCode(exitChanges)
	}
	return nil
}

func (a *app) printPlan(change *ops.Change, withDiff bool) {
	if change.Title != "" {
		a.say("%s", change.Title)
	}
	a.say("Cluster %s, Kubernetes %s", change.Cluster.Context, change.Cluster.Kubernetes)

	var shown []string
	for i, phase := range change.Phases {
		if len(change.Phases) > 1 {
			a.say("Phase %d of %d: %s", i+1, len(change.Phases), phase.Title)
		}
		// A later phase is compared with the cluster as it is now, so it would repeat what an earlier one writes.
		steps := slices.DeleteFunc(slices.Clone(phase.Plan.Steps), func(step *plan.Step) bool {
			idle := step.Action == plan.Unchanged && !change.Intent.Applies()
			return idle || slices.Contains(shown, step.Name+step.Version+step.Headline())
		})
		for _, step := range steps {
			shown = append(shown, step.Name+step.Version+step.Headline())
		}
		a.printSteps(steps, withDiff)
		a.printBatches(phase.Batches)
	}

	if gate := change.Gate(); gate != "" {
		a.say("Gate: %s", gate)
	}
	for _, line := range change.Exceptions().Lines() {
		a.say("%s", strings.ToUpper(line[:1])+line[1:])
	}
	if problems := change.Plan.AllProblems(); len(problems) > 0 {
		a.warn("%s", problems.Report())
	}
	a.say("%s", change.Summary())
}

func (a *app) printSteps(steps []*plan.Step, withDiff bool) {
	names, versions := 0, 0
	for _, step := range steps {
		names = max(names, len(step.Name))
		versions = max(versions, len(step.Version))
	}
	for _, step := range steps {
		a.say("  %s %-*s  %-*s  %s", step.Action.Symbol(), names, text.Line(step.Name), versions, text.Line(step.Version), step.Headline())
		a.printChanges(step, withDiff)
	}
}

func (a *app) printBatches(batches [][]restart.Workload) {
	for i, batch := range batches {
		a.say("  Restart, batch %d of %d:", i+1, len(batches))
		for _, w := range batch {
			a.say("    %s  %s", w.Row(), text.Line(w.Describe()))
		}
	}
}

// comesWithInstall reports an object that a first install creates. There are hundreds, none of them a surprise.
func comesWithInstall(step *plan.Step, change *plan.Change) bool {
	return step.Action == plan.Install && change.Op == plan.Create
}

func (a *app) printChanges(step *plan.Step, withDiff bool) {
	for _, change := range step.All() {
		isRoutine := comesWithInstall(step, change) && !withDiff
		if change.Op == plan.None || isRoutine {
			continue
		}
		a.say("      %s %s", change.Op.Symbol(), change.Title())
		if withDiff && !folded(change) {
			for line := range strings.Lines(step.Diff(change)) {
				a.say("        %s", strings.TrimSuffix(line, "\n"))
			}
		}
	}
}

// folded diffs are whole CRDs, which run to megabytes. `meshup render` shows them.
func folded(change *plan.Change) bool {
	return change.Ref.Kind == object.KindCRD && (change.Op == plan.Create || change.Op == plan.Delete)
}
