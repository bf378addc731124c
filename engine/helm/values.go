package helm

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/strvals"

	"meshup/engine/object"
)

// PlainValues deep-copies values into the types that Helm reads from a file.
func PlainValues(values map[string]any) map[string]any {
	out := map[string]any{}
	if len(values) == 0 {
		return out
	}
	data, err := json.Marshal(values)
	if err == nil {
		err = json.Unmarshal(data, &out)
	}
	if err != nil {
		panic(fmt.Sprintf("helm.PlainValues: %v", err)) // values come from YAML or from literals
	}
	return out
}

// Set applies one --set, or --set-string, expression.
func Set(values map[string]any, expression string, asString bool) error {
	parse := strvals.ParseInto
	if asString {
		parse = strvals.ParseIntoString
	}

	// Helm's own message quotes what it took for a key, which may be the rest of a password.
	err := parse(expression, values)
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "has no value"):
		return errors.New("a key in it has no value, as when a comma cuts a value in two")
	}
	return errors.New("is not a --set expression that fits the values under it")
}

// SetLiteral puts value, whatever characters it holds, at a --set key.
func SetLiteral(values map[string]any, key, value string) error {
	if err := strvals.ParseIntoFile(key+"=-", values, func([]rune) (any, error) { return value, nil }); err != nil {
		return errors.New(key + " is not a path that can hold a value") // Helm's own message may quote the value
	}
	return nil
}

// EscapeKey writes one key as part of a --set key.
func EscapeKey(key string) string {
	return strings.NewReplacer(`\`, `\\`, ".", `\.`, ",", `\,`, "=", `\=`, "[", `\[`).Replace(key)
}

// ValuesFile reads a values file inside the chart.
func (c *Chart) ValuesFile(name string) (map[string]any, error) {
	data, ok := c.File(name)
	if !ok {
		return nil, fmt.Errorf("chart %s %s has no %s", c.Name, c.Version, name)
	}
	return chartutil.ReadValues(data)
}

// Defaults returns a copy of the chart's own values.
func (c *Chart) Defaults() map[string]any { return PlainValues(c.pristine.Values) }

// AllDefaults returns a copy of the chart's values with those of its subcharts.
func (c *Chart) AllDefaults() map[string]any { return PlainValues(c.allDefaults()) }

// Default returns the value that the chart, or the subchart at the start of path, has there. It must not be changed.
func (c *Chart) Default(path []string) any {
	return object.Map(c.allDefaults(), path[:len(path)-1]...)[path[len(path)-1]]
}

// WrapsDefaults reports a top-level key under which some charts keep their defaults, to lift them while rendering.
func WrapsDefaults(key string) bool { return strings.Contains(key, "defaults") }

var valueReference = regexp.MustCompile(`Values\)?\.(\w+)|Values "([\w-]+)"`)

// TopLevelKeys lists the keys that the chart can be seen to know: from its
// defaults, its schema, its subcharts and its templates.
func (c *Chart) TopLevelKeys() []string {
	known := map[string]bool{"global": true, "tags": true}
	for key, value := range c.pristine.Values {
		known[key] = true
		if nested, ok := value.(map[string]any); ok && WrapsDefaults(key) {
			for key := range nested {
				known[key] = true
			}
		}
	}

	var schema struct {
		Properties map[string]json.RawMessage `json:"properties"`
	}
	_ = json.Unmarshal(c.pristine.Schema, &schema) // most charts have none, and rendering reports a broken one
	for key := range schema.Properties {
		known[key] = true
	}

	for _, dependency := range c.pristine.Metadata.Dependencies {
		known[dependency.Name], known[dependency.Alias] = true, true
	}
	for _, subchart := range c.pristine.Dependencies() {
		known[subchart.Name()] = true
	}

	for _, file := range c.pristine.Raw {
		if !strings.HasPrefix(file.Name, "charts/") && !strings.HasPrefix(file.Name, "crds/") {
			for _, match := range valueReference.FindAllSubmatch(file.Data, -1) {
				known[string(match[1])+string(match[2])] = true
			}
		}
	}
	delete(known, "")
	return slices.Sorted(maps.Keys(known))
}
