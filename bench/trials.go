package main

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"

	"meshup/engine/kube"
	"meshup/engine/plan"
	"meshup/engine/sandbox"
	"meshup/presets/ops"
)

const (
	latency  = 40 * time.Millisecond
	podStart = time.Second
	// rest lets the controllers finish with an install, so that the next run neither shares the CPU with them
	// nor waits for the pods that an autoscaler adds at its first look, 15 s later.
	rest = 20 * time.Second
	// quickRuns is how often meshup runs with nothing to change. One run of a second says more of the machine's moment than of meshup.
	quickRuns = 5
)

//go:embed stack.yaml helmfile.yaml.gotmpl small
var inputs embed.FS

type bench struct {
	samples
	meshup, mirror, dir string
}

type trial func(context.Context, *sandbox.Sandbox) error

func onFreshSandbox(ctx context.Context, trial trial) error {
	box, err := sandbox.Start(ctx, sandbox.Options{Latency: latency, PodStartDelay: podStart})
	if err != nil {
		return err
	}
	defer box.Stop()
	return trial(ctx, box)
}

// exec runs a command to its end.
func (b *bench) exec(ctx context.Context, box *sandbox.Sandbox, command ...string) (*os.ProcessState, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir = b.dir
	cmd.Env = append(os.Environ(), "KUBECONFIG="+box.KubeconfigPath(), "MESHUP_MIRROR="+b.mirror, "MESHUP_LOG_DIR="+b.dir, "XDG_CACHE_HOME="+b.dir)
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, output[max(0, len(output)-4000):])
	}
	return cmd.ProcessState, nil
}

// time is exec, and records how long the command took.
func (b *bench) time(ctx context.Context, box *sandbox.Sandbox, measure string, command ...string) (*os.ProcessState, error) {
	box.ResetRequests()
	began := time.Now()
	state, err := b.exec(ctx, box, command...)
	b.add(measure, time.Since(began).Seconds())
	return state, err
}

func cpuSeconds(state *os.ProcessState) float64 {
	return (state.UserTime() + state.SystemTime()).Seconds()
}

// serverCPU is the seconds that the API server has used so far.
func serverCPU(ctx context.Context, box *sandbox.Sandbox) (float64, error) {
	client, err := kubernetes.NewForConfig(box.RESTConfig())
	if err != nil {
		return 0, err
	}
	page, err := client.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return 0, err
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(page))
	if err != nil {
		return 0, err
	}
	return families["process_cpu_seconds_total"].GetMetric()[0].GetCounter().GetValue(), nil
}

// timeWithCosts is time, and also records what the command cost its own machine and the API server.
func (b *bench) timeWithCosts(ctx context.Context, box *sandbox.Sandbox, measure string, command ...string) error {
	before, err := serverCPU(ctx, box)
	if err != nil {
		return err
	}
	state, err := b.time(ctx, box, measure, command...)
	if err != nil {
		return err
	}
	writes := slices.DeleteFunc(box.Requests(), func(request sandbox.Request) bool { return !request.Write })
	after, err := serverCPU(ctx, box)

	name := strings.TrimSuffix(measure, " (s)")
	b.add(name+": CPU (s)", cpuSeconds(state))
	b.add(name+": the API server's CPU (s)", after-before)
	b.add(name+": peak memory (MB)", peakMegabytes(state))
	b.add(name+": writes", float64(len(writes)))
	return err
}

// timeAndRepeat installs, and then runs the same command some more times with nothing to change.
func (b *bench) timeAndRepeat(ctx context.Context, box *sandbox.Sandbox, first, later string, repeats int, command ...string) error {
	if err := b.timeWithCosts(ctx, box, first, command...); err != nil {
		return err
	}
	time.Sleep(rest)
	for range repeats {
		if err := b.timeWithCosts(ctx, box, later, command...); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) timeHelmfile(ctx context.Context, box *sandbox.Sandbox) error {
	return b.timeAndRepeat(ctx, box, helmfileInstall, helmfileAgain, 1, "helmfile", "sync", "--skip-deps")
}

func (b *bench) timeMeshup(ctx context.Context, box *sandbox.Sandbox) error {
	if err := b.timePreview(ctx, box); err != nil {
		return err
	}
	if err := b.timeAndRepeat(ctx, box, install, again, quickRuns, b.meshup, "apply", "--yes", "-f", "stack.yaml"); err != nil {
		return err
	}
	return b.timeBareReading(ctx, box)
}

// timePreview listens as the preview screen does. The first component is the first with manifests to show.
func (b *bench) timePreview(ctx context.Context, box *sandbox.Sandbox) error {
	began := time.Now()
	session := ops.New(ops.Options{File: filepath.Join(b.dir, "stack.yaml"), Mirror: b.mirror, Connection: kube.Connection{Kubeconfig: box.KubeconfigPath()}})
	cfg, err := session.Load()
	if err != nil {
		return err
	}
	var first sync.Once
	change, err := session.Plan(ctx, ops.Apply(cfg, ops.Flags{}), ops.Observer{Planned: func(step *plan.Step) {
		if len(step.Changes) > 0 {
			first.Do(func() { b.add("preview, first component (s)", time.Since(began).Seconds()) })
		}
	}})
	if err != nil {
		return err
	}
	b.add("preview, whole (s)", time.Since(began).Seconds())
	return change.Err()
}

func inParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(48)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

func (b *bench) timeReleases(measure string, count int) trial {
	return func(ctx context.Context, box *sandbox.Sandbox) error {
		config := "apiVersion: meshup/v1\nreleases:\n"
		for i := range count {
			config += fmt.Sprintf("  - {name: app-%d, chart: ./small}\n", i)
		}
		if err := os.WriteFile(filepath.Join(b.dir, "small.yaml"), []byte(config), 0o600); err != nil {
			return err
		}
		_, err := b.time(ctx, box, measure, b.meshup, "apply", "--yes", "-f", "small.yaml")
		return err
	}
}
