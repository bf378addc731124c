package istio

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/presets/kit/gatewayapi"
	"meshup/presets/spec"
)

type servedKind struct{ apiVersion, name string }

// The kinds whose own label istio.io/rev ties them to a revision, and those whose pod template's does.
var (
	labelledKinds = []servedKind{
		{"v1", "Namespace"}, {gatewayapi.Group + "/v1", "Gateway"},
		{"networking.istio.io/v1", "Gateway"}, {"networking.istio.io/v1", "VirtualService"}, {"networking.istio.io/v1", "DestinationRule"},
		{"networking.istio.io/v1", "ServiceEntry"}, {"networking.istio.io/v1", "Sidecar"}, {"networking.istio.io/v1alpha3", "EnvoyFilter"},
		{"security.istio.io/v1", "AuthorizationPolicy"}, {"security.istio.io/v1", "PeerAuthentication"}, {"security.istio.io/v1", "RequestAuthentication"},
		{"telemetry.istio.io/v1", "Telemetry"}, {"extensions.istio.io/v1alpha1", "WasmPlugin"},
	}
	templatedKinds = []servedKind{{"apps/v1", "Deployment"}, {"apps/v1", "StatefulSet"}, {"apps/v1", "DaemonSet"}, {"batch/v1", "CronJob"}}
)

func referrers(ctx context.Context, env *spec.Env, name string) []object.Object {
	found, err := findReferrers(ctx, env.Reader())
	env.Fail(err)
	return found[name]
}

// findReferrers lists, for each tag or revision, what names it in a label.
func findReferrers(ctx context.Context, cluster kube.Reader) (map[string][]object.Object, error) {
	var group errgroup.Group
	labelled := make([][]object.Object, len(labelledKinds))
	for i, kind := range labelledKinds {
		group.Go(func() (err error) {
			labelled[i], err = cluster.List(ctx, kind.apiVersion, kind.name, "", revLabel)
			return err
		})
	}
	templated := make([][]object.Object, len(templatedKinds))
	for i, kind := range templatedKinds {
		group.Go(func() (err error) {
			templated[i], err = cluster.Sift(ctx, kind.apiVersion, kind.name, "", func(o object.Object) bool { return namedByTemplate(o) != "" })
			return err
		})
	}
	var enabled []object.Object
	group.Go(func() (err error) {
		enabled, err = cluster.List(ctx, "v1", "Namespace", "", injectionLabel+"=enabled")
		return err
	})
	err := group.Wait()

	byName := map[string][]object.Object{}
	for _, o := range slices.Concat(labelled...) {
		name := object.Label(o, revLabel)
		byName[name] = append(byName[name], o)
	}
	for _, o := range slices.Concat(templated...) {
		name := namedByTemplate(o)
		byName[name] = append(byName[name], o)
	}
	byName[defaultName] = append(byName[defaultName], enabled...)
	return byName, err
}

// namedByTemplate is the tag or revision that a workload's pods ask for themselves, or "".
func namedByTemplate(workload object.Object) string {
	labels := object.Map(object.PodTemplate(workload), "metadata", "labels")
	if labels[injectLabel] == "false" {
		return ""
	}
	return object.Text(labels, revLabel)
}
