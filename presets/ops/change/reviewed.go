package change

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/presets/config"
)

// Reviewed is what a plan would do, in digests. Each is of text that the plan shows, in which every secret is masked.
type Reviewed struct {
	// Cluster identifies the one that the plan is for.
	Cluster    string                       `json:"cluster"`
	Components map[string]reviewedComponent `json:"components"`
	// Stored is the digest of the config that the cluster had, without its secrets.
	Stored string `json:"stored,omitempty"`
}

type reviewedComponent struct {
	Action  plan.Action `json:"action"`
	Version string      `json:"version,omitempty"`
	// Chart is the digest of the chart's files, and Revision the release's latest.
	Chart    string `json:"chart,omitempty"`
	Revision int    `json:"revision,omitempty"`
	// Secrets says where each secret value came from.
	Secrets map[string]string `json:"secrets,omitempty"`
	// Objects holds those that are written, by name.
	Objects map[string]reviewedObject `json:"objects,omitempty"`
}

type reviewedObject struct {
	Op plan.Op `json:"op"`
	// Replaced is the digest of the lines that go, and Wanted that of the object to come.
	Replaced string `json:"replaced,omitempty"`
	Wanted   string `json:"wanted,omitempty"`
	// Drawn are the fields that differ each time that the plan is made, such as a new certificate. Wanted leaves them out.
	Drawn []string `json:"drawn,omitempty"`
}

// Review sums a change up for a saved plan. again is the same intent planned once more, which shows what is drawn at random.
func Review(c, again *Change) *Reviewed {
	return review(c, func(step *plan.Step, change *plan.Change) (drawn []string) {
		other := again.Plan.Step(step.Name)
		if other == nil {
			return nil
		}
		at := slices.IndexFunc(other.All(), func(o *plan.Change) bool { return o.Ref == change.Ref })
		if at < 0 {
			return nil
		}
		first := fieldsOf(step, change)
		second := fieldsOf(other, other.All()[at])
		for _, path := range slices.Sorted(maps.Keys(first)) {
			if first[path] != second[path] {
				drawn = append(drawn, path)
			}
		}
		return drawn
	})
}

func review(c *Change, drawnIn func(*plan.Step, *plan.Change) []string) *Reviewed {
	reviewed := &Reviewed{Components: map[string]reviewedComponent{}, Stored: storedDigest(c.Phases[0].from.stored)}
	for _, step := range c.Plan.Steps {
		component := reviewedComponent{Action: step.Action, Version: step.Version, Secrets: secretSources(step), Objects: map[string]reviewedObject{}}
		if step.Content.Chart != nil {
			component.Chart = step.Content.Chart.Digest
		}
		if step.Latest != nil {
			component.Revision = step.Latest.Revision()
		}
		for _, change := range step.All() {
			if change.Op.Writes() {
				component.Objects[change.Ref.String()] = reviewObject(step, change, drawnIn(step, change))
			}
		}
		reviewed.Components[step.Name] = component
	}
	return reviewed
}

func reviewObject(step *plan.Step, change *plan.Change, drawn []string) reviewedObject {
	fields := fieldsOf(step, change)
	var wanted, replaced []string
	for _, path := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(drawn, path) {
			wanted = append(wanted, path, fields[path])
		}
	}
	if change.Op != plan.Create && len(drawn) == 0 { // with a field that is drawn, which lines go is a matter of chance
		for line := range strings.Lines(step.Diff(change)) {
			if strings.HasPrefix(line, "-") {
				replaced = append(replaced, line)
			}
		}
	}
	return reviewedObject{Op: change.Op, Wanted: digest(wanted), Replaced: digest(replaced), Drawn: drawn}
}

// fieldsOf lists the masked fields of the object to come, by their paths.
func fieldsOf(step *plan.Step, change *plan.Change) map[string]string {
	fields := map[string]string{}
	if change.Wanted == nil {
		return fields
	}
	var add func(path string, value any)
	add = func(path string, value any) {
		switch nested := value.(type) {
		case map[string]any:
			for key, inner := range nested {
				add(path+"/"+key, inner)
			}
		case []any:
			for i, inner := range nested {
				add(fmt.Sprint(path, "/", i), inner)
			}
		default:
			fields[path] = fmt.Sprintf("%#v", value)
		}
	}
	add("", step.Masked(change.Wanted))
	return fields
}

func secretSources(step *plan.Step) map[string]string {
	sources := map[string]string{}
	if step.Release == nil {
		return sources
	}
	for _, layer := range step.Release.Values {
		if layer.SecretPath != "" && layer.Secret != nil {
			sources[layer.SecretPath] = layer.Origin
		} else if layer.SecretPath != "" {
			sources[layer.SecretPath] = "the installed release"
		}
	}
	return sources
}

func storedDigest(stored *record.Config) string {
	if stored == nil {
		return ""
	}
	return digest([]string{config.Diff(nil, stored)})
}

func digest(parts []string) string {
	if len(parts) == 0 {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// differences refuses a change that is not the one that was reviewed, and says what moved.
func (r *Reviewed) differences(c *Change) problem.List {
	now := review(c, func(step *plan.Step, change *plan.Change) []string {
		return r.Components[step.Name].Objects[change.Ref.String()].Drawn
	})
	var moved []string
	if now.Stored != r.Stored {
		moved = append(moved, "another config has been applied to the cluster")
	}

	for _, name := range keysOf(r.Components, now.Components) {
		for _, difference := range r.Components[name].differences(now.Components[name]) {
			moved = append(moved, name+": "+difference)
		}
	}
	if len(moved) == 0 {
		return nil
	}

	return problem.List{{
		Object: "the saved plan", Cause: "is no longer what would happen, so nothing is applied", Evidence: problem.Some(moved),
		Next: "plan again with `meshup plan --out FILE`, and have that reviewed",
	}}
}

func (then reviewedComponent) differences(now reviewedComponent) (moved []string) {
	switch {
	case then.Action == "":
		return []string{"was not in the plan"}
	case now.Action == "":
		return []string{"is no longer in the plan"}
	case then.Revision != now.Revision:
		return []string{fmt.Sprintf("its release is at revision %d, and was at %d", now.Revision, then.Revision)}
	case then.Version != now.Version:
		return []string{fmt.Sprintf("would be at %s, not %s", now.Version, then.Version)}
	case then.Chart != now.Chart:
		return []string{"its chart has other files than it had"}
	}

	for _, key := range keysOf(then.Secrets, now.Secrets) {
		if then.Secrets[key] != now.Secrets[key] {
			moved = append(moved, fmt.Sprintf("the secret value %s would come from %s, not %s", key, now.Secrets[key], then.Secrets[key]))
		}
	}
	for _, name := range keysOf(then.Objects, now.Objects) {
		was, is := then.Objects[name], now.Objects[name]
		switch {
		case was.Op != is.Op:
			moved = append(moved, fmt.Sprintf("%s: the plan had %s, and it would now be %s", name, cmp.Or(was.Op, "no change"), cmp.Or(is.Op, "no change")))
		case was.Replaced != is.Replaced:
			moved = append(moved, name+" has changed in the cluster")
		case was.Wanted != is.Wanted:
			moved = append(moved, name+" would be written differently")
		}
	}

	if len(moved) == 0 && then.Action != now.Action {
		moved = append(moved, fmt.Sprintf("the plan had %s, and it would now be %s", then.Action, now.Action))
	}
	return moved
}

func keysOf[T any](a, b map[string]T) []string {
	return sets.List(sets.KeySet(a).Union(sets.KeySet(b)))
}

// Config is the one that the change would store, with the files that it names.
func (c *Change) Config() *record.Config { return c.Phases[0].built.Record }
