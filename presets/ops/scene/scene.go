// Package scene fills a sandbox with something to try.
package scene

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"meshup/engine/event"
	"meshup/engine/kube"
	"meshup/engine/sandbox"
	"meshup/presets/config"
	"meshup/presets/ops"
)

// The scene of an upgrade: its name, its two versions, and the application that does not work on the second.
const (
	UpgradeName = "upgrade"
	From, To    = "1.29.6", "1.30.3"
	Breaks      = "checkout"
)

// Intro tells a newcomer what they are looking at.
const Intro = "These apps and their traffic are simulated. The app " + Breaks + " starts well on " + To + ", but then fails a third of its requests. " +
	"Run the upgrade, and watch meshup catch that."

const upgradeConfig = `apiVersion: meshup/v1
istio:
  revisions: [{version: ` + From + `}]
  gateway: {}
  inject: [staging, shop, payments]
rollout:
  waves: [[staging], [shop]]
`

// application is one of the scene's, with the traffic of each of its pods.
type application struct {
	namespace, name       string
	pods                  int32
	perSecond, errorShare float64
}

var applications = []application{
	{"staging", "web", 1, 120, 0},
	{"shop", "cart", 2, 150, 0.004},
	{"shop", "catalogue", 3, 240, 0},
	{"shop", Breaks, 2, 90, 0.002},
	{"shop", "reports", 1, 0, 0},
	{"payments", "ledger", 2, 80, 0.01},
}

// Upgrade installs Istio with applications that have traffic. One of them is ready on the next version, but fails many of its requests.
func Upgrade(ctx context.Context, box *sandbox.Sandbox, options ops.Options) error {
	if err := install(ctx, box, options); err != nil {
		return err
	}
	cluster, err := kube.ConnectWith(ctx, box.RESTConfig(), "sandbox")
	if err != nil {
		return err
	}

	box.Drive(sandbox.Load{PerSecond: 400, ErrorShare: 0.001, Match: func(pod *corev1.Pod) bool { return pod.Namespace == "istio-ingress" }})
	for _, a := range applications {
		box.Drive(sandbox.Load{PerSecond: a.perSecond, ErrorShare: a.errorShare, Match: func(pod *corev1.Pod) bool { return pod.Labels["app"] == a.name }})
		if _, err := cluster.Typed.AppsV1().Deployments(a.namespace).Create(ctx, a.deployment(), metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	box.Drive(sandbox.Load{PerSecond: 90, ErrorShare: 0.31, Match: func(pod *corev1.Pod) bool {
		return pod.Labels["app"] == Breaks && pod.Annotations["istio.io/rev"] == "1-30-3"
	}})

	return wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		for _, a := range applications {
			d, err := cluster.Typed.AppsV1().Deployments(a.namespace).Get(ctx, a.name, metav1.GetOptions{})
			if err != nil || d.Status.AvailableReplicas < a.pods {
				return false, err
			}
		}
		return true, nil
	})
}

// install applies the scene's config from a folder that it then removes. Steps work from the cluster's copy.
func install(ctx context.Context, box *sandbox.Sandbox, options ops.Options) error {
	dir, err := os.MkdirTemp("", "meshup-scene-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	options.File, options.Connection = filepath.Join(dir, ops.DefaultFile), kube.Connection{Kubeconfig: box.KubeconfigPath()}
	if err := os.WriteFile(options.File, []byte(upgradeConfig), 0o600); err != nil {
		return err
	}
	cfg, err := config.Load(options.File)
	if err != nil {
		return err
	}

	agree := func(*ops.Change) (bool, error) { return true, nil }
	result, err := ops.New(options).Do(ctx, ops.Apply(cfg, ops.Flags{}), agree, func(event.Event) {})
	if err == nil && !result.OK() {
		return errors.New(result.Summary())
	}
	return err
}

func (a application) deployment() *appsv1.Deployment {
	labels := map[string]string{"app": a.name}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: a.name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &a.pods,
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "example.com/" + a.name + ":1"}}},
			},
		},
	}
}
