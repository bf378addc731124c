package interview

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"meshup/engine/yamldoc"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

// stackQuestions are about the top-level settings.
func (i *Interview) stackQuestions() []spec.Question {
	platform := platformQuestion
	platform.Key, platform.Advanced, platform.Suggest = "platform/undetected", true, nil
	platform.When = func(s *spec.Survey) bool { return s.Facts.Platform == "" }
	platform.Set = func(s *spec.Survey, answer string) (*yamldoc.Doc, error) { return write(platformQuestion, s, answer) }
	return []spec.Question{
		platform,
		{Key: "domain", Advanced: true, Title: "Domain", Help: "For links between dashboards, such as jaeger.example.com.", Validate: spec.Requires(valid.Domain)},
		{Key: "imageRegistry", Advanced: true, Title: "Image registry", Help: "Takes the place of every image's host; the path stays.", Validate: spec.Requires(valid.Registry)},
		{
			Key: "imagePullSecrets", Advanced: true, Kind: spec.List, Title: "Pull secrets",
			Help: "Names of Secrets that you create in each namespace.", Validate: func(s *spec.Survey, answer string) (err error) {
				for _, name := range valid.Items(answer) {
					err = errors.Join(err, valid.Domain(name))
				}
				return err
			},
		},
		labelsQuestion("nodeSelector", "Node selector", "Keeps every pod but DaemonSets on nodes with these labels: key=value, …"),
		labelsQuestion("labels", "Labels", "For every object and pod: key=value, …"),
	}
}

func labelsQuestion(key, title, help string) spec.Question {
	return spec.Question{
		Key: key, Advanced: true, Title: title, Help: help,
		Get: func(s *spec.Survey) string {
			set := map[string]string{}
			_ = s.Doc.Decode(yamldoc.P(key), &set) // loading the config reports a bad value
			var pairs []string
			for _, name := range slices.Sorted(maps.Keys(set)) {
				pairs = append(pairs, name+"="+set[name])
			}
			return strings.Join(pairs, ",")
		},
		Set: func(s *spec.Survey, answer string) (*yamldoc.Doc, error) {
			set, err := labels.ConvertSelectorToLabelsMap(answer)
			if err != nil {
				return nil, errors.New("write valid labels as key=value, separated by commas")
			}
			if len(set) == 0 {
				return s.Doc.Delete(yamldoc.P(key))
			}
			return s.Doc.Set(yamldoc.P(key), map[string]string(set))
		},
	}
}
