// Package prometheus installs kube-prometheus-stack, or offers a Prometheus that
// the cluster has, and makes it scrape and chart the mesh.
package prometheus

import (
	"errors"
	"regexp"
	"strconv"

	"meshup/engine/yamldoc"
	"meshup/presets/kit"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

const (
	key   = "addons.prometheus"
	name  = "prometheus"
	title = "Prometheus"
	group = "monitoring.coreos.com"
)

// Definition registers Prometheus.
var Definition = spec.Definition{
	Key: key, Title: title, Summary: "Metrics, alerts and Grafana, with a mesh dashboard.", Group: "Observability",
	About:     "It collects the proxies' metrics with no further setup. Kiali draws its graph from them.",
	New:       func() spec.Preset { return &Settings{} },
	Questions: questions, Findings: findings, Import: spec.ImportAddon(name, chartName),
	Found: kit.CRDsFound("Prometheus' CRDs", group, "Prometheus"),
	Describe: func(s *spec.Survey) []string {
		if installs(s) {
			return []string{"Prometheus and Grafana"}
		}
		return []string{"Your own Prometheus"}
	},
}

// Settings is the `addons.prometheus` block.
type Settings struct {
	spec.Chart    `yaml:",inline"`
	URL           string            `yaml:"url,omitempty" doc:"A Prometheus that pods can already reach. It is used, and none is installed."`
	Retention     string            `yaml:"retention,omitempty" doc:"How long samples are kept, such as 15d."`
	Storage       Storage           `yaml:"storage,omitempty" doc:"A volume for the samples. Without one, they go when the pod does."`
	MonitorLabels map[string]string `yaml:"monitorLabels,omitempty" doc:"Labels for the mesh's monitors, for a Prometheus that selects them by label."`
}

// Storage is Prometheus' volume.
type Storage struct {
	Size         string `yaml:"size,omitempty" doc:"The volume's size, such as 50Gi."`
	StorageClass string `yaml:"storageClass,omitempty" doc:"The volume's StorageClass; the cluster's default when left out."`
}

func hasOperator(s *spec.Survey) bool { return s.Serves(group, "Prometheus") }
func installs(s *spec.Survey) bool    { return s.Text(key+".url") == "" }

// urlQuestion comes up front where the cluster seems to have a Prometheus, and otherwise among the further settings.
func urlQuestion() []spec.Question {
	upFront := spec.Question{
		Key: key + ".url", Step: spec.StepAddons, Kind: spec.Text, Title: "Existing Prometheus",
		Help: "Its URL inside the cluster. Leave it empty to install one.", Validate: spec.Requires(valid.URL), When: hasOperator,
	}
	later := upFront
	later.Key, later.Step, later.Advanced = upFront.Key+"/undetected", spec.StepSettings, true
	later.When = func(s *spec.Survey) bool { return !hasOperator(s) }
	later.Get = func(s *spec.Survey) string { return s.Text(upFront.Key) }
	later.Set = setURL
	return []spec.Question{upFront, later}
}

func setURL(s *spec.Survey, answer string) (*yamldoc.Doc, error) {
	if answer == "" {
		return s.Doc.Delete(yamldoc.P(key + ".url"))
	}
	return s.Doc.Set(yamldoc.P(key+".url"), answer)
}

var questions = append(urlQuestion(), whileInstalling(
	kit.VersionQuestion(key, title, name),
	kit.NamespaceQuestion(key, title, name),
	spec.Question{
		Key: key + ".retention", Step: spec.StepSettings, Kind: spec.Text, Advanced: true, Default: "10d", Title: "Metrics retention",
		Help: "How long samples are kept.", Validate: spec.Requires(validRetention),
	},
	spec.Question{
		Key: key + ".storage.size", Step: spec.StepSettings, Kind: spec.Text, Advanced: true, Title: "Metrics volume",
		Help: "Its size, such as 50Gi. With none, samples go when the pod does.", Validate: spec.Requires(valid.Size),
	},
)...)

func whileInstalling(questions ...spec.Question) []spec.Question {
	for i := range questions {
		questions[i].When = installs
	}
	return questions
}

var retention = regexp.MustCompile(`^(\d+y)?(\d+w)?(\d+d)?(\d+h)?(\d+m)?(\d+s)?$`)

func validRetention(answer string) error {
	if !retention.MatchString(answer) {
		return errors.New(strconv.Quote(answer) + " is not a time such as 15d")
	}
	return nil
}
