package istio

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"meshup/engine/diff"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/values"
	"meshup/engine/versions"
	"meshup/presets/spec"
)

// importer works out the roles of a mesh that something else installed, from its tags.
type importer struct {
	*spec.Import
	*Settings
	istiods map[string]*spec.Foreign
	// tagsOf lists the live tags of each revision.
	tagsOf map[string][]string
	roles  map[string]string
}

func importReleases(ctx context.Context, i *spec.Import) {
	if i.Doc.Has(i.Path("")) {
		return
	}
	m := &importer{Import: i, Settings: newSettings(), istiods: map[string]*spec.Foreign{}, tagsOf: map[string][]string{}}
	m.findRevisions(ctx)
	if len(m.istiods) == 0 || i.Problems.Err() != nil {
		return
	}
	for _, listing := range []string{"istiod", "istio-base", "istio-cni", "istio-gateway", "ztunnel"} {
		for _, f := range m.Releases(listing) {
			hoistDefaults(f.Own)
		}
	}

	for _, injector := range i.Find(ctx, "admissionregistration.k8s.io/v1", diff.MutatingWebhooks, "", tagLabel) {
		revision := object.Label(injector, revLabel)
		m.tagsOf[revision] = append(m.tagsOf[revision], object.Label(injector, tagLabel))
	}
	m.assignRoles()
	stable := m.istiods[m.roles[Stable]]
	if m.Namespace != stable.Namespace() {
		m.Namespace = stable.Namespace()
		i.Set("namespace", m.Namespace)
	}

	m.takeRevisions()
	m.takeAgents(stable)
	m.takeGateways()
	for _, f := range i.All {
		for _, key := range tagKeys {
			if f.Block != nil && f.Get(key) == f.Version() {
				f.Lift(key) // it says what the chart does, and would hold the next version back
			}
		}
	}
	m.warnOfNewDefault(ctx)
}

// hoistDefaults moves to the top what was edited in a copy of the chart's values.yaml, which keeps everything one level
// down. There meshup would not see a tag or a revision, and a later chart would ignore or refuse the key.
func hoistDefaults(own map[string]any) {
	for _, wrapper := range []string{"_internal_defaults_do_not_set", "defaults"} {
		for _, leaf := range values.Leaves(object.Map(own, wrapper)) {
			if leaf.Value == nil { // a null deletes a default only where that default is
				continue
			}
			values.Remove(own, append([]string{wrapper}, leaf.Path...))
			if !leaf.In(own) {
				leaf.Put(own)
			}
		}
	}
}

// warnOfNewDefault names what asks for the default revision in vain today, and will get a proxy once meshup's tag answers.
func (m *importer) warnOfNewDefault(ctx context.Context) {
	if m.istiods[defaultName] != nil || slices.Contains(m.tagsOf[m.roles[Stable]], defaultName) {
		return
	}
	warning := problem.Problem{
		Warning: true, Object: "tag default", Cause: "is new here, so the next pods of these get a proxy",
		Next: "take their injection labels off first, if that is not meant",
	}
	for _, o := range referrers(ctx, m.Env, defaultName) {
		warning.Evidence = append(warning.Evidence, object.RefOf(o).String())
	}
	if len(warning.Evidence) > 0 {
		warning.Evidence = problem.Some(warning.Evidence)
		m.Fail(warning)
	}
}

// findRevisions refuses a control plane that has no release to take over.
func (m *importer) findRevisions(ctx context.Context) {
	for _, istiod := range m.Find(ctx, "apps/v1", "Deployment", "", mesh{}.Selector()) {
		release := m.ReleaseOf("istiod", istiod)
		if release == nil {
			refuseUnadoptable(ctx, m.Env, istiod)
			continue
		}
		if first := m.Releases("istiod")[0]; release.Namespace() != first.Namespace() {
			m.Fail(problem.Problem{
				Object: release.String(), Cause: "is a second mesh, beside the one in " + first.Namespace() + ", and meshup manages one a cluster",
				Next: "uninstall one of them, or go on managing both with Helm",
			})
		}
		m.istiods[labelledRevision(istiod)] = release
	}
}

// assignRoles makes stable the revision that most looks it. The newest after it is the canary, and the newest before it old-stable.
func (m *importer) assignRoles() {
	byVersion := slices.SortedFunc(maps.Keys(m.istiods), func(a, b string) int {
		return cmp.Or(versions.Compare(m.istiods[a].Version(), m.istiods[b].Version()), strings.Compare(a, b))
	})
	stable := 0
	for _, looksStable := range []func(string) bool{
		func(revision string) bool { return slices.ContainsFunc(m.tagsOf[revision], namesStable) },
		func(revision string) bool { return revision == defaultName },
		func(revision string) bool { return slices.Contains(m.tagsOf[revision], defaultName) },
	} {
		if i := slices.IndexFunc(byVersion, looksStable); i >= 0 {
			stable = i
		}
	}

	m.roles = map[string]string{Stable: byVersion[stable]}
	if stable > 0 {
		m.roles[OldStable] = byVersion[stable-1]
	}
	if stable < len(byVersion)-1 {
		m.roles[Canary] = byVersion[len(byVersion)-1]
	}
}

func namesStable(tag string) bool {
	return (strings.Contains(tag, "stable") || strings.Contains(tag, "prod")) && !strings.Contains(tag, "old") && !strings.Contains(tag, "canary")
}

// takeRevisions gives each role a tag that already points to its revision, so that no tag moves.
func (m *importer) takeRevisions() {
	taken := slices.Concat(slices.Collect(maps.Keys(m.istiods)), slices.Concat(slices.Collect(maps.Values(m.tagsOf))...))
	roleOf := map[string]string{}
	for _, tag := range []struct {
		role, key string
		name      *string
	}{{Stable, "stable", &m.Tags.Stable}, {Canary, "canary", &m.Tags.Canary}, {OldStable, "oldStable", &m.Tags.OldStable}} {
		revision, usual := m.roles[tag.role], *tag.name
		own := slices.DeleteFunc(slices.Clone(m.tagsOf[revision]), func(name string) bool { return name == defaultName })
		switch {
		case slices.Contains(own, usual):
		case len(own) > 0:
			*tag.name = own[max(0, slices.IndexFunc(own, namesStable))]
		case slices.Contains(taken, usual):
			*tag.name = "meshup-" + tag.role
		}
		roleOf[revision] = tag.role
		if *tag.name != usual {
			m.Set("tags."+tag.key, *tag.name)
		}
	}

	for index, name := range slices.Sorted(maps.Keys(m.istiods)) {
		f, r := m.istiods[name], Revision{Role: roleOf[name]}
		if name != nameFor(f.Version()) {
			r.Name = name
		}
		r.Version = f.Version()
		r.Tags = slices.DeleteFunc(slices.Clone(m.tagsOf[name]), func(tag string) bool { return tag == defaultName || tag == m.Tags.Of(r.Role) })
		path := "revisions." + strconv.Itoa(index)
		m.Set(path, r)
		m.Take(path, f, spec.Release{Version: f.Version(), Namespace: m.Namespace, ReleaseName: istiodName(name)})
		f.Lift("revision")
		f.Lift("revisionTags")
		if hub := f.Get("global.hub"); hub == nil && versions.Minor(f.Version()) == "1.30" {
			m.Fail(problem.Problem{
				Warning: true, Object: f.String(), Cause: "pulls its images from the chart's default registry, which has closed",
				Next: "remove the pin of global.hub from the file and apply, which restarts it on " + defaultHub,
			})
		}
	}
	if root, _ := m.istiods[m.roles[Stable]].Get("meshConfig.rootNamespace").(string); root != "" && root != m.Namespace {
		m.Set("rootNamespace", root)
	}
}

func (m *importer) takeAgents(stable *spec.Foreign) {
	if base := m.Release("istio-base", "base"); base != nil {
		base.Lift("defaultRevision")
		m.Take("base", base, spec.Release{Version: base.Version(), Namespace: m.Namespace, ReleaseName: baseName})
	}
	namespace := m.Namespace
	if m.Facts.Platform == "openshift" {
		namespace = "kube-system"
	}
	if cni := m.Release("istio-cni", "cni"); cni != nil {
		m.Take("cni", cni, spec.Release{Version: stable.Version(), Namespace: namespace, ReleaseName: cniName})
		namespace = cni.Namespace()
	}
	if ztunnel := m.Release("ztunnel", "ztunnel"); ztunnel != nil {
		ztunnel.Lift("revision")
		m.Set("mode", ambient)
		m.Take("ztunnel", ztunnel, spec.Release{Version: stable.Version(), Namespace: namespace, ReleaseName: ztunnelName})
	}
}
