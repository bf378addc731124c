package knative

import (
	"context"

	"meshup/engine/object"
	"meshup/engine/yamldoc"
	"meshup/presets/spec"
)

// importRelease takes an operator that runs Knative Serving through Kourier, or through the config's own gateway.
func importRelease(ctx context.Context, i *spec.Import) {
	kind := resourceRef("")
	found := i.Find(ctx, kind.APIVersion, kind.Kind, "", "")
	if len(found) != 1 || found[0].GetName() != servingName {
		return
	}
	live := found[0]
	throughKourier := object.Map(live.Object, "spec", "ingress", kourier)["enabled"] == true
	hasIngress := throughKourier || i.Doc.Has(yamldoc.P("istio.gateway"))
	if !hasIngress || i.TakeAddon(name, operatorName) == nil {
		return
	}
	if live.GetNamespace() != servingName {
		i.Set("servingNamespace", live.GetNamespace())
	}
	i.Adopt("spec", live)
}
