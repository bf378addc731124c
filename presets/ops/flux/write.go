package flux

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"meshup/engine/problem"
)

// signed puts a line on top of a file by which a later export knows it as its own, and as unedited.
func signed(body string) string {
	digest := sha256.Sum256([]byte(body))
	return fmt.Sprintf("# Written by meshup export flux (%x). Once you edit it, meshup will not replace it.\n%s", digest[:6], body)
}

func isUneditedExport(content string) bool {
	content = strings.ReplaceAll(content, "\r\n", "\n") // as Git may check it out
	_, body, _ := strings.Cut(content, "\n")
	return content == signed(body)
}

// Paths lists the files, in order.
func (e *Export) Paths() []string { return slices.Sorted(maps.Keys(e.Files)) }

// CheckDir refuses a folder in which the export would replace anything but an earlier export's unedited files.
func (e *Export) CheckDir(dir string) problem.List {
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return problem.List{unwritable(dir, err)}
	}
	defer root.Close() //nolint:errcheck // it was only read

	var inTheWay []string
	for _, name := range e.Paths() {
		info, err := root.Lstat(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var content []byte
		if err == nil && info.Mode().IsRegular() {
			content, _ = root.ReadFile(name) // what cannot be read is not known to be meshup's
		}
		if !isUneditedExport(string(content)) {
			inTheWay = append(inTheWay, filepath.Join(dir, name))
		}
	}
	if len(inTheWay) == 0 {
		return nil
	}
	return problem.List{{
		Object: dir, Cause: "has files in the way that meshup did not write, or that were edited since", Evidence: problem.Some(inTheWay),
		Next: "export to a folder of its own, or move these aside",
	}}
}

// Write saves the files, and deletes nothing. It follows no link out of dir.
func (e *Export) Write(dir string) error {
	if err := slices.Concat(e.Problems, e.CheckDir(dir)).Err(); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return unwritable(dir, err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return unwritable(dir, err)
	}
	defer root.Close() //nolint:errcheck // each file has been closed

	for _, name := range e.Paths() {
		if err := errors.Join(root.MkdirAll(path.Dir(name), 0o700), root.WriteFile(name, []byte(signed(e.Files[name])), 0o600)); err != nil {
			return unwritable(dir, err)
		}
	}
	return nil
}

func unwritable(dir string, err error) problem.Problem {
	return problem.Problem{Object: dir, Cause: "cannot take the export: " + err.Error(), Next: "name a folder that you may write to"}
}
