package fission

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/versions"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

func guard(ctx context.Context, r spec.Removal) problem.List {
	if !r.Goes(name) {
		return nil
	}
	functions, err := r.Cluster.List(ctx, "fission.io/v1", "Function", "", "")
	return append(problem.From(err), kit.InUse(name, functions, "Function", "delete them first: only Fission's executor clears their pods and finalizers")...)
}

// findings reports a chart that a plain `helm upgrade` took past its CRDs.
func findings(live *spec.Live) problem.List {
	entry, installed := live.Inventory.Entry(name)
	if !installed {
		return nil
	}
	executor := spec.WatchedOne[*appsv1.Deployment](live, object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: entry.Namespace, Name: "executor"})
	crds, _ := live.Inventory.Entry(crdsName)
	if executor == nil {
		return nil
	}
	version, known := strings.CutPrefix(executor.Labels["chart"], "fission-all-")
	if !known || versions.AtLeast(crds.Version, version) {
		return nil
	}
	return problem.List{{
		Warning: true, Object: name, Cause: fmt.Sprintf("runs %s on the CRDs of %s, so newer fields are silently dropped", version, crds.Version),
		Next: "run `meshup apply` at that version, which upgrades the CRDs",
	}}
}
