package config

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"meshup/engine/yamldoc"
)

// files implements spec.Files, and keeps what was read.
type files struct {
	config *Config
	mu     sync.Mutex
	kept   map[string]string
}

func (f *files) Path(path string) string {
	if access := f.config.access; slices.Contains(access.found, path) {
		return (&files{config: access.file}).Path(path)
	}
	if f.FromCluster() {
		return filepath.Join("(not in the cluster's copy)", filepath.Base(path)) // which must not lead to this machine's files
	}
	return relativeTo(f.config.Path, path)
}

func (f *files) Read(path string) ([]byte, error) {
	content, inlined := f.config.Inlined[path]
	if !inlined {
		data, err := f.ReadPrivate(path)
		if err != nil {
			return nil, err
		}
		content = string(data)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.kept[path] = content
	return []byte(content), nil
}

func (f *files) ReadPrivate(path string) ([]byte, error) {
	if f.FromCluster() && !slices.Contains(f.config.access.read, path) {
		return nil, fs.ErrNotExist // a config from the cluster must not be able to read this machine's files
	}
	return yamldoc.ReadText(f.Path(path))
}

var manifestExtensions = []string{".yaml", ".yml", ".json"}

// List takes a folder's files from the cluster's copy where that has them. It passes over what is hidden.
func (f *files) List(path string) (names []string, err error) {
	prefix := folderPrefix(path)
	for _, name := range slices.Sorted(maps.Keys(f.config.Inlined)) {
		if strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		return names, nil
	}
	if info, err := os.Stat(f.Path(path)); f.FromCluster() || err != nil || !info.IsDir() {
		return []string{path}, nil // reading it says what is wrong
	}

	err = fs.WalkDir(os.DirFS(f.Path(path)), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := err == nil && name != "." && strings.HasPrefix(entry.Name(), ".")
		switch {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains(manifestExtensions, strings.ToLower(filepath.Ext(name))):
			names = append(names, prefix+name)
		}
		return nil
	})
	return names, err
}

// folderPrefix is how the names of a folder's files start.
func folderPrefix(folder string) string { return strings.TrimSuffix(folder, "/") + "/" }

func (f *files) FromCluster() bool { return f.config.Path == "" }

// Getenv reads the environment, unless the config came from the cluster.
func (f *files) Getenv(name string) string {
	if f.FromCluster() {
		return ""
	}
	return os.Getenv(name)
}
