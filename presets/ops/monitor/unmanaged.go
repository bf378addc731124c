package monitor

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"meshup/engine/diff"
	"meshup/engine/health"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/record"
	"meshup/engine/watch"
	"meshup/presets/catalogue"
	"meshup/presets/spec"
)

// unmanaged finds, by their labels, the mesh's parts and the catalogue's charts that something other than meshup installed.
func (in *inspection) unmanaged(proxies spec.Proxies) []record.Entry {
	found := &unmanagedFinder{inspection: in, live: in.live(), entries: map[string]*record.Entry{}}
	gather[*appsv1.Deployment](found, watch.Deployments, true)
	gather[*appsv1.StatefulSet](found, watch.StatefulSets, true)
	gather[*appsv1.DaemonSet](found, watch.DaemonSets, true)
	if len(found.entries) > 0 {
		gather[*admissionv1.MutatingWebhookConfiguration](found, admissionv1.SchemeGroupVersion.WithKind(diff.MutatingWebhooks), false)
		gather[*admissionv1.ValidatingWebhookConfiguration](found, admissionv1.SchemeGroupVersion.WithKind(diff.ValidatingWebhooks), false)
		gather[object.Object](found, schema.GroupVersionKind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"}, false)
	}
	if proxies != nil {
		for _, plane := range proxies.ControlPlanes() {
			for _, ref := range plane.Workloads {
				found.add(record.Entry{Name: ref.Name, Namespace: ref.Namespace, Version: plane.Version}, ref)
			}
		}
	}
	in.Partial = in.Partial || found.live.Behind
	var entries []record.Entry
	for _, key := range slices.Sorted(maps.Keys(found.entries)) {
		entry := found.entries[key]
		slices.SortFunc(entry.Subjects, func(a, b health.Subject) int { return strings.Compare(a.Key(), b.Key()) })
		entries = append(entries, *entry)
	}
	return entries
}

type unmanagedFinder struct {
	*inspection
	live    *spec.Live
	entries map[string]*record.Entry
}

func (s *unmanagedFinder) add(entry record.Entry, ref object.Ref) {
	if s.judged[ref.Key()] {
		return
	}
	s.judged[ref.Key()] = true
	key := entry.Namespace + "/" + entry.Name
	if s.entries[key] == nil {
		s.entries[key] = &entry
	}
	s.entries[key].Subjects = append(s.entries[key].Subjects, health.Subject{Ref: ref})
}

// gather adds the objects of a kind to their releases. Only workloads can bring a release into the picture.
func gather[T interface {
	runtime.Object
	metav1.Object
}](s *unmanagedFinder, kind schema.GroupVersionKind, brings bool) {
	for _, o := range spec.Watched[T](s.live, kind, "") {
		annotations := o.GetAnnotations()
		entry := record.Entry{Name: annotations[helm.NameAnnotation], Namespace: annotations[helm.NamespaceAnnotation]}
		if entry.Name == "" {
			continue
		}
		entry.Version = catalogueVersion(o.GetLabels())
		bringsRelease := brings && entry.Version != ""
		if bringsRelease || s.entries[entry.Namespace+"/"+entry.Name] != nil {
			s.add(entry, object.Ref{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: o.GetNamespace(), Name: o.GetName()})
		}
	}
}

// catalogueVersion is chartVersion for any chart of the catalogue.
func catalogueVersion(labels map[string]string) (version string) {
	for _, listing := range catalogue.All() {
		version = cmp.Or(version, chartVersion(labels, listing.Chart))
	}
	return version
}

// chartVersion reads a label such as helm.sh/chart=cert-manager-v1.21.1. It is "" for another chart's.
func chartVersion(labels map[string]string, chart string) string {
	for _, key := range []string{"helm.sh/chart", "chart"} {
		if version, ok := strings.CutPrefix(labels[key], chart+"-"); ok && strings.IndexAny(strings.TrimPrefix(version, "v"), "0123456789") == 0 {
			return strings.ReplaceAll(version, "_", "+")
		}
	}
	return ""
}
