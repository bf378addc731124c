package jaeger

import (
	"context"

	"meshup/engine/versions"
	"meshup/engine/yamldoc"
	"meshup/presets/spec"
)

// importRelease takes Jaeger 2, or else an operator whose instance is where meshup would put it.
func importRelease(ctx context.Context, i *spec.Import) {
	if f := i.Release(name, ""); f != nil && versions.AtLeast(f.Version(), "4.0") {
		i.TakeAddon(name, name)
		return
	}
	f := i.Release(operatorName, "")
	if f == nil || f.Get("jaeger.create") == true || !i.Doc.Has(yamldoc.P("addons.certManager")) {
		return
	}
	if live := i.Get(ctx, instanceRef(f.Namespace(), name)); live != nil {
		i.TakeAddon(operatorName, operatorName)
		i.Set("chart", operatorName)
		i.Adopt("spec", live)
	}
}
