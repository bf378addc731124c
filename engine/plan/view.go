package plan

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"meshup/engine/diff"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/engine/values"
	"meshup/engine/versions"
)

// Everything that these views return is masked and clean. A step's views may be
// called from any goroutine, from the moment that the step is handed out.

// Headline says what the step does, as in "upgrade from 1.29.6: 3 changed, 1 added".
func (s *Step) Headline() string {
	switch s.Action {
	case Unchanged:
		return "unchanged"
	case Unknown:
		return "cannot be planned"
	}

	details := s.countChanges()
	if details == "" && s.State == OutOfSync {
		details = "no object changes, but " + s.Reason
	}
	return text.Line(s.verb() + ": " + cmp.Or(details, "no object changes"))
}

func (s *Step) verb() string {
	if s.RollsBack {
		return fmt.Sprintf("roll back to revision %d", s.Deployed.Revision())
	}

	verb := string(s.Action)
	switch s.State {
	case HalfInstalled, Unfinished:
		return "finish an earlier run"
	case OutOfSync:
		verb = s.move()
	}
	if s.Adopts {
		verb += ", adopting its release"
	}
	return verb
}

// move says where an out-of-sync component goes. A release of meshup's own objects may have no version to speak of.
func (s *Step) move() string {
	switch {
	case s.Version == "" || s.From == "" || s.From == s.Version:
		return "update"
	case versions.Older(s.Version, s.From):
		return "go back from " + s.From
	}
	return "upgrade from " + s.From
}

func (s *Step) countChanges() string {
	words := map[Op]string{Create: "added", Update: "changed", Adopt: "adopted", Delete: "deleted", Keep: "kept"}
	var parts []string
	for _, op := range []Op{Create, Update, Adopt, Delete, Keep} {
		if count := len(s.withOp(op)); count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, words[op]))
		}
	}
	return strings.Join(parts, ", ")
}

// ValueLines returns the release's values, each with the layer that set it.
func (s *Step) ValueLines() []values.Line {
	if s.values == nil {
		return nil
	}
	return s.values.Lines(s.masker)
}

// PatchView is a patch and the objects that it hit.
type PatchView struct {
	At   problem.Position `json:"at"`
	Text string           `json:"text"`
	Hits []object.Ref     `json:"hits"`
}

// PatchViews returns the user's patches.
func (s *Step) PatchViews() []PatchView {
	var views []PatchView
	for _, p := range s.Transform.Patches {
		view := PatchView{At: p.At, Text: p.Masked(s.masker), Hits: p.Hits(slices.Concat(s.Content.Objects, s.Content.Hooks))}
		if len(view.Hits) == 0 && len(p.NamelessValues()) > 0 {
			view.Text = "# This patch is not shown: without its object, nothing says whether its values are secret."
		}
		views = append(views, view)
	}
	return views
}

// Rendered returns every object that the step stands for, hooks last, with its secrets in clear.
func (s *Step) Rendered() []object.Object {
	var objects []object.Object
	for _, change := range s.Direct {
		if change.Wanted != nil && !change.MarksOnly {
			objects = append(objects, change.Wanted)
		}
	}
	if s.Action == Remove {
		return objects
	}
	return slices.Concat(objects, s.Content.Objects, s.Content.Hooks)
}

// YAML writes one of the step's objects. A CRD can take a while, so fold it until asked.
func (s *Step) YAML(o object.Object) string {
	return text.Clean(object.YAML(s.Masked(o)))
}

// Masked returns the fields of one of the step's objects, without its secrets.
func (s *Step) Masked(o object.Object) map[string]any { return s.cover(object.RefOf(o)).Hide(o.Object) }

// MissingSecrets lists the keys of the secret values that were not at hand for a render without a cluster.
func (s *Step) MissingSecrets() []string {
	if s.values == nil {
		return nil
	}
	return s.values.Missing
}

func (s *Step) cover(ref object.Ref) diff.Cover {
	cover := diff.Cover{Masker: s.masker}
	if s.veils != nil {
		cover.Wanted = s.veils()[ref.Key()]
	}
	return cover
}

// coverWithHistory is cover for a view that also shows the object as it was.
func (s *Step) coverWithHistory(ref object.Ref) diff.Cover {
	cover := s.cover(ref)
	for _, earlier := range s.earlierVeils {
		cover.Earlier = append(cover.Earlier, earlier()[ref.Key()])
	}
	return cover
}

// Diff writes a change as the hunks of a unified diff.
func (s *Step) Diff(c *Change) string {
	switch {
	case c.Op == Create:
		return diff.Unified(nil, c.Wanted.Object, s.cover(c.Ref))
	case c.Op == Delete && c.Previous != nil:
		return diff.Unified(c.Previous.Object, nil, s.coverWithHistory(c.Ref))
	case c.Op.Writes() && c.comparison != nil:
		return diff.Unified(c.comparison.Before, c.comparison.After, s.coverWithHistory(c.Ref))
	}
	return ""
}

// Title names the change's object, with what is unusual about the change.
func (c *Change) Title() string {
	title := text.Line(c.Ref.String())
	switch {
	case c.Op == Adopt:
		if name, namespace := helm.Owner(c.Live); name != "" {
			return title + " (adopted from release " + text.Line(namespace+"/"+name) + ")"
		}
		return title + " (adopted: it exists, and no release owns it)"
	case c.Op == Keep:
		return title + " (kept)"
	case c.Drift && c.Op == Create:
		return title + " (drift: it was deleted)"
	case c.Drift:
		return title + " (drift: it was edited)"
	}
	return title
}

// Restarts lists the workloads whose pods the step replaces.
func (s *Step) Restarts() (refs []object.Ref) {
	for _, c := range s.Changes {
		if !c.Op.Writes() || c.comparison == nil || object.PodTemplate(c.Wanted) == nil {
			continue
		}
		before := object.Map(c.comparison.Before, "spec", "template")
		after := object.Map(c.comparison.After, "spec", "template")
		if !reflect.DeepEqual(before, after) {
			refs = append(refs, c.Ref)
		}
	}
	return refs
}
