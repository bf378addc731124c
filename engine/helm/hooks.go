package helm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/release"

	"meshup/engine/object"
)

// The marks that Helm puts on the objects of a release, and reads from them.
const (
	ManagedByLabel      = "app.kubernetes.io/managed-by"
	NameAnnotation      = "meta.helm.sh/release-name"
	NamespaceAnnotation = "meta.helm.sh/release-namespace"
	PolicyAnnotation    = "helm.sh/resource-policy"
	PolicyKeep          = "keep"
)

// When a hook is deleted.
const (
	BeforeCreation = string(release.HookBeforeHookCreation)
	OnSuccess      = string(release.HookSucceeded)
	OnFailure      = string(release.HookFailed)
)

// Owned returns a copy of o with the marks that make it part of a release.
func Owned(o object.Object, name, namespace string) object.Object {
	o = object.WithOwnMetadata(o)
	object.SetLabel(o, ManagedByLabel, "Helm")
	object.Annotate(o, NameAnnotation, name)
	object.Annotate(o, NamespaceAnnotation, namespace)
	return o
}

// Owner returns the release that a live object says it belongs to, if any.
func Owner(o object.Object) (name, namespace string) {
	return object.Annotation(o, NameAnnotation), object.Annotation(o, NamespaceAnnotation)
}

// Kept reports whether o is to outlive its release.
func Kept(o object.Object) bool { return Keeps(object.Annotation(o, PolicyAnnotation)) }

// Keeps reads the value of PolicyAnnotation as Helm does, whatever its case and the space around it.
func Keeps(policy string) bool { return strings.EqualFold(strings.TrimSpace(policy), PolicyKeep) }

// IsHook reports whether o is a hook rather than a part of the release.
func IsHook(o object.Object) bool { return len(hookEvents(o)) > 0 }

var knownEvents = []release.HookEvent{
	release.HookPreInstall, release.HookPostInstall, release.HookPreUpgrade, release.HookPostUpgrade,
	release.HookPreRollback, release.HookPostRollback, release.HookPreDelete, release.HookPostDelete, release.HookTest,
}

// isUnknownHook reports a hook that Helm leaves out altogether, such as Helm 2's crd-install. One unknown event is enough.
func isUnknownHook(o object.Object) bool {
	return slices.ContainsFunc(hookEvents(o), func(event release.HookEvent) bool { return !slices.Contains(knownEvents, event) })
}

// RunsAt reports whether o is a hook of an event, such as pre-install.
func RunsAt(o object.Object, event string) bool {
	return slices.Contains(hookEvents(o), release.HookEvent(event))
}

// HooksFor returns the hooks of an event in the order that Helm runs them.
func HooksFor(hooks []object.Object, event string) []object.Object {
	chosen := slices.DeleteFunc(slices.Clone(hooks), func(o object.Object) bool { return !RunsAt(o, event) })
	slices.SortStableFunc(chosen, func(a, b object.Object) int {
		return cmp.Or(hookWeight(a)-hookWeight(b), strings.Compare(a.GetName(), b.GetName()))
	})
	return chosen
}

// DeletedAt reports whether a hook is to be deleted at the given moment. A CRD never is.
func DeletedAt(hook object.Object, moment string) bool {
	policies := listAnnotation(hook, release.HookDeleteAnnotation)
	return hook.GetKind() != object.KindCRD && (slices.Contains(policies, moment) || len(policies) == 0 && moment == BeforeCreation)
}

func hookEvents(o object.Object) (events []release.HookEvent) {
	for _, event := range listAnnotation(o, release.HookAnnotation) {
		if event == "test-success" {
			event = string(release.HookTest)
		}
		events = append(events, release.HookEvent(event))
	}
	return events
}

func hookWeight(o object.Object) int {
	weight, _ := strconv.Atoi(object.Annotation(o, release.HookWeightAnnotation)) // Helm reads a bad weight as 0
	return weight
}

// listAnnotation reads a list as Helm does: an empty annotation has one empty item.
func listAnnotation(o object.Object, key string) (items []string) {
	if _, present := object.Map(o.Object, "metadata", "annotations")[key]; !present {
		return nil
	}
	for item := range strings.SplitSeq(object.Annotation(o, key), ",") {
		items = append(items, strings.ToLower(strings.TrimSpace(item)))
	}
	return items
}

func storedHook(o object.Object) *release.Hook {
	hook := &release.Hook{
		Name: o.GetName(), Kind: o.GetKind(), Path: o.GetName(), Manifest: object.YAML(o.Object),
		Weight: hookWeight(o), Events: hookEvents(o),
	}
	for _, policy := range listAnnotation(o, release.HookDeleteAnnotation) {
		hook.DeletePolicies = append(hook.DeletePolicies, release.HookDeletePolicy(policy))
	}
	for _, policy := range listAnnotation(o, release.HookOutputLogAnnotation) {
		hook.OutputLogPolicies = append(hook.OutputLogPolicies, release.HookOutputLogPolicy(policy))
	}
	return hook
}
