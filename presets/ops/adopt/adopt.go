// Package adopt writes a config from the Helm releases that a cluster runs, such that applying it changes as little as can be.
package adopt

import (
	"context"
	"slices"
	"sync"

	"meshup/engine/component"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/values"
	"meshup/engine/yamldoc"
	"meshup/presets"
	"meshup/presets/config"
	"meshup/presets/spec"
)

// Adoption is a config that takes releases over.
type Adoption struct {
	Config *config.Config
	// Releases are those that it takes over, and Warnings what their owner should know.
	Releases []Release
	Warnings problem.List
}

// Release says where a release went in the config.
type Release struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Chart     string `json:"chart"`
	Version   string `json:"version"`
	Block     string `json:"block"`
	// Pinned counts meshup's own values that the config cancels. Secrets are the keys of the values that stay in the release.
	Pinned  int      `json:"pinned,omitempty"`
	Secrets []string `json:"secrets,omitempty"`
}

// Adopt adds to base a block for each release of the catalogue's charts that meshup does not manage. It writes nothing.
func Adopt(ctx context.Context, world spec.World, planner *plan.Planner, base *config.Config) (*Adoption, error) {
	foreign, err := unmanaged(ctx, world, base)
	if err != nil {
		return nil, err
	}
	installed, err := latestRevisions(ctx, world)
	if err != nil {
		return nil, err
	}

	d := &draft{resources: map[string]object.Object{}}
	d.config, d.problems = base.WithoutSecretValues(installed)
	foreign, moves := storedInPlace(ctx, world, d.adoptable(ctx, planner.Source, foreign))
	if moves.Err() != nil { // with the moves that only warn, so that all can be made at once
		return nil, append(d.problems.Errors(), moves...).Map(planner.Masker.Safe)
	}
	d.problems = append(d.problems, moves...)

	for _, definition := range presets.All {
		if definition.Import != nil && d.problems.Err() == nil {
			env := &spec.Env{World: world, Doc: d.config.Doc, Key: definition.Key}
			definition.Import(ctx, &spec.Import{Env: env, All: foreign, Resources: d.resources})
			d.config = d.config.With(env.Doc)
			d.problems = append(d.problems, env.Problems...)
		}
	}

	adoption := &Adoption{}
	taken := slices.DeleteFunc(foreign, func(f *spec.Foreign) bool { return f.Block == nil })
	for _, f := range taken {
		planner.Masker.Add(values.Secrets(f.Own, f.SecretPaths())...)
		adoption.Releases = append(adoption.Releases, Release{
			Name: f.Name(), Namespace: f.Namespace(), Chart: f.Chart(), Version: f.Version(), Block: f.Block.String(), Secrets: d.writeValues(f),
		})
	}

	if len(taken) > 0 && d.problems.Err() == nil {
		built := d.config.Build(ctx, world)
		d.fail(built.Problems.Err())
		if d.problems.Err() == nil {
			d.pinResources(built.Components)
			for i, pins := range d.findPins(ctx, planner, built.Components, taken) {
				adoption.Releases[i].Pinned = d.writePins(taken[i], pins)
			}
		}
	}

	withheld, problems := d.config.WithoutSecretPatches(installed)
	withheld, aboutManifests := withheld.WithoutSecretManifests()
	withheld, aboutSettings := withheld.WithoutSecretSettings()
	d.problems = slices.Concat(d.problems, problems, aboutManifests, aboutSettings)
	adoption.Config, adoption.Warnings = withheld, d.problems.Warnings()
	return adoption, d.problems.Map(planner.Masker.Safe).Err()
}

// latestRevisions returns the latest revision of each release that meshup has installed.
func latestRevisions(ctx context.Context, world spec.World) (releases []*helm.Release, err error) {
	for _, entry := range world.Inventory.Installed() {
		if entry.Release == "" {
			continue
		}
		latest, err := world.Store.Latest(ctx, entry.Namespace, entry.Release)
		if err != nil {
			return nil, err
		}
		if latest != nil {
			releases = append(releases, latest)
		}
	}
	return releases, nil
}

// unmanaged includes the releases that meshup installed from a block which has since left the config.
func unmanaged(ctx context.Context, world spec.World, base *config.Config) (foreign []*spec.Foreign, err error) {
	releases, err := world.Store.All(ctx)
	if err != nil {
		return nil, err
	}

	for _, release := range releases {
		managed := func(e record.Entry) bool {
			return e.Release == release.Name() && e.Namespace == release.Namespace() && base.Doc.Has(yamldoc.P(e.Owner))
		}
		if !slices.ContainsFunc(world.Inventory.Installed(), managed) {
			foreign = append(foreign, &spec.Foreign{Release: release, Own: release.Values()})
		}
	}
	return foreign, nil
}

// draft is the config being written.
type draft struct {
	config    *config.Config
	resources map[string]object.Object
	problems  problem.List
}

func (d *draft) fail(err error) { d.problems = append(d.problems, problem.From(err)...) }

// set keeps an edit's comment on one line, with the key.
func (d *draft) set(path yamldoc.Path, value any, comment string) {
	doc, err := d.config.Doc.Set(path, value)
	if err != nil {
		d.fail(err)
		return
	}
	if comment != "" {
		doc = doc.Comment(path, comment)
	}
	d.config = d.config.With(doc)
}

// writeValues names a variable for each secret value. While that is unset, the installed value stays.
func (d *draft) writeValues(f *spec.Foreign) (secretKeys []string) {
	for _, path := range values.MaybeSecret(f.Own, f.SecretPaths()) {
		secretKeys = append(secretKeys, values.Withhold(f.Own, path))

		parent := path[:len(path)-1]
		siblings := object.Map(f.Own, parent...) // nil in a list
		if len(parent) > 0 && siblings != nil && len(siblings) == 0 {
			values.Remove(f.Own, parent)
		}
	}
	if len(f.Own) > 0 {
		d.set(f.Block.Child("values"), object.Plain(f.Own), "")
	}
	for _, key := range secretKeys {
		d.set(f.Block.Child("secretValues", key), spec.SecretSource{Env: config.Variable(f.Name(), key)}, config.KeptComment)
	}
	return secretKeys
}

func (d *draft) findPins(ctx context.Context, planner *plan.Planner, components []component.Component, taken []*spec.Foreign) []*plan.Pins {
	pins := make([]*plan.Pins, len(taken))
	errs := make([]error, len(taken))
	var all sync.WaitGroup
	for i, f := range taken {
		for _, c := range components {
			if c.Release != nil && c.Release.Name == f.Name() && c.Release.Namespace == f.Namespace() {
				all.Go(func() { pins[i], errs[i] = planner.Pins(ctx, c, f.Lifted) })
			}
		}
	}

	all.Wait()
	for i, err := range errs {
		for _, p := range problem.From(err) {
			if p.Object == "" {
				p.Object = taken[i].String()
			}
			d.fail(p)
		}
	}
	return pins
}

const asInstalled = "as installed; delete this to take meshup's value"

func (d *draft) writePins(f *spec.Foreign, pins *plan.Pins) (count int) {
	if pins == nil {
		return 0
	}
	for _, leaf := range pins.Values {
		if !leaf.In(f.Own) {
			count++
			d.set(f.Block.Child("values").Child(leaf.Path...), object.Plain(map[string]any{"": leaf.Value})[""], asInstalled)
		}
	}
	var patches []spec.Patch
	for _, p := range pins.Patches {
		patches = append(patches, spec.Patch{Patch: p.Text, Target: p.Target})
	}
	if len(patches) > 0 {
		d.set(f.Block.Child("patches"), patches, "what was changed after the chart was rendered")
	}
	return count
}

// pinResources cancels each field that meshup would add to an operator's resource.
func (d *draft) pinResources(components []component.Component) {
	for path, live := range d.resources {
		for _, c := range components {
			if c.Release == nil || len(c.Release.Objects) == 0 || object.RefOf(c.Release.Objects[0]).Key() != object.RefOf(live).Key() {
				continue
			}
			installed := object.Map(live.Object, "spec")
			for _, leaf := range values.Leaves(object.Map(c.Release.Objects[0].Object, "spec")) {
				// One null for the whole branch that the resource lacks, so that no empty map is left of it.
				branch := missingBranch(installed, leaf.Path)
				if at := yamldoc.P(path).Child(branch...); branch != nil && !d.config.Doc.Has(at) {
					d.set(at, nil, asInstalled)
				}
			}
		}
	}
}

// missingBranch returns the shortest start of path that fields lacks, or nil.
func missingBranch(fields map[string]any, path []string) []string {
	for depth := range path {
		if branch := (values.Leaf{Path: path[:depth+1]}); !branch.In(fields) {
			return branch.Path
		}
	}
	return nil
}
