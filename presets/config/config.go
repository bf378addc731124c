// Package config reads meshup.yaml and turns it into components.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/validation"

	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/yamldoc"
	"meshup/presets"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

// APIVersion is the format of the config file.
const APIVersion = "meshup/v1"

const addons = "addons"

// Config is a config document and the place that its relative paths lead from. It is never changed.
type Config struct {
	Doc *yamldoc.Doc
	// Path is its file, which need not exist yet. It is "" for the copy in the cluster.
	Path string
	// Inlined holds the files that the copy in the cluster names, by their path as it writes them.
	Inlined map[string]string

	// onDisk is the file's text as last read or saved. Edited copies share it.
	onDisk *atomic.Value
	// access is what the copy in the cluster may use of the user's own files.
	access fileAccess
}

// Load reads a config file. A missing one is fs.ErrNotExist.
func Load(path string) (*Config, error) {
	doc, err := yamldoc.Read(path)
	if err != nil {
		return nil, err
	}
	if doc, err = overBases(doc, path); err != nil {
		return nil, err
	}
	loaded := fresh(doc, path)
	loaded.onDisk.Store(string(doc.Bytes()))
	return loaded, nil
}

func fresh(doc *yamldoc.Doc, path string) *Config {
	return &Config{Doc: doc, Path: path, onDisk: &atomic.Value{}}
}

// Save writes the config to its file, atomically, unless something else has
// changed the file since it was read. A copy from a cluster or a saved plan is never saved.
func (c *Config) Save() error {
	if c.Path == "" || c.onDisk == nil {
		return nil
	}
	text := string(c.Doc.Bytes())
	present, err := yamldoc.Read(c.Path)
	holdsIt := err == nil && string(present.Bytes()) == text
	if holdsIt || c.onDisk.Load() == text {
		return nil
	}

	asItWasRead := err == nil && c.onDisk.Load() == string(present.Bytes())
	if !asItWasRead && !errors.Is(err, fs.ErrNotExist) {
		return problem.Problem{
			Object: c.Path, Cause: "was changed by something else while meshup had it open, so meshup left it alone",
			Next: "start again, so that both changes are kept",
		}
	}

	if err := c.Doc.Save(c.Path); err != nil {
		return err
	}
	c.onDisk.Store(text)
	c.saveSchema()
	return nil
}

// FromRecord opens the copy that the cluster keeps.
func FromRecord(stored *record.Config) (*Config, error) {
	doc, err := yamldoc.Parse("the cluster's meshup.yaml", []byte(stored.Text))
	return &Config{Doc: doc, Inlined: stored.Files}, err
}

// FromSavedPlan opens a config that a saved plan carries, as if it were the file at path. It reads
// the environment and private files as that file would, and is never saved.
func FromSavedPlan(stored *record.Config, path string) (*Config, error) {
	doc, err := yamldoc.Parse("the saved plan's config", []byte(stored.Text))
	return &Config{Doc: doc, Path: path, Inlined: stored.Files}, err
}

// Blank is a config that asks for nothing.
func Blank(path string) *Config {
	doc, _ := yamldoc.Parse(path, []byte(header+"apiVersion: "+APIVersion+"\n"))
	return fresh(doc, path)
}

// With returns the config with another document.
func (c *Config) With(doc *yamldoc.Doc) *Config {
	edited := *c
	edited.Doc = doc
	return &edited
}

// Settings is a decoded config.
type Settings struct {
	Stack spec.Stack
	// Blocks are the presets that are on, in the order of their registration.
	Blocks []Block
}

// Block is one preset's decoded block.
type Block struct {
	spec.Definition
	Preset spec.Preset
}

// Type is the struct that a whole file decodes into. It is made from the registered presets.
func Type() reflect.Type {
	top := []reflect.StructField{{Name: "Stack", Type: reflect.TypeFor[spec.Stack](), Tag: `yaml:",inline"`}}
	var nested, last []reflect.StructField
	for i, definition := range presets.All {
		key, isAddon := strings.CutPrefix(definition.Key, addons+".")
		field := reflect.StructField{
			Name: fieldName(i), Type: reflect.TypeOf(definition.New()),
			Tag: reflect.StructTag(fmt.Sprintf(`yaml:"%s,omitempty" doc:%q`, key, definition.Title+". "+definition.Summary)),
		}
		switch {
		case isAddon:
			nested = append(nested, field)
		case definition.Mesh != nil:
			top = append(top, field)
		default:
			last = append(last, field)
		}
	}

	top = append(top, reflect.StructField{
		Name: "Addons",
		Type: reflect.StructOf(nested),
		Tag:  `yaml:"addons,omitempty" doc:"Add-ons. Each is on when its key is present."`,
	})
	return reflect.StructOf(append(top, last...))
}

func fieldName(index int) string { return fmt.Sprintf("Preset%d", index) }

// Decode reads the settings, with every fault of form at once. It needs no cluster.
func (c *Config) Decode() (*Settings, problem.List) {
	file := reflect.New(Type()).Elem()
	var blocks []Block
	var fields []reflect.Value
	for i, definition := range presets.All {
		if c.Doc.Has(yamldoc.P(definition.Key)) {
			parent := file
			if strings.HasPrefix(definition.Key, addons+".") {
				parent = file.FieldByName("Addons")
			}
			field := parent.FieldByName(fieldName(i))
			field.Set(reflect.ValueOf(definition.New()))
			blocks = append(blocks, Block{Definition: definition})
			fields = append(fields, field)
		}
	}

	problems := c.Doc.Decode(nil, file.Addr().Interface())
	settings := &Settings{Stack: file.FieldByName("Stack").Interface().(spec.Stack)}
	var mesh string
	for i, block := range blocks {
		block.Preset = fields[i].Interface().(spec.Preset)
		if !block.Preset.On() {
			continue
		}
		if block.Mesh != nil && mesh != "" {
			problems = append(problems, c.refuse(block.Key, "a cluster takes one mesh, and this file also has "+mesh, "remove one of the two"))
		} else if block.Mesh != nil {
			mesh = block.Key
		}
		settings.Blocks = append(settings.Blocks, block)
	}
	return settings, onePerKey(problems, slices.Concat(c.checkStack(settings.Stack), c.checkRollout(settings.Stack.Rollout)))
}

// onePerKey drops what the checks say of a key that could not be decoded: they saw a zero, and not what the user wrote.
func onePerKey(decoding, checks problem.List) problem.List {
	checks = slices.DeleteFunc(checks, func(check problem.Problem) bool {
		return slices.ContainsFunc(decoding, func(p problem.Problem) bool {
			return p.Object == check.Object || strings.HasPrefix(p.Object, check.Object+"[")
		})
	})
	return slices.Concat(decoding, checks)
}

func (c *Config) refuse(path, cause, next string) problem.Problem {
	return problem.Problem{At: c.Doc.At(yamldoc.P(path)), Object: yamldoc.P(path).String(), Cause: cause, Next: next}
}

func (c *Config) checkStack(stack spec.Stack) (problems problem.List) {
	if text, _ := c.Doc.Text(yamldoc.P("apiVersion")); text == "" {
		problems = append(problems, c.refuse("apiVersion", "is missing", "start the file with `apiVersion: "+APIVersion+"`"))
	}
	if err := valid.Domain(stack.Domain); err != nil {
		problems = append(problems, c.refuse("domain", err.Error(), "write a name such as example.com"))
	}
	if err := valid.Registry(stack.ImageRegistry); err != nil {
		problems = append(problems, c.refuse("imageRegistry", err.Error(), "write a host with an optional path, such as registry.example.com/mirror"))
	}

	for i, name := range stack.ImagePullSecrets {
		if err := valid.Domain(name); err != nil {
			problems = append(problems, c.refuse(fmt.Sprint("imagePullSecrets.", i), err.Error(), "give the name of a Secret"))
		}
	}
	return slices.Concat(problems, c.checkLabels("labels", stack.Labels), c.checkLabels("nodeSelector", stack.NodeSelector))
}

func (c *Config) checkLabels(section string, labels map[string]string) (problems problem.List) {
	for _, key := range c.Doc.Keys(yamldoc.P(section)) {
		faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(labels[key])...)
		if len(faults) == 0 {
			continue
		}
		at := yamldoc.P(section).Child(key)
		problems = append(problems, problem.Problem{
			At: c.Doc.At(at), Object: at.String(), Cause: "is not a valid label", Evidence: faults[:1], Next: "correct it",
		})
	}
	return problems
}
