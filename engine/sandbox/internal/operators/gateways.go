package operators

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	applyappsv1 "k8s.io/client-go/applyconfigurations/apps/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	applymetav1 "k8s.io/client-go/applyconfigurations/meta/v1"

	"meshup/engine/sandbox/internal/cluster"
)

const (
	istioTag        = "istio.io/tag"
	defaultRevision = "default"
	// rivalPace is how often two istiods that both claim a gateway undo each other's write.
	rivalPace = 150 * time.Millisecond
)

// gatewayDeployer is istiod's deployment of Gateway API gateways and waypoints.
type gatewayDeployer struct {
	istiod
	gateways  *cluster.Custom
	wakeAfter func(time.Duration)
	// deployedBy holds the revision and image that last wrote each gateway's Deployment.
	deployedBy map[types.UID]deployer
}

type deployer struct{ revision, image string }

func registerGatewayDeployer(i istiod) {
	g := &gatewayDeployer{istiod: i, gateways: i.Custom("gateways.gateway.networking.k8s.io"), deployedBy: map[types.UID]deployer{}}
	g.wakeAfter = i.Loop(g.reconcile, i.program, g.gateways, i.Mutators, i.Validators, i.Services, i.Namespaces)
}

func (g *gatewayDeployer) reconcile(ctx context.Context) error {
	var errs []error
	for _, gateway := range g.gateways.List() {
		class := text(gateway, "spec", "gatewayClassName")
		if class != "istio" && class != "istio-waypoint" {
			continue
		}
		claimants := g.claimants(gateway)
		if len(claimants) > 1 {
			g.wakeAfter(rivalPace)
		}
		// Whichever of them did not write last writes next.
		claimants = slices.DeleteFunc(claimants, func(d deployer) bool { return d == g.deployedBy[gateway.GetUID()] })
		if len(claimants) > 0 {
			errs = append(errs, g.deploy(ctx, gateway, class, claimants[0]))
		}
	}
	return errors.Join(errs...)
}

func (g *gatewayDeployer) claimants(gateway *unstructured.Unstructured) []deployer {
	selected, labelled := gateway.GetLabels()[istioRev]
	if namespace, found := g.Namespaces.Get("", gateway.GetNamespace()); found && !labelled {
		selected = namespace.Labels[istioRev]
	}
	byRevision := map[string]deployer{}
	for _, pod := range g.program.Ready() {
		revision := revisionOf(pod)
		pilot := cluster.ParseImage(pod.Spec.Containers[0].Image)
		if g.owns(revision, selected) {
			byRevision[revision] = deployer{revision, path.Join(pilot.Hub, "proxyv2") + ":" + pilot.Tag}
		}
	}
	return slices.Collect(maps.Values(byRevision))
}

// owns follows istiod's rule. A revision answers to its own name and its tags. What names no revision goes to whoever answers to
// default, and to the one that the default validator names, unless there is a webhook with exactly the name that istiod looks for.
func (g *gatewayDeployer) owns(revision, selected string) bool {
	names := []string{revision}
	for _, webhook := range g.Mutators.List() {
		if webhook.Labels[istioRev] == revision && webhook.Labels[istioTag] != "" {
			names = append(names, webhook.Labels[istioTag])
		}
	}
	for _, service := range g.Services.List() {
		if service.Labels[istioRev] == revision && service.Labels[istioTag] != "" {
			names = append(names, service.Labels[istioTag])
		}
	}
	if selected != "" || slices.Contains(names, defaultRevision) {
		return slices.Contains(names, cmp.Or(selected, defaultRevision))
	}
	validator, hasValidator := g.Validators.Get("", "istiod-default-validator")
	_, hasDefaultTag := g.Mutators.Get("", "istio-revision-tag-default")
	return hasValidator && validator.Labels[istioRev] == revision && !hasDefaultTag
}

func (g *gatewayDeployer) deploy(ctx context.Context, gateway *unstructured.Unstructured, class string, by deployer) error {
	name := gateway.GetName()
	if !strings.HasSuffix(class, "waypoint") {
		name += "-" + class
	}
	selector := map[string]string{"gateway.networking.k8s.io/gateway-name": gateway.GetName()}
	owner := applymetav1.OwnerReference().WithAPIVersion(gateway.GetAPIVersion()).WithKind("Gateway").WithName(gateway.GetName()).WithUID(gateway.GetUID())
	proxy := applycorev1.Container().WithName("istio-proxy").WithImage(by.image).
		WithPorts(applycorev1.ContainerPort().WithName("http-envoy-prom").WithContainerPort(15090).WithProtocol(corev1.ProtocolTCP))
	template := applycorev1.PodTemplateSpec().
		WithLabels(selector).
		WithLabels(map[string]string{
			"sidecar.istio.io/inject": "false", "gateway.istio.io/managed": "istio.io-gateway-controller", "service.istio.io/canonical-revision": "latest",
		}).
		WithAnnotations(map[string]string{istioRev: by.revision}).
		WithSpec(applycorev1.PodSpec().WithContainers(proxy))
	deployment := applyappsv1.Deployment(name, gateway.GetNamespace()).WithOwnerReferences(owner).
		WithSpec(applyappsv1.DeploymentSpec().WithSelector(applymetav1.LabelSelector().WithMatchLabels(selector)).WithTemplate(template))

	options := metav1.ApplyOptions{FieldManager: "istio.io/gateway-controller", Force: true}
	_, err := g.Client.AppsV1().Deployments(gateway.GetNamespace()).Apply(ctx, deployment, options)
	if err == nil {
		g.deployedBy[gateway.GetUID()] = by
	}
	return err
}
