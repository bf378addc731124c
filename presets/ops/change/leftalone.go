package change

import (
	"cmp"
	"fmt"
	"slices"

	"meshup/engine/problem"
	"meshup/engine/proxy"
	"meshup/engine/restart"
	"meshup/engine/text"
)

// checkLeaveOut refuses a name that would spare nothing: one that no meshed workload has, or that of one which rolls all the same.
func checkLeaveOut(names []string, meshed, rolling []restart.Workload) (problems problem.List) {
	if len(names) == 0 {
		return nil
	}
	known, unstoppable := rowsOf(meshed), rowsOf(rolling)
	for _, name := range names {
		refused := problem.Problem{Object: "--leave-out " + name}
		switch {
		case slices.Contains(unstoppable, name):
			refused.Cause = "cannot be left out: it rolls by itself as soon as its chart or its tag moves"
			refused.Next = "go on without leaving it out, at a time when it may restart"
		case !slices.Contains(known, name):
			refused.Cause = "names no meshed workload"
			refused.Next = "write it as the plan does, such as " + cmp.Or(problem.Nearest(name, known), "shop/deploy/cart")
		default:
			continue
		}
		problems = append(problems, refused)
	}
	return problems
}

func rowsOf(workloads []restart.Workload) (rows []string) {
	for _, w := range workloads {
		rows = append(rows, w.Row())
	}
	return rows
}

// holdUpRetirement warns of the workloads that will keep an upgrade from removing the old revision at its end.
func (e Exceptions) holdUpRetirement(revision string) problem.List {
	var staying []string
	for _, w := range e.LeftAlone {
		if slices.ContainsFunc(w.From, func(p proxy.Proxy) bool { return p.Revision == revision }) {
			staying = append(staying, w.Row())
		}
	}
	if len(staying) == 0 {
		return nil
	}
	return problem.List{{
		Warning: true, Object: "--retire", Evidence: problem.Some(staying),
		Cause: fmt.Sprintf("will fail at the end of the upgrade, if %s still has %s on it", revision, text.Count(len(staying), "workload")),
		Next:  "drop --retire, and run `meshup canary retire` once they have moved",
	}}
}

// wouldStall refuses to begin a rotation that these workloads would stop halfway, when no apply could give them more pods.
func (e Exceptions) wouldStall() problem.List {
	var spared []string
	for _, w := range e.LeftAlone {
		if w.Downtime != "" || w.Skip == leftOut {
			spared = append(spared, w.Row()+": "+cmp.Or(w.Downtime, w.Skip))
		}
	}
	if len(spared) == 0 {
		return nil
	}
	return problem.List{{
		Object: text.Count(len(spared), "workload"), Evidence: problem.Some(spared),
		Cause: "would be left alone, and the rotation has to restart every one",
		Next:  "leave none out; give one that would go down more pods or a rolling strategy first, or pass --allow-downtime",
	}}
}
