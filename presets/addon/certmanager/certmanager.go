// Package certmanager installs cert-manager, or offers the one that the cluster has.
package certmanager

import (
	"context"
	"slices"

	"meshup/engine/component"
	"meshup/engine/diff"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/versions"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

const (
	key   = "addons.certManager"
	name  = "cert-manager"
	group = "cert-manager.io"
)

// Definition registers cert-manager.
var Definition = spec.Definition{
	Key: key, Title: name, Summary: "Issues and renews certificates.", Group: "Certificates",
	About:     "Use it for your gateways' TLS certificates, or to renew Linkerd's own.",
	New:       func() spec.Preset { return &Settings{} },
	Questions: []spec.Question{kit.VersionQuestion(key, name, name), kit.NamespaceQuestion(key, name, name)},
	Detect: func(ctx context.Context, env *spec.Env) {
		if runningWebhook(ctx, env) != nil {
			env.Offers.CertManager = &spec.CertManagerOffer{}
		}
	},
	Found: kit.CRDsFound("cert-manager's CRDs", group, "Certificate"),
	Guard: guard, Findings: findings, Import: spec.ImportAddon(name, name),
}

// Settings is the `addons.certManager` block.
type Settings struct {
	spec.Chart `yaml:",inline"`
}

// runningWebhook returns the webhook configuration of the cluster's cert-manager,
// or nil. CRDs alone prove nothing: they outlive an uninstall.
func runningWebhook(ctx context.Context, env *spec.Env) object.Object {
	if !env.Serves(group, "Certificate") {
		return nil
	}
	for _, o := range env.Find(ctx, "admissionregistration.k8s.io/v1", diff.ValidatingWebhooks, "", "") {
		if slices.ContainsFunc(object.Maps(o.Object, "webhooks"), func(hook map[string]any) bool { return hook["name"] == "webhook."+group }) {
			return o
		}
	}
	return nil
}

// Offer implements spec.Preset.
func (s *Settings) Offer(_ context.Context, env *spec.Env) {
	env.Offers.CertManager = &spec.CertManagerOffer{Needs: []string{name}}
}

// Components implements spec.Preset.
func (s *Settings) Components(ctx context.Context, env *spec.Env) []component.Component {
	placed := env.PlaceAddon(ctx, name, name, &s.Chart)
	if s.isAnothers(ctx, env, placed) {
		if len(env.Doc.Keys(env.Path(""))) > 0 {
			env.Warn("", "the cluster already has cert-manager, which is used as it is, so these settings have no effect",
				"run `meshup import` to manage it, or remove them")
		}
		c := env.Bare(name, "")
		c.Probes, c.Notes = probes("default"), []string{"cert-manager: the cluster's own is used"}
		return []component.Component{c}
	}

	// The probe does the work of the chart's hook Job, without an image to pull, and on upgrades too.
	own := spec.Values{}.Set("startupapicheck.enabled", false)
	if versions.AtLeast(placed.Version, "1.15") {
		own.Set("crds.enabled", env.Chosen(placed).Get("installCRDs") != true)
	} else {
		own.Set("installCRDs", true)
	}

	if env.Facts.Autopilot {
		own.Set("global.leaderElection.namespace", placed.Namespace) // Autopilot lets nobody write to kube-system
	}
	if env.Stack.ImageRegistry != "" {
		own.Set("acmesolver.image.repository", env.Stack.Image("quay.io/jetstack/cert-manager-acmesolver"))
	}

	if versions.AtLeast(placed.Version, "1.21") {
		// These are how labels reach the ACME solver's pods.
		own.Set("global.commonLabels", env.Stack.LabelsExcept("app", "helm.sh/chart",
			"app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/component", "app.kubernetes.io/version", "app.kubernetes.io/managed-by"))
	}
	c := env.Component(placed, own)
	kit.KeepHooksOutOfMesh(ctx, env, &c)
	c.Probes = probes(placed.Namespace)
	return []component.Component{c}
}

// isAnothers reports whether the cluster has a cert-manager that meshup is not to
// manage. A block takes another program's over only by naming its release or giving it a version.
func (s *Settings) isAnothers(ctx context.Context, env *spec.Env, placed spec.Placed) bool {
	if entry, _ := env.Inventory.Entry(name); entry.Release != "" {
		return false
	}
	webhook := runningWebhook(ctx, env)
	if webhook == nil {
		return false
	}
	if release, namespace := helm.Owner(webhook); release != placed.ReleaseName || namespace != placed.Namespace {
		return true
	}
	installed := env.Installed(ctx, placed.Namespace, placed.ReleaseName)
	return s.Version+s.ReleaseName+s.Namespace == "" && (installed == nil || !installed.ByMeshup())
}

func probes(namespace string) []component.Probe {
	issuer := object.Ref{APIVersion: group + "/v1", Kind: "Issuer", Namespace: namespace, Name: "meshup-probe"}
	return []component.Probe{{
		Waiting: "cert-manager's webhook to answer",
		Object:  object.New(issuer, map[string]any{"spec": map[string]any{"selfSigned": map[string]any{}}}),
	}}
}
