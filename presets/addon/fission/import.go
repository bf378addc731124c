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
	i.SetFrom("defaultNamespace", f, "defaultNamespace")
	i.SetFrom("additionalNamespaces", f, "additionalFissionNamespaces")
}
