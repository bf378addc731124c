package knative

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"meshup/engine/versions"
	"meshup/presets/spec"
)

// part is one of the projects that the operator bundles. Each has patch releases of its own.
type part int

const (
	core part = iota
	netIstio
	netKourier
	envoy
)

// workload is one of the Deployments or Jobs that the operator makes.
type workload struct {
	// name is a Job's generateName.
	name, container, image string
	part                   part
}

const releases = "gcr.io/knative-releases/knative.dev/"

// The operator takes overrides only by name, so the stack's settings need these lists. They follow its cmd/operator/kodata.
var (
	servingWorkloads = []workload{
		{"activator", "activator", releases + "serving/cmd/activator", core},
		{"autoscaler", "autoscaler", releases + "serving/cmd/autoscaler", core},
		{"autoscaler-hpa", "autoscaler-hpa", releases + "serving/cmd/autoscaler-hpa", core},
		{"controller", "controller", releases + "serving/cmd/controller", core},
		{"webhook", "webhook", releases + "serving/cmd/webhook", core},
		{"storage-version-migration-serving-", "migrate", releases + "pkg/apiextensions/storageversion/cmd/migrate", core},
		{"cleanup-serving-", "cleanup", releases + "serving/pkg/cleanup/cmd/cleanup", core},
	}
	istioWorkloads = []workload{
		{"net-istio-controller", "controller", releases + "net-istio/cmd/controller", netIstio},
		{"net-istio-webhook", "webhook", releases + "net-istio/cmd/webhook", netIstio},
	}
	kourierWorkloads = []workload{
		{"net-kourier-controller", "controller", releases + "net-kourier/cmd/kourier", netKourier},
		{"3scale-kourier-gateway", "kourier-gateway", "docker.io/envoyproxy/envoy", envoy},
	}
)

// patches holds, by the operator's version, the patch release of Serving, net-istio and net-kourier that it bundles.
// For any other version they are taken to be the first, which every minor has.
var patches = map[string][3]uint64{
	"1.20.0": {0, 1, 0}, "1.20.1": {1, 1, 0}, "1.20.2": {3, 2, 1},
	"1.21.1": {1, 1, 0}, "1.21.2": {2, 3, 0}, "1.21.3": {2, 3, 0}, "1.21.4": {3, 4, 1},
	"1.22.3": {1, 1, 1},
}

// envoyTags holds Kourier's Envoy for the minors before the newest ones.
var envoyTags = map[string]string{"1.20": "v1.34-latest", "1.21": "v1.36-latest"}

const newestEnvoy = "v1.37-latest"

func workloadsWith(gateway *spec.GatewayOffer) []workload {
	if gateway == nil {
		return slices.Concat(servingWorkloads, kourierWorkloads)
	}
	return slices.Concat(servingWorkloads, istioWorkloads)
}

// tagsOf returns each part's image tag, for an operator that is asked for a version of Serving.
func tagsOf(operator, wanted string) map[part]string {
	asked, err := semver.NewVersion(wanted)
	if err != nil { // such as "latest"
		wanted = versions.Minor(operator)
	}
	minor := versions.Minor(wanted)
	var patch [3]uint64
	if minor == versions.Minor(operator) {
		patch = patches[strings.TrimPrefix(operator, "v")]
	}
	if strings.Count(wanted, ".") == 2 && err == nil {
		patch[core] = asked.Patch()
	}
	tags := map[part]string{envoy: cmp.Or(envoyTags[minor], newestEnvoy)}
	for i, number := range patch {
		tags[part(i)] = fmt.Sprintf("v%s.%d", minor, number)
	}
	return tags
}

const sidecar = "queue-proxy"

// imagesOf returns the images, by the names under which the operator takes others for them.
func imagesOf(workloads []workload, tags map[part]string) map[string]string {
	images := map[string]string{sidecar: releases + "serving/cmd/queue:" + tags[core]}
	for _, w := range workloads {
		images[w.name+"/"+w.container] = w.image + ":" + tags[w.part]
	}
	return images
}

// overrides gives each workload the stack's labels and placement.
func overrides(workloads []workload, stack spec.Stack) (all []spec.Values) {
	labels := stack.LabelsExcept("app", "role", "app.kubernetes.io/name", "app.kubernetes.io/component", "app.kubernetes.io/version", "sidecar.istio.io/inject")
	shared := spec.Values{}.Set("labels", labels).Set("nodeSelector", stack.NodeSelector).Set("tolerations", stack.PodTolerations())
	if len(shared) == 0 {
		return nil
	}
	for _, w := range workloads {
		all = append(all, maps.Clone(shared).Set("name", w.name))
	}
	return all
}
