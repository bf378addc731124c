package change

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"meshup/engine/object"
	"meshup/engine/text"
	"meshup/engine/values"
	"meshup/engine/yamldoc"
)

// Values returns, as YAML for an editor, the values that a component has now, and its chart's defaults.
// It returns false for a component that takes none.
func (c *Change) Values(name string) (current, defaults string, editable bool) {
	step := c.Plan.Step(name)
	if !c.Intent.Editable() || step == nil || step.Block == nil {
		return "", "", false
	}
	for _, line := range step.ValueLines() {
		current += line.Text + "\n"
	}
	// A step that could not be planned may have no values to show. The user's own are then what there is to mend.
	if path := step.Block.Child("values"); current == "" && len(c.Intent.Config.Doc.Keys(path)) > 0 {
		current = string(c.Intent.Config.Doc.Sub(path).Bytes())
	}
	if chart := step.Content.Chart; chart != nil {
		file, _ := chart.File("values.yaml")
		defaults = text.Clean(string(file))
	}
	return current, defaults, true
}

// WithValues returns the intent with what an editor has changed in Values. Only that goes into the config, so meshup's own values stay meshup's.
func (c *Change) WithValues(name string, edited []byte) (Intent, error) {
	current, _, _ := c.Values(name)
	before, err := leavesOf(name+"'s values", []byte(current))
	if err != nil {
		return c.Intent, err
	}
	after, err := leavesOf("the edited values", edited)
	if err != nil {
		return c.Intent, err
	}

	doc, root := c.Intent.Config.Doc, c.Plan.Step(name).Block.Child("values")
	for _, leaf := range before {
		if !slices.ContainsFunc(after, func(kept values.Leaf) bool { return slices.Equal(kept.Path, leaf.Path) }) {
			if doc, err = deleteValue(doc, root, leaf.Path); err != nil {
				return c.Intent, err
			}
		}
	}

	for _, leaf := range after {
		if slices.ContainsFunc(before, func(was values.Leaf) bool { return reflect.DeepEqual(was, leaf) }) {
			continue
		}
		if strings.Contains(object.YAML(leaf.Value), text.Masked) {
			return c.Intent, fmt.Errorf("%s holds a secret that is hidden here, so change it in the config file", strings.Join(leaf.Path, "."))
		}
		if doc, err = doc.Set(root.Child(leaf.Path...), leaf.Value); err != nil {
			return c.Intent, err
		}
	}
	intent := c.Intent
	intent.Config = intent.Config.With(doc)
	return intent, nil
}

func leavesOf(name string, yaml []byte) ([]values.Leaf, error) {
	doc, err := yamldoc.Parse(name, yaml)
	if err != nil {
		return nil, err
	}
	parsed, err := doc.Values(nil)
	return values.Leaves(parsed), err
}

// deleteValue takes one of the user's values out of the config, with the mappings that held nothing else.
func deleteValue(doc *yamldoc.Doc, root yamldoc.Path, key []string) (_ *yamldoc.Doc, err error) {
	if !doc.Has(root.Child(key...)) {
		return doc, nil
	}
	for depth := len(key); depth >= 0 && err == nil; depth-- {
		if path := root.Child(key[:depth]...); depth == len(key) || len(doc.Keys(path)) == 0 {
			doc, err = doc.Delete(path)
		}
	}
	return doc, err
}
