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

// releaseGateways has every gateway follow the stable tag.
func (e *editor) releaseGateways() {
	s := Read(e.doc)
	if !s.hasGateway() {
		return
	}
	if s.Gateway.Role != "" && s.Gateway.Role != Stable {
		e.remove("gateway.role")
	}
	if pinned, _ := s.Gateway.Values["revision"].(string); pinned != "" && pinned != defaultName {
		e.remove("gateway.values.revision")
	}
}
