package spec

import (
	"slices"
	"strconv"
	"strings"

	"meshup/engine/kube"
	"meshup/engine/yamldoc"
)

// Step is a page of the wizard.
type Step string

// The steps, in order.
const (
	StepCluster    Step = "Cluster"
	StepMesh       Step = "Mesh"
	StepRevisions  Step = "Revisions"
	StepExtensions Step = "Extensions"
	StepAddons     Step = "Add-ons"
	StepSettings   Step = "Settings"
)

// Steps lists the steps in order.
var Steps = []Step{StepCluster, StepMesh, StepRevisions, StepExtensions, StepAddons, StepSettings}

// Kind is how a question is asked, and how its answer, always a string, is stored.
type Kind int

// The kinds.
const (
	Text   Kind = iota // a string
	Number             // an integer
	List               // strings, separated by commas
	Select             // one option's value
	Multi              // options' values, separated by commas
	Bool               // Yes or No, stored as a boolean
	Toggle             // Yes or No, stored as the presence of the block at Key
)

// The answers to Bool and Toggle.
const (
	Yes = "true"
	No  = "false"
)

// Question is data: a screen turns it into a field, and its answer into an edit of the config.
type Question struct {
	// Key is the full dotted path of the setting. With Get and Set it only has to be unique.
	Key  string
	Step Step
	// Help says in a line what the question is for.
	Title, Help string
	Kind        Kind
	// Advanced questions wait behind "more settings".
	Advanced bool
	// Default is what leaving the key out means, so that answer is not written.
	Default string

	// The rest are optional. Suggest is the answer to offer for a block that the wizard has just added.
	Suggest  func(*Survey) string
	Options  func(*Survey) []Option
	When     func(*Survey) bool
	Validate func(s *Survey, answer string) error
	// Get and Set take the place of reading and writing at Key.
	Get func(*Survey) string
	Set func(s *Survey, answer string) (*yamldoc.Doc, error)
}

// Option is one choice.
type Option struct {
	Value string
	// Label is Value when empty. Note stands beside it.
	Label, Note string
	// Unavailable says why it cannot be chosen, if it cannot.
	Unavailable string
}

// Survey is what a question may go by. Until the cluster and the repositories
// have answered, it holds only Doc.
type Survey struct {
	// Doc is the config with the answers so far.
	Doc   *yamldoc.Doc
	Facts kube.Facts
	// Serves reports whether the cluster has a kind. It is never nil.
	Serves func(group, kind string) bool
	// Versions holds what the repositories list, newest first, by catalogue key.
	Versions map[string][]string
}

// Text returns the scalar at a full dotted path, or "".
func (s *Survey) Text(path string) string {
	text, _ := s.Doc.Text(yamldoc.P(path))
	return text
}

// On reports whether the block at a full dotted path is present and not turned off.
func (s *Survey) On(path string) bool {
	enabled := true
	_ = s.Doc.Decode(yamldoc.P(path).Child("enabled"), &enabled) // loading the config reports a bad value
	return s.Doc.Has(yamldoc.P(path)) && enabled
}

// Turn switches the block at a full dotted path on or off. A block that has
// settings is kept, with `enabled: false`.
func (s *Survey) Turn(path string, on bool) (*yamldoc.Doc, error) {
	at := yamldoc.P(path)
	switch {
	case on == s.On(path):
		return s.Doc, nil
	case on && s.Doc.Has(at):
		return s.Doc.Delete(at.Child("enabled"))
	case on:
		return s.Doc.Set(at, struct{}{})
	case len(s.Doc.Keys(at)) > 0:
		return s.Doc.Set(at.Child("enabled"), false)
	}
	return s.Doc.Delete(at)
}

// VersionOptions offers a chart's versions: the newest patch of each minor that
// the repository lists, the tested ones, and current.
func (s *Survey) VersionOptions(listingKey, current string) []Option {
	listing := Catalogue()[listingKey]
	versions := slices.Clone(listing.Tested)
	if listed := s.Versions[listingKey]; len(listed) > 0 {
		newest := slices.CompactFunc(slices.Clone(listed), func(a, b string) bool { return Minor(a) == Minor(b) })
		versions = slices.DeleteFunc(versions, func(v string) bool { return !slices.Contains(listed, v) })
		versions = append(versions, newest[:min(len(newest), 8)]...)
	}
	if current != "" {
		versions = append(versions, current)
	}
	slices.SortStableFunc(versions, func(a, b string) int { return Compare(b, a) })
	var options []Option
	for _, version := range slices.Compact(versions) {
		var notes []string
		if supported, fits := listing.Support(version, s.Facts.Version); !fits {
			notes = append(notes, "not supported on "+s.Facts.Minor())
		} else if supported != "" {
			notes = append(notes, "Kubernetes "+supported)
		}
		if !slices.Contains(listing.Tested, version) {
			notes = append(notes, "untested")
		}
		options = append(options, Option{Value: version, Note: strings.Join(notes, ", ")})
	}
	return options
}

// SuggestVersion picks the catalogue's default if it is on offer and fits the cluster, else the newest that does.
func (s *Survey) SuggestVersion(listingKey string) string {
	listing, options := Catalogue()[listingKey], s.VersionOptions(listingKey, "")
	fitting := slices.DeleteFunc(slices.Clone(options), func(o Option) bool {
		_, fits := listing.Support(o.Value, s.Facts.Version)
		return !fits
	})
	if len(fitting) == 0 {
		fitting = options
	}
	if slices.ContainsFunc(fitting, func(o Option) bool { return o.Value == listing.DefaultVersion() }) {
		return listing.DefaultVersion()
	}
	return fitting[0].Value
}

// Choices makes the Options of a question whose choices are fixed.
func Choices(options ...Option) func(*Survey) []Option {
	return func(*Survey) []Option { return options }
}

// Always makes a Suggest that does not depend on the survey.
func Always(answer string) func(*Survey) string { return func(*Survey) string { return answer } }

// Answer writes a boolean as Yes or No.
func Answer(yes bool) string { return strconv.FormatBool(yes) }

// Items splits the answer of a List or Multi.
func Items(answer string) []string {
	return strings.FieldsFunc(answer, func(r rune) bool { return r == ',' || r == ' ' })
}

// VersionQuestion asks, among the further settings, for an add-on's chart version.
func VersionQuestion(key, title, listing string) Question {
	return Question{
		Key: key + ".version", Step: StepSettings, Kind: Select, Advanced: true, Title: title + " version",
		Help: "The chart's version.",
		Options: func(s *Survey) []Option {
			return append([]Option{{Label: "Not pinned", Note: "The installed one, else " + Catalogue()[listing].DefaultVersion()}}, s.VersionOptions(listing, s.Text(key+".version"))...)
		},
	}
}

// NamespaceQuestion asks, among the further settings, for an add-on's namespace.
func NamespaceQuestion(key, title, listing string) Question {
	return Question{
		Key: key + ".namespace", Step: StepSettings, Kind: Text, Advanced: true, Title: title + " namespace",
		Help: "Created if missing.", Default: Catalogue()[listing].Namespace, Validate: ValidName,
	}
}

// ServiceTypes are the options of a question on how a Service is reached.
var ServiceTypes = Choices(
	Option{Value: "ClusterIP", Note: "From inside the cluster only"},
	Option{Value: "NodePort", Note: "On a port of every node"},
	Option{Value: "LoadBalancer", Note: "On an address of its own, public on most clouds"},
)
