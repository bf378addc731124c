// Package restart rolls workloads in batches, each ready and on the intended
// proxy before the next begins.
package restart

import (
	"cmp"
	"strings"

	"meshup/engine/object"
	"meshup/engine/proxy"
	"meshup/engine/text"
	"meshup/engine/traffic"
)

// AtAnnotation is what a restart changes in a pod template. It is kubectl's, which operators and GitOps tools know to leave alone.
const AtAnnotation = "kubectl.kubernetes.io/restartedAt"

// Workload is whatever makes a group of pods that have a proxy, or should. A bare pod is a workload of its own.
type Workload struct {
	object.Ref
	Traits
	// From holds the proxies that a restart would replace, or the current one if there are none. To is what a new pod gets.
	From proxy.Set   `json:"from"`
	To   proxy.Proxy `json:"to"`
	Pods int         `json:"pods"`
	// Stale is true when some pod runs another proxy than To.
	Stale bool `json:"-"`
	// Underway is true when it has been set rolling already, and has yet to prove itself.
	Underway bool `json:"underway,omitempty"`
	// AwaitsVerdict is true when an earlier run gave it its proxy, in a batch that has not passed. It is judged again, with no restart.
	AwaitsVerdict bool `json:"awaitsVerdict,omitempty"`
	// Failure says why it has no ready pod, or why its own rollout is stuck. It is "" when all is well, or only takes time.
	Failure string `json:"-"`
	// Skip says why it is left alone, if it is.
	Skip string `json:"skip,omitempty"`
	// Downtime says what its restart costs, if it cannot keep serving.
	Downtime string `json:"downtime,omitempty"`
	// Before is its traffic from before the restart, once that has been read.
	Before *traffic.Baseline `json:"-"`
	// Budgets names the disruption budgets that its restart draws on.
	Budgets []string `json:"-"`

	// stamp is the annotation with which meshup has restarted it, or "".
	stamp string
}

// Traits say what a workload is to the mesh.
type Traits struct {
	// Gateway workloads go last, one at a time.
	Gateway bool `json:"gateway,omitempty"`
	// ControlPlane workloads go first.
	ControlPlane bool `json:"controlPlane,omitempty"`
	// RollsItself is true when the mesh rolls it as soon as its proxy changes. meshup can only wait for it, and judge it.
	RollsItself bool `json:"rollsItself,omitempty"`
	// ByTag is true when such a workload follows a tag, and not a revision by its name.
	ByTag bool `json:"-"`
}

var shortKinds = map[string]string{"Deployment": "deploy", "StatefulSet": "sts", "DaemonSet": "ds"}

// Row is the workload's name in events, such as shop/deploy/cart.
func (w Workload) Row() string {
	return w.Namespace + "/" + cmp.Or(shortKinds[w.Kind], strings.ToLower(w.Kind)) + "/" + w.Name
}

// Rollable reports whether it is of a kind whose controller makes new pods from a template.
func (w Workload) Rollable() bool { return w.APIVersion == "apps/v1" && shortKinds[w.Kind] != "" }

// Move says what the restart changes, as in "1-29-6 → 1-30-3".
func (w Workload) Move() string { return w.From.String() + " → " + w.To.String() }

// RollsUnasked reports whether it rolls, or has rolled, without waiting for its batch's turn.
func (w Workload) RollsUnasked() bool { return w.Underway || w.RollsItself }

// onlyJudged reports whether its pods are still those of an earlier run. One that had none left is restarted after all.
func (w Workload) onlyJudged() bool { return w.AwaitsVerdict && w.stamp == "" }

// turn says in short what the workload's batch will do to it.
func (w Workload) turn() string {
	if w.AwaitsVerdict {
		return "to be judged again"
	}
	return w.Move()
}

// Describe says what the restart changes and what it costs, for a plan.
func (w Workload) Describe() string {
	if w.AwaitsVerdict {
		return "already on " + w.To.String() + ", " + text.Count(w.Pods, "pod") + "; judged again, with no restart"
	}
	description := w.Move() + ", " + text.Count(w.Pods, "pod")
	if w.Downtime != "" {
		description += "; downtime: " + w.Downtime
	}
	return description
}

// Pinned reports whether its template holds it on another image or other roots than the control plane's, which no restart changes.
func (w Workload) Pinned() bool { return w.To.Mismatched || w.To.OldRoots }

// ByRow orders workloads by name.
func ByRow(a, b Workload) int { return strings.Compare(a.Row(), b.Row()) }
