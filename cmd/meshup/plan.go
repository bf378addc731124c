package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/presets/ops"
)

func (a *app) planCommand() *cobra.Command {
	var flags ops.Flags
	var withDiff, detailed bool
	cmd := &cobra.Command{
		Use: "plan", GroupID: groupInstall, Short: "Show what would change, and write nothing", Args: cobra.NoArgs,
		Example: "  meshup plan --diff\n  meshup plan --detailed-exitcode -o json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			session := a.session()
			cfg, err := session.Load()
			if err != nil {
				return err
			}
			if a.screens() && !withDiff && !detailed {
				return a.preview(cmd.Context(), ops.Apply(cfg, flags), false)
			}
			change, err := session.Plan(cmd.Context(), ops.Apply(cfg, flags), ops.Observer{})
			if err != nil {
				return err
			}
			if a.json() {
				a.encodeIndented(planDocumentOf(change, withDiff), "  ")
			} else {
				a.printPlan(change, withDiff)
			}
			switch {
			case change.Err() != nil:
				return exitCode(exitFailure)
			case detailed && change.Writes():
				return exitCode(exitChanges)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&withDiff, "diff", false, "show each object's diff")
	cmd.Flags().BoolVar(&detailed, "detailed-exitcode", false, "exit 2 when there are changes")
	addPlanFlags(cmd, &flags)
	return cmd
}

func addPlanFlags(cmd *cobra.Command, flags *ops.Flags) {
	cmd.Flags().BoolVar(&flags.Prune, "prune", false, "remove components that have left the file")
	cmd.Flags().BoolVar(&flags.AllowDowngrade, "allow-downgrade", false, "allow a lower version than the installed one")
}

func (a *app) printPlan(change *ops.Change, withDiff bool) {
	if change.Title != "" {
		a.say("%s", change.Title)
	}
	a.say("Cluster %s, Kubernetes %s", change.Cluster.Context, change.Cluster.Kubernetes)
	names, versions := 0, 0
	for _, step := range change.Plan.Steps {
		names, versions = max(names, len(step.Name)), max(versions, len(step.Version))
	}
	for _, step := range change.Plan.Steps {
		if change.Title == "" || step.Action != plan.Unchanged {
			a.say("  %s %-*s  %-*s  %s", step.Action.Symbol(), names, text.Line(step.Name), versions, text.Line(step.Version), step.Headline())
			a.printChanges(step, withDiff)
		}
	}
	for i, batch := range change.Restarts {
		a.say("Restart, batch %d of %d:", i+1, len(change.Restarts))
		for _, w := range batch {
			a.say("  %s  %s, %s", w.Row(), text.Line(w.Move()), text.Count(w.Pods, "pod"))
		}
	}
	for _, w := range change.LeftAlone {
		a.say("Left alone: %s, since %s", w.Row(), w.Skip)
	}
	for _, later := range change.Later {
		a.say("Then: %s", later)
	}
	if problems := change.Plan.AllProblems(); len(problems) > 0 {
		a.warn("%s", problems.Report())
	}
	a.say("%s", change.Summary())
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
	Command    string               `json:"command"`
	Cluster    ops.Cluster          `json:"cluster"`
	Summary    string               `json:"summary"`
	Changes    bool                 `json:"changes"`
	Components []componentDocument  `json:"components"`
	Restarts   [][]restart.Workload `json:"restarts,omitempty"`
	LeftAlone  []restart.Workload   `json:"leftAlone,omitempty"`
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
		Components: []componentDocument{}, Restarts: change.Restarts, LeftAlone: change.LeftAlone, Later: change.Later, Problems: change.Plan.AllProblems(),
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
