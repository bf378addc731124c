package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/engine/watch"
)

const (
	promoted  = 300
	batchSize = 3
)

// withMesh installs the Istio that the trials below upgrade.
func (b *bench) withMesh(ctx context.Context, box *sandbox.Sandbox) error {
	const config = "apiVersion: meshup/v1\nistio:\n  revisions: [{version: 1.29.6}]\n  gateway: {}\n"
	if err := os.WriteFile(filepath.Join(b.dir, "meshup.yaml"), []byte(config), 0o600); err != nil {
		return err
	}
	_, err := b.exec(ctx, box, b.meshup, "apply", "--yes")
	return err
}

func (b *bench) timePromote(ctx context.Context, box *sandbox.Sandbox) error {
	if err := b.withMesh(ctx, box); err != nil {
		return err
	}
	apps, err := deploy(ctx, box, promoted, 1, map[string]string{"istio.io/rev": "prod-stable"})
	if err != nil {
		return err
	}
	if err := b.timeBareRollouts(ctx, box, apps); err != nil {
		return err
	}

	if _, err := b.exec(ctx, box, b.meshup, "canary", "start", "1.30.3", "--yes"); err != nil {
		return err
	}
	_, err = b.time(ctx, box, promote, b.meshup, "canary", "promote", "--yes", "--gate", "readiness", "--batch-size", fmt.Sprint(batchSize))
	b.add("promote of 300 workloads (requests)", float64(len(box.Requests())))
	return err
}

// timeBareRollouts restarts the workloads in batches with nothing but a patch each, and one watch for them all.
func (b *bench) timeBareRollouts(ctx context.Context, box *sandbox.Sandbox, apps []object.Ref) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cluster, err := kube.Connect(ctx, kube.Connection{Kubeconfig: box.KubeconfigPath()})
	if err != nil {
		return err
	}
	waiter := health.Waiter{Hub: watch.NewWideHub(ctx, cluster), Cluster: cluster}
	restart := func(app object.Ref) error {
		const patch = `{"spec": {"template": {"metadata": {"annotations": {"restarted": "once"}}}}}`
		patched, err := cluster.Typed.AppsV1().Deployments(app.Namespace).Patch(ctx, app.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		if err != nil {
			return err
		}
		return waiter.Wait(ctx, []health.Subject{{Ref: app, UID: patched.UID, Generation: patched.Generation}}, func([]health.Status) {})
	}

	began := time.Now()
	for batch := range slices.Chunk(apps, batchSize) {
		if err := inParallel(batch, restart); err != nil {
			return err
		}
	}
	b.add(bareRollouts, time.Since(began).Seconds())
	return nil
}

// dayTwo is a mesh's life after its install, in an order that works.
var dayTwo = []string{
	"status", "status -o json", "plan", "apply --yes", "history", "outdated", "certs", "restart --yes", "upgrade 1.30.3 --check",
	"canary start 1.30.3 --yes", "canary retire --yes", "uninstall --yes",
}

// timeCommands times each command on a cluster that also has some pods outside the mesh.
func (b *bench) timeCommands(size string, pods int) trial {
	const replicas = 10
	return func(ctx context.Context, box *sandbox.Sandbox) error {
		if err := b.withMesh(ctx, box); err != nil {
			return err
		}
		if _, err := deploy(ctx, box, pods/replicas, replicas, nil); err != nil {
			return err
		}
		time.Sleep(rest)

		for _, line := range dayTwo {
			state, err := b.time(ctx, box, fmt.Sprintf("%s: %s (s)", size, line), append([]string{b.meshup}, strings.Fields(line)...)...)
			if err != nil {
				return err
			}
			b.add(fmt.Sprintf("%s: %s (CPU, s)", size, line), cpuSeconds(state))
		}
		return nil
	}
}

// deploy creates Deployments, ten to a namespace, and waits until they are ready.
func deploy(ctx context.Context, box *sandbox.Sandbox, count int, replicas int32, namespaceLabels map[string]string) (apps []object.Ref, err error) {
	cluster, err := kube.ConnectWith(ctx, box.RESTConfig(), "sandbox")
	if err != nil {
		return nil, err
	}
	for i := range count {
		app := object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: fmt.Sprint("team-", i/10), Name: fmt.Sprint("app-", i)}
		if i%10 == 0 {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: app.Namespace, Labels: namespaceLabels}}
			if _, err := cluster.Typed.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
				return nil, err
			}
		}
		apps = append(apps, app)
	}
	time.Sleep(kube.AdmissionUptake)
	return apps, inParallel(apps, func(app object.Ref) error { return deployOne(ctx, cluster.Typed, app, replicas) })
}

func deployOne(ctx context.Context, client kubernetes.Interface, app object.Ref, replicas int32) error {
	labels := map[string]string{"app": app.Name}
	deployments := client.AppsV1().Deployments(app.Namespace)
	_, err := deployments.Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: app.Name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas,
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app:1"}}},
			},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, time.Second, 10*time.Minute, false, func(ctx context.Context) (bool, error) {
		live, err := deployments.Get(ctx, app.Name, metav1.GetOptions{})
		return err == nil && live.Status.AvailableReplicas == replicas, err
	})
}
