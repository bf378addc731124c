package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"meshup/engine/kube"
	"meshup/engine/problem"
	"meshup/engine/yamldoc"
	"meshup/presets/config"
	"meshup/presets/ops/change"
	"meshup/presets/spec"
)

const contextKey = "context"

// connection applies a config's pin. cfg may be nil.
func (s *Session) connection(cfg *config.Config) (kube.Connection, error) {
	conn, path := s.Connection, yamldoc.P(contextKey)
	if cfg == nil {
		return conn, nil
	}
	pinned, err := pinOf(cfg.Doc)
	if err != nil && !s.namesCluster() {
		return conn, err
	}

	refuse := func(cause string) error {
		return problem.Problem{
			At: cfg.Doc.At(path), Object: contextKey, Cause: fmt.Sprintf("this file is for %q, %s", pinned, cause),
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

// pinOf returns the context that a file is for, or "". To pass over one that cannot be read would be to work on whichever cluster is current.
func pinOf(doc *yamldoc.Doc) (pinned string, err error) {
	if path := yamldoc.P(contextKey); doc.Has(path) {
		err = doc.Decode(path, &pinned).Err()
		return pinned, err
	}
	for _, key := range doc.Keys(nil) {
		if problem.Nearest(key, []string{contextKey, "kubeContext"}) != "" {
			return "", problem.Problem{
				At: doc.At(yamldoc.P(key)), Object: key, Cause: "is not a key, and may be meant to say which cluster the file is for",
				Next: "call it " + contextKey + ", or remove it",
			}
		}
	}
	return "", nil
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

// namesCluster reports whether the flags say which cluster is meant.
func (s *Session) namesCluster() bool { return s.Connection.Context != "" || s.Connection.Server != "" }

// fileForContext returns the user's file, or nil, to a command that reads only its context. Its other keys may be wrong.
func (s *Session) fileForContext() (*config.Config, error) {
	file, err := config.Load(s.File)
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case missing && s.FileRequired:
		return nil, s.missingFile()
	case missing, err != nil && s.namesCluster() && !s.FileRequired:
		return nil, nil
	}
	return file, err
}

// connectByFile is for a command that needs no more of the user's file than which cluster it is for. The file may be nil.
func (s *Session) connectByFile(ctx context.Context) (*config.Config, spec.World, error) {
	file, err := s.fileForContext()
	if err != nil {
		return nil, spec.World{}, err
	}
	world, err := s.connect(ctx, file)
	return file, world, err
}

// connectTo connects to a kubeconfig context or, for "", to the one that the flags and the config file name.
// It is for a command that writes the file, so even one named with -f may be missing.
func (s *Session) connectTo(ctx context.Context, kubeContext string) (_ spec.World, err error) {
	pin := config.Blank(s.File)
	if kubeContext != "" {
		pin.Doc, err = pin.Doc.Set(yamldoc.P(contextKey), kubeContext)
	} else if _, statErr := os.Stat(s.File); !errors.Is(statErr, fs.ErrNotExist) {
		pin, err = s.fileForContext()
	}
	if err != nil {
		return spec.World{}, err
	}
	return s.connect(ctx, pin)
}

// fileFor returns the user's file, or nil. Only an apply needs all of it to be right: any other command reads which cluster it is for.
func (s *Session) fileFor(intent Intent) (*config.Config, error) {
	if intent.Reviewed != nil {
		return nil, nil
	}
	if intent.Editable() {
		_, problems := intent.Config.Decode()
		return intent.Config, problems.Err()
	}
	file, err := config.Load(s.File)
	switch {
	case errors.Is(err, fs.ErrNotExist) && s.FileRequired:
		return nil, s.missingFile()
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil && intent.Command == spec.CanaryRollback:
		return nil, s.unlessContextIsNamed(err)
	}
	return file, err
}

// unlessContextIsNamed lets the way back do without a file that cannot be read, once the user has said which cluster is meant.
func (s *Session) unlessContextIsNamed(unreadable error) error {
	if s.namesCluster() {
		return nil
	}
	return append(problem.From(unreadable), problem.Problem{
		Object: s.File, Cause: "cannot be read, and it may say which cluster is meant", Next: "to roll back without it, name the cluster with --context",
	})
}
