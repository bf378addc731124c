package config

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"meshup/engine/problem"
	"meshup/engine/values"
	"meshup/engine/yamldoc"
)

// privateSettings is the file in the private folder that takes the secrets of settings.
const privateSettings = "settings.yaml"

// WithoutSecretSettings returns a restored config that has the secrets of its operators' resources, addresses and
// commands in a private file, which it extends. Those have no secretValues to move to.
func (c *Config) WithoutSecretSettings() (*Config, problem.List) {
	fields := secretsOutsideValues(c.Doc)
	if len(fields) == 0 {
		return c, nil
	}

	w := c.withholder()
	private := &withholder{Config: Blank(privateSettings)}
	for _, field := range fields {
		// A list is never merged, so it moves whole.
		if item := slices.IndexFunc(field, isIndex); item >= 0 {
			field = field[:item]
		}
		private.set(field, c.Doc.Sub(field))
		w.remove(field)
	}
	base := private.Doc
	private.leadOutOfFolder(nil)

	w.set(yamldoc.Path{extendsKey}, w.keepPrivate(fields[0], privateSettings, strings.TrimPrefix(string(private.Doc.Bytes()), header)))
	w.Doc = w.Doc.Over(base, keepsNulls...)
	return w.Config, append(w.problems, private.problems...)
}

// leadOutOfFolder makes the paths at or under a key lead to the same files from inside the private folder.
func (w *withholder) leadOutOfFolder(at yamldoc.Path) {
	if name, isText := w.Doc.Text(at); isText && namesFile(w.Doc, at, name) && !filepath.IsAbs(name) {
		w.set(at, path.Join("..", name))
	}
	for _, key := range w.Doc.Keys(at) {
		w.leadOutOfFolder(at.Child(key))
	}
}

// WithoutSecretManifests returns a restored config with each file or folder of manifests that holds a secret moved to the private folder.
func (c *Config) WithoutSecretManifests() (*Config, problem.List) {
	w := c.withholder()
	for _, release := range c.Doc.Keys(yamldoc.P("releases")) {
		list := yamldoc.P("releases").Child(release, "manifests")
		for _, index := range c.Doc.Keys(list) {
			source, _ := c.Doc.Text(list.Child(index))
			names := slices.DeleteFunc(slices.Sorted(maps.Keys(c.Inlined)), func(name string) bool {
				return name != source && !strings.HasPrefix(name, folderPrefix(source))
			})
			isPrivate := strings.HasPrefix(path.Clean(source), privateFolder+"/")
			if isPrivate || !slices.ContainsFunc(names, func(name string) bool { return manifestHoldsSecret(c.Inlined[name]) }) {
				continue
			}

			for _, name := range names {
				delete(w.Inlined, name)
				w.Inlined[path.Join(privateFolder, name)] = c.Inlined[name]
			}
			w.set(list.Child(index), path.Join(privateFolder, source))
			w.notePrivate(list.Child(index), path.Join(privateFolder, source))
		}
	}
	return w.Config, w.problems
}

func secretsOutsideValues(doc *yamldoc.Doc) []yamldoc.Path {
	return slices.Concat(resourceSecrets(doc, nil), settingSecrets(doc, nil))
}

// resourceSecrets finds, at or under a path, the fields of operators' resources that look secret.
func resourceSecrets(doc *yamldoc.Doc, at yamldoc.Path) (found []yamldoc.Path) {
	for _, key := range doc.Keys(at) {
		switch {
		case key == "spec":
			fields, _ := doc.Values(at.Child(key))
			for _, path := range values.SecretLooking(fields) {
				found = append(found, at.Child(key).Child(path...))
			}
		case !slices.Contains(layerKeys, key):
			found = append(found, resourceSecrets(doc, at.Child(key))...)
		}
	}
	return found
}

// settingSecrets finds, at or under a path, meshup's own settings that hold a credential, such as a repository's address or a command's argument.
func settingSecrets(doc *yamldoc.Doc, at yamldoc.Path) (found []yamldoc.Path) {
	previous := ""
	for _, key := range doc.Keys(at) {
		if slices.Contains(layerKeys, key) || key == "spec" {
			continue
		}
		word, _ := doc.Text(at.Child(key))
		if values.MaskWords(previous, word)[1] != word {
			found = append(found, at.Child(key))
		}
		previous = word
		found = append(found, settingSecrets(doc, at.Child(key))...)
	}
	return found
}
