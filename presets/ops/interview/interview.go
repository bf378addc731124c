// Package interview is the wizard without its screen: which questions apply, and
// the config that the answers so far give.
package interview

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"meshup/engine/kube"
	"meshup/engine/yamldoc"
	"meshup/presets"
	"meshup/presets/config"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

// Interview replays its answers onto the config that it began with, so an answer
// survives even while an earlier one keeps it from applying. It does no I/O, and
// is for one goroutine.
type Interview struct {
	base     *config.Config
	existing bool
	contexts []string
	current  string
	found    spec.Survey
	answers  map[string]string
	// importable is true when the cluster has an installation to make the config from.
	importable bool
	imports    bool
	// listsSettings is true when the advanced questions are listed without asking first.
	listsSettings bool

	asked  []Asked
	result *config.Config
}

// Asked is a question that applies, as it stands with the answers before it.
type Asked struct {
	Key         string
	Step        spec.Step
	Title, Help string
	// About and Empty are as in spec.Question. Group is the title of the mesh or add-on that the question is about, or "".
	About, Empty, Group string
	Kind                spec.Kind
	Options             []spec.Option
	// Answer is the user's, else the file's, else the suggested one.
	Answer string
	// Offered is the answer that stands until the user gives another.
	Offered string
	// Validate says why an answer cannot be taken.
	Validate func(answer string) error
}

// Changed reports whether the user's answer is not the one that they were offered.
func (a Asked) Changed() bool { return a.Answer != a.Offered }

// New begins an interview that edits base. existing says that base is the user's
// own file, whose choices stand; contexts and current come from the kubeconfig.
func New(base *config.Config, existing bool, contexts []string, current string) *Interview {
	i := &Interview{base: base, existing: existing, contexts: contexts, current: current, answers: map[string]string{}}
	i.found.Serves = func(string, string) bool { return false }
	i.replay()
	return i
}

// Learn takes in what the cluster said. importable says that it has a mesh, or anything of meshup's.
func (i *Interview) Learn(facts kube.Facts, serves func(group, kind string) bool, importable bool) {
	i.found.Facts, i.found.Serves, i.importable = facts, serves, importable
	i.replay()
}

// ListSettings has Questions include every advanced one, in place of the question whether to ask them.
func (i *Interview) ListSettings() {
	i.listsSettings = true
	i.replay()
}

// LearnVersions takes in what the repositories list, by catalogue key.
func (i *Interview) LearnVersions(versions map[string][]string) {
	i.found.Versions = versions
	i.replay()
}

// Questions returns those that apply, in order. Any answer may change the list after its own question.
func (i *Interview) Questions() []Asked { return i.asked }

// Config is the config with every answer, given or suggested.
func (i *Interview) Config() *config.Config { return i.result }

// Existing reports whether it edits the user's own file.
func (i *Interview) Existing() bool { return i.existing }

// Imports reports whether the config is to be made from the cluster. No question follows that answer.
func (i *Interview) Imports() bool { return i.imports }

// Context is the chosen kubeconfig context, or "".
func (i *Interview) Context() string { return i.survey(i.result.Doc).Text(ContextKey) }

// Answer records an answer, or says why it cannot be taken.
func (i *Interview) Answer(key, answer string) error {
	index := slices.IndexFunc(i.asked, func(q Asked) bool { return q.Key == key })
	if index < 0 {
		return fmt.Errorf("the question %s does not apply", key)
	}
	answer = strings.TrimSpace(answer)
	if err := i.asked[index].Validate(answer); err != nil {
		return err
	}
	i.answers[key] = answer
	i.replay()
	return nil
}

// Stack describes what the answers add up to, a line each. Details are indented.
func (i *Interview) Stack() (lines []string) {
	survey := i.survey(i.result.Doc)
	for _, definition := range presets.All {
		switch {
		case !survey.On(definition.Key):
		case definition.Describe != nil:
			lines = append(lines, definition.Describe(survey)...)
		default:
			lines = append(lines, definition.Title)
		}
	}
	return lines
}

// Found lists what the cluster already has of meshes and add-ons.
func (i *Interview) Found() (found []string) {
	for _, definition := range presets.All {
		if definition.Found != nil {
			if what := definition.Found(i.survey(i.result.Doc)); what != "" {
				found = append(found, what)
			}
		}
	}
	return found
}

func (i *Interview) survey(doc *yamldoc.Doc) *spec.Survey {
	survey := i.found
	survey.Doc = doc
	return &survey
}

func (i *Interview) replay() {
	doc, start := i.base.Doc, i.base.Doc
	i.asked, i.imports = nil, false
	for _, q := range i.script() {
		survey := i.survey(doc)
		ownerIsOn := q.owner == "" || survey.On(q.owner)
		applies := ownerIsOn && (q.When == nil || q.When(survey))
		if !applies {
			continue
		}
		asked := Asked{Key: q.Key, Step: q.Step, Title: q.Title, Help: q.Help, About: q.About, Empty: q.Empty, Group: q.group, Kind: q.Kind}
		asked.Answer = read(q.Question, survey)
		if q.Options != nil {
			asked.Options = q.Options(survey)
		}
		stored := asked.Answer
		asked.Validate = func(answer string) error {
			return validate(q.Question, survey, asked.Options, stored, strings.TrimSpace(answer))
		}
		if q.Suggest != nil && i.isOpen(q, start, asked) {
			if suggested := q.Suggest(survey); asked.Validate(suggested) == nil {
				asked.Answer = suggested
			}
		}
		given, answered := i.answers[q.Key]
		if q.Kind == spec.Multi {
			asked.Answer, given = i.stillApplying(q.Question, asked.Options, asked.Answer), i.stillApplying(q.Question, asked.Options, given)
		}
		asked.Offered = asked.Answer
		if answered && asked.Validate(given) == nil {
			asked.Answer = given
		}
		if asked.Answer != stored {
			doc, _ = write(q.Question, survey, asked.Answer) // Validate has tried the same edit
		}
		if q.Key == starterKey {
			start = doc
		}
		if i.isAsked(q) {
			i.asked = append(i.asked, asked)
		}
		i.imports = q.Key == starterKey && asked.Answer == fromCluster
		if i.imports {
			break
		}
	}
	i.result = i.base.With(doc)
}

// isOpen reports whether the config that the questions start from leaves a question to its suggestion.
func (i *Interview) isOpen(q scripted, start *yamldoc.Doc, stored Asked) bool {
	if q.owner == "" {
		return !i.existing
	}
	if spec.IsOn(start, q.owner) {
		return false
	}

	// A block that was turned off has kept its settings for this moment.
	hasSettings := slices.ContainsFunc(start.Keys(yamldoc.P(q.owner)), func(key string) bool { return key != "enabled" })
	return !hasSettings || stored.Validate(stored.Answer) != nil
}

func (i *Interview) isAsked(q scripted) bool {
	if i.listsSettings {
		return !q.silent && q.Key != moreKey
	}
	return !q.silent && (!q.Advanced || i.answers[moreKey] == spec.Yes)
}

// stillApplying drops from an answer the choices that an earlier answer has ruled out, such as Kiali once Istio is off.
// One that the user's own file has in spite of that stays.
func (i *Interview) stillApplying(q spec.Question, options []spec.Option, answer string) string {
	isRuledOut := func(options []spec.Option, value string) bool {
		return slices.ContainsFunc(options, func(o spec.Option) bool { return o.Value == value && o.Unavailable != "" })
	}
	base := i.survey(i.base.Doc)
	return strings.Join(slices.DeleteFunc(valid.Items(answer), func(value string) bool {
		fileInsists := slices.Contains(valid.Items(read(q, base)), value) && isRuledOut(q.Options(base), value)
		return isRuledOut(options, value) && !fileInsists
	}), ",")
}

func read(q spec.Question, s *spec.Survey) string {
	path := yamldoc.P(q.Key)
	switch {
	case q.Get != nil:
		return q.Get(s)
	case q.Kind == spec.Toggle:
		return spec.Answer(s.On(q.Key))
	case q.Kind == spec.Bool:
		value := q.Default == spec.Yes
		_ = s.Doc.Decode(path, &value) // loading the config reports a bad value
		return spec.Answer(value)
	case q.Kind == spec.List || q.Kind == spec.Multi:
		items := valid.Items(q.Default)
		_ = s.Doc.Decode(path, &items)
		return strings.Join(items, ",")
	}
	return cmp.Or(s.Text(q.Key), q.Default)
}

func write(q spec.Question, s *spec.Survey, answer string) (*yamldoc.Doc, error) {
	path := yamldoc.P(q.Key)
	isDefault := answer == q.Default || q.Kind == spec.Bool && answer == cmp.Or(q.Default, spec.No)
	switch {
	case q.Set != nil:
		return q.Set(s, answer)
	case q.Kind == spec.Toggle:
		return s.Turn(q.Key, answer == spec.Yes)
	case answer == "" || isDefault:
		return s.Doc.Delete(path)
	case q.Kind == spec.Bool:
		return s.Doc.Set(path, answer == spec.Yes)
	case q.Kind == spec.List || q.Kind == spec.Multi:
		return s.Doc.Set(path, inFileOrder(s.Doc, path, valid.Items(answer)))
	case q.Kind == spec.Number:
		number, err := strconv.Atoi(answer)
		if err != nil {
			return nil, errors.New("give a whole number")
		}
		return s.Doc.Set(path, number)
	}
	return s.Doc.Set(path, answer)
}

// inFileOrder leaves the items that stay in their order, and puts new ones last. An answer's own order means nothing.
func inFileOrder(doc *yamldoc.Doc, path yamldoc.Path, wanted []string) []string {
	var items []string
	_ = doc.Decode(path, &items) // loading the config reports a bad value
	items = slices.DeleteFunc(items, func(item string) bool { return !slices.Contains(wanted, item) })
	for _, item := range wanted {
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

func validate(q spec.Question, s *spec.Survey, options []spec.Option, stored, answer string) error {
	var chosen []string
	switch q.Kind {
	case spec.Select:
		chosen = []string{answer}
	case spec.Multi:
		chosen = valid.Items(answer)
	}
	for _, value := range chosen {
		index := slices.IndexFunc(options, func(o spec.Option) bool { return o.Value == value })
		if index < 0 {
			return fmt.Errorf("%q is not on offer", value)
		}
		if option := options[index]; option.Unavailable != "" {
			return fmt.Errorf("%s: %s", cmp.Or(option.Label, option.Value), option.Unavailable)
		}
	}
	if answer != stored {
		if _, err := write(q, s, answer); err != nil {
			return err
		}
	}
	if q.Validate != nil {
		return q.Validate(s, answer)
	}
	return nil
}
