package main

import (
	"slices"

	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/restart"
	"meshup/presets/ops"
	"meshup/presets/spec"
)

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
