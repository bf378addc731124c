// Package record is what meshup remembers in the cluster: an inventory that
// holds nothing secret, and the last applied config.
package record

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/component"
	"meshup/engine/diff"
	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/traffic"
)

// Namespace holds meshup's records and its lock.
const Namespace = "meshup-system"

// Format is the version of both records. A meshup reads its own and every earlier one.
const Format = 1

// Where the records are.
var (
	InventoryRef = object.ConfigMap(Namespace, "meshup-inventory")
	ConfigRef    = object.Secret(Namespace, "meshup-config")
)

const (
	inventoryKey = "inventory.json"
	configKey    = "config.json"
)

// Inventory lists what meshup installed. It is written before the components
// are, so that a run that is killed leaves nothing unlisted.
type Inventory struct {
	Format     int     `json:"format"`
	Components []Entry `json:"components"`
	// Step is the step of several phases that is under way, if any.
	Step *Step `json:"step,omitempty"`
	// Unproven are the workloads that were restarted and have yet to pass. The next run judges them again.
	Unproven []Unproven `json:"unproven,omitempty"`
	// Remembered is what presets must remember, or show without reading a Secret. Keys start with the preset's.
	Remembered map[string]string `json:"facts,omitempty"`
}

// Entry is enough to watch a component, and to remove it, without its config.
type Entry struct {
	Name    string   `json:"name"`
	Owner   string   `json:"owner"`
	Version string   `json:"version,omitempty"`
	Needs   []string `json:"needs,omitempty"`
	// Release and Namespace are empty for a component without a release.
	Release   string `json:"release,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Chart     string `json:"chart,omitempty"`

	Namespaces []component.Namespace `json:"namespaces,omitempty"`
	// Kept are the objects that outlive the component: CRDs, volumes, keys.
	Kept     []object.Ref     `json:"kept,omitempty"`
	Subjects []health.Subject `json:"subjects,omitempty"`
	NotDrift []diff.Field     `json:"notDrift,omitempty"`
	// Unfinished is true from the start of a change to the component until one succeeds.
	Unfinished bool `json:"unfinished,omitempty"`
	// Removed marks a component of which only what it keeps is left.
	Removed bool `json:"removed,omitempty"`
}

// Active reports whether removing the component would do anything, data aside.
func (e Entry) Active() bool {
	return e.Release != "" || slices.ContainsFunc(e.Namespaces, func(n component.Namespace) bool { return n.Users && len(n.Labels)+len(n.Annotations) > 0 })
}

// Step is a change of several phases. While it stands, only the same command, or a rollback, may write.
type Step struct {
	// Command is what resumes it, such as "canary promote".
	Command string `json:"command"`
	// Args are what the command has to be given again.
	Args []string `json:"args,omitempty"`
	// Options are those that it was last run with.
	Options Options `json:"options,omitzero"`
	// Phase is the preset's own name for how far it has got.
	Phase   string    `json:"phase,omitempty"`
	From    string    `json:"from,omitempty"`
	To      string    `json:"to,omitempty"`
	By      string    `json:"by"`
	Started time.Time `json:"started"`
	// Undoing is the command of the step that failed, when this one is its way back, taken unasked.
	Undoing string `json:"undoing,omitempty"`
}

// Unproven is a workload whose restart has yet to pass.
type Unproven struct {
	object.Ref
	// Before is its traffic from before the restart, if that was read.
	Before *traffic.Baseline `json:"before,omitempty"`
}

// Title is the command and its arguments.
func (s *Step) Title() string { return strings.Join(append([]string{s.Command}, s.Args...), " ") }

// Resume is the command line that finishes the step, after "meshup".
func (s *Step) Resume() string { return s.Options.After(s.Title()) }

// Entry finds a component that is installed.
func (i *Inventory) Entry(name string) (Entry, bool) {
	index := slices.IndexFunc(i.Components, func(e Entry) bool { return e.Name == name && !e.Removed })
	if index < 0 {
		return Entry{}, false
	}
	return i.Components[index], true
}

// Installed returns the components that have not been removed.
func (i *Inventory) Installed() []Entry {
	return slices.DeleteFunc(slices.Clone(i.Components), func(e Entry) bool { return e.Removed })
}

// InOrder is Installed with each component after its needs, and each block's together.
func (i *Inventory) InOrder() (entries []Entry) {
	installed := i.Installed()
	first := func(e Entry) int {
		return slices.IndexFunc(i.Components, func(other Entry) bool { return other.Owner == e.Owner })
	}
	slices.SortStableFunc(installed, func(a, b Entry) int { return first(a) - first(b) })
	var components []component.Component
	for _, e := range installed {
		components = append(components, component.Component{Name: e.Name, Needs: e.Needs})
	}
	sorted, _ := component.Sort(components) // a need that has been removed is no obstacle
	for _, c := range sorted {
		entry, _ := i.Entry(c.Name)
		entries = append(entries, entry)
	}
	return entries
}

// Config is the last applied config file, with the files that it names.
type Config struct {
	Format int    `json:"format"`
	Text   string `json:"text"`
	// Files are keyed by their path as the config writes it. Secret values and keys are never among them.
	Files map[string]string `json:"files,omitempty"`
}

// ReadInventory returns an empty inventory for a cluster that meshup has not written to.
func ReadInventory(ctx context.Context, cluster kube.Reader) (*Inventory, error) {
	found, err := cluster.Get(ctx, InventoryRef)
	if found == nil {
		return &Inventory{Format: Format}, err
	}
	configMap, err := object.As[corev1.ConfigMap](found)
	if err != nil {
		return nil, err
	}
	return ParseInventory(configMap)
}

// ParseInventory reads the inventory from its ConfigMap.
func ParseInventory(configMap *corev1.ConfigMap) (*Inventory, error) {
	inventory := &Inventory{}
	return inventory, decode(InventoryRef, []byte(configMap.Data[inventoryKey]), inventory, &inventory.Format)
}

// ReadConfig returns nil when no config has been applied.
func ReadConfig(ctx context.Context, cluster kube.Reader) (*Config, error) {
	found, err := cluster.Get(ctx, ConfigRef)
	if found == nil {
		return nil, err
	}
	secret, err := object.As[corev1.Secret](found)
	if err != nil {
		return nil, err
	}
	config := &Config{}
	return config, decode(ConfigRef, secret.Data[configKey], config, &config.Format)
}

func decode(ref object.Ref, data []byte, into any, format *int) error {
	err := json.Unmarshal(data, into)
	switch {
	case *format > Format:
		return problem.Problem{Object: ref.String(), Cause: fmt.Sprintf("was written by a newer meshup (format %d)", *format), Next: "upgrade meshup"}
	case err != nil:
		return problem.Problem{Object: ref.String(), Cause: "cannot be read: " + err.Error(), Next: "delete it and run `meshup apply`, which writes it anew"}
	}
	return nil
}

// Object is the inventory as it is stored.
func (i *Inventory) Object() object.Object {
	data, _ := json.Marshal(i)
	return object.New(InventoryRef, map[string]any{"data": map[string]string{inventoryKey: string(data)}})
}

// Object is the config as it is stored.
func (c *Config) Object() object.Object {
	data, _ := json.Marshal(c)
	return object.New(ConfigRef, map[string]any{"data": map[string][]byte{configKey: data}})
}

// Save stores one of the records. Hold the lock.
func Save(ctx context.Context, cluster *kube.Cluster, record object.Object) error {
	ref := object.RefOf(record)
	client, _ := cluster.Resource(ref)
	return kube.Explain("store", ref.String(), kube.Retry(ctx, func() error {
		_, err := client.Apply(ctx, ref.Name, record, metav1.ApplyOptions{FieldManager: "meshup", Force: true})
		return err
	}))
}
