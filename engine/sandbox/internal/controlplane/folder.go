package controlplane

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	folderPattern = "meshup-sandbox-*"
	// A folder's lock file is held for as long as its sandbox lives.
	lockName = "alive"
)

// newFolder makes a private folder, which is locked until remove. It first clears away those whose sandboxes were killed.
func newFolder() (dir string, remove func(), err error) {
	parent := os.TempDir()
	if len(parent) > 60 { // a socket's path may not pass 107 bytes
		parent = "/tmp"
	}
	removeAbandoned(parent)
	if dir, err = os.MkdirTemp(parent, folderPattern); err != nil {
		return "", nil, err
	}

	// The lock gets its name only once it is held, or another sandbox could take the folder for abandoned.
	lock := flock.New(filepath.Join(dir, lockName+".new"))
	remove = func() {
		_ = os.RemoveAll(dir) // whatever stays, the next sandbox tries again
		_ = lock.Close()
	}
	if err := errors.Join(lock.Lock(), os.Rename(lock.Path(), filepath.Join(dir, lockName))); err != nil {
		remove()
		return "", nil, err
	}
	return dir, remove, nil
}

func removeAbandoned(parent string) {
	locks, _ := filepath.Glob(filepath.Join(parent, folderPattern, lockName))
	for _, path := range locks {
		lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
		if abandoned, _ := lock.TryLock(); abandoned {
			_ = os.RemoveAll(filepath.Dir(path))
			_ = lock.Close()
		}
	}
}
