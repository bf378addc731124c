package restart

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"meshup/engine/health"
	"meshup/engine/text"
	"meshup/engine/watch"
)

// Policy says which restarts may cost service.
type Policy struct {
	AllowDowntime bool
	// WayBack counts a workload's failing pods as ready: they are replaced first, by pods that work.
	WayBack bool
}

// Weigh returns the workload with what its restart would cost as things stand, and left alone if the policy forbids that.
// synced is false while the watches have yet to catch up.
func (p Policy) Weigh(hub *watch.Hub, w Workload) (weighed Workload, synced bool) {
	if w.Skip != "" || !w.Rollable() {
		return w, true
	}
	live, found := hub.Get(w.Ref)
	serving, template := capacityOf(live)
	budgets, listed := budgetsOf(hub, w.Namespace, template)
	serving.budgets = budgets
	return p.decide(w, serving), found && listed
}

func (p Policy) decide(w Workload, serving capacity) Workload {
	if p.WayBack && serving.ready > 0 {
		serving = serving.mended()
	}
	w.Downtime, w.Budgets = serving.downtime(), nil
	for _, b := range serving.budgets {
		if serving.lost() > 0 {
			w.Budgets = append(w.Budgets, b.name)
		}
	}
	if w.Downtime != "" && !p.AllowDowntime && !w.RollsItself {
		w.Skip = w.Downtime + "; --allow-downtime restarts it too"
	}
	return w
}

// capacity is how many pods a workload has, and how many its controller takes away to roll it.
type capacity struct {
	wanted, ready int
	// atOnce is how many pods the controller lets be unavailable. With blind set, it does not count those that are down already.
	atOnce int
	blind  bool
	// strategy says, for a message, why it takes away so many.
	strategy string
	budgets  []budget
}

// budget is a PodDisruptionBudget. The pods that it covers may be those of several workloads.
type budget struct {
	name            string
	healthy, needed int
}

// lost is how many ready pods a rollout takes away at its worst moment.
func (c capacity) lost() int {
	if c.blind {
		return min(c.ready, c.atOnce)
	}
	return min(c.ready, max(0, c.ready-(c.wanted-c.atOnce)))
}

// downtime says what a rollout would cost, or "".
func (c capacity) downtime() string {
	if c.lost() == 0 {
		return ""
	}
	if c.lost() == c.ready {
		return "a restart leaves it with no ready pod (" + c.strategy + ")"
	}
	for _, b := range c.budgets {
		if left := b.healthy - c.lost(); left < b.needed {
			return fmt.Sprintf("a restart leaves %s, and PodDisruptionBudget %s needs %d", text.Count(left, "ready pod"), b.name, b.needed)
		}
	}
	return ""
}

func (c capacity) mended() capacity {
	missing := max(0, c.wanted-c.ready)
	mended := c
	mended.ready, mended.budgets = c.ready+missing, nil
	for _, b := range c.budgets {
		b.healthy += missing
		mended.budgets = append(mended.budgets, b)
	}
	return mended
}

// capacityOf follows the rules of the three controllers, rounding included. It also returns the pods' labels.
func capacityOf(workload runtime.Object) (capacity, labels.Set) {
	switch w := workload.(type) {
	case *appsv1.Deployment:
		return deploymentCapacity(w), w.Spec.Template.Labels
	case *appsv1.StatefulSet:
		return statefulSetCapacity(w), w.Spec.Template.Labels
	case *appsv1.DaemonSet:
		return daemonSetCapacity(w), w.Spec.Template.Labels
	}
	return capacity{}, nil
}

func deploymentCapacity(d *appsv1.Deployment) capacity {
	c := capacity{wanted: int(ptr.Deref(d.Spec.Replicas, 1)), ready: int(d.Status.ReadyReplicas), strategy: "its strategy is Recreate"}
	rolling := d.Spec.Strategy.RollingUpdate
	if rolling == nil {
		c.atOnce = c.wanted
		return c
	}
	c.atOnce = scaled(rolling.MaxUnavailable, c.wanted, false)
	if c.atOnce == 0 && scaled(rolling.MaxSurge, c.wanted, true) == 0 {
		c.atOnce = 1
	}
	c.strategy = fmt.Sprintf("its strategy takes away %d of %d", c.atOnce, c.wanted)
	return c
}

func statefulSetCapacity(s *appsv1.StatefulSet) capacity {
	c := capacity{wanted: int(ptr.Deref(s.Spec.Replicas, 1)), ready: int(s.Status.ReadyReplicas), atOnce: 1, blind: true}
	if rolling := s.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		c.atOnce = max(1, scaled(rolling.MaxUnavailable, c.wanted, false))
	}
	c.strategy = "a StatefulSet stops each pod before it starts the next"
	return c
}

func daemonSetCapacity(d *appsv1.DaemonSet) capacity {
	c := capacity{wanted: int(d.Status.DesiredNumberScheduled), ready: int(d.Status.NumberReady)}
	if rolling := d.Spec.UpdateStrategy.RollingUpdate; rolling != nil && scaled(rolling.MaxSurge, c.wanted, true) == 0 {
		c.atOnce = max(1, scaled(rolling.MaxUnavailable, c.wanted, true))
	}
	c.strategy = "without maxSurge, a DaemonSet stops each pod before it starts the next"
	return c
}

func scaled(value *intstr.IntOrString, total int, roundUp bool) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, total, roundUp) // only a missing value fails, and counts as 0
	return n
}

// budgetsOf finds the budgets that cover pods with these labels. It counts the pods itself, since a budget's status lags.
func budgetsOf(hub *watch.Hub, namespace string, podLabels labels.Set) (budgets []budget, synced bool) {
	all, synced := watch.List[*policyv1.PodDisruptionBudget](hub, watch.Budgets, namespace)
	for _, pdb := range watch.ByName(all) {
		selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
		if err != nil || !selector.Matches(podLabels) {
			continue
		}
		pods, listed := watch.List[*corev1.Pod](hub, watch.Pods, namespace)
		synced = synced && listed

		b := budget{name: pdb.Name, needed: int(pdb.Status.DesiredHealthy)}
		if least := pdb.Spec.MinAvailable; least != nil && least.Type == intstr.Int {
			b.needed = least.IntValue()
		}
		for _, pod := range pods {
			if pod.DeletionTimestamp == nil && health.PodReady(pod) && selector.Matches(labels.Set(pod.Labels)) {
				b.healthy++
			}
		}
		budgets = append(budgets, b)
	}
	return budgets, synced
}
