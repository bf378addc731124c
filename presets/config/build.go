package config

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"meshup/engine/component"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/presets"
	"meshup/presets/spec"
)

// Built is what a config asks of a cluster.
type Built struct {
	Components []component.Component
	// Remembered is what the presets that ran want in the inventory, and Owners their keys.
	Remembered map[string]string
	Owners     []string
	// Record is the config as the cluster is to keep it.
	Record *record.Config
	// Problems may be only warnings. If any blocks, Components is incomplete.
	Problems problem.List
}

// Build runs the presets: all offer, then all say what to install.
func (c *Config) Build(ctx context.Context, world spec.World) *Built {
	settings, problems := c.Decode()
	built := &Built{Problems: problems, Remembered: map[string]string{}}
	if problems.Err() != nil {
		return built
	}
	stack := settings.Stack
	stack.Platform = cmp.Or(stack.Platform, world.Facts.Platform)
	if canonical, isAlias := map[string]string{"gcp": "gke", "generic": ""}[stack.Platform]; isAlias {
		stack.Platform = canonical
	}
	read, offers := &files{config: c, kept: map[string]string{}}, &spec.Offers{}
	for _, definition := range presets.All {
		if definition.Detect != nil {
			env := &spec.Env{World: world, Stack: stack, Offers: offers, Doc: c.Doc, Key: definition.Key}
			definition.Detect(ctx, env)
			built.Problems = append(built.Problems, env.Problems...)
		}
	}
	envs := make([]*spec.Env, len(settings.Blocks))
	refused := false
	for i, block := range settings.Blocks {
		envs[i] = &spec.Env{World: world, Stack: stack, Offers: offers, Files: read, Doc: c.Doc, Key: block.Key, Remembered: map[string]string{}}
		block.Preset.Offer(ctx, envs[i])
		refused = refused || envs[i].Problems.Err() != nil
	}

	components := make([][]component.Component, len(envs))
	var all sync.WaitGroup
	for i, block := range settings.Blocks {
		if !refused {
			all.Go(func() { components[i] = block.Preset.Components(ctx, envs[i]) })
		}
	}
	all.Wait()
	for _, env := range envs {
		built.Problems, built.Owners = append(built.Problems, env.Problems...), append(built.Owners, env.Key)
		maps.Copy(built.Remembered, env.Remembered)
	}
	built.Problems = built.Problems.Unique()
	built.Components = expandNeeds(slices.Concat(components...))
	built.Record = &record.Config{Format: record.Format, Text: string(c.Doc.Bytes()), Files: read.kept}
	return built
}

// expandNeeds lets a need name a whole block, such as istio or certManager.
func expandNeeds(components []component.Component) []component.Component {
	for i, c := range components {
		var needs []string
		for _, need := range c.Needs {
			matched := false
			for _, other := range components {
				if other.Name == need || strings.TrimPrefix(other.Owner, addons+".") == need && other.Owner != c.Owner {
					needs, matched = append(needs, other.Name), true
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
