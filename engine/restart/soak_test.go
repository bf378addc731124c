package restart

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func pod(name string, ready corev1.ConditionStatus, restarts int32) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}},
		Status: corev1.PodStatus{
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: "app", RestartCount: restarts}},
		},
	}
}

func TestASoakJudgesOnlyPodsThatHaveBeenReady(t *testing.T) {
	const yes, no = corev1.ConditionTrue, corev1.ConditionFalse
	evicted := pod("a", no, 3)
	evicted.Status.Phase = corev1.PodFailed
	for name, c := range map[string]struct {
		later []*corev1.Pod
		want  string
	}{
		"nothing happens":                      {later: []*corev1.Pod{pod("a", yes, 1)}},
		"a container restarts":                 {later: []*corev1.Pod{pod("a", yes, 2)}, want: "container app crashed after it was ready"},
		"a pod is no longer ready":             {later: []*corev1.Pod{pod("a", no, 1)}, want: "did not stay ready"},
		"an autoscaler's pod is slow to start": {later: []*corev1.Pod{pod("a", yes, 1), pod("b", no, 1)}},
		"an autoscaler takes a pod away":       {},
		"a node evicts a pod":                  {later: []*corev1.Pod{evicted}},
	} {
		watched := readyPods{}
		assert.Nil(t, watched.look([]*corev1.Pod{pod("a", yes, 1)}, false), name)
		cause := ""
		if trouble := watched.look(c.later, true); trouble != nil {
			cause = trouble.Cause
		}
		assert.Equal(t, c.want, cause, name)
	}
}
