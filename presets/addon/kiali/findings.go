package kiali

import (
	appsv1 "k8s.io/api/apps/v1"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

func findings(live *spec.Live) problem.List {
	entry, installed := live.Inventory.Entry(name)
	if !installed {
		return nil
	}
	resource := spec.WatchedOne[object.Object](live, resourceRef(entry.Namespace))
	if resource == nil {
		return nil
	}
	problems := kit.Orphaned(live, resource, operatorName)
	istiod := object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: entry.Namespace,
		Name: object.Text(resource.Object, "spec", "external_services", "istio", "istiod_deployment_name")}
	if istiod.Name != "" && spec.WatchedOne[*appsv1.Deployment](live, istiod) == nil {
		problems = append(problems, problem.Problem{
			Warning: true, Object: object.RefOf(resource).String(), Cause: "reads the mesh from " + istiod.String() + ", which is gone",
			Next: "run `meshup apply` to point it at the stable revision",
		})
	}
	return problems
}
