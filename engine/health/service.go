package health

import (
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/problem"
)

const claimAdvice = "give the cluster a default StorageClass, or name one that exists in the claim"

// service only warns: kind and bare metal never give a LoadBalancer an address.
func (c *checker) service(s *corev1.Service) Status {
	if s.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return ready("%s", s.Spec.Type)
	}
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		return ready("at %s", ingress.Hostname+ingress.IP)
	}

	status := ready("no address yet")
	status.Trouble = &Trouble{Problem: problem.Problem{
		Warning: true, Cause: "this LoadBalancer has no address yet",
		Next: "a cloud takes a minute or two; on kind or bare metal, install a load balancer such as MetalLB or choose another Service type",
	}}
	if last := c.lastEvent(s, "SyncLoadBalancerFailed", "AllocationFailed"); last != nil {
		status.Trouble.Evidence = []string{last.Message}
	}
	return status
}

func (c *checker) claim(claim *corev1.PersistentVolumeClaim) Status {
	if claim.Status.Phase == corev1.ClaimBound {
		return ready("bound")
	}
	last := c.lastEvent(claim, "WaitForFirstConsumer", "FailedBinding", "ProvisioningFailed", "ExternalProvisioning")
	switch {
	case last == nil:
		return waiting("not bound yet")
	case last.Reason == "WaitForFirstConsumer":
		return ready("binds once its pod exists")
	}
	return troubled("not bound", Trouble{Problem: problem.Problem{
		Cause: "is not bound to a volume", Evidence: []string{last.Message}, Next: claimAdvice,
	}})
}
