package kit

import (
	"errors"

	"meshup/presets/catalogue"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

// VersionQuestion asks, among the further settings, for an add-on's chart version.
func VersionQuestion(key, title, listing string) spec.Question {
	return spec.Question{
		Key: key + ".version", Step: spec.StepSettings, Kind: spec.Select, Advanced: true, Title: title + " version",
		Help: "The chart's version.",
		Options: func(s *spec.Survey) []spec.Option {
			return append([]spec.Option{{
				Label: "not pinned",
				Note:  "The installed one, else " + catalogue.All()[listing].DefaultVersion(),
			}}, s.VersionOptions(listing, s.Text(key+".version"))...)
		},
	}
}

// NamespaceQuestion asks, among the further settings, for an add-on's namespace.
func NamespaceQuestion(key, title, listing string) spec.Question {
	return spec.Question{
		Key: key + ".namespace", Step: spec.StepSettings, Kind: spec.Text, Advanced: true, Title: title + " namespace",
		Help: "Created if missing.", Default: catalogue.All()[listing].Namespace, Validate: spec.Requires(valid.Name),
	}
}

// ServiceTypes are the options of a question on how a Service is reached.
var ServiceTypes = spec.Choices(
	spec.Option{Value: "ClusterIP", Note: "From inside the cluster only"},
	spec.Option{Value: "NodePort", Note: "On a port of every node"},
	spec.Option{Value: "LoadBalancer", Note: "On an address of its own, public on most clouds"},
)

// CRDsFound makes a Definition's Found, which says what once the cluster serves a kind.
func CRDsFound(what, group, kind string) func(*spec.Survey) string {
	return func(s *spec.Survey) string {
		if s.Serves(group, kind) {
			return what
		}
		return ""
	}
}

// FileQuestion asks, among the further settings, for a file that is needed once the one at the key first is named.
func FileQuestion(key, first, title, help string) spec.Question {
	return spec.Question{
		Key: key, Advanced: true, Title: title, Help: help,
		When: func(s *spec.Survey) bool { return s.Text(first) != "" },
		Validate: func(_ *spec.Survey, answer string) error {
			if answer == "" {
				return errors.New("give the file's path, relative to the config")
			}
			return nil
		},
	}
}
