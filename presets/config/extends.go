package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meshup/engine/problem"
	"meshup/engine/yamldoc"
	"meshup/presets/spec"
)

const (
	extendsKey = "extends"
	// mostBases bounds files that extend the same ones again and again.
	mostBases = 100
)

// Under these keys a null is kept, since it tells Helm or an operator to drop a default.
var keepsNulls = []string{"values", "spec"}

// overBases puts a file's document over those that it extends.
func overBases(doc *yamldoc.Doc, path string) (*yamldoc.Doc, error) {
	reader := &baseReader{top: filepath.Dir(path)}
	if err := reader.read(doc, []string{path}); err != nil || len(reader.bases) == 0 {
		return doc, err
	}
	base := reader.bases[0]
	for _, next := range reader.bases[1:] {
		base = next.Over(base, keepsNulls...)
	}
	return doc.Over(base, keepsNulls...), nil
}

// baseReader gathers the files that one extends, lowest first, with their paths made relative to that one's folder.
type baseReader struct {
	top   string
	bases []*yamldoc.Doc
}

// read adds the bases of the last file in chain, which is doc's.
func (r *baseReader) read(doc *yamldoc.Doc, chain []string) error {
	named := []yamldoc.Path{{extendsKey}}
	if indexes := doc.Keys(named[0]); len(indexes) > 0 {
		named = nil
		for _, index := range indexes {
			named = append(named, yamldoc.Path{extendsKey, index})
		}
	}

	for _, at := range named {
		name, isText := doc.Text(at)
		if !isText && len(at) == 1 {
			continue
		}
		refuse := func(cause, next string) error {
			return problem.Problem{At: doc.At(at), Object: extendsKey, Cause: cause, Next: next}
		}
		inMapping := len(at) > 1 && !doc.Has(yamldoc.Path{extendsKey, "0"})
		if name == "" || inMapping {
			return refuse("must name a file, or a list of files", "write `extends: ../base.yaml`")
		}
		if err := r.readBase(relativeTo(chain[len(chain)-1], name), chain, refuse); err != nil {
			return err
		}
	}
	return nil
}

func (r *baseReader) readBase(path string, chain []string, refuse func(cause, next string) error) error {
	if slices.ContainsFunc(chain, func(earlier string) bool { return sameFile(earlier, path) }) {
		return refuse("goes round in a cycle: "+strings.Join(append(chain, path), " → "), "have the shared file extend none of the others")
	}
	if len(r.bases)+len(chain) > mostBases {
		return refuse("leads to more than 100 files", "name each shared file once")
	}

	base, err := yamldoc.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return refuse(path+" does not exist", "correct the path; it is relative to this file")
	} else if err != nil {
		return err
	}

	if _, isText := base.Text(nil); isText || base.Has(yamldoc.Path{"0"}) {
		return refuse(path+" is not a config", "name a file of keys, such as meshup.yaml has")
	}
	if len(base.Keys(nil)) == 0 {
		return refuse(path+" is empty", "restore that file, or take it out of `extends`")
	}
	if err := r.read(base, append(slices.Clone(chain), path)); err != nil {
		return err
	}
	r.bases = append(r.bases, r.rebased(base, path))
	return nil
}

// relativeTo says where a path that is written in a file leads.
func relativeTo(file, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(file), name)
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// rebased makes the paths in a base lead to the same files from the top file's folder.
func (r *baseReader) rebased(base *yamldoc.Doc, path string) *yamldoc.Doc {
	return base.Rewritten(func(at yamldoc.Path, name string) string {
		if !namesFile(base, at, name) || filepath.IsAbs(name) {
			return name
		}
		from, _ := filepath.Abs(r.top) // without a working directory, no file could have been read
		to, _ := filepath.Abs(relativeTo(path, name))
		relative, err := filepath.Rel(from, to)
		if err != nil {
			return to
		}
		relative = filepath.ToSlash(relative)
		if !strings.HasPrefix(relative, ".") {
			relative = "./" + relative // a chart or a command is a path only if it looks like one
		}
		return relative
	})
}

// freeForm are the keys under which the user names the keys, so that none of those is a path.
var freeForm = []string{"values", "spec", "labels", "nodeSelector", "serviceAnnotations", "target"}

// namesFile reports whether the text at a key is the path of a file or a folder.
func namesFile(doc *yamldoc.Doc, at yamldoc.Path, text string) bool {
	if len(at) < 2 || slices.ContainsFunc(at, func(key string) bool { return slices.Contains(freeForm, key) }) {
		return false
	}
	key, parent := at[len(at)-1], at[len(at)-2]
	switch {
	case parent == "valuesFiles", parent == "manifests", strings.HasSuffix(key, "File"):
		return true
	case key == "path", key == "file":
		return len(at) > 2 && (at[len(at)-3] == "patches" || at[len(at)-3] == "secretValues")
	case key == "chart":
		withoutRepo := at[0] == "releases" && !doc.Has(at[:len(at)-1].Child("repo"))
		return !strings.HasPrefix(text, "oci://") && (spec.LooksLikePath(text) || withoutRepo)
	}
	return parent == "command" && key == "0" && strings.Contains(text, "/")
}

// flatText is the config as one file that extends no other, which is how a cluster keeps it.
func (c *Config) flatText() string {
	flat := c.Doc.Flat()
	if alone, err := flat.Delete(yamldoc.Path{extendsKey}); err == nil && c.Doc.Layered() {
		flat = alone
	}
	return string(flat.Bytes())
}
