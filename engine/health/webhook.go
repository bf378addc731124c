package health

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/watch"
)

// webhook is what mutating and validating webhooks have in common.
type webhook struct {
	name   string
	client admissionv1.WebhookClientConfig
}

func webhooksOf(configuration runtime.Object) (hooks []webhook) {
	switch o := configuration.(type) {
	case *admissionv1.MutatingWebhookConfiguration:
		for _, hook := range o.Webhooks {
			hooks = append(hooks, webhook{hook.Name, hook.ClientConfig})
		}
	case *admissionv1.ValidatingWebhookConfiguration:
		for _, hook := range o.Webhooks {
			hooks = append(hooks, webhook{hook.Name, hook.ClientConfig})
		}
	}
	return hooks
}

func (c *checker) webhooks(hooks []webhook) Status {
	for _, hook := range hooks {
		service := hook.client.Service
		if service == nil {
			continue
		}
		if trouble := c.backend(object.Service(service.Namespace, service.Name)); trouble != nil {
			return troubled("has no backend", *trouble)
		}
		if len(strings.TrimSpace(string(hook.client.CABundle))) == 0 {
			return troubled("has no caBundle yet", Trouble{Problem: problem.Problem{
				Cause: fmt.Sprintf("webhook %s has no caBundle yet", hook.name), Next: "check the log of the controller that fills it in",
			}})
		}
	}
	return ready("backed by a ready pod")
}

// backend returns nil if a ready pod is behind a Service.
func (c *checker) backend(service object.Ref) *Trouble {
	for _, slice := range c.endpointsOf(service) {
		if slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }) {
			return nil
		}
	}
	if c.reader.Forbidden(object.Ref{APIVersion: "discovery.k8s.io/v1", Kind: "EndpointSlice", Namespace: service.Namespace}) {
		return nil // not knowing is no evidence
	}

	if c.get(service) == nil {
		return &Trouble{Unserved: &service, Problem: problem.Problem{
			Cause: fmt.Sprintf("has no backend: %s does not exist", service),
			Next:  "run `meshup apply` to restore it, or delete this object if what it served is gone",
		}}
	}
	return &Trouble{Unserved: &service, Problem: problem.Problem{
		Cause: fmt.Sprintf("has no backend: no ready pod is behind %s", service), Next: "get that Service's pods ready",
	}}
}

func (c *checker) endpointsOf(service object.Ref) []*discoveryv1.EndpointSlice {
	return list(c, watch.EndpointSlices, service.Namespace, func(slice *discoveryv1.EndpointSlice) bool {
		return slice.Labels[discoveryv1.LabelServiceName] == service.Name
	})
}

var (
	timedOut   = regexp.MustCompile(`(?i)deadline exceeded|i/o timeout|Timeout exceeded|timed out|handshake timeout`)
	serviceURL = regexp.MustCompile(`https://([a-z0-9-]+)\.([a-z0-9-]+)\.svc(?::(\d+))?`)
)

// Unanswered explains an error from a call that the API server made to a
// webhook. A timeout on a ready pod points to a firewall, so it names the port.
func Unanswered(reader Reader, message string) Trouble {
	return (&checker{reader: reader}).unanswered(message)
}

// PassedOver is the error that the API server keeps to itself when a webhook that fails open does not answer.
func PassedOver(hook string, service admissionv1.ServiceReference) error {
	return fmt.Errorf("failed calling webhook %q: pods pass it by unchanged, so https://%s.%s.svc:%d timed out or was refused",
		hook, service.Name, service.Namespace, ptr.Deref(service.Port, 443))
}

func (c *checker) unanswered(message string) Trouble {
	t := Trouble{Problem: problem.Problem{
		Object: admitter(message), Cause: "does not answer yet", Evidence: []string{message},
		Next: "get that webhook's pods ready, or delete its configuration if its owner is gone",
	}}
	match := serviceURL.FindStringSubmatch(message)
	if match == nil {
		return t
	}

	service := object.Service(match[2], match[1])
	if trouble := c.backend(service); trouble != nil && !c.behind {
		t.Cause, t.Next, t.Unserved = trouble.Cause, trouble.Next, trouble.Unserved
	} else if timedOut.MatchString(message) {
		t.Cause, t.Next = c.firewalled(service, cmp.Or(match[3], "443"))
	}
	return t
}

func (c *checker) firewalled(service object.Ref, servicePort string) (cause, next string) {
	port := c.podPort(service, servicePort)
	cause = fmt.Sprintf("times out although the pod behind %s is ready: a firewall probably blocks the control plane from port %s", service, port)
	next = fmt.Sprintf("allow TCP %s from the control plane to the nodes (a private GKE cluster and EKS with a custom CNI block it by default)", port)
	return cause, next
}

// podPort is where a Service's port leads. The API server dials that one.
func (c *checker) podPort(ref object.Ref, servicePort string) string {
	service, exists := c.get(ref).(*corev1.Service)
	if !exists {
		return servicePort
	}
	i := slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return fmt.Sprint(port.Port) == servicePort })
	if i < 0 {
		return servicePort
	}

	for _, slice := range c.endpointsOf(ref) {
		for _, target := range slice.Ports {
			if target.Port != nil && ptr.Deref(target.Name, "") == service.Spec.Ports[i].Name {
				return fmt.Sprint(*target.Port)
			}
		}
	}
	return servicePort
}
