package spec

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/api/resource"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/patch"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/engine/values"
)

// PlaceAddon places the release of a preset whose own block is its chart block.
func (e *Env) PlaceAddon(ctx context.Context, name, listing string, block *Chart) Placed {
	return e.Place(ctx, Release{Name: name, Listing: listing, Blocks: []Block{{Chart: block}}})
}

// Chosen holds the user's own values for a release.
type Chosen struct {
	merged  *values.Merged
	release string
}

// Chosen merges the user's values, for a preset whose own depend on them.
func (e *Env) Chosen(p Placed) Chosen {
	merged, _ := values.Merge(e.Component(p, nil).Release.Values, nil, true) // the plan reports a layer that does not merge
	return Chosen{merged, p.ReleaseName}
}

// Get returns the value at a dotted key, or nil.
func (c Chosen) Get(key string) any { return values.Get(c.merged.Values, key) }

// Text returns the string at a dotted key, or "".
func (c Chosen) Text(key string) string {
	return object.Text(c.merged.Values, strings.Split(key, ".")...)
}

// Problem is a problem with the value at a dotted key, at the line that sets it.
func (c Chosen) Problem(key, cause, next string) problem.Problem {
	path := strings.Split(key, ".")
	layer, _ := c.merged.SetBy(path)
	return problem.Problem{At: layer.At(path), Object: "value " + key, Cause: cause, Next: next}
}

// Fullname names a chart's objects as the helper that `helm create` writes does.
// prefix is "" or, for a subchart, its key and a dot.
func (c Chosen) Fullname(prefix, chart string, limit int) string {
	name := c.release
	if short := cmp.Or(c.Text(prefix+"nameOverride"), chart); !strings.Contains(name, short) {
		name += "-" + short
	}
	name = cmp.Or(c.Text(prefix+"fullnameOverride"), name)
	return strings.TrimSuffix(name[:min(len(name), limit)], "-")
}

// Resource builds an operator's custom resource, with the user's spec over the
// preset's as in Helm values: maps merge, lists replace and null deletes.
func Resource(ref object.Ref, own Values, users map[string]any) object.Object {
	merged := object.Plain(own)
	values.Overlay(merged, users)
	dropNulls(merged)
	return object.New(ref, map[string]any{"spec": merged})
}

func dropNulls(fields map[string]any) {
	for key, value := range fields {
		if nested, ok := value.(map[string]any); ok {
			dropNulls(nested)
		} else if value == nil {
			delete(fields, key)
		}
	}
}

// PullSecrets returns the pull secrets as a pod has them.
func (s Stack) PullSecrets() (secrets []map[string]string) {
	for _, name := range s.ImagePullSecrets {
		secrets = append(secrets, map[string]string{"name": name})
	}
	return secrets
}

// Secret is a Secret that a preset fills once, and reads back on later runs.
type Secret struct {
	// Data starts as what the cluster holds.
	Data map[string][]byte

	ref    object.Ref
	kind   string
	labels map[string]string
}

// Secret reads a Secret, which need not exist. One that does keeps its type, which cannot change.
func (e *Env) Secret(ctx context.Context, namespace, name, secretType string) Secret {
	s := Secret{Data: map[string][]byte{}, ref: object.Secret(namespace, name), kind: secretType, labels: e.Stack.Labels}
	if live := e.Get(ctx, s.ref); live != nil {
		s.kind = object.Text(live.Object, "type")
		for key := range object.Map(live.Object, "data") {
			s.Data[key], _ = base64.StdEncoding.DecodeString(object.Text(live.Object, "data", key)) // the API server encoded it
		}
	}
	return s
}

// With returns the Secret for Component.Objects. Keys that data leaves out stay as they are.
func (s Secret) With(data map[string][]byte) object.Object {
	o := object.New(s.ref, map[string]any{"type": s.kind, "data": data})
	o.SetLabels(s.labels)
	return o
}

// ReplaceSecret writes a Secret outside Helm, in place of the one of that name
// that the chart renders, so that its keys stay out of the release's history.
func ReplaceSecret(c *component.Component, secret object.Object) {
	c.Objects = append(c.Objects, secret)
	c.Transform.Patches = slices.Insert(c.Transform.Patches, 0, Omit(*c, object.RefOf(secret)))
}

// Omit is the patch that keeps one object out of a component's release.
func Omit(c component.Component, ref object.Ref) patch.Patch {
	return patch.Patch{
		At: c.At, Target: &patch.Target{Kind: ref.Kind, Name: ref.Name},
		Text: fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %q}, $patch: delete}", ref.APIVersion, ref.Kind, ref.Name),
	}
}

// UserNamespaces checks a list of namespaces for the user's workloads, each with CheckName or CheckLabel, and returns each once.
func (e *Env) UserNamespaces(path string, names []string, check func(path, name string)) (unique []string) {
	for i, name := range names {
		if at := path + "." + strconv.Itoa(i); name == "" {
			e.Refuse(at, "is empty", "name a namespace, or remove the entry")
		} else if check(at, name); !slices.Contains(unique, name) {
			unique = append(unique, name)
		}
	}
	return unique
}

// Check refuses a setting that a question's Validate would refuse.
func (e *Env) Check(path, value string, validate func(*Survey, string) error, next string) {
	if err := validate(nil, value); err != nil {
		e.Refuse(path, err.Error(), next)
	}
}

// ValidSize is a Validate for the size of a volume.
func ValidSize(_ *Survey, answer string) error {
	if size, err := resource.ParseQuantity(answer); answer != "" && (err != nil || size.Value() < 1<<20) {
		return errors.New(strconv.Quote(answer) + " is not a volume's size, such as 20Gi")
	}
	return nil
}

// Image is an image's reference in the parts that charts ask for.
type Image struct{ Registry, Path, Tag, Digest string }

// ParseImage splits a reference. One without a host is Docker Hub's.
func ParseImage(image string) (Image, error) {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return Image{}, errors.New(strconv.Quote(image) + " is not an image, such as registry.example.com/name:tag")
	}
	parts := Image{Registry: reference.Domain(named), Path: reference.Path(named)}
	if tagged, ok := named.(reference.Tagged); ok {
		parts.Tag = tagged.Tag()
	}
	if digested, ok := named.(reference.Digested); ok {
		parts.Digest = digested.Digest().String()
	}
	return parts, nil
}

// ValidImage is a Validate for an image's reference.
func ValidImage(_ *Survey, answer string) error {
	if answer == "" {
		return nil
	}
	_, err := ParseImage(answer)
	return err
}

// InUse is a Guard's refusal to remove a component that objects depend on. With no objects it is empty.
func InUse(name string, objects []object.Object, noun, next string) problem.List {
	if len(objects) == 0 {
		return nil
	}
	p := problem.Problem{Object: name, Cause: "is still needed by " + text.Count(len(objects), noun), Next: next}
	for _, o := range objects {
		p.Evidence = append(p.Evidence, object.RefOf(o).String())
	}
	p.Evidence = problem.Some(p.Evidence)
	return problem.List{p}
}

// VersionQuestion asks, among the further settings, for an add-on's chart version.
func VersionQuestion(key, title, listing string) Question {
	return Question{
		Key: key + ".version", Step: StepSettings, Kind: Select, Advanced: true, Title: title + " version",
		Help: "The chart's version.",
		Options: func(s *Survey) []Option {
			return append([]Option{{Label: "Not pinned", Note: "The installed one, else " + Catalogue()[listing].DefaultVersion()}}, s.VersionOptions(listing, s.Text(key+".version"))...)
		},
	}
}

// NamespaceQuestion asks, among the further settings, for an add-on's namespace.
func NamespaceQuestion(key, title, listing string) Question {
	return Question{
		Key: key + ".namespace", Step: StepSettings, Kind: Text, Advanced: true, Title: title + " namespace",
		Help: "Created if missing.", Default: Catalogue()[listing].Namespace, Validate: ValidName,
	}
}

// ServiceTypes are the options of a question on how a Service is reached.
var ServiceTypes = Choices(
	Option{Value: "ClusterIP", Note: "From inside the cluster only"},
	Option{Value: "NodePort", Note: "On a port of every node"},
	Option{Value: "LoadBalancer", Note: "On an address of its own, public on most clouds"},
)
