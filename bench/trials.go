package main

import (
	"context"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"meshup/engine/kube"
	"meshup/engine/plan"
	"meshup/engine/sandbox"
	"meshup/presets/ops"
)

const (
	latency  = 40 * time.Millisecond
	podStart = time.Second
	// rest lets the controllers finish with an install, so that the next run does not share the CPU with them.
	rest = 5 * time.Second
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

// time runs a command to its end, and records how long it took.
func (b *bench) time(ctx context.Context, box *sandbox.Sandbox, measure string, command ...string) (*os.ProcessState, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir = b.dir
	cmd.Env = append(os.Environ(), "KUBECONFIG="+box.KubeconfigPath(), "MESHUP_MIRROR="+b.mirror, "MESHUP_LOG_DIR="+b.dir, "XDG_CACHE_HOME="+b.dir)
	box.ResetRequests()
	began := time.Now()
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, output)
	}
	b.add(measure, time.Since(began).Seconds())
	return cmd.ProcessState, nil
}

// timeTwice installs, and then runs the same command with nothing to change.
func (b *bench) timeTwice(ctx context.Context, box *sandbox.Sandbox, first, second, secondWrites string, command ...string) (*os.ProcessState, error) {
	state, err := b.time(ctx, box, first, command...)
	if err != nil {
		return nil, err
	}
	time.Sleep(rest)
	if _, err := b.time(ctx, box, second, command...); err != nil {
		return nil, err
	}
	count := 0.0
	for _, request := range box.Requests() {
		if request.Write {
			count++
		}
	}
	b.add(secondWrites, count)
	return state, nil
}

func (b *bench) timeHelmfile(ctx context.Context, box *sandbox.Sandbox) error {
	_, err := b.timeTwice(ctx, box, helmfileInstall, helmfileAgain, helmfileWrites, "helmfile", "sync", "--skip-deps")
	return err
}

func (b *bench) timeMeshup(ctx context.Context, box *sandbox.Sandbox) error {
	if err := b.timePreview(ctx, box); err != nil {
		return err
	}
	state, err := b.timeTwice(ctx, box, install, again, writes, b.meshup, "apply", "--yes", "-f", "stack.yaml")
	if err == nil {
		b.add(memory, peakMegabytes(state))
		b.add(installCPU, (state.UserTime() + state.SystemTime()).Seconds())
	}
	return err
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
			first.Do(func() { b.add(firstPreview, time.Since(began).Seconds()) })
		}
	}})
	if err != nil {
		return err
	}
	b.add(wholePreview, time.Since(began).Seconds())
	return change.Err()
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
