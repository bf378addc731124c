package fission

import (
	"crypto/sha256"
	"fmt"
	"maps"

	"meshup/engine/object"
	"meshup/engine/patch"
	"meshup/presets/spec"
)

// placeFunctions gives the stack's placement to the pods that Fission makes for functions and builders.
// Their makers read it only as they start, so the patches that it returns restart them when it changes.
func placeFunctions(own spec.Values, stack spec.Stack, chosen spec.Chosen) (restarts []patch.Patch) {
	placement := spec.Values{}.Set("nodeSelector", stack.NodeSelector).Set("tolerations", stack.PodTolerations()).Set("imagePullSecrets", stack.PullSecrets())
	if len(placement) == 0 {
		return nil
	}
	sum := sha256.Sum256([]byte(object.YAML(object.Plain(placement))))
	for _, pods := range []struct{ key, maker string }{{"runtimePodSpec", "executor"}, {"builderPodSpec", "buildermgr"}} {
		pod := maps.Clone(placement)
		if chosen.Get(pods.key+".enabled") != true {
			pod["securityContext"] = nil // the chart's example would come on with the rest, and break images that run as root
		}
		own.Set(pods.key+".enabled", true).Set(pods.key+".podSpec", pod)
		restarts = append(restarts, patch.Patch{Text: fmt.Sprintf(
			`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {template: {metadata: {annotations: {meshup.io/placement: "%x"}}}}}`,
			pods.maker, sum[:8])})
	}
	return restarts
}
