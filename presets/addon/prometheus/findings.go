package prometheus

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"

	"meshup/engine/image"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/versions"
	"meshup/engine/watch"
	"meshup/presets/spec"
)

// findings reports CRDs that are older than the operator, as a plain `helm upgrade` leaves them.
func findings(live *spec.Live) problem.List {
	entry, installed := live.Inventory.Entry(name)
	if !installed {
		return nil
	}
	crd := spec.WatchedOne[object.Object](live, object.CRD("prometheuses."+group))
	if crd == nil {
		return nil
	}

	version := object.Annotation(crd, "operator.prometheus.io/version")
	for _, d := range spec.Watched[*appsv1.Deployment](live, watch.Deployments, entry.Namespace) {
		if operator := image.TagIn(d, "prometheus-operator"); operator != "" && operator != "latest" && !versions.AtLeast(version, operator) {
			return problem.List{{
				Warning: true, Object: object.RefOf(crd).String(),
				Cause: fmt.Sprintf("is from %s and the operator is %s, so newer fields are silently dropped", version, operator),
				Next:  "run `meshup apply`, which upgrades the CRDs",
			}}
		}
	}
	return nil
}
