package config

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"meshup/engine/component"
	"meshup/engine/ledger"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/presets"
	"meshup/presets/spec"
)

// Built is what a config asks of a cluster. A build is whole or it is an error: if any of its Problems blocks, it has no components.
type Built struct {
	ledger.Wanted
	// Record is the config as the cluster is to keep it.
	Record   *record.Config
	Problems problem.List
}

// Build runs every preset of the config.
func (c *Config) Build(ctx context.Context, world spec.World) *Built {
	built := c.build(ctx, world, func(string) bool { return true }, map[string]string{})
	built.Whole = true
	return built
}

// BuildOnly gives the components of the presets with these keys. The other add-ons only make their offers, and other charts are not looked at.
func (c *Config) BuildOnly(ctx context.Context, world spec.World, keys []string) *Built {
	kept := map[string]string{}
	maps.Copy(kept, c.Inlined)
	return c.build(ctx, world, func(key string) bool { return slices.Contains(keys, key) }, kept)
}

// build runs the presets: all offer, then those that are wanted say what to install.
func (c *Config) build(ctx context.Context, world spec.World, wanted func(key string) bool, kept map[string]string) *Built {
	settings, problems := c.Decode()
	if problems.Err() != nil {
		return &Built{Problems: problems}
	}
	read := &files{config: c, kept: kept}
	shared := spec.Env{World: world, Stack: withPlatform(settings.Stack, world), Offers: &spec.Offers{}, Files: read, Doc: c.Doc}
	problems = append(problems, detect(ctx, shared)...)

	var runs []*presetRun
	for _, block := range settings.Blocks {
		mayOffer := block.Mesh != nil || strings.HasPrefix(block.Key, addons+".")
		if mayOffer || wanted(block.Key) {
			runs = append(runs, offer(ctx, shared, block))
		}
	}
	if refused := slices.Concat(problems, problemsOf(runs)); refused.Err() != nil {
		return &Built{Problems: refused.Unique()}
	}

	runs = slices.DeleteFunc(runs, func(run *presetRun) bool { return !wanted(run.env.Key) })
	var all sync.WaitGroup
	for _, run := range runs {
		all.Go(func() { run.components = run.preset.Components(ctx, &run.env) })
	}
	all.Wait()
	for _, run := range runs {
		run.checkStrictMesh()
	}

	built := &Built{Problems: slices.Concat(problems, problemsOf(runs)).Unique()}
	if built.Problems.Err() == nil {
		built.Wanted = gather(runs)
		built.Record = &record.Config{Format: record.Format, Text: c.flatText(), Files: read.kept}
	}
	return built
}

// presetRun is one preset's part in a build.
type presetRun struct {
	preset     spec.Preset
	env        spec.Env
	components []component.Component
}

func (run *presetRun) checkStrictMesh() {
	if !strings.HasPrefix(run.env.Key, addons+".") {
		return
	}
	for _, c := range run.components {
		run.env.Fail(run.env.Offers.Mesh.CutsOff(c, run.env.Inventory).Err())
	}
}

var platformAliases = map[string]string{"gcp": "gke", "generic": ""}

func withPlatform(stack spec.Stack, world spec.World) spec.Stack {
	stack.Platform = cmp.Or(stack.Platform, world.Facts.Platform)
	if canonical, isAlias := platformAliases[stack.Platform]; isAlias {
		stack.Platform = canonical
	}
	return stack
}

// detect has every preset offer what the cluster already has of it.
func detect(ctx context.Context, shared spec.Env) (problems problem.List) {
	for _, definition := range presets.All {
		if definition.Detect != nil {
			env := shared
			env.Key = definition.Key
			definition.Detect(ctx, &env)
			problems = append(problems, env.Problems...)
		}
	}
	return problems
}

func offer(ctx context.Context, shared spec.Env, block Block) *presetRun {
	run := &presetRun{preset: block.Preset, env: shared}
	run.env.Key, run.env.Remembered = block.Key, map[string]string{}
	run.preset.Offer(ctx, &run.env)
	return run
}

func problemsOf(runs []*presetRun) (problems problem.List) {
	for _, run := range runs {
		problems = append(problems, run.env.Problems...)
	}
	return problems
}

func gather(runs []*presetRun) ledger.Wanted {
	wanted := ledger.Wanted{Remembered: map[string]string{}}
	for _, run := range runs {
		wanted.Components = append(wanted.Components, run.components...)
		wanted.Owners = append(wanted.Owners, run.env.Key)
		maps.Copy(wanted.Remembered, run.env.Remembered)
	}
	wanted.Components = expandNeeds(wanted.Components)
	return wanted
}

// expandNeeds lets a need name a whole block, such as istio or certManager.
func expandNeeds(components []component.Component) []component.Component {
	for i, c := range components {
		var needs []string
		for _, need := range c.Needs {
			matched := false
			for _, other := range components {
				inNeededBlock := strings.TrimPrefix(other.Owner, addons+".") == need && other.Owner != c.Owner
				if other.Name == need || inNeededBlock {
					needs = append(needs, other.Name)
					matched = true
				}
			}
			if !matched {
				needs = append(needs, need) // the plan reports it
			}
		}
		components[i].Needs = slices.Compact(slices.Sorted(slices.Values(needs)))
	}
	return components
}
