package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"meshup/engine/forward"
	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/presets/ops/change"
	"meshup/presets/spec"
)

// dashboard says how to know a dashboard's pods, whoever installed them, and where they serve it.
type dashboard struct {
	// owner is the key of the block that installs it.
	owner     string
	selectors []string
	port      int
	path      string
}

var dashboards = map[string]dashboard{
	"kiali":      {"addons.kiali", []string{"app.kubernetes.io/name=kiali"}, 20001, "/kiali/"},
	"grafana":    {"addons.prometheus", []string{"app.kubernetes.io/name=grafana"}, 3000, "/"},
	"prometheus": {"addons.prometheus", []string{"app.kubernetes.io/name=prometheus", "linkerd.io/extension=viz,component=prometheus"}, 9090, "/"},
	"jaeger":     {"addons.jaeger", []string{"app.kubernetes.io/name=jaeger", "app=jaeger,app.kubernetes.io/component in (all-in-one,query)"}, 16686, "/"},
	"viz":        {"linkerd.extensions.viz", []string{"linkerd.io/extension=viz,component=web"}, 8084, "/"},
}

// DashboardNames lists what Open takes.
func DashboardNames() []string { return slices.Sorted(maps.Keys(dashboards)) }

// DashboardsOf names the dashboards that a component brings, by its own name and its owner's.
func DashboardsOf(component, owner string) (names []string) {
	for _, name := range DashboardNames() {
		if dashboards[name].owner == owner || component == "linkerd-"+name {
			names = append(names, name)
		}
	}
	return names
}

// Forwarding is the state of a dashboard that is open.
type Forwarding struct {
	URL string `json:"url"`
	// Pod is the one that it leads to. It is "" while there is none, and meshup waits for the next.
	Pod string `json:"pod,omitempty"`
}

// podCheck is how often an open dashboard's pod is looked at.
const podCheck = 2 * time.Second

// Open forwards a dashboard to a port on loopback, any free one for 0, until ctx ends. When its pod goes, the same
// address leads to the next. changed hears of the first pod, and of each change.
func (s *Session) Open(ctx context.Context, name string, port int, changed func(Forwarding)) error {
	board, known := dashboards[name]
	if !known {
		return problem.Problem{Object: name, Cause: "is not a dashboard", Next: "name one of: " + strings.Join(DashboardNames(), ", ")}
	}
	_, world, err := s.connectByFile(ctx)
	if err != nil {
		return change.Clean(ctx, err)
	}

	tunnel, pod, err := board.open(ctx, world, name, port)
	if err != nil {
		return change.Clean(ctx, err)
	}
	port, url := tunnel.Port, tunnel.URL(board.path)
	for {
		changed(Forwarding{URL: url, Pod: pod.Namespace + "/" + pod.Name})
		awaitLoss(ctx, world.Cluster, tunnel, pod)
		if ctx.Err() != nil {
			return nil
		}
		changed(Forwarding{URL: url})
		reopened := func(ctx context.Context) (bool, error) {
			tunnel, pod, err = board.open(ctx, world, name, port)
			return err == nil, nil
		}
		if wait.PollUntilContextCancel(ctx, podCheck/4, true, reopened) != nil {
			return nil
		}
	}
}

func (d dashboard) open(ctx context.Context, world spec.World, name string, port int) (*forward.Tunnel, *corev1.Pod, error) {
	pod, err := d.readyPod(ctx, world)
	if err != nil {
		return nil, nil, err
	}
	if pod == nil {
		return nil, nil, problem.Problem{
			Object: name,
			Cause:  "has no ready pod on " + world.Cluster.Context,
			Next:   "if " + d.owner + " is on, `meshup status` says why; otherwise turn it on and apply",
		}
	}

	target := forward.Target{Namespace: pod.Namespace, Pod: pod.Name, Port: d.port}
	tunnel, err := forward.Open(ctx, world.Cluster, target, port)
	if err != nil {
		return nil, nil, problem.Problem{
			Object: target.String(), Cause: "cannot be forwarded: " + err.Error(),
			Next: "choose another --port if this one is in use, and check your right to create pods/portforward",
		}
	}
	return tunnel, pod, nil
}

// readyPod prefers one in a namespace that meshup installed to, since others may run the same program.
func (d dashboard) readyPod(ctx context.Context, world spec.World) (found *corev1.Pod, err error) {
	for _, selector := range d.selectors {
		pods, err := world.Cluster.Typed.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return nil, kube.Explain("list", "pods", err)
		}
		for _, pod := range pods.Items {
			if !serves(&pod) {
				continue
			}
			if slices.ContainsFunc(world.Inventory.Installed(), func(e record.Entry) bool { return e.Namespace == pod.Namespace }) {
				return &pod, nil
			}
			found = cmp.Or(found, &pod)
		}
	}
	return found, nil
}

func serves(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && health.PodReady(pod) }

// awaitLoss returns, with the tunnel closed, once it has ended or its pod no longer serves. An idle tunnel does not notice that by itself.
func awaitLoss(ctx context.Context, cluster *kube.Cluster, tunnel *forward.Tunnel, pod *corev1.Pod) {
	for {
		select {
		case <-tunnel.Ended:
			return
		case <-time.After(podCheck):
		}
		now, err := cluster.Typed.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		stoppedServing := err == nil && (now.UID != pod.UID || !serves(now))
		if stoppedServing || apierrors.IsNotFound(err) {
			tunnel.Close()
		}
	}
}
