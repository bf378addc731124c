package restart

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/proxy"
)

const injectorNext = "`meshup status` shows whether an injector is down or a label leads elsewhere"

// rehearse waits until a dry run gives the workload's pod the intended proxy. Admission learns of a moved
// tag or a new label a moment after the write, and with an injector down a restart would only do harm.
func (r *Runner) rehearse(ctx context.Context, w Workload) error {
	live, err := r.Cluster.Get(ctx, w.Ref)
	if live == nil {
		return err
	}
	pod, err := podOf(live)
	if err != nil {
		return err
	}

	var hindrance problem.Problem
	answering := time.Now()
	err = kube.RetryWhile(ctx, r.Timeout, func(error) bool { return time.Since(answering) < kube.AdmissionUptake }, func() error {
		admitted, err := r.Cluster.Typed.CoreV1().Pods(w.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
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
func podOf(workload object.Object) (*corev1.Pod, error) {
	pod, err := object.As[corev1.Pod](object.New(object.Ref{APIVersion: "v1", Kind: "Pod"}, object.PodTemplate(workload)))
	if err != nil {
		return nil, err
	}
	pod.Name = ""
	pod.GenerateName = workload.GetName() + "-"
	pod.Namespace = workload.GetNamespace()
	for _, claim := range object.Maps(workload.Object, "spec", "volumeClaimTemplates") {
		name := object.Text(claim, "metadata", "name")
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
			Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}},
		})
	}
	return pod, nil
}
