package change

import "meshup/engine/yamldoc"

// Values returns the user's own values of a component, as YAML for an editor.
// It returns false for a component that takes none.
func (c *Change) Values(name string) (string, bool) {
	step := c.Plan.Step(name)
	if !c.Intent.Editable() || step == nil || step.Block == nil {
		return "", false
	}
	path := step.Block.Child("values")
	if len(c.Intent.Config.Doc.Keys(path)) == 0 {
		return "", true
	}
	return string(c.Intent.Config.Doc.Sub(path).Bytes()), true
}

// WithValues returns the intent with a component's values replaced by what an editor saved.
func (c *Change) WithValues(name string, edited []byte) (Intent, error) {
	path := c.Plan.Step(name).Block.Child("values")
	values, err := yamldoc.Parse("the edited values", edited)
	if err != nil {
		return c.Intent, err
	}
	if _, err := values.Values(nil); err != nil {
		return c.Intent, err
	}
	doc, err := c.Intent.Config.Doc.Delete(path)
	if len(values.Keys(nil)) > 0 {
		doc, err = c.Intent.Config.Doc.Set(path, values)
	}
	if err != nil {
		return c.Intent, err
	}
	intent := c.Intent
	intent.Config = intent.Config.With(doc)
	return intent, nil
}
