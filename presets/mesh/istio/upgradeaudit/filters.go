package upgradeaudit

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/versions"
)

// filterPatch is one entry of an EnvoyFilter's configPatches.
type filterPatch struct {
	filter object.Object
	index  int
	fields map[string]any
}

// longestPattern is the length beyond which istiod takes a proxyVersion to match nothing.
const longestPattern = 1024

func (p filterPatch) pattern() string { return object.Text(p.fields, "match", "proxy", "proxyVersion") }

func (p filterPatch) pinnedVersion() string {
	return object.Text(p.fields, "match", "proxy", "metadata", "ISTIO_VERSION")
}

// fits follows istiod: the pattern is an unanchored regular expression, and one that does not compile matches every proxy.
func (p filterPatch) fits(version string) bool {
	pinned := p.pinnedVersion()
	pinsAnother := pinned != "" && pinned != version
	if pinsAnother || len(p.pattern()) > longestPattern {
		return false
	}
	pattern, err := regexp.Compile(p.pattern())
	return err != nil || pattern.MatchString(version)
}

// place is what a patch does and to which proxies, whatever their version.
func (p filterPatch) place() []any {
	match := map[string]any{}
	maps.Copy(match, object.Map(p.fields, "match"))
	delete(match, "proxy")
	return []any{
		p.filter.GetNamespace(), object.Map(p.filter.Object, "spec", "workloadSelector"), object.Maps(p.filter.Object, "spec", "targetRefs"),
		p.fields["applyTo"], match, object.Text(p.fields, "patch", "operation"), object.Text(p.fields, "patch", "value", "name"),
	}
}

func (p filterPatch) String() string {
	condition := "proxyVersion " + p.pattern()
	if p.pinnedVersion() != "" {
		condition = "ISTIO_VERSION " + p.pinnedVersion()
	}
	return fmt.Sprintf("configPatches[%d], on %s, asks for %s", p.index, object.Text(p.fields, "applyTo"), condition)
}

func patchesOf(filters ...object.Object) (patches []filterPatch) {
	for _, filter := range filters {
		for i, fields := range object.Maps(filter.Object, "spec", "configPatches") {
			patches = append(patches, filterPatch{filter: filter, index: i, fields: fields})
		}
	}
	return patches
}

func (u Upgrade) appliesNow(p filterPatch) bool {
	return readBy(p.filter, u.FromRevision) && (p.fits(u.From) || slices.ContainsFunc(u.Proxies, p.fits))
}

func (u Upgrade) appliesThen(p filterPatch) bool {
	return readBy(p.filter, u.ToRevision) && p.fits(u.To)
}

// succeeds reports whether one patch does another's work on the new version: as its copy, or as its form for that version.
func (u Upgrade) succeeds(next, old filterPatch) bool {
	isCopy := reflect.DeepEqual(next.fields["patch"], old.fields["patch"])
	return u.appliesThen(next) && (isCopy || !u.appliesNow(next)) && reflect.DeepEqual(next.place(), old.place())
}

// filters finds the patches that istiod would skip, in silence, for the new proxies.
func (u Upgrade) filters() (problems problem.List) {
	all := patchesOf(u.Objects[envoyFilters]...)
	var hidden, unproven []string
	for _, filter := range u.Objects[envoyFilters] {
		name, patches := object.RefOf(filter).String(), patchesOf(filter)
		if slices.ContainsFunc(patches, u.appliesThen) {
			unproven = append(unproven, name)
		}

		var lost []string
		for _, p := range patches {
			if u.appliesNow(p) && !slices.ContainsFunc(all, func(next filterPatch) bool { return u.succeeds(next, p) }) {
				lost = append(lost, p.String())
			}
		}
		switch {
		case len(lost) == 0:
		case !readBy(filter, u.ToRevision):
			hidden = append(hidden, name)
		default:
			problems = append(problems, problem.Problem{
				Check: CheckFilters, Object: name, Cause: "would stop applying, since it does not match proxies of " + u.To, Evidence: problem.Some(lost),
				Next: "widen the match to " + u.To + ", or add a copy of the patch for that version",
			})
		}
	}

	if len(hidden) > 0 {
		problems = append(problems, u.ignoredForLabel(hidden))
	}
	if len(unproven) > 0 && versions.Minor(u.From) != versions.Minor(u.To) {
		problems = append(problems, problem.Problem{
			Warning: true, Object: "EnvoyFilters", Cause: "were not checked against the Envoy of " + u.To + ", which may lack a filter or a field that they name",
			Evidence: problem.Some(unproven), Next: "put a workload that each applies to in the first wave",
		})
	}
	return problems
}
