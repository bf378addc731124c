package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/yamldoc"
)

// restoredFiles is the folder for files whose own path must not be written to on the cluster's word.
const restoredFiles = "meshup-files"

// Restore opens the copy that the cluster keeps, to be saved at file with the files that it names.
func Restore(stored *record.Config, file string) (*Config, error) {
	doc, err := yamldoc.Parse(file, []byte(stored.Text))
	if err != nil {
		return nil, err
	}
	restored := fresh(doc, file)
	restored.Inlined = map[string]string{}
	contents := maps.Clone(stored.Files)
	if restored.Doc, err = moveFolders(doc, contents); err != nil {
		return nil, err
	}

	for i, name := range slices.Sorted(maps.Keys(contents)) {
		local := name
		if !safeToWrite(name) || filepath.Clean(name) == filepath.Base(file) {
			local = fmt.Sprintf("%s/%d-%s", restoredFiles, i+1, filepath.Base(filepath.Clean(name)))
			if restored.Doc, err = replaceText(restored.Doc, nil, name, local); err != nil {
				return nil, err
			}
		}
		restored.Inlined[local] = contents[name]
	}
	return restored, nil
}

// safeToWrite is true of a path that stays inside the config's folder, and is not hidden.
func safeToWrite(name string) bool {
	return filepath.IsLocal(name) && !strings.Contains("/"+filepath.ToSlash(filepath.Clean(name)), "/.")
}

// moveFolders gives each folder of manifests that must not be written to a new place, in the config and in contents.
func moveFolders(doc *yamldoc.Doc, contents map[string]string) (_ *yamldoc.Doc, err error) {
	original, moved := maps.Clone(contents), map[string]string{}
	for _, release := range doc.Keys(yamldoc.P("releases")) {
		list := yamldoc.P("releases").Child(release, "manifests")
		for _, index := range doc.Keys(list) {
			folder, _ := doc.Text(list.Child(index))
			if _, isFile := original[folder]; isFile || safeToWrite(folder) {
				continue
			}

			local := fmt.Sprintf("%s/manifests-%s-%s/", restoredFiles, release, index)
			for name, content := range original {
				if inside, found := strings.CutPrefix(name, folderPrefix(folder)); found {
					moved[local+inside] = content
					delete(contents, name)
				}
			}
			if doc, err = doc.Set(list.Child(index), local); err != nil {
				return nil, err
			}
		}
	}

	// A file that the config also names by itself keeps that name.
	for _, name := range scalars(doc, nil) {
		if content, isFile := original[name]; isFile {
			contents[name] = content
		}
	}
	maps.Copy(contents, moved)
	return doc, nil
}

func replaceText(doc *yamldoc.Doc, at yamldoc.Path, old, replacement string) (_ *yamldoc.Doc, err error) {
	if text, _ := doc.Text(at); text == old {
		return doc.Set(at, replacement)
	}
	for _, key := range doc.Keys(at) {
		if doc, err = replaceText(doc, at.Child(key), old, replacement); err != nil {
			return nil, err
		}
	}
	return doc, nil
}

// SaveAnew writes a config that was not read from its file, and the files that it carries. A file
// that holds something else is refused or, with replace, kept under another name, which is returned.
func (c *Config) SaveAnew(replace bool) (movedAside []string, err error) {
	contents := map[string]string{c.Path: string(c.Doc.Bytes())}
	for name, content := range c.Inlined {
		contents[filepath.Join(filepath.Dir(c.Path), name)] = content
	}
	var inTheWay []string
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		if present, err := yamldoc.ReadText(path); err == nil && string(present) == contents[path] {
			delete(contents, path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			inTheWay = append(inTheWay, path)
		}
	}

	if len(inTheWay) > 0 && !replace {
		return nil, problem.Problem{
			Object: strings.Join(inTheWay, ", "),
			Cause:  "already exists, with other content",
			Next:   "name another file with -f, or pass --yes to replace it and keep a copy",
		}
	}

	for _, path := range inTheWay {
		aside := unusedName(path + ".old")
		if err := os.Rename(path, aside); err != nil {
			return movedAside, err
		}
		movedAside = append(movedAside, aside)
	}

	for path, content := range contents {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), yamldoc.WriteText(path, []byte(content))); err != nil {
			return movedAside, err
		}
	}
	c.onDisk.Store(string(c.Doc.Bytes()))
	c.saveSchema()
	return movedAside, nil
}

func unusedName(path string) string {
	name := path
	for n := 2; ; n++ {
		if _, err := os.Lstat(name); err != nil {
			return name
		}
		name = fmt.Sprintf("%s%d", path, n)
	}
}
