package spec

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"meshup/engine/patch"
	"meshup/engine/problem"
	"meshup/engine/values"
	"meshup/engine/yamldoc"
)

// layers turns a block's valuesFiles, values, set, setString and secretValues into layers, in that order.
func (e *Env) layers(block Block) []values.Layer {
	var layers []values.Layer
	at := e.Path(block.Path)
	for i, name := range block.Chart.ValuesFiles {
		data, ok := e.ReadFile(block.Path+".valuesFiles."+strconv.Itoa(i), name)
		if !ok {
			continue
		}
		if doc, err := yamldoc.Parse(e.Files.Path(name), data); !e.Fail(err) {
			content, err := doc.Values(nil)
			e.Fail(err)
			layers = append(layers, values.Layer{Origin: name, Values: content, Doc: doc})
		}
	}

	if len(block.Chart.Values) > 0 {
		layers = append(layers, values.Layer{Origin: at.Child("values").String(), Values: block.Chart.Values, Doc: e.Doc, Path: at.Child("values")})
	}
	set := func(path yamldoc.Path, expressions []string, asString bool) {
		for i, expression := range expressions {
			layers = append(layers, values.Layer{Origin: path.String(), Set: expression, AsString: asString, Doc: e.Doc, Path: path.Child(strconv.Itoa(i))})
		}
	}
	set(at.Child("set"), block.Chart.Set, false)
	set(at.Child("setString"), block.Chart.SetString, true)
	for _, key := range slices.Sorted(maps.Keys(block.Chart.SecretValues)) {
		layers = append(layers, e.secretLayer(at.Child("secretValues", key), key, block.Chart.SecretValues[key]))
	}
	return layers
}

func (e *Env) secretLayer(at yamldoc.Path, key string, from SecretSource) values.Layer {
	layer := values.Layer{SecretPath: key, Doc: e.Doc, Path: at, Unread: e.Files.FromCluster()}
	refuse := func(cause, next string) {
		e.Problems = append(e.Problems, problem.Problem{At: e.Doc.At(at), Object: "secret value " + key, Cause: cause, Next: next})
	}
	switch {
	case (from.Env == "") == (from.File == ""):
		refuse("must name one source", "write {env: NAME} or {file: PATH}")
	case from.Env != "":
		layer.Origin = "environment variable " + from.Env
		if secret := e.Files.Getenv(from.Env); secret != "" { // CI systems pass a secret that is unset as an empty one
			layer.Secret = &secret
		}
	default:
		layer.Origin = "file " + from.File
		data, err := e.Files.ReadPrivate(from.File)
		secret := string(data)
		switch {
		case err == nil && strings.TrimSpace(secret) == "":
			refuse(from.File+" is empty, and would blank the installed value", "put the secret in it, or delete it to keep the installed value")
		case err == nil:
			// The line ending that an editor adds is no part of a password, but it is of a PEM file.
			if trimmed := strings.TrimRight(secret, "\r\n"); !strings.Contains(trimmed, "\n") {
				secret = trimmed
			}
			layer.Secret = &secret
		case !errors.Is(err, fs.ErrNotExist):
			refuse(problem.From(err)[0].Cause, "make "+from.File+" a text file that you can read")
		}
	}
	return layer
}

func (e *Env) patches(block Block) []patch.Patch {
	var patches []patch.Patch
	for i, entry := range block.Chart.Patches {
		path := block.Path + ".patches." + strconv.Itoa(i)
		p := patch.Patch{Text: entry.Patch, Target: entry.Target, At: e.Doc.At(e.Path(path))}
		if (entry.Patch == "") == (entry.Path == "") {
			e.Refuse(path, "must have one of patch and path", "give the patch inline, or name its file")
		} else if entry.Path != "" {
			data, _ := e.ReadFile(path+".path", entry.Path)
			p.Text = string(data)
		}
		patches = append(patches, p)
	}
	return patches
}

// ReadFile reads a file that the key at path names. Its content goes into the cluster's copy of the config.
func (e *Env) ReadFile(path, name string) ([]byte, bool) {
	data, err := e.Files.Read(name)
	if errors.Is(err, fs.ErrNotExist) {
		e.Refuse(path, e.Files.Path(name)+" does not exist", "correct the path; it is relative to this file")
		return nil, false
	}
	return data, !e.Fail(err)
}
