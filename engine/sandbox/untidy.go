package sandbox

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"meshup/engine/object"
	"meshup/engine/sandbox/internal/nodes"
)

// SetNodeDown makes a node, such as sandbox-1, unreachable, or brings it back.
// Meanwhile its pods are unready, new ones do not start, and deleted ones stay.
func (s *Sandbox) SetNodeDown(ctx context.Context, name string, down bool) error {
	return s.kubelet.SetDown(ctx, name, down)
}

// AddVirtualNode adds a Fargate node. A DaemonSet that tolerates every taint makes a pod for it, which is never scheduled.
func (s *Sandbox) AddVirtualNode(ctx context.Context, name string) error {
	return nodes.AddVirtual(ctx, s.cluster, name)
}

// Evict fails a running pod for lack of memory, after so many restarts, and leaves it listed.
func (s *Sandbox) Evict(ctx context.Context, namespace, pod string, restarts int32) error {
	return nodes.Evict(ctx, s.cluster, namespace, pod, restarts)
}

// Autoscale adds a replica to a Deployment at each interval, as a HorizontalPodAutoscaler would,
// and goes back to one after reaching most. It runs in the background until ctx ends.
func (s *Sandbox) Autoscale(ctx context.Context, namespace, name string, most int32, interval time.Duration) {
	deployments := s.cluster.Client.AppsV1().Deployments(namespace)
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		scale, err := deployments.GetScale(ctx, name, metav1.GetOptions{})
		if err != nil || scale.Spec.Replicas == 0 {
			return
		}
		scale.Spec.Replicas = scale.Spec.Replicas%most + 1
		_, _ = deployments.UpdateScale(ctx, name, scale, metav1.UpdateOptions{FieldManager: "kube-controller-manager"}) // it tries again anyway
	}, interval)
}

// RevertEdits keeps a Deployment's pod template as it is now, as an operator that owns it would. It runs in the background until ctx ends.
func (s *Sandbox) RevertEdits(ctx context.Context, namespace, name string) error {
	deployments := s.cluster.Client.AppsV1().Deployments(namespace)
	wanted, err := deployments.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}

	revert := func(ctx context.Context, live *appsv1.Deployment) {
		if !equality.Semantic.DeepEqual(live.Spec.Template, wanted.Spec.Template) {
			live.Spec.Template = wanted.Spec.Template
			_, _ = deployments.Update(ctx, live, metav1.UpdateOptions{FieldManager: "operator"}) // it tries again anyway
		}
	}
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if live, err := deployments.Get(ctx, name, metav1.GetOptions{}); err == nil {
			revert(ctx, live)
		}
	}, revertInterval)
	return nil
}

const revertInterval = 100 * time.Millisecond

// GitOps is a tool that applies objects from Git, by the name of its field manager.
type GitOps string

// The tools.
const (
	Flux   GitOps = "kustomize-controller"
	ArgoCD GitOps = "argocd-controller"
)

// HandOver marks a Deployment as the tool marks what it applies.
func (s *Sandbox) HandOver(ctx context.Context, tool GitOps, namespace, name string) error {
	marks := `"labels": {"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"}`
	if tool == ArgoCD {
		marks = fmt.Sprintf(`"annotations": {"argocd.argoproj.io/tracking-id": "apps:apps/Deployment:%s/%s"}`, namespace, name)
	}
	patch := []byte(`{"metadata": {` + marks + `}}`)
	options := metav1.PatchOptions{FieldManager: string(tool)}
	_, err := s.cluster.Client.AppsV1().Deployments(namespace).Patch(ctx, name, types.MergePatchType, patch, options)
	return err
}

// BreakMetricsAPI registers metrics-server's API with nothing behind it. Discovery then fails in part, and no namespace's deletion ends.
func (s *Sandbox) BreakMetricsAPI(ctx context.Context) error {
	apiServices := schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	ref := object.Ref{APIVersion: apiServices.GroupVersion().String(), Kind: "APIService", Name: "v1beta1.metrics.k8s.io"}
	broken := object.New(ref, map[string]any{"spec": map[string]any{
		"group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100, "insecureSkipTLSVerify": true,
		"service": map[string]any{"namespace": "kube-system", "name": "metrics-server"},
	}})
	_, err := s.cluster.Dynamic.Resource(apiServices).Create(ctx, broken, metav1.CreateOptions{})
	return err
}

// Outage cuts off whoever uses the kubeconfig until end is called: open watches break, and requests get status 503.
// The cluster itself carries on.
func (s *Sandbox) Outage() (end func()) { return s.proxy.Outage() }
