package flux

import (
	"meshup/engine/patch"
)

// These are the fields of Flux's resources that an export sets.

const (
	helmAPI   = "helm.toolkit.fluxcd.io/v2"
	sourceAPI = "source.toolkit.fluxcd.io/v1"
)

type helmReleaseSpec struct {
	Interval string `json:"interval"`
	Timeout  string `json:"timeout"`
	// With all three names, helm-controller finds the running release and upgrades it.
	ReleaseName      string `json:"releaseName"`
	TargetNamespace  string `json:"targetNamespace"`
	StorageNamespace string `json:"storageNamespace"`
	MaxHistory       int    `json:"maxHistory"`

	Chart     chartTemplate `json:"chart"`
	DependsOn []reference   `json:"dependsOn,omitempty"`
	Install   action        `json:"install,omitzero"`
	Upgrade   action        `json:"upgrade,omitzero"`

	Values             map[string]any `json:"values,omitempty"`
	ValuesFrom         []reference    `json:"valuesFrom,omitempty"`
	PostRenderers      []postRenderer `json:"postRenderers,omitempty"`
	PostRenderStrategy string         `json:"postRenderStrategy,omitempty"`
	DriftDetection     driftDetection `json:"driftDetection"`
}

type chartTemplate struct {
	Spec chartSpec `json:"spec"`
}

type chartSpec struct {
	Chart             string    `json:"chart"`
	Version           string    `json:"version,omitempty"`
	ReconcileStrategy string    `json:"reconcileStrategy,omitempty"`
	SourceRef         reference `json:"sourceRef"`
}

type reference struct {
	Kind string `json:"kind,omitempty"`
	Name string `json:"name"`
}

type action struct {
	CRDs                    string `json:"crds,omitempty"`
	DisableSchemaValidation bool   `json:"disableSchemaValidation,omitempty"`
}

type postRenderer struct {
	Kustomize patch.Overlay `json:"kustomize"`
}

type driftDetection struct {
	Mode   string       `json:"mode"`
	Ignore []ignoreRule `json:"ignore,omitempty"`
}

type ignoreRule struct {
	Paths []string `json:"paths"`
	// Target's name is a regular expression.
	Target reference `json:"target"`
}

type helmRepositorySpec struct {
	URL       string     `json:"url"`
	Type      string     `json:"type,omitempty"`
	Interval  string     `json:"interval"`
	SecretRef *reference `json:"secretRef,omitempty"`
}
