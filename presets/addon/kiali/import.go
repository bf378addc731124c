package kiali

import (
	"cmp"
	"context"

	"meshup/engine/yamldoc"
	"meshup/presets/catalogue"
	"meshup/presets/spec"
)

// importRelease takes an operator whose Kiali is where meshup would put it, and moves that Kiali out of the operator's values.
func importRelease(ctx context.Context, i *spec.Import) {
	namespace, _ := i.Doc.Text(yamldoc.P("istio.namespace"))
	live := i.Get(ctx, resourceRef(cmp.Or(namespace, catalogue.All()["istiod"].Namespace)))
	if live == nil || !i.Doc.Has(yamldoc.P(spec.Istio)) {
		return
	}
	if operator := i.TakeAddon(name, operatorName); operator != nil {
		operator.Lift("cr")
		i.Adopt("spec", live)
	}
}
