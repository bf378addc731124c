// Package monitor keeps a picture of a running cluster from watches alone. It
// needs no config file and no right to Secrets.
package monitor

import (
	"slices"
	"time"

	"meshup/engine/lock"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/proxy"
	"meshup/engine/restart"
	"meshup/presets/census"
	"meshup/presets/outdated"
	"meshup/presets/spec"
)

// Picture is the cluster at one moment. Its text is clean, and it is never changed.
type Picture struct {
	Healthy bool `json:"healthy"`
	// Mesh is the key of the mesh that runs, or "", and MeshTitle its name for people.
	Mesh       string      `json:"mesh,omitempty"`
	MeshTitle  string      `json:"-"`
	Components []Component `json:"components"`
	// ControlPlanes are oldest first.
	ControlPlanes []ControlPlane `json:"controlPlanes,omitempty"`
	// Roles says which version and revision has each role, and which the gateway runs.
	Roles        Roles              `json:"roles,omitzero"`
	Namespaces   []census.Namespace `json:"namespaces,omitempty"`
	Rollouts     []Rollout          `json:"rollouts,omitempty"`
	Certificates []spec.Certificate `json:"certificates,omitempty"`
	// Lock is the meshup that is writing now, and Step the step that is under way or was cut short.
	Lock *lock.Holder `json:"lock,omitempty"`
	Step *Step        `json:"step,omitempty"`
	// Findings are errors first. Any that is not a warning makes the picture unhealthy.
	Findings problem.List `json:"findings,omitempty"`
	// Forbidden lists what the user may not watch, and so what the picture lacks.
	Forbidden []string `json:"forbidden,omitempty"`
	// StaleSince is when the cluster stopped answering. It is zero while it does.
	StaleSince time.Time `json:"staleSince,omitzero"`
	// Workloads are those that have a proxy, or should.
	Workloads []restart.Workload `json:"-"`
	// Newer lists the components of which the catalogue has a newer version. No repository is asked.
	Newer []outdated.Component `json:"-"`
	// Partial is true while some watches have yet to deliver their first list.
	Partial bool `json:"-"`
}

// Step is the step that holds the cluster.
type Step struct {
	// Title is its command with the arguments, and Resume the command line that finishes it.
	Title   string    `json:"command"`
	Resume  string    `json:"resume"`
	From    string    `json:"from,omitempty"`
	To      string    `json:"to,omitempty"`
	By      string    `json:"by"`
	Started time.Time `json:"started"`

	// Command, Args and Flags are what a screen takes it up with.
	Command spec.Command `json:"-"`
	Args    []string     `json:"-"`
	Flags   spec.Flags   `json:"-"`
}

// Health is how a component is doing.
type Health string

// The healths, from best to worst.
const (
	Healthy   Health = "healthy"
	Unknown   Health = "unknown"
	Rolling   Health = "rolling"
	Unhealthy Health = "unhealthy"
)

func (h Health) worseThan(other Health) bool {
	order := []Health{Healthy, Unknown, Rolling, Unhealthy}
	return slices.Index(order, h) > slices.Index(order, other)
}

// Symbol is the health in one character.
func (h Health) Symbol() string {
	return map[Health]string{Healthy: "✓", Unknown: "?", Rolling: "›", Unhealthy: "✗"}[h]
}

// Component is one row of the monitor.
type Component struct {
	Name      string `json:"name"`
	Version   string `json:"version,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Managed is false for what something other than meshup installed.
	Managed bool   `json:"managed"`
	Health  Health `json:"health"`
	Message string `json:"message"`
	// Address is where a gateway is reached: its load balancer, or else its Service. It is "" while a load balancer has none.
	Address string `json:"address,omitempty"`
	// Ready of Total objects are ready. Those that only have to exist count once they are missing.
	Ready   int      `json:"ready"`
	Total   int      `json:"total"`
	Objects []Object `json:"-"`

	// Owner is the key of the config block that it comes from, and OwnerTitle that block's name for people.
	Owner      string `json:"-"`
	OwnerTitle string `json:"-"`
	// Findings are those of the picture's that are about it.
	Findings problem.List `json:"-"`
	// Pods counts its pods. Created is when its oldest object was made, if that is known.
	Pods    PodCount  `json:"-"`
	Created time.Time `json:"-"`
}

// PodCount sums up some pods.
type PodCount struct{ Ready, Wanted, Restarts int }

// Object is how one of a component's objects is doing.
type Object struct {
	object.Ref
	Health  Health
	Message string
}

// MayOwnPods is true for workloads, and for custom resources, whose operator may make some.
func (o Object) MayOwnPods() bool {
	return o.Namespace != "" && o.Kind != "Service" && o.Kind != "PersistentVolumeClaim"
}

// Refs names the component's objects, for drilling down.
func (c Component) Refs() (refs []object.Ref) {
	for _, o := range c.Objects {
		refs = append(refs, o.Ref)
	}
	return refs
}

// ControlPlane is a revision or version, with its share of the proxies.
type ControlPlane struct {
	spec.ControlPlane
	Proxies int `json:"proxies"`
}

// Count sums the proxies that belong to the control plane.
func (p ControlPlane) Count(proxies proxy.Counts) (n int) {
	for running, pods := range proxies {
		if p.Serves(running) {
			n += pods
		}
	}
	return n
}

// Roles is the mesh's versions at a glance.
type Roles struct {
	Stable    Revision `json:"stable,omitzero"`
	Canary    Revision `json:"canary,omitzero"`
	OldStable Revision `json:"oldStable,omitzero"`
	Gateway   Revision `json:"gateway,omitzero"`
}

// Revision is a control plane's name and version.
type Revision struct {
	Revision string `json:"revision"`
	Version  string `json:"version"`
}

// Rollout is a workload, of a component or in the mesh, that is not at rest.
type Rollout struct {
	object.Ref
	Ready   int    `json:"ready"`
	Wanted  int    `json:"wanted"`
	Message string `json:"message"`
	// Troubled is true when it is held up by more than time.
	Troubled bool `json:"troubled,omitempty"`
}
