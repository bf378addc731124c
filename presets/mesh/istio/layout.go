package istio

import (
	"cmp"
	"slices"
	"strings"

	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/yamldoc"
	"meshup/presets/spec"
)

// layout is the part of a config that the canary's steps change: which revisions there are, their roles, and what is shifted.
// As a spec.Edit it makes any config say the same, even a file from before the canary began.
type layout struct {
	Slots   []slot
	Shifted []string
	// Retired names the revisions that are to leave the config.
	Retired []string
	// GatewaysFollowStable takes away any other role that a gateway was given.
	GatewaysFollowStable bool
}

// slot is one revision in a layout.
type slot struct {
	Name, Version, Role string
	// settings are its other keys, for a config that lacks the revision. They may be nil.
	settings *yamldoc.Doc
}

// layoutOf reads a config. What it leaves unsaid is as installed.
func layoutOf(doc *yamldoc.Doc, inventory *record.Inventory) layout {
	s := Read(doc)
	l := layout{Shifted: s.Shifted}
	if len(s.Revisions) == 0 {
		stableTag, _ := inventory.Entry(tagName(s.Tags.Stable))
		l.Slots = []slot{{Name: nameFor(stableTag.Version), Version: stableTag.Version, Role: Stable}}
	}
	for _, r := range s.Active() {
		installed, _ := inventory.Entry(istiodName(r.Name))
		settings := doc.Sub(yamldoc.P(spec.Istio + "." + r.path()))
		l.Slots = append(l.Slots, slot{Name: r.Name, Version: cmp.Or(r.Version, installed.Version), Role: r.Role, settings: settings})
	}
	return l
}

func (l layout) find(matches func(slot) bool) (slot, bool) {
	if at := slices.IndexFunc(l.Slots, matches); at >= 0 {
		return l.Slots[at], true
	}
	return slot{}, false
}

func (l layout) withRole(role string) (slot, bool) {
	return l.find(func(s slot) bool { return s.Role == role })
}

func (l layout) named(name string) (slot, bool) {
	return l.find(func(s slot) bool { return s.Name == name })
}

// withCanary adds a canary that has the stable revision's settings, so that the version is all that differs.
func (l layout) withCanary(version string) (layout, error) {
	stable, _ := l.withRole(Stable)
	settings, err := inheritedSettings(stable)
	if err != nil {
		return l, err
	}
	settings, err = retargeted(settings, stable.Name, nameFor(version))
	l.Slots = append(slices.Clone(l.Slots), slot{Name: nameFor(version), Version: version, Role: Canary, settings: settings})
	return l, err
}

// inheritedSettings leaves out what is one revision's alone, or would hold the next on the old images.
func inheritedSettings(model slot) (settings *yamldoc.Doc, err error) {
	if model.settings == nil {
		return nil, nil
	}
	dropped := []string{"tags", "releaseName", "chart", "enabled"}
	for _, key := range tagKeys {
		if tag, _ := model.settings.Text(yamldoc.P("values." + key)); tag == model.Version {
			dropped = append(dropped, "values."+key)
		}
	}
	// An import pins the chart's default hub, by a null, only to spare running pods. For 1.30 that registry has closed.
	if hub, _ := model.settings.Text(yamldoc.P("values.global.hub")); hub == "" {
		dropped = append(dropped, "values.global.hub")
	}

	settings = model.settings
	for _, key := range dropped {
		if settings, err = settings.Delete(yamldoc.P(key)); err != nil {
			return nil, err
		}
	}
	return settings, nil
}

// retargeted aims a revision's patches at another's objects, whose names hold that revision's own. settings may be nil.
func retargeted(settings *yamldoc.Doc, from, to string) (_ *yamldoc.Doc, err error) {
	if settings == nil {
		return nil, nil
	}
	for _, index := range settings.Keys(yamldoc.P("patches")) {
		path := yamldoc.Path{"patches", index, "target", "name"}
		name, _ := settings.Text(path)
		if !strings.Contains(name, "-"+from) {
			continue
		}
		if settings, err = settings.Set(path, strings.Replace(name, "-"+from, "-"+to, 1)); err != nil {
			return nil, err
		}
	}
	return settings, nil
}

// shifting adds namespaces to those that follow the canary.
func (l layout) shifting(namespaces []string) layout {
	l.Shifted = slices.Clone(l.Shifted)
	for _, name := range namespaces {
		if !slices.Contains(l.Shifted, name) {
			l.Shifted = append(l.Shifted, name)
		}
	}
	return l
}

// swapping makes one revision stable and gives the other a role. That ends every shift, the gateways' included.
func (l layout) swapping(stable, other, role string) layout {
	l.Slots, l.Shifted, l.GatewaysFollowStable = slices.Clone(l.Slots), nil, true
	for i, s := range l.Slots {
		switch s.Name {
		case stable:
			l.Slots[i].Role = Stable
		case other:
			l.Slots[i].Role = role
		}
	}
	return l
}

func (l layout) without(name string) layout {
	l.Slots = slices.DeleteFunc(slices.Clone(l.Slots), func(s slot) bool { return s.Name == name })
	l.Retired = append(slices.Clone(l.Retired), name)
	return l
}

// Apply implements spec.Edit. It refuses a config with a revision that the layout knows nothing of.
func (l layout) Apply(doc *yamldoc.Doc) (*yamldoc.Doc, error) {
	if err := spec.NeedsMesh(doc, spec.Istio, "Istio"); err != nil {
		return nil, err
	}
	e := &editor{doc: doc}
	for _, r := range slices.Backward(Read(doc).Active()) {
		_, known := l.named(r.Name)
		switch {
		case slices.Contains(l.Retired, r.Name):
			e.remove(r.path())
		case !known:
			return nil, problem.Problem{
				At: doc.At(yamldoc.P(spec.Istio + "." + r.path())), Object: "istio.revisions", Cause: "has " + r.Name + ", which was not last applied",
				Next: "run `meshup apply` if the file is right; if a colleague has moved on, get the cluster's with `meshup import`",
			}
		}
	}

	l.addMissing(e)
	l.setRoles(e)
	if len(l.Shifted) == 0 {
		e.remove("shifted")
	} else if !slices.Equal(Read(e.doc).Shifted, l.Shifted) {
		e.set("shifted", l.Shifted)
	}
	if l.GatewaysFollowStable {
		e.releaseGateways()
	}
	return e.doc, e.err
}

func (l layout) addMissing(e *editor) {
	for _, s := range l.Slots {
		if slices.ContainsFunc(Read(e.doc).Active(), func(r Revision) bool { return r.Name == s.Name }) {
			continue
		}
		added := Revision{Role: s.Role, Chart: spec.Chart{Version: s.Version}}
		if s.Name != nameFor(s.Version) {
			added.Name = s.Name
		}
		path := e.add(added)
		if s.settings == nil {
			continue
		}
		for _, key := range s.settings.Keys(nil) {
			if !slices.Contains([]string{"name", "role", "version"}, key) {
				e.set(path+"."+key, s.settings.Sub(yamldoc.Path{key}))
			}
		}
	}
}

func (l layout) setRoles(e *editor) {
	for _, r := range Read(e.doc).Active() {
		if s, _ := l.named(r.Name); s.Role != r.Role {
			e.set(r.path()+".role", s.Role)
		}
	}
}

// Promotions returns the config as it would be with each of its other revisions made stable. Their gateways and node agents are other charts.
func Promotions(doc *yamldoc.Doc) (promoted []*yamldoc.Doc, err error) {
	current := layoutOf(doc, &record.Inventory{})
	stable, _ := current.withRole(Stable)
	for _, other := range current.Slots {
		if other.Role != Canary && other.Role != OldStable {
			continue
		}
		edited, err := current.swapping(other.Name, stable.Name, other.Role).Apply(doc)
		if err != nil {
			return nil, err
		}
		promoted = append(promoted, edited)
	}
	return promoted, nil
}
