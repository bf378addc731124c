package patch

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/filters/patchjson6902"
	"sigs.k8s.io/kustomize/api/filters/patchstrategicmerge"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/resid"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/yamldoc"
)

// Patch is one of kustomize's `patches` entries, with its text already read.
type Patch struct {
	// Text is a strategic merge patch, or a list of JSON 6902 operations.
	Text string
	// Target may be nil for a strategic merge patch, which then names its own.
	Target *Target
	At     problem.Position `json:"-"`
	// IfUnmatched may have a better cause and next step for a patch that matches no object.
	IfUnmatched *problem.Problem `json:"-"`
}

// Target selects objects as kustomize does: the names are anchored regular expressions.
type Target struct {
	Group              string `yaml:"group,omitempty" doc:"API group of the objects to patch."`
	Version            string `yaml:"version,omitempty" doc:"API version of the objects to patch."`
	Kind               string `yaml:"kind,omitempty" doc:"Kind of the objects to patch."`
	Name               string `yaml:"name,omitempty" doc:"Name of the objects to patch, as a regular expression."`
	Namespace          string `yaml:"namespace,omitempty" doc:"Namespace of the objects to patch, as a regular expression."`
	LabelSelector      string `yaml:"labelSelector,omitempty" doc:"Label selector that the objects must match."`
	AnnotationSelector string `yaml:"annotationSelector,omitempty" doc:"Selector that the objects' annotations must match."`
}

// kustomize keeps its schemas in package variables, and fills them on first use.
var kustomize sync.Mutex

// edit is one document of a patch, with the objects that it is for.
type edit struct {
	target Target
	filter func() kio.Filter
}

func (p Patch) refuse(cause, next string) error {
	return problem.Problem{At: p.At, Object: "patch", Cause: cause, Next: next}
}

const notAPatch = "is neither a strategic merge patch nor a list of JSON operations"

func (p Patch) edits() ([]edit, error) {
	// kustomize expands aliases without limit, and its messages quote the text.
	if faults := problem.From(yamldoc.CheckStream(p.Text)); len(faults) > 0 {
		return nil, p.refuse(fmt.Sprintf("%s: on its line %d, %s", notAPatch, faults[0].At.Line, faults[0].Cause), faults[0].Next)
	}
	if first, err := kyaml.Parse(p.Text); err == nil && first.YNode().Kind == kyaml.SequenceNode {
		if p.Target == nil {
			return nil, p.refuse("a list of JSON operations names no object", "add a target, such as {kind: Deployment, name: NAME}")
		}
		operations, err := first.MarshalJSON()
		return []edit{{*p.Target, func() kio.Filter { return patchjson6902.Filter{Patch: string(operations)} }}}, err
	}

	documents, err := kio.FromBytes([]byte(p.Text))
	if err != nil || len(documents) == 0 {
		return nil, p.refuse(notAPatch, "correct its YAML")
	}
	var edits []edit
	for _, document := range documents {
		id := resid.FromRNode(document)
		target := Target{Group: id.Group, Kind: id.Kind, Name: regexp.QuoteMeta(id.Name), Namespace: id.Namespace}
		if p.Target != nil {
			target = *p.Target
		} else if id.Kind == "" || id.Name == "" {
			return nil, p.refuse("names no object", "give it a kind and a metadata.name, or add a target")
		}
		edits = append(edits, edit{target, func() kio.Filter { return patchstrategicmerge.Filter{Patch: document.Copy()} }})
	}
	return edits, nil
}

func (t Target) matcher() (func(object.Object) bool, error) {
	names, err := types.NewSelectorRegex(t.selector())
	byLabel, labelErr := labels.Parse(t.LabelSelector)
	byAnnotation, annotationErr := labels.Parse(t.AnnotationSelector)
	return func(o object.Object) bool {
		gvk := o.GroupVersionKind()
		return names.MatchGvk(resid.Gvk{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind}) &&
			names.MatchName(o.GetName()) && names.MatchNamespace(o.GetNamespace()) &&
			byLabel.Matches(labels.Set(o.GetLabels())) && byAnnotation.Matches(labels.Set(o.GetAnnotations()))
	}, errors.Join(err, labelErr, annotationErr)
}

// Hits names the objects that the patch is for. An invalid patch has none.
func (p Patch) Hits(objects []object.Object) []object.Ref {
	kustomize.Lock()
	defer kustomize.Unlock()
	var hits []object.Ref
	edits, _ := p.edits()
	for _, e := range edits {
		matches, err := e.target.matcher()
		for _, o := range objects {
			if err == nil && matches(o) {
				hits = append(hits, object.RefOf(o))
			}
		}
	}
	return hits
}

func (p Patch) apply(objects []object.Object) ([]object.Object, error) {
	kustomize.Lock()
	defer kustomize.Unlock()
	edits, err := p.edits()
	if err != nil {
		return nil, err
	}

	for _, e := range edits {
		matches, err := e.target.matcher()
		if err != nil {
			return nil, p.refuse("has an invalid target: "+err.Error(), "correct the target")
		}
		if !slices.ContainsFunc(objects, matches) {
			return nil, p.unmatched(e.target, objects)
		}
		var next []object.Object
		for _, o := range objects {
			result := []object.Object{o}
			if matches(o) {
				if result, err = run(e.filter(), o); err != nil {
					reason, _, _ := strings.Cut(err.Error(), "\n") // the rest is a dump of the object, secrets and all
					return nil, p.refuse(fmt.Sprintf("does not apply to %s: %s", object.RefOf(o), reason), "compare it with the object in `meshup render`")
				}
			}
			next = append(next, result...)
		}
		objects = next
	}
	return objects, nil
}

func run(filter kio.Filter, o object.Object) ([]object.Object, error) {
	node, err := kyaml.Parse(object.YAML(o.Object))
	if err != nil {
		return nil, err
	}
	nodes, err := filter.Filter([]*kyaml.RNode{node})
	if err != nil || len(nodes) == 0 || nodes[0].IsNilOrEmpty() {
		return nil, err
	}

	data, err := nodes[0].MarshalJSON()
	if err != nil {
		return nil, err
	}
	result := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(data, &result.Object); err != nil {
		return nil, err
	}

	// As in kustomize, a patch that serves a target does not rename it.
	result.SetGroupVersionKind(o.GroupVersionKind())
	result.SetName(o.GetName())
	result.SetNamespace(o.GetNamespace())
	return []object.Object{result}, nil
}

func (p Patch) unmatched(target Target, objects []object.Object) error {
	var names []string
	for _, o := range objects {
		if o.GetKind() == target.Kind {
			names = append(names, o.GetName())
		}
	}
	there := "`meshup render` shows this component's objects"
	if len(names) > 0 {
		there = fmt.Sprintf("this component's %s objects are: %s", target.Kind, strings.Join(names, ", "))
	}

	if better := p.IfUnmatched; better != nil {
		return problem.Problem{At: p.At, Object: "patch", Cause: better.Cause, Evidence: []string{there}, Next: better.Next}
	}
	return p.refuse("matches no object", "correct its target; "+there)
}
