package istio

import (
	"cmp"
	"strconv"

	"meshup/engine/yamldoc"
	"meshup/presets/spec"
)

// editor makes a run of edits to the istio block, and keeps the first error.
type editor struct {
	doc *yamldoc.Doc
	err error
}

func (e *editor) set(path string, value any) {
	e.keep(e.doc.Set(yamldoc.P(spec.Istio+"."+path), value))
}

func (e *editor) remove(path string) {
	e.keep(e.doc.Delete(yamldoc.P(spec.Istio + "." + path)))
}

// keep takes an edit, unless this one or an earlier one failed. The document is never nil.
func (e *editor) keep(edited *yamldoc.Doc, err error) {
	if e.err == nil && err == nil {
		e.doc = edited
	}
	e.err = cmp.Or(e.err, err)
}

// add appends a revision, and returns its path. A lone one was stable without saying so, and now has to.
func (e *editor) add(r Revision) string {
	s := Read(e.doc)
	if active := s.Active(); len(active) == 1 {
		e.set(active[0].path()+".role", active[0].Role)
	}
	path := "revisions." + strconv.Itoa(len(s.Revisions))
	if len(s.Revisions) == 0 {
		e.set("revisions", []Revision{r})
	} else {
		e.set(path, r)
	}
	return path
}

// setVersion gives a role a version, adding its revision if need be. "" removes it.
func setVersion(doc *yamldoc.Doc, role, version string) (*yamldoc.Doc, error) {
	e := &editor{doc: doc}
	r, exists := Read(doc).WithRole(role)
	switch {
	case exists && version == "":
		e.remove(r.path())
		e.remove("shifted")
	case exists:
		e.set(r.path()+".version", version)
	case version != "" && role == Stable && len(Read(doc).Revisions) == 0:
		e.add(Revision{Chart: spec.Chart{Version: version}})
	case version != "":
		e.add(Revision{Role: role, Chart: spec.Chart{Version: version}})
	}
	return e.doc, e.err
}

// releaseGateways has every gateway follow the stable tag.
func (e *editor) releaseGateways() {
	for _, g := range Read(e.doc).gateways() {
		if g.role() != Stable {
			e.remove(g.path + ".role")
		}
		// A revision may be named with digits alone, so this reads the text as it is written.
		path := g.path + ".values.revision"
		if pinned, _ := e.doc.Text(yamldoc.P(spec.Istio + "." + path)); pinned != "" && pinned != defaultName {
			e.remove(path)
		}
	}
}
