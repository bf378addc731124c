package spec

import (
	"strconv"

	"meshup/engine/yamldoc"
)

// Step is a page of the wizard.
type Step string

// The steps, in order.
const (
	StepCluster  Step = "Cluster"
	StepMesh     Step = "Mesh"
	StepVersion  Step = "Version"
	StepFeatures Step = "Features"
	StepApps     Step = "Your apps"
	StepAddons   Step = "Add-ons"
	StepSettings Step = "Settings"
)

// Steps lists the steps in order.
var Steps = []Step{StepCluster, StepMesh, StepVersion, StepFeatures, StepApps, StepAddons, StepSettings}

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
	// About explains it at more length, for someone who is new to the subject. Optional.
	About string
	// Empty says what an empty answer means, where that is not "none". Optional.
	Empty string
	Kind  Kind
	// Advanced questions are listed under Settings.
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
	// About explains it at more length, and Group is the heading that it stands under. Both are optional.
	About, Group string
	// Unavailable says why it cannot be chosen, if it cannot.
	Unavailable string
}

// Choices makes the Options of a question whose choices are fixed.
func Choices(options ...Option) func(*Survey) []Option {
	return func(*Survey) []Option { return options }
}

// Always makes a Suggest that does not depend on the survey.
func Always(answer string) func(*Survey) string { return func(*Survey) string { return answer } }

// Answer writes a boolean as Yes or No.
func Answer(yes bool) string { return strconv.FormatBool(yes) }
