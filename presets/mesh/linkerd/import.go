package linkerd

import (
	"context"

	"meshup/presets/catalogue"
	"meshup/presets/spec"
)

// importReleases leaves every certificate and key out of the file: with no
// word on them, the components keep those that are installed.
func importReleases(ctx context.Context, i *spec.Import) {
	if i.Doc.Has(i.Path("")) {
		return
	}
	running := i.Find(ctx, "apps/v1", "Deployment", "", mesh{}.Selector())
	if len(running) == 0 {
		return
	}

	plane := i.ReleaseOf(controlPlaneName, running[0])
	if plane == nil {
		refuseUnadoptable(ctx, i.Env, running[0])
		return
	}

	i.Take("", plane, spec.Release{Namespace: catalogue.All()[controlPlaneName].Namespace, ReleaseName: controlPlaneName})
	for _, key := range identityValues {
		plane.Lift(key)
	}
	liftWebhooks(plane, controlPlaneName)

	for _, block := range []struct{ name, path string }{
		{crdsName, "crds"}, {cniName, "cni"}, {vizName, "extensions.viz"}, {multiclusterName, "extensions.multicluster"}, {jaegerName, "extensions.jaeger"},
	} {
		name, path := block.name, block.path
		implied := spec.Release{Version: plane.Version(), Namespace: catalogue.All()[name].Namespace, ReleaseName: name}
		if name == crdsName {
			implied.Namespace = plane.Namespace()
		}
		if f := i.Release(name, path); f != nil {
			i.Take(path, f, implied)
			liftWebhooks(f, name)
			if name == jaegerName {
				f.Pin("jaeger.enabled", true) // the chart's default, without which its traces would move to a Jaeger add-on
			}
		}
	}
}

func liftWebhooks(f *spec.Foreign, component string) {
	for _, w := range webhooks[component] {
		for _, key := range webhookValues {
			f.Lift(w.valuesKey + "." + key)
		}
	}
}
