// Package ops is the only API that the commands and the screens call. It is thin: package change
// drives every change, and packages interview, adopt and monitor are the wizard, import and the monitor.
package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"meshup/engine/kube"
	"meshup/engine/lock"
	"meshup/engine/problem"
	"meshup/engine/source"
	"meshup/engine/yamldoc"
	"meshup/presets/catalogue"
	"meshup/presets/config"
	"meshup/presets/ops/change"
	"meshup/presets/spec"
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

// connection applies a config's pin. cfg may be nil.
func (s *Session) connection(cfg *config.Config) (kube.Connection, error) {
	conn, path := s.Connection, yamldoc.P("context")
	if cfg == nil {
		return conn, nil
	}
	pinned, _ := cfg.Doc.Text(path)
	refuse := func(cause string) error {
		return problem.Problem{
			At: cfg.Doc.At(path), Object: "context", Cause: fmt.Sprintf("this file is for %q, %s", pinned, cause),
			Next: "use that cluster, or change the key if the file is meant for this one",
		}
	}
	all, _, err := conn.Contexts()
	switch {
	case pinned == "" || err != nil:
		return conn, err
	case conn.Context != "" && conn.Context != pinned:
		return conn, refuse(fmt.Sprintf("and --context names %q", conn.Context))
	case conn.Server != "":
		return conn, refuse("and --server names a cluster of its own")
	case len(all) > 0 && !slices.Contains(all, pinned):
		return conn, refuse("which the kubeconfig does not have")
	}
	conn.Context = pinned
	return conn, nil
}

// connect reads what every operation needs to know of the cluster that cfg is for. cfg may be nil.
func (s *Session) connect(ctx context.Context, cfg *config.Config) (world spec.World, err error) {
	conn, err := s.connection(cfg)
	if err != nil {
		return world, err
	}
	if world.Cluster, err = kube.Connect(ctx, conn); err != nil {
		return world, err
	}
	return change.ReadWorld(ctx, world.Cluster)
}

// connectByFile is for a command that needs no more of the user's file than which cluster it is for. The file may be nil.
func (s *Session) connectByFile(ctx context.Context) (*config.Config, spec.World, error) {
	file, err := s.fileFor(Intent{})
	if err != nil {
		return nil, spec.World{}, err
	}
	world, err := s.connect(ctx, file)
	return file, world, err
}

// connectTo connects to a kubeconfig context or, for "", to the one that the flags and the config file name.
func (s *Session) connectTo(ctx context.Context, kubeContext string) (_ spec.World, err error) {
	pin := config.Blank(s.File)
	if kubeContext == "" {
		pin, err = s.LoadIfPresent()
	} else {
		pin.Doc, err = pin.Doc.Set(yamldoc.P("context"), kubeContext)
	}
	if err != nil {
		return spec.World{}, err
	}
	return s.connect(ctx, pin)
}

// Versions asks the repositories which versions they have, by catalogue key. A
// repository that does not answer is left out, and the tested versions stand in for it.
func (s *Session) Versions(ctx context.Context, listings ...string) map[string][]string {
	var mu sync.Mutex
	var all sync.WaitGroup
	versions := map[string][]string{}
	for _, key := range listings {
		all.Go(func() {
			listing := catalogue.All()[key]
			if listed, err := s.driver.Source.Versions(ctx, listing.Repo, listing.Chart); err == nil {
				mu.Lock()
				defer mu.Unlock()
				versions[key] = listed
			}
		})
	}
	all.Wait()
	return versions
}
