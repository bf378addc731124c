package plan

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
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
	object.Annotate(o, "meshup.io/"+origin[:min(len(origin), 50)]+"-version", step.Version)
}

// newerCRD reports whether writing wanted over live would downgrade a CRD.
func newerCRD(wanted, live object.Object) bool {
	if wanted.GetKind() != object.KindCRD {
		return false
	}
	for _, section := range []string{"labels", "annotations"} {
		for key := range object.Map(wanted.Object, "metadata", section) {
			if strings.HasSuffix(key, "version") && !strings.HasPrefix(key, "controller-gen") &&
				versions.Older(object.Text(wanted.Object, "metadata", section, key), object.Text(live.Object, "metadata", section, key)) {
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

// warnOfContents lists what goes along with each CRD and namespace that a step deletes.
func (r *run) warnOfContents(ctx context.Context, step *Step) error {
	for _, c := range step.All() {
		var kinds []servedKind
		namespace := ""
		switch {
		case c.Op != Delete:
		case c.Ref.Kind == object.KindCRD:
			for _, version := range object.Maps(c.Live.Object, "spec", "versions") {
				if version["storage"] == true {
					kinds = []servedKind{{object.Text(c.Live.Object, "spec", "group") + "/" + object.Text(version, "name"), object.Text(c.Live.Object, "spec", "names", "kind")}}
				}
			}
		case c.Ref.Kind == "Namespace":
			namespace, kinds = c.Ref.Name, []servedKind{{"apps/v1", "Deployment"}, {"apps/v1", "StatefulSet"}, {"v1", "PersistentVolumeClaim"}, {"v1", "Secret"}}
		}
		var contents []string
		for _, kind := range kinds {
			found, err := r.Cluster.List(ctx, kind.apiVersion, kind.name, namespace, "owner!=helm")
			if err != nil {
				return err
			}
			for _, o := range slices.DeleteFunc(found, r.removes) {
				contents = append(contents, object.RefOf(o).String())
			}
		}
		if len(contents) > 0 {
			step.Problems = append(step.Problems, problem.Problem{
				Warning: true, Object: c.Ref.String(), Cause: "takes " + text.Count(len(contents), "object") + " with it", Evidence: problem.Some(contents),
				Next: "save what you need first, or leave out --delete-data",
			})
		}
	}
	return nil
}
