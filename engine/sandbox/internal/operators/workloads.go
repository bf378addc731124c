package operators

import (
	"cmp"
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	appsapply "k8s.io/client-go/applyconfigurations/apps/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"

	"meshup/engine/sandbox/internal/cluster"
)

var asOperator = metav1.ApplyOptions{FieldManager: "operator", Force: true}

func deployPrometheus(ctx context.Context, c *cluster.Cluster, owner *unstructured.Unstructured) error {
	name := "prometheus-" + owner.GetName()
	selector, template := podsOf(name, cmp.Or(text(owner, "spec", "image"), "prometheus:latest"))
	template.WithLabels(map[string]string{"app.kubernetes.io/name": "prometheus"})
	template.Spec.Containers[0].WithPorts(coreapply.ContainerPort().WithContainerPort(9090))
	spec := appsapply.StatefulSetSpec().WithSelector(selector).WithTemplate(template).WithPodManagementPolicy(appsv1.ParallelPodManagement)
	set := appsapply.StatefulSet(name, owner.GetNamespace()).WithOwnerReferences(controlledBy(owner)).WithSpec(spec)
	_, err := c.Client.AppsV1().StatefulSets(owner.GetNamespace()).Apply(ctx, set, asOperator)
	return err
}

// deployKnative makes one of Serving's Deployments.
func deployKnative(ctx context.Context, c *cluster.Cluster, owner *unstructured.Unstructured) error {
	const name = "activator"
	selector, template := podsOf(name, cmp.Or(text(owner, "spec", "registry", "override", name+"/"+name), "activator:latest"))
	spec := appsapply.DeploymentSpec().WithSelector(selector).WithTemplate(template)
	deployment := appsapply.Deployment(name, owner.GetNamespace()).WithOwnerReferences(controlledBy(owner)).WithSpec(spec)
	_, err := c.Client.AppsV1().Deployments(owner.GetNamespace()).Apply(ctx, deployment, asOperator)
	return err
}

func controlledBy(owner *unstructured.Unstructured) *metaapply.OwnerReferenceApplyConfiguration {
	return metaapply.OwnerReference().WithAPIVersion(owner.GetAPIVersion()).WithKind(owner.GetKind()).
		WithName(owner.GetName()).WithUID(owner.GetUID()).WithController(true)
}

// podsOf describes pods that pass the restricted Pod Security level.
func podsOf(name, image string) (*metaapply.LabelSelectorApplyConfiguration, *coreapply.PodTemplateSpecApplyConfiguration) {
	labels := map[string]string{"app": name}
	restricted := coreapply.SecurityContext().WithRunAsNonRoot(true).WithAllowPrivilegeEscalation(false).
		WithCapabilities(coreapply.Capabilities().WithDrop("ALL")).
		WithSeccompProfile(coreapply.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault))
	container := coreapply.Container().WithName("main").WithImage(image).WithSecurityContext(restricted)
	template := coreapply.PodTemplateSpec().WithLabels(labels).WithSpec(coreapply.PodSpec().WithContainers(container))
	return metaapply.LabelSelector().WithMatchLabels(labels), template
}
