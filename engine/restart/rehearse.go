package restart

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/problem"
	"meshup/engine/proxy"
)

const injectorNext = "`meshup status` shows whether an injector is down or a label leads elsewhere"

// rehearse waits until a dry run gives the workload's pod the intended proxy. Admission learns of a moved
// tag or a new label a moment after the write, and with an injector down a restart would only do harm.
func (r *Runner) rehearse(ctx context.Context, w Workload) error {
	var hindrance problem.Problem
	answering := time.Now()
	err := kube.RetryWhile(ctx, r.Timeout, func(error) bool { return time.Since(answering) < kube.AdmissionUptake }, func() error {
		live, _ := r.Hub.Get(w.Ref)
		if live == nil {
			return nil // the restart itself finds that it is gone
		}

		admitted, err := r.Cluster.Typed.CoreV1().Pods(w.Namespace).Create(ctx, podOf(w, live), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		said := hindrance.Cause
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case kube.WebhookDown(err):
			hindrance = health.Unanswered(r.Hub, err.Error()).Problem
			answering = time.Now()
			hindrance.Cause = hindrance.Headline()
		case err != nil, r.Running(admitted).Satisfies(w.To):
			return nil // a right that this user lacks, or a full quota, says nothing of the pods that the controller will make
		default:
			hindrance = problem.Problem{Cause: "its new pods would get " + w.instead(r.Running(admitted)), Next: injectorNext}
		}
		if hindrance.Cause != said {
			r.report(w, event.Running, 0, "waits, since "+hindrance.Cause)
		}
		return hindrance
	})
	if err == nil || hindrance.Cause == "" {
		return err
	}
	hindrance.Object = w.String()
	hindrance.Cause = "was not restarted, since " + hindrance.Cause
	return hindrance
}

func (w Workload) instead(got proxy.Proxy) string { return fmt.Sprintf("%s, not %s", got, w.To) }

// podOf returns a pod such as the workload's controller makes.
func podOf(w Workload, live runtime.Object) *corev1.Pod {
	template := templateOf(live.DeepCopyObject())
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: w.Name + "-", Namespace: w.Namespace, Labels: template.Labels, Annotations: template.Annotations},
		Spec:       template.Spec,
	}
	if set, hasClaims := live.(*appsv1.StatefulSet); hasClaims {
		for _, claim := range set.Spec.VolumeClaimTemplates {
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: source})
		}
	}
	return pod
}
