package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/object"
)

func TestEachStateCallsForOneAction(t *testing.T) {
	type release = observedRelease
	for name, c := range map[string]struct {
		found  observed
		state  State
		action Action
		revise bool
		reason string
	}{
		"a new release":         {observed{release: &release{}, directWrites: true}, Absent, Install, true, "not installed"},
		"a failed install":      {observed{recorded: true, release: &release{unfinished: true}}, HalfInstalled, Install, true, "no good revision"},
		"another hook":          {observed{release: &release{deployed: true, hooksDiffer: true}}, OutOfSync, Upgrade, true, "hooks"},
		"new objects":           {observed{directCreates: true, directWrites: true}, Absent, Install, false, "do not exist"},
		"objects to label":      {observed{directWrites: true}, OutOfSync, Upgrade, false, "outside Helm"},
		"one more object":       {observed{recorded: true, directCreates: true, directWrites: true}, OutOfSync, Upgrade, false, "outside Helm"},
		"another version":       {observed{release: &release{deployed: true, versionDiffers: true, unfinished: true}}, OutOfSync, Upgrade, true, "version"},
		"other values":          {observed{release: &release{deployed: true, valuesDiffer: true}}, OutOfSync, Upgrade, true, "values"},
		"another patch":         {observed{release: &release{deployed: true, manifestDiffers: true}}, OutOfSync, Upgrade, true, "renders"},
		"only a key is renewed": {observed{directWrites: true, release: &release{deployed: true}}, OutOfSync, Upgrade, false, "outside Helm"},
		"a key, and drift": {
			observed{directWrites: true, release: &release{deployed: true, objectsDiffer: true}},
			OutOfSync,
			Upgrade,
			true,
			"outside Helm",
		},
		"a killed run":      {observed{release: &release{deployed: true, unfinished: true, objectsDiffer: true}}, Unfinished, Repair, true, "last revision"},
		"an edit by hand":   {observed{release: &release{deployed: true, objectsDiffer: true}}, Drifted, Repair, true, "in the cluster"},
		"a settled release": {observed{release: &release{deployed: true}}, InSync, Unchanged, false, "nothing"},
		"settled objects":   {observed{}, InSync, Unchanged, false, "nothing"},
	} {
		state, reason := c.found.state()
		assert.Equal(t, c.state, state, name)
		assert.Contains(t, reason, c.reason, name)
		assert.Equal(t, c.action, state.Action(), name)
		assert.Equal(t, c.revise, c.found.needsRevision(), name)
	}
}

func TestWhatNarrowsACRD(t *testing.T) {
	withSpec := func(version, spec string) object.Object {
		return parsed(t, object.KindCRD, "metadata: {name: c}, spec: {versions: [{name: "+version+
			", served: true, schema: {openAPIV3Schema: {properties: {spec: {"+spec+"}}}}}]}")
	}
	const list = "ports: {type: array, items: {properties: {name: {type: string}}}}"
	live := withSpec("v1", "properties: {size: {type: integer}, "+list+"}")
	for spec, narrowed := range map[string][]string{
		"properties: {size: {type: integer, description: new, nullable: false}, more: {}, " + list + "}": nil,
		"properties: {" + list + "}":                                           {"v1: spec.size"},
		"properties: {size: {type: integer, maximum: 3}, " + list + "}":        {"v1: spec.size"},
		"required: [size], properties: {size: {type: integer}, " + list + "}":  {"v1: spec"},
		"properties: {size: {type: integer}, ports: {type: array, items: {}}}": {"v1: spec.ports.*.name"},
	} {
		assert.Equal(t, narrowed, narrowedBy(withSpec("v1", spec), live), spec)
	}
	assert.Equal(t, []string{"v1"}, narrowedBy(withSpec("v2", ""), live))
}

func TestAHeadlineNamesAVersionOnlyWhenItMoves(t *testing.T) {
	for headline, c := range map[string]struct {
		state    State
		from, to string
	}{
		"update: 1 changed":                {OutOfSync, "1.0.0", ""},
		"upgrade from 1.0.0: 1 changed":    {OutOfSync, "1.0.0", "1.1.0"},
		"go back from 1.1.0: 1 changed":    {OutOfSync, "1.1.0", "1.0.0"},
		"repair: 1 changed":                {Drifted, "1.0.0", ""},
		"finish an earlier run: 1 changed": {HalfInstalled, "", "1.0.0"},
	} {
		step := &Step{State: c.state, Action: c.state.Action(), From: c.from, Changes: []*Change{{Op: Update}}}
		step.Version = c.to
		assert.Equal(t, headline, step.Headline())
	}
}
