package config

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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
	if loan := f.config.loan; slices.Contains(loan.found, path) {
		return (&files{config: loan.file}).Path(path)
	}
	if f.config.Path == "" {
		return filepath.Join("(not in the cluster's copy)", filepath.Base(path)) // which must not lead to this machine's files
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(f.config.Path), path)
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
	if f.config.Path == "" && !slices.Contains(f.config.loan.read, path) {
		return nil, fs.ErrNotExist // a config from the cluster must not be able to read this machine's files
	}
	return yamldoc.ReadText(f.Path(path))
}

// Getenv reads the environment, unless the config came from the cluster.
func (f *files) Getenv(name string) string {
	if f.config.Path == "" {
		return ""
	}
	return os.Getenv(name)
}
