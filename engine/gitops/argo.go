package gitops

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"meshup/engine/object"
)

const (
	trackingAnnotation = "argocd.argoproj.io/tracking-id"
	respectIgnored     = "RespectIgnoreDifferences=true"
)

// markedByArgo reads APP:GROUP/KIND:NAMESPACE/NAME. Controllers copy the annotation, so it counts only on the object that it names.
func markedByArgo(live object.Object) *Owner {
	parts := strings.SplitN(object.Annotation(live, trackingAnnotation), ":", 3)
	if len(parts) < 3 {
		return nil
	}
	namespace, name, _ := strings.Cut(parts[2], "/")
	sameKind := parts[1] == live.GroupVersionKind().Group+"/"+live.GetKind()
	samePlace := live.GetNamespace() == "" || live.GetNamespace() == namespace
	if !sameKind || !samePlace || name != live.GetName() {
		return nil
	}

	// An Application outside Argo CD's own namespace is written NAMESPACE_NAME.
	if appNamespace, app, qualified := strings.Cut(parts[0], "_"); qualified {
		return &Owner{Kind: Application, Namespace: appNamespace, Name: app}
	}
	return &Owner{Kind: Application, Name: parts[0]}
}

// syncs goes by what an Application says of itself. That finds what carries no annotation: CRDs, and all that Argo CD 2 manages.
func syncs(app, live object.Object) bool {
	destination := object.Map(app.Object, "spec", "destination")
	inThisCluster := destination["name"] == "in-cluster" || destination["server"] == "https://kubernetes.default.svc"
	if !inThisCluster {
		return false
	}

	managesNamespace := object.Map(app.Object, "spec", "syncPolicy", "managedNamespaceMetadata") != nil
	if managesNamespace && live.GetKind() == "Namespace" && destination["namespace"] == live.GetName() {
		return true
	}
	return slices.ContainsFunc(object.Maps(app.Object, "status", "resources"), func(resource map[string]any) bool {
		return resource["name"] == live.GetName() && object.Text(resource, "namespace") == live.GetNamespace() && isOfKind(resource, live)
	})
}

func isOfKind(entry map[string]any, live object.Object) bool {
	return entry["kind"] == live.GetKind() && object.Text(entry, "group") == live.GroupVersionKind().Group
}

// ignoresLabels reports whether an Application has been told to leave these labels of an object as they are, even in a sync.
func ignoresLabels(app, live object.Object, keys []string) bool {
	options, _, _ := unstructured.NestedStringSlice(app.Object, "spec", "syncPolicy", "syncOptions")
	if !slices.Contains(options, respectIgnored) {
		return false
	}

	var ignored []string
	for _, rule := range object.Maps(app.Object, "spec", "ignoreDifferences") {
		name := object.Text(rule, "name")
		if isOfKind(rule, live) && (name == "" || name == live.GetName()) {
			pointers, _, _ := unstructured.NestedStringSlice(rule, "jsonPointers")
			ignored = append(ignored, pointers...)
		}
	}
	heeded := func(key string) bool { return !slices.Contains(ignored, pointerTo(key)) }
	return slices.Contains(ignored, "/metadata/labels") || !slices.ContainsFunc(keys, heeded)
}

func pointerTo(label string) string {
	return "/metadata/labels/" + strings.ReplaceAll(label, "/", "~1")
}
