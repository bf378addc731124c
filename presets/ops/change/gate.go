package change

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"meshup/engine/gate"
	"meshup/engine/problem"
	"meshup/engine/proxy"
	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/engine/traffic"
	"meshup/engine/values"
	"meshup/presets/config"
	"meshup/presets/spec"
)

// CheckGateCommand refuses to run a program that only the cluster's copy of the config names.
const CheckGateCommand problem.Check = "gate-command"

// rollout is how a job's restarts go: the config's `rollout`, with the flags over it.
type rollout struct {
	restart.Pace
	waves     [][]string
	byTraffic bool
	limits    traffic.Limits
	// command has no Args if there is none.
	command gate.Command
	// problems are shown with the plan, if it restarts anything.
	problems problem.List
}

// rolloutFor reads the block from the user's file or, if there is none, from the cluster's copy.
func rolloutFor(intent Intent, file *config.Config, now state) (rollout, error) {
	var block spec.Rollout
	var problems problem.List
	source := file
	if file == nil && now.stored != nil {
		source, _ = config.FromRecord(now.stored) // a step reports a copy that cannot be read
	}
	if source != nil && source.Doc != nil {
		block, problems = source.Rollout()
	}

	flags := intent.Flags
	if intent.Command == spec.CanaryRollback {
		// What it gets away from is no baseline, and neither a check nor a mistake in this block may hold it up.
		return rollout{Pace: restart.Pace{BatchSize: max(0, cmp.Or(flags.BatchSize, block.Size())), Soak: ptr.Deref(flags.Soak, 0)}}, nil
	}
	r := rollout{
		Pace:  restart.Pace{BatchSize: cmp.Or(flags.BatchSize, block.Size()), Soak: ptr.Deref(flags.Soak, block.Soak)},
		waves: block.Waves, byTraffic: flags.Gate != spec.ByReadiness, limits: block.Gate.Limits(),
	}
	switch {
	case len(block.Gate.Command) == 0:
	case file != nil:
		r.command = gate.Command{Args: block.Gate.Command, Dir: filepath.Dir(file.Path)}
	case r.byTraffic:
		r.command = gate.Command{Args: block.Gate.Command}
		r.problems = problem.List{{
			Object: "rollout.gate.command", Cause: "comes from the cluster's copy of the config, and would run on this machine", Check: CheckGateCommand,
			Evidence: []string{fmt.Sprintf("%q", values.MaskWords(block.Gate.Command...))},
			Next:     "name your own copy of the config with -f, or do without any gate but readiness with --gate readiness",
		}}
	}
	if len(r.command.Args) > 0 {
		r.problems = append(r.problems, r.command.Check()...)
	}
	return r, problems.Err()
}

// Gate says what will judge the change's restarts, and which right that needs. It is "" if there are none.
func (c *Change) Gate() string {
	if len(c.Restarts()) == 0 {
		return ""
	}
	r := c.job.rollout
	parts := []string{"readiness: a batch passes once its pods are ready"}
	if r.byTraffic {
		parts[0] = fmt.Sprintf("traffic, which needs the right to create pods/portforward: within %s, errors may rise by %g%% of requests and latency by %g%%",
			r.limits.Window, r.limits.ErrorPoints, r.limits.LatencyPercent)
	}
	if r.Soak > 0 {
		parts = append(parts, fmt.Sprintf("each batch soaks for %s", r.Soak))
	}
	if len(r.command.Args) > 0 {
		parts = append(parts, fmt.Sprintf("then %q runs", values.MaskWords(r.command.Args...)))
	}
	return text.Line(strings.Join(parts, "; "))
}

// gate returns nil when readiness is enough. Its port forwards end with ctx.
func (j job) gate(ctx context.Context, now state, live spec.Live) *gate.Gate {
	if !j.rollout.byTraffic {
		return nil
	}
	proxies := j.mesh.Mesh.Observe(&live)
	if proxies == nil {
		return nil
	}
	return gate.New(ctx, now.Cluster, proxies.Meter(), j.rollout.limits)
}

// check returns the function that runs the user's command on a batch, or nil.
func (r *run) check() func(context.Context, []restart.Workload) error {
	command := r.job.rollout.command
	if len(command.Args) == 0 {
		return nil
	}
	return func(ctx context.Context, batch []restart.Workload) error {
		var rows, namespaces []string
		for _, w := range batch {
			rows = append(rows, w.Row())
			namespaces = append(namespaces, w.Namespace)
		}
		ctx, cancel := context.WithTimeout(ctx, r.timeout())
		defer cancel()
		return command.Run(ctx, []string{
			"MESHUP_WORKLOADS=" + strings.Join(rows, " "),
			"MESHUP_NAMESPACES=" + strings.Join(slices.Compact(slices.Sorted(slices.Values(namespaces))), " "),
			"MESHUP_PROXY=" + targetOf(batch).Name(),
			"MESHUP_CONTEXT=" + r.result.Cluster.Context,
			"KUBECONFIG=" + r.first.from.Cluster.Kubeconfig,
		}, r.job.masker)
	}
}

// targetOf is the proxy that a batch moves to. ztunnel has no revision, so a waypoint in the same batch tells more.
func targetOf(batch []restart.Workload) proxy.Proxy {
	at := slices.IndexFunc(batch, func(w restart.Workload) bool { return w.To.InPod() })
	return batch[max(0, at)].To
}
