package istio

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/presets/kit/gatewayapi"
	"meshup/presets/kit/precheck"
	"meshup/presets/mesh/istio/upgradeaudit"
	"meshup/presets/spec"
)

// The kinds whose own label istio.io/rev ties them to a revision, and those whose pod template's does.
var (
	labelledKinds = append([]precheck.Kind{
		{APIVersion: "v1", Name: "Namespace"},
		{APIVersion: gatewayapi.Group + "/v1", Name: "Gateway"},
		{APIVersion: "networking.istio.io/v1alpha3", Name: "EnvoyFilter"},
	}, upgradeaudit.Labelled...)
	templatedKinds = []precheck.Kind{
		{APIVersion: "apps/v1", Name: "Deployment"}, {APIVersion: "apps/v1", Name: "StatefulSet"},
		{APIVersion: "apps/v1", Name: "DaemonSet"}, {APIVersion: "batch/v1", Name: "CronJob"},
	}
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
			labelled[i], err = cluster.List(ctx, kind.APIVersion, kind.Name, "", revLabel)
			return err
		})
	}
	templated := make([][]object.Object, len(templatedKinds))
	for i, kind := range templatedKinds {
		group.Go(func() (err error) {
			templated[i], err = cluster.Sift(ctx, kind.APIVersion, kind.Name, "", func(o object.Object) bool { return namedByTemplate(o) != "" })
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
