package health

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"meshup/engine/object"
)

// snapshot is a Reader over a fixed list of objects.
type snapshot struct {
	refs    []object.Ref
	objects []runtime.Object
	// unsynced and forbidden name kinds.
	unsynced, forbidden []string
}

// snapshotOf reads one object from each text. All but nodes are in the namespace shop, and each has its name for a UID.
func snapshotOf(t *testing.T, manifests ...string) *snapshot {
	t.Helper()
	s := &snapshot{}
	for _, manifest := range manifests {
		parsed, err := object.Parse([]byte(manifest))
		require.NoError(t, err, manifest)
		o := parsed[0]
		o.SetUID(types.UID(o.GetName()))
		if o.GetKind() != "Node" {
			o.SetNamespace("shop")
		}

		var stored runtime.Object = o
		if typed, err := scheme.Scheme.New(o.GroupVersionKind()); err == nil {
			require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(o.Object, typed, true), manifest)
			stored = typed
		}
		s.refs, s.objects = append(s.refs, object.RefOf(o)), append(s.objects, stored)
	}
	return s
}

func (s *snapshot) Get(ref object.Ref) (found runtime.Object, synced bool) {
	if i := slices.Index(s.refs, ref); i >= 0 {
		found = s.objects[i]
	}
	return found, !slices.Contains(s.unsynced, ref.Kind)
}

func (s *snapshot) Items(kind schema.GroupVersionKind, namespace string) (items []any, synced bool) {
	for i, ref := range s.refs {
		if ref.GVK() == kind && ref.Namespace == namespace {
			items = append(items, s.objects[i])
		}
	}
	return items, !slices.Contains(s.unsynced, kind.Kind)
}

func (s *snapshot) Forbidden(ref object.Ref) bool { return slices.Contains(s.forbidden, ref.Kind) }

func ref(apiVersion, kind, name string) object.Ref {
	return object.Ref{APIVersion: apiVersion, Kind: kind, Namespace: "shop", Name: name}
}

func ownedBy(owner string) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: v1, kind: Owner, name: %[1]s, uid: %[1]s, controller: true}]", owner)
}

func deployment(metadata string, replicas, available int) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, %s},
  spec: {replicas: %[2]d, template: {metadata: {labels: {app: web}}}},
  status: {replicas: %[2]d, updatedReplicas: %[2]d, availableReplicas: %[3]d}}`, metadata, replicas, available)
}

// starting is the Deployment web with one replica that is not ready, and more objects. Its pods are owned by "set".
func starting(more ...string) []string {
	return append([]string{deployment("", 1, 0), "{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: set, " + ownedBy("web") + "}}"}, more...)
}

func pod(name, owner, metadata, spec, status string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, %s, %s}, spec: {containers: [{name: app}], %s}, status: {%s}}",
		name, ownedBy(owner), metadata, spec, status)
}

// podWith is a started pod of the Deployment, called p, with its container's status.
func podWith(phase, container string) string {
	status := fmt.Sprintf("phase: %s, startTime: '2026-01-01T00:00:00Z', containerStatuses: [{name: app, image: 'web:1', %s}]", phase, container)
	return pod("p", "set", "", "nodeName: a", status)
}

func crashing(restarts int, reason string) string {
	return podWith("Running", fmt.Sprintf(
		"restartCount: %d, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1, reason: %s}}", restarts, reason))
}

func failingToPull(answer string, failures int) []string {
	return starting(
		podWith("Pending", `state: {waiting: {reason: ImagePullBackOff, message: 'Back-off pulling image "web:1"'}}`),
		event("p", "Failed", `Failed to pull image "web:1": `+answer, fmt.Sprint("count: ", failures)))
}

var unscheduled = pod("p", "set", "", "", `phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable,
  message: "0/3 nodes are available: 3 Insufficient cpu. preemption: none"}]`)

func event(about, reason, message, more string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: %[1]s-%[2]s}, reason: %[2]s, message: %[3]q,
  involvedObject: {uid: %[1]s, fieldPath: "spec.containers{app}"}, %[4]s}`, about, reason, message, more)
}

func node(name, ready, labels string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}, status: {conditions: [{type: Ready, status: %q}]}}",
		name, labels, ready)
}

const (
	isReady   = `phase: Running, conditions: [{type: Ready, status: "True"}]`
	isUnready = `phase: Running, conditions: [{type: Ready, status: "False"}], containerStatuses: [{name: app, ready: true}]`
)

// daemonSet wants three pods of generation 2. Node c is unreachable, and node v is Fargate's.
func daemonSet(strategy, status string, pods ...string) []string {
	return append([]string{
		fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, annotations: {deprecated.daemonset.template.generation: "2"}},
  spec: {updateStrategy: {%s}}, status: {desiredNumberScheduled: 3, currentNumberScheduled: 3, %s}}`, strategy, status),
		node("a", "True", ""), node("b", "True", ""), node("c", "Unknown", ""), node("v", "True", "eks.amazonaws.com/compute-type: fargate"),
	}, pods...)
}

func agent(node string, generation int, status string) string {
	return pod("on-"+node, "agent", fmt.Sprintf(`labels: {pod-template-generation: "%d"}`, generation), "nodeName: "+node, status)
}

func webhookFor(name, service string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: %s},
  webhooks: [{name: hook, clientConfig: {service: {namespace: shop, name: %s}}}]}`, name, service)
}

func service(name string) string {
	return "{apiVersion: v1, kind: Service, metadata: {name: " + name + "}, spec: {selector: {app: web}}}"
}
