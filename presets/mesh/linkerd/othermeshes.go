package linkerd

import (
	"context"
	"fmt"
	"strings"

	"meshup/engine/gitops"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/versions"
	"meshup/presets/catalogue"
	"meshup/presets/spec"
)

// checkOtherMeshes refuses to install over a control plane that meshup would not manage.
func (s *Settings) checkOtherMeshes(ctx context.Context, env *spec.Env) {
	istiods := env.FindLater(ctx, "apps/v1", "Deployment", "", "app=istiod")
	_, known := env.Inventory.Entry(controlPlaneName)
	for _, running := range env.Find(ctx, "apps/v1", "Deployment", "", mesh{}.Selector()) {
		release, namespace := helm.Owner(running)
		switch {
		case release == s.plane.ReleaseName && namespace == s.plane.Namespace && known:
		case env.Installed(ctx, namespace, release) == nil:
			refuseUnadoptable(ctx, env, running)
		case release != s.plane.ReleaseName || namespace != s.plane.Namespace:
			env.Refuse("", fmt.Sprintf("the cluster already runs Linkerd as Helm release %s/%s; a second one would fight it", namespace, release),
				fmt.Sprintf("run `meshup import`, or set `releaseName: %s` and `namespace: %s`", release, namespace))
		}
	}
	if others := istiods(); len(others) > 0 {
		env.Refuse("", fmt.Sprintf("the cluster already runs Istio (%s)", object.RefOf(others[0])), "uninstall it first; a cluster takes one mesh")
	}
}

func refuseUnadoptable(ctx context.Context, env *spec.Env, identity object.Object) {
	env.RefuseUnadoptable(ctx, controlPlaneName, identity, func(*gitops.Owner) spec.HandOver { return withoutHelm(identity) })
}

// withoutHelm explains how to bring under Helm a control plane that was applied as plain manifests.
func withoutHelm(identity object.Object) spec.HandOver {
	p := spec.HandOver{Cause: "is a Linkerd that Helm did not install, and installing over it would replace its identity"}
	tag := object.Label(identity, versionLabel)
	namespace := identity.GetNamespace()
	version := chartVersion(tag)
	if version == tag || milestonesReached(version) == 0 {
		p.Next = fmt.Sprintf("no edge chart matches its version, %q: upgrade it the way it was installed to the edge release %s or later, "+
			"then run this again for the steps that hand it to Helm", tag, milestones[0])
		return p
	}

	install := func(chart string) string {
		return fmt.Sprintf("helm install %[1]s %[1]s --repo %s --version %s -n %s --take-ownership", chart, catalogue.All()[chart].Repo, version, namespace)
	}
	crds := install(crdsName)
	plane := install(controlPlaneName) + " -f THE-VALUES-IT-WAS-RENDERED-WITH.yaml"
	if !versions.AtLeast(version, firstWithoutGatewayAPI) { // or Helm would put the chart's old copies over the cluster's
		crds += " --set enableHttpRoutes=false,enableTlsRoutes=false,enableTcpRoutes=false"
	}

	if strings.HasPrefix(object.Annotation(identity, createdBy), "linkerd/cli") {
		// A pipe keeps the issuer's key off the disk.
		plane = fmt.Sprintf("kubectl -n %s get secret linkerd-config-overrides -o jsonpath='{.data.linkerd-config-overrides}' | base64 -d | %s -f -",
			namespace, install(controlPlaneName))
	}
	p.Steps = []string{crds, plane}
	p.Next = "hand it to Helm 3.18 or later with these commands, which keep its trust anchor (on Helm 4, add --server-side=false), then run `meshup import`"
	return p
}
