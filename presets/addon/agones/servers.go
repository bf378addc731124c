package agones

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

const (
	apiVersion = "agones.dev/v1"
	gameServer = "GameServer"
	// rememberedCleanup is remembered while the installed release has the clean-up hook.
	rememberedCleanup = "cleanupOnDelete"
)

func guard(ctx context.Context, r spec.Removal) problem.List {
	servers, err := r.Cluster.List(ctx, apiVersion, gameServer, "", "")
	if err != nil {
		return problem.From(err)
	}
	inPlay := slices.DeleteFunc(slices.Clone(servers), func(o object.Object) bool {
		return !slices.Contains([]string{"Allocated", "Reserved"}, object.Text(o.Object, "status", "state"))
	})
	switch {
	case len(inPlay) > 0:
		return kit.InUse(name, inPlay, "Allocated or Reserved GameServer", "wait for their games to end, or delete them")
	case spec.Recall(r.Inventory, key)[rememberedCleanup] != "":
		return nil
	case r.DeleteData:
		return kit.InUse(name, servers, gameServer, "delete the Fleets and GameServers first: once Agones is gone, nothing clears their finalizers")
	}

	idle := kit.InUse(name, servers, gameServer, "they keep running; to be rid of them, delete them while Agones can still clear their finalizers")
	for i := range idle {
		idle[i].Warning = true
	}
	return idle
}

// findings reports what an uninstall or a reinstall by Helm leaves behind while it claims success.
func findings(live *spec.Live) (problems problem.List) {
	if !slices.ContainsFunc(live.Inventory.Components, func(e record.Entry) bool { return e.Owner == key }) {
		return nil
	}
	if crd := spec.WatchedOne[object.Object](live, object.CRD("gameservers.agones.dev")); crd != nil && crd.GetDeletionTimestamp() != nil {
		problems = append(problems, problem.Problem{
			Object: object.RefOf(crd).String(), Cause: "is being deleted, so no game server can be created",
			Next: "clear the finalizer agones.dev/controller from the GameServers that are left, then run `meshup apply`",
		})
	}

	api := spec.WatchedOne[object.Object](live, object.Ref{APIVersion: "apiregistration.k8s.io/v1", Kind: "APIService", Name: "v1.allocation.agones.dev"})
	if api == nil {
		return problems
	}
	extensions := object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: object.Text(api.Object, "spec", "service", "namespace"),
		Name: "agones-extensions"}
	if spec.WatchedOne[*appsv1.Deployment](live, extensions) == nil {
		problems = append(problems, problem.Problem{
			Object: object.RefOf(api).String(), Cause: "has nothing behind it, which keeps every namespace from being deleted",
			Next: "run `meshup apply` to restore Agones, or delete the APIService",
		})
	}
	return problems
}
