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
	found, err := findReferrers(ctx, env.Reader(), name)
	env.Fail(err)
	return found
}

// findReferrers lists what names a tag or a revision in a label.
func findReferrers(ctx context.Context, cluster kube.Reader, name string) ([]object.Object, error) {
	kinds := slices.Concat(labelledKinds, templatedKinds)
	found := make([][]object.Object, len(kinds))
	var group errgroup.Group
	for i, kind := range kinds {
		group.Go(func() (err error) {
			if i < len(labelledKinds) {
				found[i], err = cluster.List(ctx, kind.apiVersion, kind.name, "", revLabel+"="+name)
				return err
			}
			found[i], err = cluster.Sift(ctx, kind.apiVersion, kind.name, "", func(o object.Object) bool {
				labels := object.Map(object.PodTemplate(o), "metadata", "labels")
				return labels[revLabel] == name && labels[injectLabel] != "false"
			})
			return err
		})
	}

	err := group.Wait()
	if name == defaultName && err == nil {
		var enabled []object.Object
		enabled, err = cluster.List(ctx, "v1", "Namespace", "", injectionLabel+"=enabled")
		found = append(found, enabled)
	}
	return slices.Concat(found...), err
}
