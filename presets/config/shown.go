package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/engine/values"
)

// mainFile is the name under which a stored config's own text is shown.
const mainFile = "meshup.yaml"

// unshown stands for a file in which meshup cannot tell the secrets from the rest.
const unshown = "(not shown, since its secrets could not be taken out)\n"

// shownFiles returns a stored config and the files that it names, by name, without the secrets that were written into them.
func shownFiles(stored *record.Config) map[string]string {
	if stored == nil {
		return nil
	}
	cfg, err := FromRecord(stored)
	if err != nil {
		return map[string]string{mainFile: unshown}
	}
	cfg, aboutValues := cfg.WithoutSecretValues(nil)
	cfg, aboutPatches := cfg.WithoutSecretPatches(nil)
	w := cfg.withholder()
	for _, field := range secretsOutsideValues(w.Doc) {
		w.set(field, text.Masked)
	}
	if slices.Concat(aboutValues, aboutPatches, w.problems).Err() != nil {
		return map[string]string{mainFile: unshown}
	}

	shown := map[string]string{mainFile: string(w.Doc.Bytes())}
	for name, content := range w.Inlined {
		if strings.HasPrefix(name, privateFolder+"/") {
			continue
		}
		shown[name] = content
		if manifestHoldsSecret(content) {
			shown[name] = unshown
		}
	}
	return shown
}

// manifestHoldsSecret reports a file of Kubernetes objects with a Secret, or something secret, among them.
func manifestHoldsSecret(content string) bool {
	objects, _ := object.Parse([]byte(content)) // any other file has none
	return slices.ContainsFunc(objects, func(o object.Object) bool {
		return o.GetKind() == "Secret" || o.GetKind() != object.KindCRD && len(values.Secrets(o.Object, nil)) > 0
	})
}

// FilesWithSecrets names those of a stored config's files that have a secret written into them. path is the config's own.
func FilesWithSecrets(stored *record.Config, path string) (names []string) {
	shown := shownFiles(stored)
	if shown[mainFile] != stored.Text {
		names = append(names, path)
	}
	for _, name := range slices.Sorted(maps.Keys(stored.Files)) {
		if shown[name] != stored.Files[name] {
			names = append(names, name)
		}
	}
	return names
}

// CopiedSecret refuses an edit that has written an inherited secret into the config's own file, as an edit of a list does.
func (c *Config) CopiedSecret(before *Config) error {
	holdsSecret := func(cfg *Config) bool {
		return len(FilesWithSecrets(&record.Config{Text: string(cfg.Doc.Bytes())}, cfg.Path)) > 0
	}
	if !c.Doc.Layered() || holdsSecret(before) || !holdsSecret(c) {
		return nil
	}
	return problem.Problem{
		Object: c.Path, Cause: "would get its own copy of a list that it inherits, and that list has a secret written into it",
		Next: "in the file that it extends, give the secret under `secretValues`; `meshup apply`, then run this again",
	}
}

// Diff writes the change between two stored configs as a unified diff, without their secrets. Either may be nil.
func Diff(before, after *record.Config) string {
	was, is := shownFiles(before), shownFiles(after)
	wholeBefore, wholeAfter := wholeFiles(before), wholeFiles(after)
	names := slices.Concat(slices.Collect(maps.Keys(wholeBefore)), slices.Collect(maps.Keys(wholeAfter)))

	var diff strings.Builder
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		from, to := was[name], is[name]
		onlyHiddenPartsDiffer := from == to && wholeBefore[name] != wholeAfter[name]
		if onlyHiddenPartsDiffer && before != nil && after != nil {
			from, to = text.Masked+"\n", "(changed secret)\n"
		}
		diff.WriteString(udiff.Unified(name, name, from, to))
	}
	return text.Clean(diff.String())
}

// wholeFiles is shownFiles with the secrets left in.
func wholeFiles(stored *record.Config) map[string]string {
	if stored == nil {
		return nil
	}
	whole := map[string]string{}
	maps.Copy(whole, stored.Files)
	whole[mainFile] = stored.Text
	return whole
}
