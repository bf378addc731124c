package watch

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestReplicasShareOnlyWhatTheyHaveInCommon(t *testing.T) {
	f := newFeed(func() {})
	pod := func(image string) *corev1.Pod {
		return f.trim(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"version": image}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: image}}},
			Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
				{Type: corev1.PodInitialized, Status: corev1.ConditionTrue}, {Type: corev1.PodScheduled, Status: corev1.ConditionFalse},
			}},
		}).(*corev1.Pod)
	}
	first, second, newer := pod("web:1"), pod("web:1"), pod("web:2")
	assert.Same(t, &first.Spec.Containers[0], &second.Spec.Containers[0])
	assert.Equal(t, []string{"web:1", "web:2", "web:2"}, []string{second.Spec.Containers[0].Image, newer.Spec.Containers[0].Image, newer.Labels["version"]})
	assert.Equal(t, []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse}}, first.Status.Conditions)
}
