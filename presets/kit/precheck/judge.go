package precheck

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/versions"
)

// Judge reports the notes between two versions that affect something in the cluster. findings are the mesh's own, by name.
func (n Notes) Judge(from, to string, cluster Cluster, findings map[string][]string) (problems problem.List) {
	for _, note := range n.crossed(from, to) {
		affected := note.affects(cluster, findings)
		if len(affected) == 0 || !note.applies(cluster, findings) {
			continue
		}
		problems = append(problems, problem.Problem{
			Warning: note.Check == "", Check: note.Check, Object: n.Mesh + " " + note.Since,
			Cause: "from this version on, " + note.Effect, Evidence: problem.Some(affected), Next: note.Next,
		})
	}
	return append(problems, n.uncovered(from, to)...)
}

// uncovered keeps an upgrade of which nothing is known from looking like one in which nothing changes.
func (n Notes) uncovered(from, to string) problem.List {
	first, last := n.Covers[0], n.Covers[1]
	isWithin := versions.AtLeast(from, first) && versions.AtLeast(last, versions.Minor(to))
	isCovered := isWithin && !versions.Older(to, from)
	if isCovered || versions.Minor(from) == versions.Minor(to) {
		return nil
	}
	return problem.List{{
		Warning: true, Object: n.Mesh + " " + from + " to " + to,
		Cause: fmt.Sprintf("upstream's upgrade notes were not all checked: meshup has those from %s up to %s", first, last),
		Next:  "read them at " + n.Upstream,
	}}
}

func (note Note) applies(cluster Cluster, findings map[string][]string) bool {
	isRequiredThere := note.Requires == "" || len(findings[note.Requires]) > 0
	isTurnedOn := note.OnlyWith == "" || cluster.IsTrue(note.OnlyWith)
	return isRequiredThere && isTurnedOn && len(cluster.SettingsAt(note.Unless...)) == 0
}

func (note Note) affects(cluster Cluster, findings map[string][]string) []string {
	affected := slices.Clone(findings[note.Finding])
	for _, setting := range cluster.SettingsAt(note.Settings...) {
		affected = append(affected, setting.String())
	}
	for _, member := range slices.Concat(cluster.Namespaces, cluster.Pods) {
		if slices.ContainsFunc(note.Annotations, func(text string) bool { return annotatedWith(member, text) }) {
			affected = append(affected, member.String())
		}
	}
	for _, chosen := range note.Objects {
		for _, o := range cluster.Objects[chosen.Kind] {
			if chosen.match(o) {
				affected = append(affected, object.RefOf(o).String())
			}
		}
	}
	return affected
}

// lastApplied is kubectl's copy of an object, which may hold what has been removed since.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

func annotatedWith(member kube.Metadata, text string) bool {
	for key, value := range member.Annotations {
		if key != lastApplied && strings.Contains(key+"="+value, text) {
			return true
		}
	}
	return false
}

func (chosen Objects) match(o object.Object) bool {
	annotations := o.GetAnnotations()
	delete(annotations, lastApplied)
	content, _ := json.Marshal([]any{annotations, o.Object["spec"]}) // decoded JSON always encodes

	has := chosen.Has == nil || chosen.Has.Match(content)
	lacks := chosen.Lacks == nil || !chosen.Lacks.Match(content)
	return has && lacks
}
