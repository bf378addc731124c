// Package presets lists the meshes and add-ons that meshup knows.
package presets

import (
	"meshup/presets/agones"
	"meshup/presets/certmanager"
	"meshup/presets/fission"
	"meshup/presets/istio"
	"meshup/presets/jaeger"
	"meshup/presets/kiali"
	"meshup/presets/knative"
	"meshup/presets/linkerd"
	"meshup/presets/prometheus"
	"meshup/presets/releases"
	"meshup/presets/spec"
)

// All is in the order of the wizard and of offers: a preset may read the offers of those before it while it makes its own.
var All = []spec.Definition{
	istio.Definition,
	linkerd.Definition,
	certmanager.Definition,
	prometheus.Definition,
	jaeger.Definition,
	kiali.Definition,
	knative.Definition,
	fission.Definition,
	agones.Definition,
	releases.Definition,
}
