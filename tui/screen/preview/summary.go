package preview

import (
	"cmp"
	"fmt"
	"strings"

	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/tui/widget/live"
	"meshup/tui/widget/textview"
)

// summary is the whole of a change on one page: first at a glance, and then in full.
func (s *Screen) summary() (page textview.Text) {
	page.Paragraph(s.glance())
	page.Paragraph(textview.Problems(s.problems.Map(s.open.Shortcuts.Reword)))
	page.Section("To go on another way", s.choiceLines())

	var writes textview.Text
	for _, step := range s.change.Plan.Steps {
		if step.Writes() {
			writes.Noted(textview.Marked, step.Action.Symbol()+" "+step.Name, step.Headline())
		}
	}
	page.Section("Components", writes)

	batches := s.change.Restarts()
	for i, batch := range batches {
		var lines textview.Text
		for _, w := range batch {
			lines.Noted(textview.Marked, "› "+w.Row(), w.Describe())
		}
		page.Section(fmt.Sprintf("Restarts, batch %d of %d", i+1, len(batches)), lines)
	}
	page.Section("Exceptions", listed("! ", s.change.Exceptions().Lines()))
	page.Section("Later phases, which follow without asking again", listed("→ ", s.change.Later()))
	page.Section("Pods that are replaced", listed("› ", s.impact.Restarts))
	page.Section("Images", append(listed("~ ", s.impact.ChangedImages), listed("+ ", s.impact.NewImages)...))
	page.Section("Webhooks", listed("", s.impact.Webhooks))
	page.Section("Cluster roles", listed("", s.impact.ClusterRoles))
	page.Section("CRDs", listed("", s.impact.CRDs))
	return page
}

func listed(mark string, items []string) (lines textview.Text) {
	for _, item := range items {
		lines.Say(textview.Marked, "%s%s", mark, item)
	}
	return lines
}

func (s *Screen) glance() (lines textview.Text) {
	if !s.change.Writes() {
		return s.nothingToDo()
	}
	lines.Field("Installs", s.namesOf(plan.Install))
	lines.Field("Changes", s.namesOf(plan.Upgrade))
	lines.Field("Repairs", s.namesOf(plan.Repair))
	lines.Field("Removes", s.namesOf(plan.Remove))
	lines.Field("Restarts", s.restarts())
	lines.Field("Judged by", s.change.Gate())
	for _, exposed := range s.impact.Exposed {
		lines.Field("Opens up", exposed)
	}
	if len(s.impact.Exposed) == 0 {
		lines.Field("Opens up", "nothing to the outside")
	}
	lines.Field("Images", live.Sentence(counted(s.impact.NewImages, "new image"), counted(s.impact.ChangedImages, "changed image")))
	clusterWide := live.Sentence(counted(s.impact.CRDs, "CRD"), counted(s.impact.Webhooks, "webhook"), counted(s.impact.ClusterRoles, "cluster role"))
	lines.Field("Cluster-wide", clusterWide)
	lines.Field("Requests", s.requests())
	return lines
}

func (s *Screen) nothingToDo() textview.Text {
	if s.problems.Err() != nil || len(s.change.Exceptions().Lines()) > 0 {
		return textview.Lines(textview.Plain, "This plan writes nothing and restarts nothing.")
	}
	return textview.Lines(textview.Marked, "✓ The cluster is as it should be, so there is nothing to write and nothing to restart.")
}

func counted(items []string, noun string) string {
	if len(items) == 0 {
		return ""
	}
	return text.Count(len(items), noun)
}

func (s *Screen) namesOf(action plan.Action) string {
	var names []string
	for _, step := range s.change.Plan.Steps {
		if step.Action == action {
			names = append(names, step.Name)
		}
	}
	const mostNames = 3 // the list beside this page has them all
	if len(names) > mostNames {
		return text.Count(len(names), "component")
	}
	return strings.Join(names, ", ")
}

func (s *Screen) restarts() string {
	batches := s.change.Restarts()
	workloads, judgedAgain := s.change.CountWorkloads()
	switch {
	case judgedAgain > 0:
		return fmt.Sprintf("%s, and judges %d again", text.Count(workloads, "workload"), judgedAgain)
	case len(batches) == 1:
		return text.Count(workloads, "workload") + ", in one batch"
	case len(batches) > 1:
		return fmt.Sprintf("%d workloads, in %d batches", workloads, len(batches))
	}
	return cmp.Or(counted(s.impact.Restarts, "workload"), "nothing")
}

func (s *Screen) requests() string {
	added := s.impact.Added
	switch {
	case added.MilliCPU == 0 && added.MemoryBytes == 0:
		return ""
	case added.MilliCPU <= 0 && added.MemoryBytes <= 0:
		return added.Plus(added, -2).Requests() + " less"
	case s.free == nil:
		return added.Requests() + " more"
	case added.MilliCPU > s.free.MilliCPU || added.MemoryBytes > s.free.MemoryBytes:
		return added.Requests() + " more, but only " + s.free.Requests() + " is free"
	}
	return added.Requests() + " more, of " + s.free.Requests() + " free"
}

var choiceMeanings = map[problem.Flag]string{
	problem.AllowDowntime:  "also restart the workloads that go down for it",
	problem.AllowDowngrade: "allow a lower version than the installed one",
	problem.SkipCanary:     "move every namespace at once, with no trial",
	problem.GateReadiness:  "judge restarts only by whether their pods are ready",
}

func (s *Screen) choiceLines() (lines textview.Text) {
	for i, choice := range s.choices() {
		meaning := cmp.Or(choiceMeanings[problem.Flag(choice.Flag)], "go on in spite of that check")
		lines.Noted(textview.Plain, fmt.Sprintf("Press %d to %s.", i+1, meaning), choice.Flag)
	}
	return lines
}

// checksPage is what the checks found, and then the list of those that were made.
func (s *Screen) checksPage() (page textview.Text) {
	page.Paragraph(textview.Problems(s.problems.Map(s.open.Shortcuts.Reword)))
	page.Section("To go on another way", s.choiceLines())
	if s.change != nil {
		page.Section("Checks that were made", textview.Checks(s.change.Checks))
	}
	return page
}
