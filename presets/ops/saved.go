package ops

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/yamldoc"
	"meshup/presets/config"
	"meshup/presets/ops/change"
	"meshup/presets/spec"
)

const savedKind = "meshup.io/plan/v1"

// savedPlan is the file of `plan --out`: the intent, its config, and digests of what it would do.
type savedPlan struct {
	Kind   string `json:"kind"`
	Intent Intent `json:"intent"`
	// File is where the config was, as the command line named it. Local charts and private files are looked for beside it.
	File     string           `json:"file"`
	Config   *record.Config   `json:"config"`
	Reviewed *change.Reviewed `json:"reviewed"`
}

// SavePlan writes an apply that has no problem to a file, from which OpenPlan can do exactly that.
func (s *Session) SavePlan(ctx context.Context, planned *Change, path string) error {
	if holding := config.FilesWithSecrets(planned.Config(), s.File); len(holding) > 0 {
		return problem.Problem{
			Object: strings.Join(holding, ", "), Cause: "has a secret written into it, and a saved plan must hold none",
			Next: "give the secret under `secretValues`, which a plan only names; " +
				"leave a repository's password to Helm's own credentials, and a gate command's to its environment",
		}
	}
	if err := refuseOtherFile(path); err != nil {
		return err
	}
	again, err := s.Plan(ctx, planned.Intent, Observer{})
	if err != nil {
		return err
	}

	saved := savedPlan{
		Kind:     savedKind,
		Intent:   planned.Intent,
		File:     filepath.ToSlash(s.File),
		Config:   planned.Config(),
		Reviewed: change.Review(planned, again),
	}
	world, err := s.connect(ctx, planned.Intent.Config)
	if err == nil {
		saved.Reviewed.Cluster, err = clusterID(ctx, world.Cluster)
	}
	if err != nil {
		return change.Clean(ctx, err)
	}
	data, _ := json.MarshalIndent(saved, "", "  ") // it holds only text and numbers
	return yamldoc.WriteText(path, append(data, '\n'))
}

// refuseOtherFile keeps a slip such as `--out meshup.yaml` from replacing anything but an earlier plan.
func refuseOtherFile(path string) error {
	present, err := yamldoc.ReadText(path)
	isReplaceable := err == nil && (len(present) == 0 || bytes.Contains(present, []byte(savedKind)))
	if isReplaceable || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return problem.Problem{Object: path, Cause: "exists, and is not a saved plan", Next: "name another file, or delete this one"}
}

// OpenPlan returns the intent of a saved plan. It needs no config file.
func OpenPlan(path string) (Intent, error) {
	data, err := yamldoc.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Intent{}, problem.Problem{Object: path, Cause: "does not exist", Next: "make it with `meshup plan --out " + path + "`"}
	} else if err != nil {
		return Intent{}, err
	}

	var saved savedPlan
	err = json.Unmarshal(data, &saved)
	whole := saved.Kind == savedKind && saved.Config != nil && saved.Reviewed != nil && saved.Intent.Applies() && saved.Intent.Undoes == nil
	if err != nil || !whole {
		return Intent{}, problem.Problem{Object: path, Cause: "is not a whole plan that this meshup saved", Next: "make it again with `meshup plan --out FILE`"}
	}
	intent := Intent{Command: spec.Apply, Flags: saved.Intent.Flags, Reviewed: saved.Reviewed}
	intent.Config, err = config.FromSavedPlan(saved.Config, filepath.FromSlash(cmp.Or(saved.File, DefaultFile)))
	return intent, err
}

// connectionLike uses the context that a saved plan's config names, if this machine's kubeconfig has it.
// A context's name is each machine's own, so what keeps a plan to its cluster is checkSameCluster.
func (s *Session) connectionLike(cfg *config.Config) kube.Connection {
	if pinned, err := s.connection(cfg); err == nil {
		return pinned
	}
	return s.Connection
}

// clusterID goes by the one namespace that lives as long as the cluster.
func clusterID(ctx context.Context, cluster *kube.Cluster) (string, error) {
	system, err := cluster.Get(ctx, object.Namespace("kube-system"))
	if system == nil {
		return "", cmp.Or[error](err, problem.Problem{Object: "cluster " + cluster.Context, Cause: "has no namespace kube-system to know it by"})
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(system.GetUID()))), nil
}

func checkSameCluster(ctx context.Context, cluster *kube.Cluster, wanted string) error {
	id, err := clusterID(ctx, cluster)
	if err == nil && id != wanted {
		return problem.Problem{
			Object: "the saved plan",
			Cause:  "was made for another cluster than " + cluster.Context,
			Next:   "name that cluster with --context",
		}
	}
	return err
}
