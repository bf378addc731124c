// Package ops is the only API that the commands and the screens call. It is thin: package change
// drives every change, and packages interview, adopt and monitor are the wizard, import and the monitor.
package ops

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"time"

	"meshup/engine/kube"
	"meshup/engine/lock"
	"meshup/engine/problem"
	"meshup/engine/source"
	"meshup/presets/config"
	"meshup/presets/ops/change"
)

// DefaultFile is the config file's usual name.
const DefaultFile = "meshup.yaml"

// Options are what the command line says about any operation.
type Options struct {
	// File is the config file, which need not exist unless FileRequired is set.
	File         string
	FileRequired bool
	Connection   kube.Connection
	Mirror       string
	// CAFile holds more CAs to trust, for wherever charts come from.
	CAFile string
	// Timeout bounds each component and each restarted workload. Zero takes the default.
	Timeout time.Duration
	// Simulated says that the cluster is the sandbox. It changes only what headers say.
	Simulated bool

	// These take their defaults when zero.
	CacheDir, LogDir string
	LeaseLength      time.Duration
}

// Session is one run of meshup. It is safe for concurrent use, and making one does no I/O.
type Session struct {
	Options
	driver *change.Driver
}

// New returns a session.
func New(options Options) *Session {
	options.File = cmp.Or(options.File, DefaultFile)
	return &Session{Options: options, driver: &change.Driver{
		Source:      source.New(source.Options{Mirror: options.Mirror, CacheDir: options.CacheDir, CAFile: options.CAFile}),
		Timeout:     options.Timeout,
		LeaseLength: cmp.Or(options.LeaseLength, lock.DefaultLength),
		LogDir:      cmp.Or(options.LogDir, os.Getenv("MESHUP_LOG_DIR")),
	}}
}

// LoadIfPresent reads the config file and checks its form. It returns nil when there is none.
func (s *Session) LoadIfPresent() (*config.Config, error) {
	loaded, err := config.Load(s.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	_, problems := loaded.Decode()
	return loaded, problems.Err()
}

// Load is LoadIfPresent for a command that cannot do without the file.
func (s *Session) Load() (*config.Config, error) {
	loaded, err := s.LoadIfPresent()
	if loaded == nil && err == nil {
		return nil, s.missingFile()
	}
	return loaded, err
}

func (s *Session) missingFile() error {
	return problem.Problem{
		Object: s.File, Cause: "does not exist", Next: "run `meshup init` to write it, `meshup import` to get it from a cluster, or name another with -f",
	}
}
