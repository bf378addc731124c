package main

import (
	"context"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/sandbox"
	"meshup/engine/source"
	"meshup/presets/ops"
)

func (b *bench) renderStack(ctx context.Context) ([]*plan.Step, error) {
	session := ops.New(ops.Options{File: filepath.Join(b.dir, "stack.yaml"), Mirror: b.mirror})
	cfg, err := session.Load()
	if err != nil {
		return nil, err
	}
	rendered, err := session.Render(ctx, cfg, "")
	if err != nil {
		return nil, err
	}
	return rendered.Steps, nil
}

// timeCRDs times the least that any installer has to do: create the stack's CRDs, and wait until they are established.
func (b *bench) timeCRDs(ctx context.Context, box *sandbox.Sandbox) error {
	steps, err := b.renderStack(ctx)
	if err != nil {
		return err
	}
	var crds []object.Object
	for _, step := range steps {
		crds = append(crds, slices.DeleteFunc(step.Rendered(), func(o object.Object) bool { return o.GetKind() != object.KindCRD })...)
	}
	cluster, err := kube.Connect(ctx, kube.Connection{Kubeconfig: box.KubeconfigPath()})
	if err != nil {
		return err
	}

	began := time.Now()
	err = inParallel(crds, func(crd object.Object) error {
		_, err := cluster.CreateCRD(ctx, crd)
		return err
	})
	for left := crds; err == nil && len(left) > 0; err = context.Cause(ctx) {
		time.Sleep(100 * time.Millisecond)
		left = cluster.Unannounced(ctx, left)
	}
	b.add(onlyCRDs, time.Since(began).Seconds())
	return err
}

// timeBareReading times what a check for drift has to have at hand: each object of the installed stack, as wanted and as it is.
// It knows beforehand where to look, and it compares nothing, builds no config and judges no pod.
func (b *bench) timeBareReading(ctx context.Context, box *sandbox.Sandbox) error {
	steps, err := b.renderStack(ctx)
	if err != nil {
		return err
	}
	runtime.GC()

	began := time.Now()
	cluster, err := kube.Connect(ctx, kube.Connection{Kubeconfig: box.KubeconfigPath()})
	if err != nil {
		return err
	}
	reader := &bareReader{cluster: cluster, store: helm.NewStore(cluster), source: source.New(source.Options{Mirror: b.mirror})}
	for _, step := range steps {
		reader.start(ctx, step)
	}
	err = reader.all.Wait()
	b.add(bareReading, time.Since(began).Seconds())
	return err
}

type bareReader struct {
	cluster *kube.Cluster
	store   *helm.Store
	source  *source.Source
	all     errgroup.Group
}

func (r *bareReader) start(ctx context.Context, step *plan.Step) {
	for _, url := range step.Manifests {
		r.all.Go(func() error { return r.readManifest(ctx, url) })
	}
	if step.Release == nil {
		return
	}

	r.readLive(ctx, func() ([]object.Object, error) {
		installed, err := r.store.Latest(ctx, step.Release.Namespace, step.Release.Name)
		if err != nil {
			return nil, err
		}
		return installed.Objects()
	})
	if step.Content.Chart != nil {
		r.readLive(ctx, func() ([]object.Object, error) {
			chart, err := r.source.Chart(ctx, step.Release.Chart)
			if err != nil {
				return nil, err
			}
			return chart.CRDs(step.Content.Values)
		})
	}
}

func (r *bareReader) readManifest(ctx context.Context, url string) error {
	files, err := r.source.Manifest(ctx, url)
	for _, file := range files {
		r.readLive(ctx, func() ([]object.Object, error) { return object.Parse(file.Data) })
	}
	return err
}

// readLive gets the live copy of each object that wanted gives.
func (r *bareReader) readLive(ctx context.Context, wanted func() ([]object.Object, error)) {
	r.all.Go(func() error {
		objects, err := wanted()
		if err != nil {
			return err
		}
		return inParallel(objects, func(o object.Object) error {
			_, err := r.cluster.Get(ctx, object.RefOf(o))
			return err
		})
	})
}
