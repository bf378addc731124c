package apply

import (
	"context"
	"errors"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/component"
	"meshup/engine/diff"
	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/object"
)

var errNotCalled = errors.New("the webhook was not called")

// probeAll proves that the step's webhooks answer, if it changed them or another step is about to call them.
func (j *job) probeAll(ctx context.Context) error {
	if !j.step.Writes() && !j.needed {
		return nil
	}
	for _, probe := range j.step.Probes {
		if err := j.probe(ctx, probe); err != nil {
			return err
		}
	}
	return nil
}

// probe has to ask again and again: nothing that can be watched says that a webhook answers.
func (j *job) probe(ctx context.Context, probe component.Probe) error {
	ref := object.RefOf(probe.Object)
	client, served := j.cluster.Resource(ref)
	if !served {
		return nil // the kind was turned off, and its webhook with it
	}
	j.progress.say(event.Running, "waits for "+probe.Waiting)
	j.sitOutPenalty(ctx)
	return j.persist(ctx, ref, func() error {
		err := kube.RetryWhile(ctx, kube.AdmissionUptake, func(err error) bool { return errors.Is(err, errNotCalled) }, func() error {
			result, err := client.Create(ctx, probe.Object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			if err == nil && probe.Accept != nil && !probe.Accept(result) {
				return errNotCalled
			}
			return err
		})
		switch {
		case errors.Is(err, errNotCalled):
			return j.skippedWebhook(ctx, probe.Object)
		case err != nil && (ctx.Err() != nil || kube.Passing(err)):
			return err
		}
		return nil // a refusal on the merits is an answer too
	})
}

// skippedWebhook finds the step's webhook that should have changed the probe, and that the API server
// passed over because it fails open. It returns nil if the webhooks' own selectors leave the probe out.
func (j *job) skippedWebhook(ctx context.Context, probe object.Object) error {
	namespace, err := j.cluster.Get(ctx, object.Namespace(probe.GetNamespace()))
	if namespace == nil {
		return err
	}
	for _, o := range j.step.Content.Objects {
		configuration, err := object.As[admissionv1.MutatingWebhookConfiguration](o)
		if err != nil || o.GetKind() != diff.MutatingWebhooks {
			continue
		}
		for _, hook := range configuration.Webhooks {
			selectsProbe := object.Selects(hook.NamespaceSelector, namespace.GetLabels()) && object.Selects(hook.ObjectSelector, probe.GetLabels())
			if selectsProbe && hook.ClientConfig.Service != nil && len(hook.MatchConditions) == 0 {
				return health.PassedOver(hook.Name, *hook.ClientConfig.Service)
			}
		}
	}
	return nil
}
