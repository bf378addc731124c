package interview

import (
	"cmp"
	"slices"
	"strings"

	"meshup/engine/yamldoc"
	"meshup/presets"
	"meshup/presets/config"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

// ContextKey is the key of the question that picks the cluster.
const ContextKey = "context"

const (
	starterKey  = "starter"
	meshKey     = "mesh"
	addonsKey   = "addons"
	moreKey     = "more"
	none        = "none"
	fromCluster = "import"
)

type scripted struct {
	spec.Question
	// owner is the key of the block that must be on, or "", and group is its title.
	owner, group string
	// silent questions take their suggestion without being asked.
	silent bool
}

// script lists every question in the order of the steps. The advanced ones come last, behind "more settings".
func (i *Interview) script() []scripted {
	all := []scripted{
		{Question: i.contextQuestion(), silent: len(i.contexts) < 2},
		{Question: i.starterQuestion()},
		{Question: platformQuestion, silent: i.found.Facts.Platform == ""},
		{Question: i.meshQuestion()},
		{Question: addonsQuestion},
	}
	for _, definition := range presets.All {
		for _, q := range definition.Questions {
			all = append(all, scripted{Question: q, owner: definition.Key, group: definition.Title})
		}
	}
	all = append(all, scripted{Question: moreQuestion})
	for _, q := range i.stackQuestions() {
		all = append(all, scripted{Question: q})
	}
	rank := func(q scripted) int {
		if q.Advanced {
			return len(spec.Steps)
		}
		return slices.Index(spec.Steps, q.Step)
	}
	slices.SortStableFunc(all, func(a, b scripted) int { return rank(a) - rank(b) })
	for n := range all {
		if all[n].Advanced {
			all[n].Step = spec.StepSettings
		}
	}
	return all
}

func (i *Interview) contextQuestion() spec.Question {
	return spec.Question{
		Key: ContextKey, Step: spec.StepCluster, Kind: spec.Select, Title: "Cluster",
		Help:    "This is a context of your kubeconfig. The saved file names it, so that it is never applied to another cluster by mistake.",
		When:    func(*spec.Survey) bool { return len(i.contexts) > 0 },
		Options: func(*spec.Survey) []spec.Option { return noting(i.contexts, i.current, "current") },
		// An existing file that names no context is pinned only if another is chosen.
		Get: func(s *spec.Survey) string {
			if i.existing {
				return cmp.Or(s.Text(ContextKey), i.current)
			}
			return s.Text(ContextKey)
		},
		Suggest: func(*spec.Survey) string { return cmp.Or(i.current, i.contexts[0]) },
	}
}

func (i *Interview) starterQuestion() spec.Question {
	return spec.Question{
		Key: starterKey, Step: spec.StepCluster, Kind: spec.Select, Title: "Start from",
		Help: "A starter fills in the answers. You can still change each one, and nothing is installed before you have seen the plan.",
		When: func(*spec.Survey) bool { return !i.existing },
		Options: func(*spec.Survey) []spec.Option {
			options := []spec.Option{{Value: none, Label: "guided", Note: "Step by step, with sound defaults"}}
			if i.importable {
				options = slices.Insert(options, 0, spec.Option{Value: fromCluster, Note: "Take over what the cluster runs, restarting nothing"})
			}
			for _, starter := range config.Starters() {
				options = append(options, spec.Option{Value: starter.Name, Note: starter.Summary})
			}
			return options
		},
		Get: spec.Always(none), Suggest: spec.Always(fromCluster),
		Set: func(s *spec.Survey, name string) (*yamldoc.Doc, error) {
			if name == fromCluster {
				return s.Doc, nil
			}
			starter, err := config.FromStarter(name, i.base.Path)
			if err != nil {
				return nil, err
			}
			if context := s.Text(ContextKey); context != "" {
				return starter.Doc.Set(yamldoc.P(ContextKey), context)
			}
			return starter.Doc, nil
		},
	}
}

var platformQuestion = spec.Question{
	Key: "platform", Step: spec.StepCluster, Kind: spec.Select, Title: "Platform",
	Help:    "Platforms keep their network plugins in different places, and some need extra objects.",
	Suggest: func(s *spec.Survey) string { return s.Facts.Platform },
	Get: func(s *spec.Survey) string {
		return strings.Replace(s.Text("platform"), "gcp", "gke", 1)
	},
	Options: func(s *spec.Survey) []spec.Option {
		platforms := noting([]string{"gke", "eks", "aks", "openshift", "k3s", "k3d", "minikube", "microk8s", "generic"}, s.Facts.Platform, "detected")
		return slices.Insert(platforms, 0, spec.Option{Value: "", Label: "automatic", Note: "detected on every run"})
	},
}

// noting makes an option of each value, with a note beside one of them.
func noting(values []string, noted, note string) []spec.Option {
	options := make([]spec.Option, len(values))
	for i, value := range values {
		options[i].Value = value
		if value == noted {
			options[i].Note = note
		}
	}
	return options
}

func definitions(keep func(spec.Definition) bool) []spec.Definition {
	return slices.DeleteFunc(slices.Clone(presets.All), func(d spec.Definition) bool { return !keep(d) })
}

func isMesh(d spec.Definition) bool  { return d.Mesh != nil }
func isAddon(d spec.Definition) bool { return strings.HasPrefix(d.Key, addonsKey+".") }

func offered(s *spec.Survey, from []spec.Definition) (options []spec.Option) {
	for _, d := range from {
		option := spec.Option{Value: d.Key, Label: d.Title, Note: d.Summary, About: d.About, Group: d.Group}
		if d.Unavailable != nil {
			option.Unavailable = d.Unavailable(s)
		}
		options = append(options, option)
	}
	return options
}

func turnedOn(s *spec.Survey, from []spec.Definition) string {
	var keys []string
	for _, d := range from {
		if s.On(d.Key) {
			keys = append(keys, d.Key)
		}
	}
	return strings.Join(keys, ",")
}

func turnOn(s *spec.Survey, from []spec.Definition, answer string) (*yamldoc.Doc, error) {
	next := *s
	for _, d := range from {
		doc, err := next.Turn(d.Key, slices.Contains(valid.Items(answer), d.Key))
		if err != nil {
			return nil, err
		}
		next.Doc = doc
	}
	return next.Doc, nil
}

func (i *Interview) meshQuestion() spec.Question {
	meshes := definitions(isMesh)
	return spec.Question{
		Key: meshKey, Step: spec.StepMesh, Kind: spec.Select, Title: "Service mesh",
		Help: "A cluster takes one mesh. Most add-ons also work without one.",
		Options: func(s *spec.Survey) []spec.Option {
			return append(offered(s, meshes), spec.Option{Value: none, Label: "None", Note: "Add-ons only"})
		},
		Get: func(s *spec.Survey) string { return cmp.Or(turnedOn(s, meshes), none) },
		Set: func(s *spec.Survey, answer string) (*yamldoc.Doc, error) { return turnOn(s, meshes, answer) },
		Suggest: func(s *spec.Survey) string {
			if starter := i.answers[starterKey]; starter != "" && starter != none {
				return cmp.Or(turnedOn(s, meshes), none)
			}
			available := slices.DeleteFunc(offered(s, meshes), func(o spec.Option) bool { return o.Unavailable != "" })
			return append(available, spec.Option{Value: none})[0].Value
		},
	}
}

var addonsQuestion = spec.Question{
	Key: addonsKey, Step: spec.StepAddons, Kind: spec.Multi, Title: "Add-ons",
	Help:    "meshup connects each add-on to the mesh and to the others.",
	When:    func(*spec.Survey) bool { return len(definitions(isAddon)) > 0 },
	Options: func(s *spec.Survey) []spec.Option { return offered(s, definitions(isAddon)) },
	Get:     func(s *spec.Survey) string { return turnedOn(s, definitions(isAddon)) },
	Set: func(s *spec.Survey, answer string) (*yamldoc.Doc, error) {
		return turnOn(s, definitions(isAddon), answer)
	},
}

var moreQuestion = spec.Question{
	Key: moreKey, Step: spec.StepSettings, Kind: spec.Bool, Title: "More settings?",
	Help: "Namespaces, a registry, node placement and other choices that most installs leave alone.",
	Get:  spec.Always(spec.No),
	Set:  func(s *spec.Survey, _ string) (*yamldoc.Doc, error) { return s.Doc, nil },
}
