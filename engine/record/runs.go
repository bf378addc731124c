package record

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/kube"
	"meshup/engine/object"
)

// KeptRuns is how many runs the history holds.
const KeptRuns = 20

const (
	// Each run is a Secret of its own, since a config may hold what its user wrote into it, and may be large.
	runPrefix = "meshup-run-"
	runLabel  = "meshup.io/run"
	runKey    = "run.json.gz"
	// largestRun bounds what a run may unpack to.
	largestRun = 16 << 20
)

// Run is one command that wrote to the cluster.
type Run struct {
	Format int `json:"format"`
	ID     int `json:"id"`
	// Who is the user as the API server knows them.
	Who     string    `json:"who"`
	Started time.Time `json:"started"`
	// Command is the command line, after "meshup". Kind is the command that carried it out, which for an undo is another.
	Command string  `json:"command"`
	Kind    string  `json:"kind,omitempty"`
	Outcome Outcome `json:"outcome"`
	// Before and After are the stored config on either side of the run. Either may be nil.
	Before *Config `json:"before,omitempty"`
	After  *Config `json:"after,omitempty"`
	// Installed names the components that the run was to add.
	Installed []string `json:"installed,omitempty"`
	// Revisions has, for each installed component that the run was to write, its release's revision before that.
	Revisions map[string]int `json:"revisions,omitempty"`
}

// Outcome is how a run ended.
type Outcome string

// The outcomes. A run is stored as Unfinished before its first write, and stays so if it is killed.
const (
	Unfinished Outcome = "unfinished"
	Done       Outcome = "done"
	Failed     Outcome = "failed"
	RolledBack Outcome = "failed, rolled back"
	Stopped    Outcome = "stopped"
)

// RunRef names the Secret of a run.
func RunRef(id int) object.Ref { return object.Secret(Namespace, runPrefix+strconv.Itoa(id)) }

// IsRun reports whether an object is one of the history's.
func IsRun(ref object.Ref) bool {
	return ref.Kind == "Secret" && ref.Namespace == Namespace && strings.HasPrefix(ref.Name, runPrefix)
}

// Object is the run as it is stored.
func (r *Run) Object() object.Object {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_ = json.NewEncoder(writer).Encode(r) // it writes text to a buffer
	_ = writer.Close()
	stored := object.New(RunRef(r.ID), map[string]any{"data": map[string][]byte{runKey: packed.Bytes()}})
	object.SetLabel(stored, runLabel, strconv.Itoa(r.ID))
	return stored
}

// RunIDs lists the runs that the history holds, oldest first, without reading them.
func RunIDs(ctx context.Context, cluster *kube.Cluster) (ids []int, err error) {
	secrets := cluster.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(Namespace)
	var found *metav1.PartialObjectMetadataList
	err = kube.Retry(ctx, func() (err error) {
		found, err = secrets.List(ctx, metav1.ListOptions{LabelSelector: runLabel})
		return err
	})
	if err != nil {
		return nil, kube.Explain("list", "the history", err)
	}
	for _, secret := range found.Items {
		if id, err := strconv.Atoi(secret.Labels[runLabel]); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, nil
}

// ReadRuns returns the history, oldest first.
func ReadRuns(ctx context.Context, cluster kube.Reader) (runs []Run, err error) {
	found, err := cluster.List(ctx, "v1", "Secret", Namespace, runLabel)
	if err != nil {
		return nil, err
	}
	for _, stored := range found {
		secret, err := object.As[corev1.Secret](stored)
		if err != nil {
			return nil, err
		}
		var run Run
		if err := decode(object.RefOf(stored), unpack(secret.Data[runKey]), &run, &run.Format); err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(a.ID, b.ID) })
	return runs, nil
}

// unpack returns what it can. What is damaged then fails to decode.
func unpack(packed []byte) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil
	}
	data, _ := io.ReadAll(io.LimitReader(reader, largestRun))
	return data
}
