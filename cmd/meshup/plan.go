package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/presets/ops"
	"meshup/presets/spec"
)

// planOptions say how a plan is shown.
type planOptions struct{ withDiff, detailedExit, findingsOnly bool }

func (a *app) planCommand() *cobra.Command {
	var options planOptions
	cmd := &cobra.Command{
		Use: "plan", GroupID: groupInstall, Short: "Show what would change, and write nothing", Args: cobra.NoArgs,
		Example: "  meshup plan --diff\n  meshup plan --detailed-exitcode -o json",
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
	a.addPlanFlags(cmd)
	return cmd
}

// showPlan prints what an intent would do, and writes nothing.
func (a *app) showPlan(ctx context.Context, intent ops.Intent, options planOptions) error {
	change, err := a.session().Plan(ctx, intent, ops.Observer{})
	if err != nil {
		return err
	}
	switch {
	case a.json():
		a.encodeIndented(planDocumentOf(change, options.withDiff), "  ")
	case options.findingsOnly:
		a.printFindings(change)
	default:
		a.printPlan(change, options.withDiff)
	}

	switch {
	case change.Err() != nil:
		return exitCode(exitFailure)
	case options.detailedExit && change.Writes():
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
		names, versions = max(names, len(step.Name)), max(versions, len(step.Version))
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

func (a *app) printChanges(step *plan.Step, withDiff bool) {
	for _, change := range step.All() {
		// A first install would list hundreds of objects, none of them a surprise.
		if change.Op == plan.None || change.Op == plan.Create && step.Action == plan.Install && !withDiff {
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

type planDocument struct {
	Type       string               `json:"type"`
	Command    spec.Command         `json:"command"`
	Cluster    ops.Cluster          `json:"cluster"`
	Summary    string               `json:"summary"`
	Changes    bool                 `json:"changes"`
	Components []componentDocument  `json:"components"`
	Restarts   [][]restart.Workload `json:"restarts,omitempty"`
	LeftAlone  []restart.Workload   `json:"leftAlone,omitempty"`
	Pinned     []restart.Workload   `json:"pinned,omitempty"`
	Gate       string               `json:"gate,omitempty"`
	Later      []string             `json:"later,omitempty"`
	Problems   problem.List         `json:"problems,omitempty"`
}

type componentDocument struct {
	Name      string           `json:"name"`
	Action    plan.Action      `json:"action"`
	Version   string           `json:"version,omitempty"`
	From      string           `json:"from,omitempty"`
	Release   string           `json:"release,omitempty"`
	Namespace string           `json:"namespace,omitempty"`
	Needs     []string         `json:"needs,omitempty"`
	Objects   []objectDocument `json:"objects,omitempty"`
}

type objectDocument struct {
	object.Ref
	Op    plan.Op `json:"op"`
	Drift bool    `json:"drift,omitempty"`
	Diff  string  `json:"diff,omitempty"`
}

func planDocumentOf(change *ops.Change, withDiff bool) planDocument {
	document := planDocument{
		Type: "plan", Command: change.Intent.Command, Cluster: change.Cluster, Summary: change.Summary(), Changes: change.Writes(),
		Components: []componentDocument{}, Restarts: change.Restarts(), Later: change.Later(), Gate: change.Gate(),
		LeftAlone: change.Exceptions().LeftAlone, Pinned: change.Exceptions().Pinned, Problems: change.Plan.AllProblems(),
	}
	for _, step := range change.Plan.Steps {
		c := componentDocument{step.Name, step.Action, step.Version, step.From, step.Content.Name, step.Content.Namespace, step.Needs, nil}
		for _, change := range slices.DeleteFunc(step.All(), func(c *plan.Change) bool { return c.Op == plan.None }) {
			o := objectDocument{Ref: change.Ref, Op: change.Op, Drift: change.Drift}
			if withDiff && !folded(change) {
				o.Diff = step.Diff(change)
			}
			c.Objects = append(c.Objects, o)
		}
		document.Components = append(document.Components, c)
	}
	return document
}
