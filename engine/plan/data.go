package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/versions"
)

// HoldsData reports whether deleting the object would take users' data with it.
func HoldsData(ref object.Ref) bool {
	return ref.Kind == object.KindCRD || ref.APIVersion == "v1" && slices.Contains([]string{"Namespace", "PersistentVolumeClaim", "PersistentVolume"}, ref.Kind)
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
