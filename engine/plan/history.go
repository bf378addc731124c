package plan

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/engine/values"
	"meshup/engine/versions"
)

// abandonedAfter is when another program's pending revision counts as dead.
// Nothing says whether its writer lives; this is twice the longest common timeout.
const abandonedAfter = 30 * time.Minute

// readHistory finds what the step's release has put in the cluster so far.
func (r *run) readHistory(ctx context.Context, step *Step) (err error) {
	if step.Release == nil || r.Cluster == nil {
		return nil
	}
	if step.Installed, err = r.installed(ctx, step.Release.Namespace, step.Release.Name); err != nil {
		return err
	}
	if step.Deployed != nil {
		step.From = step.Deployed.Version()
	}
	r.refuseOthersPending(step)
	return nil
}

func (r *run) refuseOthersPending(step *Step) {
	latest := step.Latest
	if latest == nil || !latest.Status().Pending() || latest.ByMeshup() {
		return
	}
	age := r.Cluster.Now().Sub(latest.Started())
	if age >= abandonedAfter {
		return
	}
	step.refuse(latest.String(),
		fmt.Sprintf("is %s, begun %s ago by another program that may still be at work", latest.Status(), age.Round(time.Second)),
		fmt.Sprintf("let it finish; if it is dead, undo it with `helm rollback` or `helm uninstall`, or wait until it is %.0f minutes old",
			abandonedAfter.Minutes()))
}

// checkRelease refuses what must not be done to the installed release, and says what adopting it would drop.
func (r *run) checkRelease(step *Step, chartName string) {
	entry, known := r.Inventory.Entry(step.Name)
	if known && entry.Release != "" && (entry.Release != step.Release.Name || entry.Namespace != step.Release.Namespace) {
		from := entry.Namespace + "/" + entry.Release
		to := step.Release.Namespace + "/" + step.Release.Name
		step.refuse("", fmt.Sprintf("is installed as release %s, and a release cannot move to %s", from, to),
			fmt.Sprintf("keep its namespace and releaseName, or run `meshup uninstall %s` first", step.Name))
	}

	installed := step.Deployed
	if installed == nil {
		return
	}
	step.Adopts = !known && !installed.ByMeshup()
	switch {
	case installed.Chart() != chartName && !known:
		step.refuse(installed.String(), fmt.Sprintf("is of another chart, %s", installed.Chart()), "give this component another releaseName or namespace")
	case installed.Chart() == chartName && versions.Older(step.Version, step.From) && !r.AllowDowngrade && !step.Release.Rewindable:
		update := "bring the file up to date (`meshup import` writes the cluster's)"
		if !installed.ByMeshup() {
			update = "another program upgraded it: write that version in the file"
		}
		step.Problems = append(step.Problems, problem.Problem{
			Cause: fmt.Sprintf("%s is older than the installed %s; the file may be stale", step.Version, step.From),
			Next:  update + ", or pass --allow-downgrade", Flag: problem.AllowDowngrade,
		})
	case step.Adopts:
		warnOfDroppedValues(step)
	}
}

// warnOfDroppedValues names the values of a release that another program installed, which the config lacks.
func warnOfDroppedValues(step *Step) {
	var dropped []string
	for _, leaf := range values.Leaves(step.Deployed.Values()) {
		saysNothing := leaf.Value == nil || leaf.Value == "" || leaf.Value == step.From
		if saysNothing || slices.Contains(step.Release.ReplacedValues, leaf.Path[0]) {
			continue
		}

		hoisted := values.Leaf{Path: leaf.Path[1:]}
		isKept := leaf.In(step.Content.Values) || helm.WrapsDefaults(leaf.Path[0]) && hoisted.In(step.Content.Values)
		isDefault := step.Content.Chart != nil && reflect.DeepEqual(leaf.Value, step.Content.Chart.Default(leaf.Path))
		if !isKept && !isDefault {
			dropped = append(dropped, strings.Join(leaf.Path, "."))
		}
	}

	if len(dropped) > 0 {
		step.Problems = append(step.Problems, problem.Problem{
			Warning: true, Object: step.Deployed.String(),
			Cause:    "was not installed by meshup, and adopting it drops " + text.Count(len(dropped), "value"),
			Evidence: problem.Some(dropped), Next: "`meshup import` writes a config that keeps them",
		})
	}
}

// warnOfApplyMethod speaks for Helm 4, which would change how it writes the release without a word.
func warnOfApplyMethod(step *Step) {
	serverSide := func(c *Change) bool {
		return c.Live != nil && slices.ContainsFunc(object.Maps(c.Live.Object, "metadata", "managedFields"), func(entry map[string]any) bool {
			return entry["manager"] == "helm" && entry["operation"] == "Apply"
		})
	}
	if step.Adopts && step.Revise && slices.ContainsFunc(step.Changes, serverSide) {
		step.warn(step.Deployed.String(), "was applied server-side by Helm 4, and meshup's revisions do not record that",
			"if you ever upgrade it with Helm 4 again, pass --server-side=true")
	}
}
