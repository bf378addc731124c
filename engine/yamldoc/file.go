package yamldoc

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/moby/sys/atomicwriter"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"meshup/engine/problem"
)

// Read parses the file at path. A missing file matches fs.ErrNotExist.
func Read(path string) (*Doc, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return parse(path, string(text))
}

// ReadText returns a file of at most MaxFileSize as UTF-8, without a byte-order mark.
func ReadText(path string) ([]byte, error) {
	data, err := readBounded(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, err
	} else if err != nil {
		return nil, fileProblem(path, "cannot be read", err, "name a file that you may read")
	}
	return decodeText(path, data)
}

func readBounded(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.LimitReader(f, MaxFileSize+1))
}

// fileProblem leaves out the path in err, which may be that of a temporary file.
func fileProblem(path, what string, err error, next string) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return problem.Problem{Object: path, Cause: what + ": " + err.Error(), Next: next}
}

func decodeText(name string, data []byte) ([]byte, error) {
	at := problem.Position{File: name, Line: 1}
	if len(data) > MaxFileSize {
		return nil, problem.Problem{
			At:    problem.Position{File: name},
			Cause: fmt.Sprintf("the file is larger than the limit of %d MiB", MaxFileSize>>20),
			Next:  "check that this is the file you meant",
		}
	}

	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("decoding %s: %w", name, err)
	}
	for rest := text; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		if r == 0 || r == utf8.RuneError && size == 1 {
			return nil, problem.Problem{At: at, Cause: "this line is not valid UTF-8 text", Next: "save the file as UTF-8"}
		}
		if r == '\n' {
			at.Line++
		}
		rest = rest[size:]
	}
	return text, nil
}

// Save writes the document as UTF-8, all at once or not at all. It follows a
// symbolic link and keeps an existing file's mode; a new file is 0600.
func (d *Doc) Save(path string) error { return WriteText(path, d.Bytes()) }

// WriteText is Save for any text.
func WriteText(path string, text []byte) error {
	if err := replaceFile(path, text); err != nil {
		return fileProblem(path, "cannot be saved", err, "make sure that its folder exists and that you may write there, then run the same command again")
	}
	return nil
}

func replaceFile(path string, data []byte) error {
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Links are followed one by one, since the last may name a file yet to be made.
	for link, err := os.Readlink(path); err == nil; link, err = os.Readlink(path) {
		if !filepath.IsAbs(link) {
			dir, _ := filepath.Split(path)
			link = dir + link
		}
		path = link
	}
	return atomicwriter.WriteFile(path, data, mode)
}
