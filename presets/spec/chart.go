package spec

import (
	"time"

	"meshup/engine/patch"
)

// Switch is the `enabled` key. Embed it inline in a block that is not a Chart.
type Switch struct {
	Enabled *bool `yaml:"enabled,omitempty" doc:"false turns the block off without deleting it."`
}

// On reports whether the block is not turned off.
func (s *Switch) On() bool { return s.Enabled == nil || *s.Enabled }

// Chart is the part that every chart-backed block has. Embed it inline.
type Chart struct {
	Switch       `yaml:",inline"`
	Version      string                  `yaml:"version,omitempty" doc:"The chart's version, or a range such as ^1.0, which stays at the installed one while that fits. When left out: the mesh's, else the installed one, else the newest tested one."`
	Namespace    string                  `yaml:"namespace,omitempty" doc:"The namespace of the release, created if missing."`
	ReleaseName  string                  `yaml:"releaseName,omitempty" doc:"The name of the Helm release."`
	Repo         string                  `yaml:"repo,omitempty" doc:"The chart's repository: https:// or oci://."`
	Chart        string                  `yaml:"chart,omitempty" doc:"The chart's name, or the path of a folder or archive, relative to this file."`
	Timeout      time.Duration           `yaml:"timeout,omitempty" doc:"How long the component may take, such as 15m."`
	ValuesFiles  []string                `yaml:"valuesFiles,omitempty" doc:"Helm values files, relative to this file, over meshup's own values."`
	Values       map[string]any          `yaml:"values,omitempty" doc:"Helm values, over valuesFiles."`
	Set          []string                `yaml:"set,omitempty" doc:"Expressions as for helm --set, over values."`
	SetString    []string                `yaml:"setString,omitempty" doc:"Expressions as for helm --set-string, over set."`
	SecretValues map[string]SecretSource `yaml:"secretValues,omitempty" doc:"Values by key path that come from the environment or a file. They go on last, and are never shown or written to disk."`
	Patches      []Patch                 `yaml:"patches,omitempty" doc:"Patches as in kustomize, for all that the chart renders. One that matches nothing is an error."`
}

// Present reports whether an optional block is in the file and not turned off.
func (c *Chart) Present() bool { return c != nil && c.On() }

// SecretSource says where a secret value is.
type SecretSource struct {
	Env  string `yaml:"env,omitempty" doc:"The environment variable that holds the value."`
	File string `yaml:"file,omitempty" doc:"The file that holds the value, relative to this file."`
}

// Patch is one of kustomize's `patches` entries.
type Patch struct {
	Patch  string        `yaml:"patch,omitempty" doc:"A strategic merge patch, or a list of JSON 6902 operations."`
	Path   string        `yaml:"path,omitempty" doc:"A file that holds the patch, relative to this file."`
	Target *patch.Target `yaml:"target,omitempty" doc:"The objects to patch. A strategic merge patch may name its own instead."`
}
