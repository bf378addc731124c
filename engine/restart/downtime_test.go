package restart

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func deployment(replicas, ready int32, unavailable, surge string) *appsv1.Deployment {
	d := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: &replicas}, Status: appsv1.DeploymentStatus{ReadyReplicas: ready}}
	if unavailable != "" {
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.Parse(unavailable)), MaxSurge: new(intstr.Parse(surge))}
	}
	return d
}

func statefulSet(replicas, ready int32) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Replicas: &replicas}, Status: appsv1.StatefulSetStatus{ReadyReplicas: ready}}
}

func daemonSet(nodes int32, surge string) *appsv1.DaemonSet {
	d := &appsv1.DaemonSet{Status: appsv1.DaemonSetStatus{DesiredNumberScheduled: nodes, NumberReady: nodes}}
	d.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.Parse(surge))}
	return d
}

func TestARestartThatStopsServingIsLeftAlone(t *testing.T) {
	const down, breach = "no ready pod", "PodDisruptionBudget pdb needs"
	for name, c := range map[string]struct {
		workload runtime.Object
		budgets  []budget
		wayBack  bool
		want     string
	}{
		"one pod that surges":                  {workload: deployment(1, 1, "25%", "25%"), budgets: []budget{{"pdb", 1, 1}}},
		"Recreate":                             {workload: deployment(3, 3, "", ""), want: down},
		"all may be unavailable":               {workload: deployment(2, 2, "100%", "0"), want: down},
		"percentages that round to nothing":    {workload: deployment(1, 1, "10%", "0%"), want: down},
		"a quarter of four, within its budget": {workload: deployment(4, 4, "25%", "25%"), budgets: []budget{{"pdb", 4, 3}}},
		"a quarter of eight, beyond it":        {workload: deployment(8, 8, "25%", "25%"), budgets: []budget{{"pdb", 8, 7}}, want: breach},
		"a budget that a neighbour has spent":  {workload: statefulSet(3, 3), budgets: []budget{{"pdb", 5, 5}}, want: breach},
		"a StatefulSet of one":                 {workload: statefulSet(1, 1), want: down},
		"a StatefulSet of three":               {workload: statefulSet(3, 3), budgets: []budget{{"pdb", 3, 2}}},
		"a quorum with a member down":          {workload: statefulSet(3, 2), budgets: []budget{{"pdb", 2, 2}}, want: breach},
		"the same, on the way back":            {workload: statefulSet(3, 2), budgets: []budget{{"pdb", 2, 2}}, wayBack: true},
		"already down":                         {workload: statefulSet(1, 0), budgets: []budget{{"pdb", 0, 1}}, wayBack: true},
		"serving, on the way back":             {workload: statefulSet(1, 1), wayBack: true, want: down},
		"a DaemonSet on one node":              {workload: daemonSet(1, "0"), want: down},
		"the same, with a surge":               {workload: daemonSet(1, "1")},
		"a DaemonSet on three":                 {workload: daemonSet(3, "0")},
	} {
		serving, _ := capacityOf(c.workload)
		serving.budgets = c.budgets
		left := Policy{WayBack: c.wayBack}.decide(Workload{}, serving)
		allowed := Policy{WayBack: c.wayBack, AllowDowntime: true}.decide(Workload{}, serving)

		assert.Equal(t, c.want == "", left.Skip == "", name)
		assert.Contains(t, left.Skip, c.want, name)
		assert.Empty(t, allowed.Skip, name)
		assert.Contains(t, allowed.Downtime, c.want, name)
	}
}
