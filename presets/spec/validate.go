package spec

import (
	"context"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation"

	"meshup/presets/valid"
)

// Check refuses a setting that a question's Validate would refuse.
func (e *Env) Check(path, value string, validate func(string) error, next string) {
	if err := validate(value); err != nil {
		e.Refuse(path, err.Error(), next)
	}
}

// UserNamespaces checks a list of namespaces for the user's workloads, each with CheckName or CheckLabel, and returns each once.
func (e *Env) UserNamespaces(path string, names []string, check func(path, name string)) (unique []string) {
	for i, name := range names {
		at := path + "." + strconv.Itoa(i)
		if name == "" {
			e.Refuse(at, "is empty", "name a namespace, or remove the entry")
			continue
		}

		check(at, name)
		if !slices.Contains(unique, name) {
			unique = append(unique, name)
		}
	}
	return unique
}

// KeepsNamespaces refuses to drop, from the list at path, a namespace that still holds objects of a kind.
func (e *Env) KeepsNamespaces(ctx context.Context, path string, before, now []string, apiVersion, kind string) {
	for _, namespace := range before {
		if !slices.Contains(now, namespace) && len(e.Find(ctx, apiVersion, kind, namespace, "")) > 0 {
			e.Refuse(path, "no longer lists "+namespace+", whose "+kind+"s would stop working", "list it again, or delete those first")
		}
	}
}

// CheckName is CheckLabel for a name that a chart is given.
func (e *Env) CheckName(path, name string) {
	e.CheckLabel(path, name)
	if name != "" && valid.Labels(name) == nil {
		e.Check(path, name, valid.Names, "choose a name that is a word")
	}
}

// CheckLabel refuses a name that Kubernetes would not take for a namespace or a Service. "" passes.
func (e *Env) CheckLabel(path, name string) {
	if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		e.Refuse(path, strconv.Quote(name)+" is not a valid name", "use at most 63 lower-case letters, digits and dashes")
	}
}

// Requires makes a question's Validate from a check that needs only the answer.
func Requires(check func(answer string) error) func(*Survey, string) error {
	return func(_ *Survey, answer string) error { return check(answer) }
}
