package spec

import (
	"cmp"
	"strings"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/values"
)

// Chosen holds the user's own values for a release.
type Chosen struct {
	merged  *values.Merged
	release string
}

// Chosen merges the user's values, for a preset whose own depend on them.
func (e *Env) Chosen(p Placed) Chosen {
	merged, _ := values.Merge(e.Component(p, nil).Release.Values, nil, true) // the plan reports a layer that does not merge
	return Chosen{merged, p.ReleaseName}
}

// Get returns the value at a dotted key, or nil.
func (c Chosen) Get(key string) any { return values.Get(c.merged.Values, key) }

// Text returns the string at a dotted key, or "".
func (c Chosen) Text(key string) string {
	return object.Text(c.merged.Values, strings.Split(key, ".")...)
}

// Problem is a problem with the value at a dotted key, at the line that sets it.
func (c Chosen) Problem(key, cause, next string) problem.Problem {
	path := strings.Split(key, ".")
	layer, _ := c.merged.SetBy(path)
	return problem.Problem{At: layer.At(path), Object: "value " + key, Cause: cause, Next: next}
}

// Fullname names a chart's objects as the helper that `helm create` writes does.
// prefix is "" or, for a subchart, its key and a dot.
func (c Chosen) Fullname(prefix, chart string, limit int) string {
	name := c.release
	if short := cmp.Or(c.Text(prefix+"nameOverride"), chart); !strings.Contains(name, short) {
		name += "-" + short
	}
	name = cmp.Or(c.Text(prefix+"fullnameOverride"), name)
	return strings.TrimSuffix(name[:min(len(name), limit)], "-")
}
