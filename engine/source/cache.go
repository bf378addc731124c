package source

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/atomicwriter"
)

// cache keeps what never changes. An entry is named by a hash, so nothing from
// outside picks a path, and holds a checksum line, a version line and the data.
type cache struct {
	dir    string // "" keeps nothing
	origin string // the mirror that entries come from, or "" for upstream
}

func newCache(dir string, m mirror) cache {
	if m.isFolder() { // already on disk, and a copy could only go stale
		return cache{}
	}
	c := cache{dir: cmp.Or(dir, os.Getenv("MESHUP_CACHE_DIR"))}
	if base, err := os.UserCacheDir(); c.dir == "" && err == nil {
		c.dir = filepath.Join(base, "meshup", "charts")
	}
	if root, err := m.root(); err == nil {
		c.origin = anonymous(root).String()
	}
	if m != "" && c.origin == "" { // an invalid mirror must not be served upstream's entries
		return cache{}
	}
	return c
}

func (c cache) key(u *url.URL, parts ...string) string {
	return digest(fmt.Appendf(nil, "%q %q %q", c.origin, anonymous(u), parts))
}

// read treats a damaged entry as missing.
func (c cache) read(key string) (version string, data []byte, ok bool) {
	if c.dir == "" {
		return "", nil, false
	}
	entry, err := os.ReadFile(filepath.Join(c.dir, key))
	sum, rest, _ := bytes.Cut(entry, []byte("\n"))
	if err != nil || string(sum) != digest(rest) {
		return "", nil, false
	}
	line, data, ok := bytes.Cut(rest, []byte("\n"))
	return string(line), data, ok
}

// write ignores failure: a read-only or full cache costs a download, not the run.
func (c cache) write(key, version string, data []byte) {
	if c.dir == "" {
		return
	}
	rest := append([]byte(strings.ReplaceAll(version, "\n", "")+"\n"), data...)
	_ = writeFile(filepath.Join(c.dir, key), append([]byte(digest(rest)+"\n"), rest...), 0o600)
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// writeFile is atomic, and creates folders.
func writeFile(path string, data []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, data, mode)
}
