package istio

import (
	"slices"
	"strconv"

	"meshup/engine/object"
	"meshup/engine/values"
	"meshup/engine/yamldoc"
	"meshup/presets/spec"
)

// editor makes a run of edits to the istio block, and keeps the first error.
type editor struct {
	doc *yamldoc.Doc
	err error
}

func (e *editor) set(path string, value any) {
	if e.err == nil {
		e.doc, e.err = e.doc.Set(yamldoc.P(spec.Istio+"."+path), value)
	}
}

func (e *editor) remove(path string) {
	if e.err == nil {
		e.doc, e.err = e.doc.Delete(yamldoc.P(spec.Istio + "." + path))
	}
}

// add appends a revision. A lone one was stable without saying so, and now has to.
func (e *editor) add(r Revision) {
	s := Read(e.doc)
	if active := s.Active(); len(active) == 1 {
		e.set(active[0].path()+".role", active[0].Role)
	}
	if len(s.Revisions) == 0 {
		e.set("revisions", []Revision{r})
		return
	}
	e.set("revisions."+strconv.Itoa(len(s.Revisions)), r)
}

// setVersion gives a role a version, adding its revision if need be. "" removes it.
func setVersion(doc *yamldoc.Doc, role, version string) (*yamldoc.Doc, error) {
	e := &editor{doc: doc}
	switch r, exists := Read(doc).WithRole(role); {
	case exists && version == "":
		e.remove(r.path())
		e.remove("shifted")
	case exists:
		e.set(r.path()+".version", version)
	case version != "":
		e.add(Revision{Role: role, Chart: spec.Chart{Version: version}})
	}
	return e.doc, e.err
}

// addLike appends a canary that has another revision's settings, so that the version is all that differs.
func (e *editor) addLike(model Revision, version string) {
	settings := e.doc.Sub(yamldoc.P(spec.Istio + "." + model.path()))
	path := "revisions." + strconv.Itoa(len(Read(e.doc).Revisions))
	e.add(Revision{Role: Canary, Chart: spec.Chart{Version: version}})
	for _, key := range settings.Keys(nil) {
		if !slices.Contains([]string{"name", "role", "tags", "version", "releaseName", "chart", "enabled"}, key) {
			e.set(path+"."+key, settings.Sub(yamldoc.Path{key}))
		}
	}
	for _, key := range tagKeys {
		if values.Get(model.Values, key) == model.Version {
			e.remove(path + ".values." + key)
		}
	}
	// An import pins the chart's default hub only to spare running pods. For 1.30 that registry has closed.
	if hub, pinned := object.Map(model.Values, "global")["hub"]; pinned && hub == nil {
		e.remove(path + ".values.global.hub")
	}
}
