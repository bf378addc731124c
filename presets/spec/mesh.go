package spec

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"meshup/engine/gate"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/proxy"
	"meshup/engine/record"
	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/engine/watch"
	"meshup/engine/yamldoc"
)

// Mesh knows which proxy a pod runs and which it should run.
type Mesh interface {
	// Listing is the catalogue key of the chart whose versions are the mesh's.
	Listing() string
	// Selector is a label selector for the Deployments that show the mesh to be installed.
	Selector() string
	// Observe reads the mesh from watches, with no right to Secrets. It returns nil when the cluster does not run it.
	Observe(live *Live) Proxies
	// Procedure lays out what a command does to the mesh, or says why it cannot.
	Procedure(Snapshot) (Procedure, error)
	// MovesBetween lists the newer versions that applying the wanted config would bring in.
	MovesBetween(applied, wanted *yamldoc.Doc, inventory *record.Inventory) []Move
	// CheckMove says what in the cluster would break on another version.
	CheckMove(context.Context, PlannedMove) problem.List
	// StepBack names the step that takes the proxies back to an earlier config. The command is "" if they need not move.
	StepBack(current, earlier *yamldoc.Doc, inventory *record.Inventory) (command Command, args []string, err error)
}

// Live is a running cluster as its watches show it.
type Live struct {
	Hub       *watch.Hub
	Inventory *record.Inventory
	// Planned are objects that a plan is about to write. A mesh reads them in
	// place of the live ones, to tell which proxies will be stale afterwards.
	Planned []object.Object
	// Behind is set by whoever reads a watch that has not caught up yet.
	Behind bool
	// Blind is set by whoever reads a kind that the user may not watch. Nothing can be concluded from what is missing then.
	Blind bool
}

// Proxies is a mesh at one moment.
type Proxies interface {
	// Running reads the proxy in a pod.
	Running(pod *corev1.Pod) proxy.Proxy
	// Wanted works out the proxy that a new pod from this template would get.
	Wanted(namespace *corev1.Namespace, pod *corev1.PodTemplateSpec) proxy.Proxy
	// Follows says what a namespace's own labels ask for, such as a tag, or "".
	Follows(namespace *corev1.Namespace) string
	// Traits says what pods from this template are to the mesh.
	Traits(namespace *corev1.Namespace, pod *corev1.PodTemplateSpec) restart.Traits
	// ControlPlanes lists the revisions or versions that are installed.
	ControlPlanes() []ControlPlane
	// Certificates lists those of the mesh's certificates whose public half can be read.
	Certificates() []Certificate
	// Meter says how to read the proxies' traffic.
	Meter() gate.Meter
}

// Rotatable is the Proxies of a mesh whose certificates meshup rotates.
type Rotatable interface {
	// Trust needs the right to watch the Secrets that hold them.
	Trust() Trust
}

// ControlPlane is one installed revision or version of a mesh.
type ControlPlane struct {
	// Name is the revision, or the version in a mesh that has none.
	Name    string   `json:"name"`
	Version string   `json:"version"`
	Role    string   `json:"role,omitempty"`
	Tags    []string `json:"tags,omitempty"`
	// Workloads are the Deployments that it consists of.
	Workloads []object.Ref `json:"-"`
	// Fault says why it cannot serve, or is "". The census fills it in.
	Fault string `json:"-"`
}

// Serves reports whether a proxy belongs to the control plane. In a mesh without revisions, every proxy does.
func (c ControlPlane) Serves(p proxy.Proxy) bool {
	return p.InPod() && (p.Revision == "" || p.Revision == c.Name)
}

// Certificate is one certificate's lifetime.
type Certificate struct {
	Name     string    `json:"name"`
	NotAfter time.Time `json:"notAfter"`
	// RenewedBy names what renews it unaided, if anything does.
	RenewedBy string `json:"renewedBy,omitempty"`
	// Renew is the step to take before it expires.
	Renew string `json:"renew,omitempty"`
}

// Left says how long the certificate has, as in "45 days" or "3 hours".
func (c Certificate) Left(now time.Time) string {
	hours := int(c.NotAfter.Sub(now).Hours())
	switch {
	case !c.NotAfter.After(now):
		return "expired"
	case hours < 48:
		return text.Count(hours, "hour")
	default:
		return text.Count(hours/24, "day")
	}
}

// Watched reads a kind from the watches, as watch.List does.
func Watched[T runtime.Object](live *Live, kind schema.GroupVersionKind, namespace string) []T {
	items, synced := watch.List[T](live.Hub, kind, namespace)
	live.Behind = live.Behind || !synced
	live.Blind = live.Blind || live.Hub.Forbidden(object.Ref{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: namespace})
	return items
}

// WatchedOne reads one object from the watches. It returns the zero value when there is none.
func WatchedOne[T runtime.Object](live *Live, ref object.Ref) T {
	found, synced := live.Hub.Get(ref)
	live.Behind = live.Behind || !synced
	live.Blind = live.Blind || live.Hub.Forbidden(ref)
	typed, _ := found.(T)
	return typed
}
