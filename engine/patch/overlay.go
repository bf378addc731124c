package patch

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"meshup/engine/object"
)

// Overlay is the part of a kustomization that changes objects, for another program to run.
type Overlay struct {
	Patches []types.Patch `json:"patches,omitempty"`
	Images  []types.Image `json:"images,omitempty"`
}

// Add writes a patch as kustomize takes it: one document an entry, each with a target and, unless it lists operations, a kind and a name.
// A target loses namespace if that is the release's, since a chart may leave it out of its objects.
func (o *Overlay) Add(p Patch, namespace string) {
	for _, document := range p.documents() {
		content := document[documentKey]
		fields := object.Map(document, documentKey)
		if content == nil {
			continue
		}

		ref := object.Ref{APIVersion: object.Text(fields, "apiVersion"), Kind: object.Text(fields, "kind"), Name: object.Text(fields, "metadata", "name")}
		target := Target{Group: ref.GVK().Group, Kind: ref.Kind, Name: regexp.QuoteMeta(ref.Name), Namespace: object.Text(fields, "metadata", "namespace")}
		if p.Target != nil {
			target = *p.Target
		}
		if target.Namespace == namespace {
			target.Namespace = ""
		}
		if fields != nil {
			fields["apiVersion"] = cmp.Or(ref.APIVersion, "v1")
			fields["kind"] = cmp.Or(ref.Kind, "Any")
			object.Ensure(fields, "metadata")["name"] = cmp.Or(ref.Name, "any")
		}
		o.Patches = append(o.Patches, types.Patch{Patch: object.YAML(content), Target: target.selector()})
	}
}

func (t Target) selector() *types.Selector {
	return &types.Selector{
		ResId:         resid.ResId{Gvk: resid.Gvk{Group: t.Group, Version: t.Version, Kind: t.Kind}, Name: t.Name, Namespace: t.Namespace},
		LabelSelector: t.LabelSelector, AnnotationSelector: t.AnnotationSelector,
	}
}

// Run has kustomize itself build the overlay over some objects.
func (o Overlay) Run(objects []object.Object) ([]object.Object, error) {
	kustomize.Lock()
	defer kustomize.Unlock()

	const input = "objects.yaml"
	files := filesys.MakeFsInMemory()
	config, err := json.Marshal(types.Kustomization{Resources: []string{input}, Patches: o.Patches, Images: o.Images})
	if err := errors.Join(err, files.WriteFile("kustomization.yaml", config), files.WriteFile(input, []byte(object.Manifest(objects)))); err != nil {
		return nil, err
	}

	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, ".")
	if err != nil {
		reason, _, _ := strings.Cut(err.Error(), "\n") // the rest is a dump of an object, secrets and all
		return nil, errors.New(reason)
	}
	manifest, err := built.AsYaml()
	if err != nil {
		return nil, err
	}
	return object.Parse(manifest)
}
