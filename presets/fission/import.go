package fission

import (
	"context"

	"meshup/presets/spec"
)

// importRelease leaves the webhook's certificate to the chart where it was the chart's own.
func importRelease(_ context.Context, i *spec.Import) {
	f := i.TakeAddon(name, name)
	if f == nil {
		return
	}
	if f.Get("webhook.certManager.enabled") != true {
		f.Pin("webhook.crtPEM", "")
	}
	for _, key := range [][2]string{{"defaultNamespace", "defaultNamespace"}, {"additionalNamespaces", "additionalFissionNamespaces"}} {
		if f.Get(key[1]) != nil {
			i.Set(key[0], f.Lift(key[1]))
		}
	}
}
