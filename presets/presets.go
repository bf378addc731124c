// Package presets lists the meshes and add-ons that meshup knows.
package presets

import (
	"meshup/presets/addon/agones"
	"meshup/presets/addon/certmanager"
	"meshup/presets/addon/fission"
	"meshup/presets/addon/jaeger"
	"meshup/presets/addon/kiali"
	"meshup/presets/addon/knative"
	"meshup/presets/addon/prometheus"
	"meshup/presets/addon/releases"
	"meshup/presets/mesh/istio"
	"meshup/presets/mesh/linkerd"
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
