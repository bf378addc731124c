package istio

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"meshup/engine/gitops"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/presets/catalogue"
	"meshup/presets/spec"
)

// checkOtherMeshes refuses to install over a control plane that meshup would not manage.
func (s *Settings) checkOtherMeshes(ctx context.Context, env *spec.Env) {
	linkerds := env.FindLater(ctx, "apps/v1", "Deployment", "", "linkerd.io/control-plane-component=proxy-injector")
	for _, istiod := range env.Find(ctx, "apps/v1", "Deployment", "", mesh{}.Selector()) {
		release, namespace := helm.Owner(istiod)
		revision := labelledRevision(istiod)
		_, listed := env.Inventory.Entry(istiodName(revision))
		declared := istiod.GetNamespace() == s.Namespace && slices.ContainsFunc(s.Active(), func(r Revision) bool { return r.Name == revision })
		switch {
		case listed:
		case env.Installed(ctx, namespace, release) == nil:
			refuseUnadoptable(ctx, env, istiod)
		case !declared:
			env.Refuse("",
				fmt.Sprintf("the cluster already runs Istio (%s), which this file does not manage; a second one would fight it", object.RefOf(istiod)),
				"run `meshup import` to take it over")
		}
	}
	if others := linkerds(); len(others) > 0 {
		env.Refuse("", "the cluster already runs Linkerd, in namespace "+others[0].GetNamespace(), "uninstall it first; a cluster takes one mesh")
	}
}

func refuseUnadoptable(ctx context.Context, env *spec.Env, istiod object.Object) {
	env.RefuseUnadoptable(ctx, "istiod", istiod, func(owner *gitops.Owner) spec.HandOver { return withoutHelm(istiod, owner) })
}

// withoutHelm explains how to bring under Helm a control plane that istioctl, an operator or Argo CD installed.
func withoutHelm(istiod object.Object, owner *gitops.Owner) spec.HandOver {
	revision := labelledRevision(istiod)
	version := imageVersion(object.Text(object.Containers(istiod)[0], "image"))
	flags := fmt.Sprintf("--repo %s --version %s -n %s --take-ownership", catalogue.All()["istiod"].Repo, version, istiod.GetNamespace())

	ownValues := "-f values.yaml"
	if revision != defaultName {
		ownValues += " --set-string revision=" + revision
	}
	release := istiodName(revision)
	copyValues := "copy your IstioOperator's spec.values, and its spec.meshConfig as meshConfig, into values.yaml"
	if owner != nil {
		copyValues = "copy the Helm values that it had in Git into values.yaml"
		release = cmp.Or(object.Label(istiod, "release"), release) // its pods are labelled with the name that it was rendered under
	}

	return spec.HandOver{
		Cause: "was not installed by Helm, so there are no values to take over",
		Steps: []string{
			copyValues,
			fmt.Sprintf("helm install %s base %s --set defaultRevision=%s", baseName, flags, revision),
			fmt.Sprintf("helm install %s istiod %s %s", release, flags, ownValues),
		},
		Next: "hand it to Helm 3.17 or later with these steps, which keep its root CA, then run `meshup import`",
	}
}
