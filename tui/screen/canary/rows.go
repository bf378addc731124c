package canary

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"meshup/engine/event"
	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/engine/traffic"
	"meshup/presets/census"
	"meshup/presets/ops/monitor"
	"meshup/tui/widget/live"
	"meshup/tui/widget/run"
	"meshup/tui/widget/table"
	"meshup/tui/widget/theme"
)

const (
	sparkWidth = 8
	rolledBack = "rolled back"
)

// side is the part of a verdict that a row does without, so that the figures are not what gets cut.
var side = regexp.MustCompile(` among (requests|connections) \w+`)

// standing is what is known of a workload or a namespace. The weightiest of a namespace's workloads speaks for it.
type standing struct {
	weight       int
	symbol, says string
	// row is the run's, if the standing comes from one.
	row run.Row
}

// The weights.
const (
	untouched = iota
	notJudged
	passed
	behind
	unproven
	moving
	failed
)

func (st standing) String() string {
	switch st.weight {
	case untouched:
		return theme.Dim.Render(st.says)
	case passed:
		return theme.Mark(st.symbol) + " " + st.says
	case moving:
		return theme.Spinner() + " " + st.says
	}
	return theme.Of(st.symbol).Render(st.symbol + " " + st.says)
}

func (st standing) look() table.Look {
	if st.weight == failed {
		return table.Faulty
	}
	return table.Normal
}

func (s *Screen) standingOf(w restart.Workload) standing {
	row := s.verdicts[w.Row()]
	switch {
	case row.Failure != nil && row.Verdict != nil && row.Verdict.Outcome == traffic.Failed:
		return standing{failed, "✗", side.ReplaceAllString(row.Verdict.Reason, ""), row}
	case row.Failure != nil:
		return standing{failed, "✗", text.Line(row.Failure.Message), row}
	case row.State == event.Running && s.env.Run.Active() && row.Traffic != nil:
		return standing{moving, "›", "judging its traffic", row}
	case row.State == event.Running && s.env.Run.Active():
		return standing{moving, "›", "restarting", row}
	}

	wasReached := !row.Began.IsZero() || row.Verdict != nil
	rollouts := s.env.Live.Picture.Rollouts
	rolling := slices.IndexFunc(rollouts, func(rollout monitor.Rollout) bool { return rollout.Ref == w.Ref })
	switch {
	case rolling >= 0 && rollouts[rolling].Troubled:
		return standing{weight: failed, symbol: "✗", says: rollouts[rolling].Message}
	case rolling >= 0:
		return standing{weight: moving, symbol: "›", says: rollouts[rolling].Message}
	case slices.Contains(s.flags.LeaveOut, w.Row()) && !w.AwaitsVerdict:
		return standing{says: "left out by you"}
	case w.Skip != "":
		return standing{weight: behind, symbol: "!", says: "left alone: " + text.Line(w.Skip)}
	case w.Stale && s.env.Run.Active():
		return standing{says: "waiting for its turn"}
	case w.Stale:
		return standing{weight: behind, symbol: "!", says: "has yet to restart"}
	case wasReached && !s.isNew(w.To):
		return standing{says: rolledBack}
	case wasReached && row.State == event.Stopped:
		return standing{behind, "■", "stopped before its verdict", row}
	case row.Verdict != nil && row.Verdict.Outcome == traffic.Passed:
		return standing{passed, "✓", "passed", row}
	case row.Verdict != nil:
		return standing{notJudged, "?", "not judged: " + row.Verdict.Reason, row}
	case row.State == event.Done:
		return standing{notJudged, "?", "ready; its traffic was not judged", row}
	case w.AwaitsVerdict:
		return standing{weight: unproven, symbol: "!", says: "its batch has not passed"}
	}
	if series := s.traffic.Of(w.Row()); series.Rates != nil && slices.Max(series.Rates) == 0 {
		return standing{says: "no traffic to judge by"}
	}
	return standing{}
}

func (s *Screen) standingIn(namespace census.Namespace) (worst standing) {
	unjudged, wentBack := 0, false
	for _, w := range s.byNamespace[namespace.Name] {
		st := s.standingOf(w)
		wentBack = wentBack || st.says == rolledBack
		if st.weight == notJudged {
			unjudged++
		}
		if st.weight > worst.weight {
			worst = st
			if st.weight != passed {
				worst.says = text.Line(path.Base(w.Row())) + ": " + st.says
			}
		}
	}
	switch series := s.traffic.Of(namespace.Name); {
	case worst.weight == passed && unjudged > 0:
		worst.says += fmt.Sprintf(", with %d not judged", unjudged)
	case worst.weight != untouched:
	case wentBack:
		worst.says = rolledBack
	case series.Rates != nil && slices.Max(series.Rates) == 0:
		worst.says = "no traffic to judge by"
	case namespace.Follows == "" && s.hasNewer && s.stage() < retire:
		worst.says = "moves last"
	case s.isShifted(namespace):
		worst.says = "shifted"
	}
	return worst
}

// figures are the cells of the traffic. They compare before and after where the gate has, and else say how it is now.
func (s *Screen) figures(series live.Series, st standing) (rate, spark, errors, latency string) {
	if !s.hidesTraffic {
		rate, spark = series.Rate(), theme.Spark(series.Rates, sparkWidth)
	}
	errors, latency = theme.Errors(series.Measure), theme.Latency(series.Measure)
	if judged, read := st.row.Figures(); read {
		errors, latency = theme.Compared(judged)
	}
	return rate, spark, errors, latency
}

func (s *Screen) namespacesTable() table.Table[census.Namespace] {
	return table.Table[census.Namespace]{
		Columns: []table.Column{
			{Title: "    NAME", Max: 20}, {}, {Title: "REQ/S", Right: true}, {Min: sparkWidth, Spare: 2}, {Title: "ERRORS"},
			{Title: "P90", Spare: 1}, {Title: "FOR", Spare: 3}, {Title: "VERDICT", Fill: true, Min: 20},
		},
		Name:  func(n census.Namespace) string { return n.Name },
		Look:  func(n census.Namespace) table.Look { return s.standingIn(n).look() },
		Cells: s.namespaceCells,
		Empty: "No namespace is in the mesh.",
	}
}

func (s *Screen) namespaceCells(namespace census.Namespace) []string {
	box := "   "
	if s.canShift(namespace) {
		box = theme.Checkbox(s.selected[namespace.Name])
	} else if s.isShifted(namespace) {
		box = " " + theme.Mark("→") + " "
	}
	moved, all := 0, 0
	for running, pods := range namespace.Proxies {
		all += pods
		if s.isNew(running) {
			moved += pods
		}
	}
	share := fmt.Sprintf("%d/%d", moved, all)
	if moved == 0 {
		share = theme.Dim.Render(share)
	}

	st := s.standingIn(namespace)
	rate, spark, errors, latency := s.figures(s.traffic.Of(namespace.Name), st)
	if all == 0 {
		rate = ""
	}
	since := ""
	if moved > 0 {
		since = theme.Age(st.row.Began)
	}
	return []string{box + " " + text.Line(namespace.Name), share, rate, spark, errors, latency, since, st.String()}
}

func (s *Screen) workloadsTable() table.Table[restart.Workload] {
	return table.Table[restart.Workload]{
		Columns: []table.Column{
			{Title: "    NAME", Max: 24}, {Title: "PODS", Right: true, Spare: 4}, {Title: "PROXY", Max: 14, Spare: 1}, {Title: "REQ/S", Right: true, Spare: 2},
			{Title: "ERRORS"}, {Title: "P90", Spare: 3}, {Title: "VERDICT", Fill: true, Min: 24},
		},
		Name: restart.Workload.Row,
		Look: func(w restart.Workload) table.Look { return s.standingOf(w).look() },
		Cells: func(w restart.Workload) []string {
			st := s.standingOf(w)
			rate, _, errors, latency := s.figures(s.traffic.Of(w.Row()), st)
			name := theme.Checkbox(!slices.Contains(s.flags.LeaveOut, w.Row())) + " " + text.Line(strings.TrimPrefix(w.Row(), w.Namespace+"/"))
			return []string{name, fmt.Sprint(w.Pods), text.Line(cmp.Or(w.From.String(), "none")), rate, errors, latency, st.String()}
		},
	}
}
