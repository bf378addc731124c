package plan

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/versions"
)

// foreignCRD reports a live CRD that neither the step's release nor an earlier run of the step put there.
func foreignCRD(step *Step, c *Change) bool {
	if c.Ref.Kind != object.KindCRD {
		return false
	}
	stamped := object.Annotation(c.Live, stampOf(c.Wanted)) != ""
	return !step.owns(c.Live) && !stamped
}

// narrowing warns of a CRD that would accept or keep less than it does, with no version mark to say that this is an upgrade.
func narrowing(c *Change) error {
	isUpgrade := newerCRD(c.Live, c.Wanted)
	narrowed := narrowedBy(c.Wanted, c.Live)
	if isUpgrade || len(narrowed) == 0 {
		return nil
	}
	next := "upgrade it the way it was installed"
	if stamp := stampOf(c.Wanted); stamp != "" {
		next += "; or, to have meshup replace it: kubectl annotate crd " + c.Ref.Name + " " + stamp + "=0.0.0"
	}
	return problem.Problem{
		Warning: true, Object: c.Ref.String(), Evidence: problem.Some(narrowed), Next: next,
		Cause: "is left as it is: something else installed it, and this component's copy drops or changes parts of its schema",
	}
}

// narrowedBy names the versions and fields of live that wanted drops, or has other rules for.
func narrowedBy(wanted, live object.Object) (narrowed []string) {
	schemas := map[string]map[string]any{}
	for _, version := range servedVersions(wanted) {
		schemas[object.Text(version, "name")] = object.Map(version, "schema", "openAPIV3Schema")
	}
	for _, version := range servedVersions(live) {
		name := object.Text(version, "name")
		schema, served := schemas[name]
		if !served {
			narrowed = append(narrowed, name)
			continue
		}
		for _, path := range narrowedFields(schema, object.Map(version, "schema", "openAPIV3Schema"), nil) {
			narrowed = append(narrowed, name+": "+path)
		}
	}
	return narrowed
}

func servedVersions(crd object.Object) []map[string]any {
	return slices.DeleteFunc(object.Maps(crd.Object, "spec", "versions"), func(version map[string]any) bool { return version["served"] != true })
}

// narrowedFields allows a schema new fields and other descriptions. Any other difference may lose or reject what is stored.
func narrowedFields(wanted, live map[string]any, path []string) (narrowed []string) {
	if wanted == nil || !reflect.DeepEqual(ownRules(wanted), ownRules(live)) {
		if len(path) == 0 {
			return []string{"the whole object"}
		}
		return []string{strings.Join(path, ".")}
	}

	fields := object.Map(live, "properties")
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		inner := append(slices.Clip(path), name)
		narrowed = append(narrowed, narrowedFields(object.Map(wanted, "properties", name), object.Map(fields, name), inner)...)
	}
	for _, key := range []string{"items", "additionalProperties"} {
		if element := object.Map(live, key); element != nil {
			narrowed = append(narrowed, narrowedFields(object.Map(wanted, key), element, append(slices.Clip(path), "*"))...)
		}
	}
	return narrowed
}

// ownRules is a schema without its prose, the schemas inside it, and the defaults that the API server does not store.
func ownRules(schema map[string]any) map[string]any {
	rules := map[string]any{}
	for key, value := range schema {
		_, isMap := value.(map[string]any)
		isInner := key == "properties" || isMap && (key == "items" || key == "additionalProperties")
		if !isInner && key != "description" && value != nil && value != false {
			rules[key] = value
		}
	}
	return rules
}

// stampVersion notes on a CRD which version it came from, since few say so themselves.
func stampVersion(o object.Object, step *Step, chart *helm.Chart) {
	if o.GetKind() != object.KindCRD || step.Version == "" {
		return
	}
	origin := step.Name
	if chart != nil {
		origin = chart.Name
	}
	object.Annotate(o, stampPrefix+origin[:min(len(origin), 50)]+stampSuffix, step.Version)
}

const stampPrefix, stampSuffix = "meshup.io/", "-version"

// stampOf returns the key of the annotation that stampVersion set, or "".
func stampOf(o object.Object) string {
	for key := range o.GetAnnotations() {
		if strings.HasPrefix(key, stampPrefix) && strings.HasSuffix(key, stampSuffix) {
			return key
		}
	}
	return ""
}

// newerCRD reports whether the version marks say that live is newer than wanted.
func newerCRD(wanted, live object.Object) bool {
	if wanted.GetKind() != object.KindCRD {
		return false
	}
	for _, section := range []string{"labels", "annotations"} {
		for key := range object.Map(wanted.Object, "metadata", section) {
			isMark := strings.HasSuffix(key, "version") && !strings.HasPrefix(key, "controller-gen")
			if isMark && versions.Older(object.Text(wanted.Object, "metadata", section, key), object.Text(live.Object, "metadata", section, key)) {
				return true
			}
		}
	}
	return false
}

// strandedVersion names an API version that objects are stored in and wanted would drop.
func strandedVersion(wanted, live object.Object) string {
	stored, _, _ := unstructured.NestedStringSlice(live.Object, "status", "storedVersions")
	for _, version := range stored {
		if !slices.ContainsFunc(object.Maps(wanted.Object, "spec", "versions"), func(v map[string]any) bool { return v["name"] == version }) {
			return version
		}
	}
	return ""
}
