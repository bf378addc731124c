package health

import (
	"cmp"
	"fmt"
	"regexp"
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
		if trouble := c.backend(serviceRef(service.Namespace, service.Name)); trouble != nil {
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

func (c *checker) backend(service object.Ref) *Trouble {
	for _, slice := range list[*discoveryv1.EndpointSlice](c, watch.EndpointSlices, service.Namespace) {
		for _, endpoint := range slice.Endpoints {
			if slice.Labels[discoveryv1.LabelServiceName] == service.Name && ptr.Deref(endpoint.Conditions.Ready, true) {
				return nil
			}
		}
	}
	if c.hub.Forbidden(object.Ref{APIVersion: "discovery.k8s.io/v1", Kind: "EndpointSlice", Namespace: service.Namespace}) {
		return nil // not knowing is no evidence
	}
	found, synced := c.hub.Get(service)
	if c.behind = c.behind || !synced; found == nil {
		return &Trouble{Problem: problem.Problem{
			Cause: fmt.Sprintf("has no backend: %s does not exist", service),
			Next:  "run `meshup apply` to restore it, or delete this object if what it served is gone",
		}}
	}
	return &Trouble{Problem: problem.Problem{
		Cause: fmt.Sprintf("has no backend: no ready pod is behind %s", service), Next: "get that Service's pods ready",
	}}
}

var (
	timedOut   = regexp.MustCompile(`(?i)deadline exceeded|i/o timeout|Timeout exceeded|timed out|handshake timeout`)
	serviceURL = regexp.MustCompile(`https://([a-z0-9-]+)\.([a-z0-9-]+)\.svc(?::(\d+))?`)
)

// Unanswered explains an error from a call that the API server made to a
// webhook. A timeout on a ready pod points to a firewall, so it names the port.
func Unanswered(hub *watch.Hub, message string) Trouble {
	return (&checker{hub: hub}).unanswered(message)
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
	service := serviceRef(match[2], match[1])
	if trouble := c.backend(service); trouble != nil && !c.behind {
		t.Cause, t.Next = trouble.Cause, trouble.Next
	} else if timedOut.MatchString(message) {
		t.Cause, t.Next = c.firewalled(service, cmp.Or(match[3], "443"))
	}
	return t
}

func (c *checker) firewalled(service object.Ref, servicePort string) (cause, next string) {
	port := servicePort
	found, synced := c.hub.Get(service)
	c.behind = c.behind || !synced
	if s, ok := found.(*corev1.Service); ok {
		for _, exposed := range s.Spec.Ports {
			for _, slice := range list[*discoveryv1.EndpointSlice](c, watch.EndpointSlices, service.Namespace) {
				for _, target := range slice.Ports {
					if fmt.Sprint(exposed.Port) == servicePort && slice.Labels[discoveryv1.LabelServiceName] == service.Name && ptr.Deref(target.Name, "") == exposed.Name {
						port = fmt.Sprint(ptr.Deref(target.Port, exposed.Port))
					}
				}
			}
		}
	}
	return fmt.Sprintf("times out although the pod behind %s is ready: a firewall probably blocks the control plane from port %s", service, port),
		fmt.Sprintf("allow TCP %s from the control plane to the nodes (a private GKE cluster and EKS with a custom CNI block it by default)", port)
}
