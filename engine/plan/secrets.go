package plan

import (
	"context"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"meshup/engine/component"
	"meshup/engine/diff"
	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/engine/values"
)

// A chart can give a secret any form, so matching text cannot find it. A release that has secrets
// is therefore rendered again with stand-ins for them, and whatever differs is hidden.

// veils holds the veil of each object of one revision, by its key. It is nil for a revision with no secrets.
type veils map[string]diff.Veil

// shortestDerived is the least length at which a text that comes from a secret is masked in messages and logs too.
// A shorter one may be a word such as "false", which a chart chose by the secret.
const shortestDerived = 6

// recipe is all that is needed to render a revision again, with other values.
type recipe struct {
	*Planner
	component   component.Component
	chart       *helm.Chart
	kinds       *kube.Kinds
	values      map[string]any
	secretPaths []string
	hasSecrets  bool
	revision    int
	// upgrades is the revision that it follows, or nil for an install.
	upgrades  *helm.Release
	noLookups bool
}

// recipeFor returns the recipe of a prepared step's next revision.
func (p *Planner) recipeFor(step *Step, release *component.Release, chart *helm.Chart, kinds *kube.Kinds) recipe {
	c := recipe{
		Planner: p, component: step.Component, chart: chart, kinds: kinds,
		values: step.Content.Values, secretPaths: step.Content.SecretPaths, hasSecrets: chart != nil && step.values.HasUsersSecrets(),
		revision: step.nextRevision(), upgrades: step.Deployed,
	}
	c.component.Release = release
	return c
}

// render returns the objects and hooks for other values. They may come with an error, of a patch that no longer fits.
func (c recipe) render(content map[string]any) ([]object.Object, error) {
	release := *c.component.Release
	release.SkipSchema = true
	trial := &Step{Component: c.component, Installed: Installed{Deployed: c.upgrades}, Content: helm.Content{Values: content}}

	planner := *c.Planner
	planner.Masker = &text.Masker{} // a stand-in is no secret
	if c.noLookups {
		planner.Cluster = nil
	}
	_, err := planner.newRun(context.Background(), Request{}).renderAnew(trial, &release, c.chart, c.kinds.Clone(), c.revision-1)
	return slices.Concat(trial.Content.Objects, trial.Content.Hooks), err
}

func (c recipe) renderWith(standIn values.StandIn) ([]object.Object, error) {
	return c.render(values.WithStandIns(c.values, c.secretPaths, standIn))
}

// standInRenders returns the renders that the chart accepts, the closer one first. The second
// finds nothing by lookup, since a chart may read an installed secret back in place of its value.
func (c recipe) standInRenders() (renders [][]object.Object) {
	alike, _ := c.renderWith(values.SameShape)
	c.noLookups = true
	unrelated, _ := c.renderWith(values.Unrelated)

	return slices.DeleteFunc([][]object.Object{alike, unrelated}, func(objects []object.Object) bool { return len(objects) == 0 })
}

// veil compares objects with their stand-ins' renders, and teaches the masker the forms that the secrets took.
func (c recipe) veil(objects []object.Object, renders [][]object.Object) veils {
	found := veils{}
	for _, o := range objects {
		var standIns []map[string]any
		for _, render := range renders {
			standIns = append(standIns, readable(counterpart(o, objects, render)))
		}

		veil := diff.NewVeil(readable(o), standIns...)
		found[object.RefOf(o).Key()] = veil
		for _, derived := range veil.Derived {
			c.Masker.Add(slices.DeleteFunc(slices.Clone(derived), func(form string) bool { return len(form) < shortestDerived })...)
		}
	}
	return found
}

// counterpart finds o, which is one of all, in another render: by its name or, if that differs, by its position.
func counterpart(o object.Object, all, render []object.Object) object.Object {
	sameName := func(other object.Object) bool { return object.RefOf(other).Key() == object.RefOf(o).Key() }
	if i := slices.IndexFunc(render, sameName); i >= 0 {
		return render[i]
	}
	if i := slices.Index(all, o); len(all) == len(render) && render[i].GetKind() == o.GetKind() {
		return render[i]
	}
	return nil
}

// readable returns an object's fields with a Secret's data decoded, as a pod would log it.
func readable(o object.Object) map[string]any {
	if o == nil {
		return nil
	}
	if o.GetKind() != "Secret" {
		return o.Object
	}

	data := map[string]any{}
	for key := range object.Map(o.Object, "data") {
		decoded, _ := base64.StdEncoding.DecodeString(object.Text(o.Object, "data", key)) // the API server reports what is not base64
		data[key] = string(decoded)
	}
	fields := maps.Clone(o.Object)
	fields["data"] = data
	return fields
}

// veilRendered hides the secrets in a step that has just been rendered, and warns of those outside Secrets.
func (c recipe) veilRendered(step *Step) {
	if !c.hasSecrets {
		return
	}

	objects := slices.Concat(step.Content.Objects, step.Content.Hooks)
	renders := c.standInRenders()
	found := c.veil(objects, renders)
	step.veils = func() veils { return found }
	if len(renders) == 0 {
		step.warn("", "its chart takes no stand-in for its secret values, so the fields that hold them are unknown and all are hidden",
			"to see its objects, run `meshup render --show-secrets`")
		return
	}

	if exposed := c.exposed(objects, renders[0]); len(exposed) > 0 {
		step.Problems = append(step.Problems, problem.Problem{
			Warning: true, Cause: "its chart puts a secret into an object that is not a Secret, where whoever may read that object sees it",
			Evidence: problem.Some(exposed), Next: "if the chart can take the name of an existing Secret, give it that instead",
		})
	}
}

// checksum is how charts restart pods when a Secret changes.
var checksum = regexp.MustCompile(`^[0-9a-f]{64}$`)

// exposed names the objects, other than Secrets, that have a secret in them.
func (c recipe) exposed(objects, standIn []object.Object) (names []string) {
	again := sync.OnceValue(func() []object.Object {
		render, _ := c.render(c.values) // it has rendered before
		return render
	})
	for _, o := range objects {
		if o.GetKind() == "Secret" {
			continue
		}
		for field, derived := range diff.NewVeil(o.Object, readable(counterpart(o, objects, standIn))).Derived {
			if checksum.MatchString(derived[0]) {
				continue
			}
			drawnAtRandom := diff.NewVeil(o.Object, readable(counterpart(o, objects, again()))).Derived[field] != nil
			if !drawnAtRandom {
				names = append(names, object.RefOf(o).String())
				break
			}
		}
	}
	return names
}

// veilLater hides the secrets in objects that were rendered earlier. It renders only when they are to be shown.
func (c recipe) veilLater(objects []object.Object) func() veils {
	return sync.OnceValue(func() veils {
		if !c.hasSecrets {
			return nil
		}
		return c.veil(objects, c.standInRenders())
	})
}

// asStored returns the recipe for the revision number, and the kind of run, that made a stored revision.
func (c recipe) asStored(stored *helm.Release) recipe {
	c.revision, c.upgrades = stored.Revision(), stored
	if c.revision == 1 {
		c.upgrades = nil
	}
	return c
}

// veilHistory hides the secrets in the step's stored revisions, each by the chart that it was made from.
func (p *Planner) veilHistory(step *Step) {
	wantedSecrets := values.Secrets(step.Content.Values, step.Content.SecretPaths)
	chart := step.Content.Chart
	if step.RollsBack {
		chart, wantedSecrets = nil, nil
	}

	for _, stored := range step.revisions {
		secrets := values.Secrets(stored.Values(), stored.SecretPaths())
		if len(secrets) == 0 {
			continue
		}

		found := sync.OnceValue(func() veils {
			content, _ := stored.Content() // readHistory has parsed it
			objects := slices.Concat(content.Objects, content.Hooks)
			c := recipe{
				Planner: p, component: step.Component, chart: stored.StoredChart(chart), kinds: p.Cluster.Kinds.Clone(),
				values: content.Values, secretPaths: content.SecretPaths, hasSecrets: true,
			}.asStored(stored)
			for _, o := range objects {
				c.kinds.SettleNamespace(o, stored.Namespace())
			}
			return c.veil(objects, c.standInRenders())
		})
		step.earlierVeils = append(step.earlierVeils, found)
		if step.RollsBack && stored == step.Deployed {
			step.veils = found
		}
		if step.Writes() && !slices.Equal(secrets, wantedSecrets) {
			found() // the pods that are to go may log a secret that the new revision does not know
		}
	}

	if step.Writes() && step.veils != nil {
		step.veils() // the API server may echo any field
	}
}

// templatePlace is how Helm starts a message: with the file and the line.
var templatePlace = regexp.MustCompile(`^(execution error at \(.*?\)|template: \S+|\S+\.yaml:)`)

// hideIn returns a render's error without what comes from a secret, which is whatever the stand-ins' errors lack.
func (c recipe) hideIn(err error) error {
	problems := problem.From(err)
	if len(problems[0].Evidence) == 0 || !c.hasSecrets {
		return err
	}

	const field = "message"
	message := strings.Join(problems[0].Evidence, "\n")
	var others []map[string]any
	for _, standIn := range []values.StandIn{values.SameShape, values.Unrelated} {
		if _, otherErr := c.renderWith(standIn); otherErr != nil {
			other := strings.Join(problem.From(otherErr)[0].Evidence, "\n")
			if other == message {
				return err
			}
			others = append(others, map[string]any{field: other})
		}
	}

	fields := map[string]any{field: message}
	shown := object.Text(diff.NewVeil(fields, others...).Hide(fields), field)
	if place := templatePlace.FindString(message); !strings.HasPrefix(shown, place) {
		shown = place + " " + text.Masked
	}
	problems[0].Evidence = strings.Split(shown, "\n")
	problems[0].Next = "check the secret values against that template; what the message says of them is hidden"
	return problems
}

// learnPatches teaches the masker the secrets in the step's patches. A JSON operation
// may not say what it sets, so the patched objects are asked which of its values look secret there.
func (r *run) learnPatches(step *Step) {
	inObjects := sync.OnceValue(func() []string {
		return values.SecretsOfObjects(slices.Concat(step.Content.Objects, step.Content.Hooks))
	})
	for _, p := range step.Transform.Patches {
		r.Masker.Add(p.Secrets()...)
		for _, value := range p.NamelessValues() {
			if slices.Contains(inObjects(), value) {
				r.Masker.Add(value)
			}
		}
	}
}
