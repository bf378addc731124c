package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"meshup/engine/helm"
	"meshup/engine/patch"
	"meshup/engine/problem"
	"meshup/engine/values"
	"meshup/engine/yamldoc"
	"meshup/presets/spec"
)

// privateFolder takes the secrets that an import can leave nowhere else. It tells Git to ignore it.
const privateFolder = "meshup-secrets"

// KeptComment goes beside a secret value that an import left in its release.
const KeptComment = "stays as installed while the variable is unset"

var notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)

// Variable names the environment variable for a secret value.
func Variable(owner, setKey string) string {
	return strings.Trim(notInVariable.ReplaceAllString(strings.ToUpper(owner+"_"+setKey), "_"), "_")
}

// withholder edits a copy of a config. It gathers what goes wrong in problems.
type withholder struct {
	*Config
	problems problem.List
}

func (c *Config) withholder() *withholder {
	w := &withholder{Config: c.With(c.Doc)}
	w.Inlined = map[string]string{}
	maps.Copy(w.Inlined, c.Inlined)
	return w
}

// WithoutSecretValues returns a restored config with each secret in its values, values files and set expressions turned
// into a secretValues entry. One that a release has installed stays there; any other goes into a private file.
func (c *Config) WithoutSecretValues(installed []*helm.Release) (*Config, problem.List) {
	w := c.withholder()
	for _, block := range chartBlocks(c.Doc, nil) {
		layers := c.layersOf(block)
		merged, _ := values.Merge(layers, nil, false) // a layer that is at fault is reported by the next plan
		secrets := values.MaybeSecret(merged.Values, nil)

		w.withholdFromValues(block, layers, secrets)
		w.withholdFromSets(block.Child("set"), secrets)
		w.withholdFromSets(block.Child("setString"), secrets)
		for _, path := range secrets {
			key := values.Withhold(helm.PlainValues(merged.Values), path)
			value, _ := values.Lookup(merged.Values, key)
			w.declare(block, key, value, holdsValue(installed, key, value))
		}
	}
	return w.Config, w.problems
}

// WithoutSecretPatches returns the config with each patch that holds a secret moved to a private file.
func (c *Config) WithoutSecretPatches(installed []*helm.Release) (*Config, problem.List) {
	w := c.withholder()
	for _, block := range chartBlocks(c.Doc, nil) {
		for _, index := range c.Doc.Keys(block.Child("patches")) {
			at := block.Child("patches", index)
			content, _ := c.Doc.Text(at.Child("patch"))
			file, inFile := c.Doc.Text(at.Child("path"))
			if inFile {
				content = c.Inlined[file]
			}
			kind, _ := c.Doc.Text(at.Child("target", "kind"))
			if !holdsSecret(patch.Patch{Text: content, Target: &patch.Target{Kind: kind}}, installed) {
				continue
			}

			delete(w.Inlined, file)
			private := w.keepPrivate(at, Variable(block.String(), "patch_"+index)+".yaml", content)
			w.set(at.Child("path"), private)
			w.remove(at.Child("patch"))
		}
	}
	return w.Config, w.problems
}

func holdsValue(installed []*helm.Release, setKey, value string) bool {
	return slices.ContainsFunc(installed, func(release *helm.Release) bool {
		held, found := values.Lookup(release.Values(), setKey)
		return found && held == value
	})
}

func holdsSecret(p patch.Patch, installed []*helm.Release) bool {
	maybeSecret := func(fields map[string]any) bool { return len(values.MaybeSecret(fields, nil)) > 0 }
	if len(p.Secrets()) > 0 || slices.ContainsFunc(p.Writes(), maybeSecret) {
		return true
	}

	for _, value := range p.NamelessValues() {
		for _, release := range installed {
			objects, err := release.Objects()
			if err != nil || slices.Contains(values.SecretsOfObjects(objects), value) {
				return true
			}
		}
	}
	return false
}

var layerKeys = []string{"valuesFiles", "values", "set", "setString", "patches"}

// chartBlocks finds the blocks, at or under a path, that have values or patches.
func chartBlocks(doc *yamldoc.Doc, at yamldoc.Path) (blocks []yamldoc.Path) {
	if slices.ContainsFunc(layerKeys, func(key string) bool { return len(doc.Keys(at.Child(key))) > 0 }) {
		blocks = append(blocks, at)
	}
	for _, key := range doc.Keys(at) {
		if !slices.Contains(layerKeys, key) && key != "spec" && key != "secretValues" {
			blocks = append(blocks, chartBlocks(doc, at.Child(key))...)
		}
	}
	return blocks
}

// layersOf reads a block's layers. A values file's has its name as Origin. What cannot be read was never applied.
func (c *Config) layersOf(block yamldoc.Path) (layers []values.Layer) {
	for _, name := range c.texts(block.Child("valuesFiles")) {
		if doc, err := yamldoc.Parse(name, []byte(c.Inlined[name])); err == nil {
			content, _ := doc.Values(nil)
			layers = append(layers, values.Layer{Origin: name, Values: content})
		}
	}

	inline, _ := c.Doc.Values(block.Child("values"))
	layers = append(layers, values.Layer{Values: inline})
	for _, key := range []string{"set", "setString"} {
		for _, expression := range c.texts(block.Child(key)) {
			layers = append(layers, values.Layer{Set: expression, AsString: key == "setString"})
		}
	}
	return layers
}

func (c *Config) texts(list yamldoc.Path) (texts []string) {
	for _, index := range c.Doc.Keys(list) {
		text, _ := c.Doc.Text(list.Child(index))
		texts = append(texts, text)
	}
	return texts
}

func (w *withholder) withholdFromValues(block yamldoc.Path, layers []values.Layer, secrets [][]string) {
	for _, layer := range layers {
		// A secret that a later layer replaces is still a secret.
		paths := slices.Concat(values.MaybeSecret(layer.Values, nil), secrets)
		switch {
		case layer.Set != "":
		case layer.Origin == "":
			w.Doc = w.without(w.Doc, block.Child("values"), paths)
		case w.Inlined[layer.Origin] != "":
			doc, _ := yamldoc.Parse(layer.Origin, []byte(w.Inlined[layer.Origin])) // layersOf has read it
			if edited := w.without(doc, nil, paths); edited != doc {
				w.Inlined[layer.Origin] = string(edited.Bytes())
			}
		}
	}
}

// without takes the values at paths out of the mapping at root. A list's item is blanked, so that the others keep their places.
func (w *withholder) without(doc *yamldoc.Doc, root yamldoc.Path, paths [][]string) *yamldoc.Doc {
	for _, path := range paths {
		at := root.Child(path...)
		if _, isScalar := doc.Text(at); !isScalar {
			continue
		}
		doc = w.edit(doc, func(doc *yamldoc.Doc) (*yamldoc.Doc, error) {
			if isIndex(path[len(path)-1]) {
				return doc.Set(at, "")
			}
			return doc.Delete(at)
		})
	}
	return doc
}

var (
	// assignment is one key=value of a set expression, whose value may be a {list}.
	assignment = regexp.MustCompile(`(?s)((?:\\.|[^\\=,])+)=(\{(?:\\.|[^\\}])*\}|(?:\\.|[^\\,])*)`)
	listItem   = regexp.MustCompile(`(?s)(?:\\.|[^\\,{}])+`)
)

func (w *withholder) withholdFromSets(list yamldoc.Path, secrets [][]string) {
	isSecret := func(expression string) bool {
		own := map[string]any{}
		_ = helm.Set(own, expression, true) // a plan has read it
		setsSecret := slices.ContainsFunc(secrets, func(path []string) bool { return values.Sets(own, path) })
		return setsSecret || len(values.MaybeSecret(own, nil)) > 0
	}

	expressions := w.texts(list)
	var rest []string
	for _, expression := range expressions {
		var kept []string
		for _, match := range assignment.FindAllStringSubmatch(expression, -1) {
			whole, key, value := match[0], match[1], match[2]
			switch {
			case !isSecret(whole):
				kept = append(kept, whole)
			case strings.HasPrefix(value, "{"):
				kept = append(kept, key+"="+listItem.ReplaceAllStringFunc(value, func(item string) string {
					if isSecret(key + "=" + item) {
						return ""
					}
					return item
				}))
			}
		}
		if len(kept) > 0 {
			rest = append(rest, strings.Join(kept, ","))
		}
	}

	switch {
	case slices.Equal(rest, expressions):
	case len(rest) == 0:
		w.remove(list)
	default:
		w.set(list, rest)
	}
}

// declare writes the secretValues entry for a value that was taken out, unless the block has one.
func (w *withholder) declare(block yamldoc.Path, key, value string, installed bool) {
	at := block.Child("secretValues", key)
	if w.Doc.Has(at) {
		return
	}

	variable := Variable(block.String(), key)
	if installed {
		w.set(at, spec.SecretSource{Env: variable})
		w.Doc = w.Doc.Comment(at, KeptComment)
		return
	}
	w.set(at, spec.SecretSource{File: w.keepPrivate(at, variable, value)})
}

// keepPrivate puts content in a new file of the private folder, and returns that file's path.
func (w *withholder) keepPrivate(at yamldoc.Path, name, content string) string {
	file := privateFolder + "/" + strings.ToLower(name)
	for n := 2; w.Inlined[file] != ""; n++ {
		file = fmt.Sprintf("%s/%d-%s", privateFolder, n, strings.ToLower(name))
	}
	w.Inlined[file] = content
	w.notePrivate(at, file)
	return file
}

func (w *withholder) notePrivate(at yamldoc.Path, file string) {
	w.Inlined[privateFolder+"/.gitignore"] = "*\n"
	w.problems = append(w.problems, problem.Problem{
		Warning: true, Object: at.String(), Cause: "holds a secret that no installed value can supply, so it is in " + file,
		Next: "keep that file out of version control; Git ignores its folder",
	})
}

func isIndex(key string) bool {
	_, err := strconv.Atoi(key)
	return err == nil
}

func (w *withholder) set(at yamldoc.Path, value any) {
	w.Doc = w.edit(w.Doc, func(doc *yamldoc.Doc) (*yamldoc.Doc, error) { return doc.Set(at, value) })
}

// edit makes a change. Where an anchor is in its way, the document's aliases are written out first.
func (w *withholder) edit(doc *yamldoc.Doc, change func(*yamldoc.Doc) (*yamldoc.Doc, error)) *yamldoc.Doc {
	edited, err := change(doc)
	if err == nil {
		return edited
	}

	if edited, err = doc.WithoutAliases(); err == nil {
		edited, err = change(edited)
	}
	if err != nil {
		w.problems = append(w.problems, problem.From(err)...)
		return doc
	}
	return edited
}

func (w *withholder) remove(at yamldoc.Path) {
	w.Doc = w.edit(w.Doc, func(doc *yamldoc.Doc) (*yamldoc.Doc, error) { return doc.Delete(at) })
}
