package apply

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/text"
)

// progress counts a step's objects, and emits an event whenever the picture changes.
type progress struct {
	masker *text.Masker
	emit   event.Sink

	mu       sync.Mutex
	last     event.Event
	objects  []event.ObjectState
	index    map[string]int
	troubles map[string]problem.Problem
	// notes are the warnings that no later health check takes back. So are serverWarnings, which the API server gave for each object.
	notes          problem.List
	serverWarnings map[object.Ref][]string
}

func newProgress(step *plan.Step, masker *text.Masker, emit event.Sink) *progress {
	p := &progress{masker: masker, emit: emit, index: map[string]int{}, troubles: map[string]problem.Problem{}}
	p.serverWarnings = map[object.Ref][]string{}
	p.last = event.Event{Type: event.Progress, Component: step.Name}
	for _, change := range step.All() {
		if change.Op.Writes() || change.Wanted != nil && change.Ref.Kind != "Namespace" {
			p.add(change.Ref)
		}
	}
	for _, hook := range step.Hooks() {
		p.add(object.RefOf(hook))
	}
	return p
}

func (p *progress) add(ref object.Ref) {
	if _, listed := p.index[ref.Key()]; !listed {
		p.index[ref.Key()] = len(p.objects)
		p.objects = append(p.objects, event.ObjectState{Ref: ref, Message: "pending"})
	}
}

func (p *progress) say(state event.State, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.publish(state, message, false)
}

// mark notes how one object is doing, and makes that the row's message if there is one.
func (p *progress) mark(ref object.Ref, ready bool, note, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	changed := p.set(ref, ready, note)
	if message != "" {
		p.publish(event.Running, message, changed)
	}
}

// note keeps a warning for the step's end.
func (p *progress) note(warning problem.Problem) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notes = append(p.notes, warning)
}

func (p *progress) noteServerWarning(ref object.Ref, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.serverWarnings[ref] = append(p.serverWarnings[ref], message)
}

// observe takes in a round of health checks. The row tells of the object in the most trouble.
func (p *progress) observe(statuses []health.Status) {
	p.mu.Lock()
	defer p.mu.Unlock()
	changed, message, troubled := false, "", false
	for _, status := range statuses {
		if status.Unknown {
			continue
		}
		changed = p.set(status.Ref, status.Ready, status.Message) || changed
		delete(p.troubles, status.Ref.Key())
		if status.Ready && status.Trouble != nil {
			p.troubles[status.Ref.Key()] = status.Trouble.Problem
		}
		if !status.Ready && (message == "" || status.Trouble != nil && !troubled) {
			message, troubled = status.Summary(), status.Trouble != nil
		}
	}

	if message != "" {
		p.publishWaiting(message, troubled, changed)
	}
}

// warn says why the step waits, when that is more than time.
func (p *progress) warn(message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.publishWaiting(message, true, false)
}

// publishWaiting says what the step waits for. Only this one event is marked as a warning.
func (p *progress) publishWaiting(message string, warning, changed bool) {
	p.last.Warning = warning
	p.publish(event.Running, message, changed)
	p.last.Warning = false
}

func (p *progress) set(ref object.Ref, ready bool, note string) (changed bool) {
	i, listed := p.index[ref.Key()]
	if !listed {
		return false
	}
	state := event.ObjectState{Ref: ref, Ready: ready, Message: text.Line(p.masker.Safe(note))}
	changed, p.objects[i] = p.objects[i] != state, state
	return changed
}

func (p *progress) publish(state event.State, message string, changed bool) {
	message = text.Line(p.masker.Safe(message))
	if !changed && state == p.last.State && message == p.last.Message {
		return
	}
	p.last.Time, p.last.State, p.last.Message = time.Now(), state, message
	p.last.Objects = slices.Clone(p.objects)
	p.last.Total = len(p.objects)
	p.last.Done = 0
	for _, o := range p.objects {
		if o.Ready || state.Succeeded() {
			p.last.Done++
		}
	}
	p.emit(p.last)
}

func (p *progress) finish(state event.State, message string, problems problem.List) event.Event {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last.Problems = problems.Map(p.masker.Safe)
	p.publish(state, message, true)
	return p.last
}

func (p *progress) lastMessage() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last.Message
}

func (p *progress) warnings() (warnings problem.List) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, o := range p.objects {
		if warning, ok := p.troubles[o.Ref.Key()]; ok {
			warnings = append(warnings, warning)
		}
	}

	notes := slices.Clone(p.notes)
	for ref, messages := range p.serverWarnings {
		notes = append(notes, serverWarning(ref, messages))
	}
	slices.SortFunc(notes, func(a, b problem.Problem) int { return strings.Compare(a.Headline(), b.Headline()) })
	return append(warnings, notes...).Unique()
}

// serverWarning is one warning for an object, however many the API server had.
func serverWarning(ref object.Ref, messages []string) problem.Problem {
	messages = slices.Compact(slices.Sorted(slices.Values(messages)))
	return problem.Problem{
		Warning: true, Object: ref.String(), Cause: "the API server warns: " + messages[0], Evidence: problem.Some(messages[1:]),
		Next: "if a value or patch of yours produces it, correct that; otherwise it is the chart's own, and needs nothing from you",
	}
}

// summary says what a finished step amounts to, such as "1 Deployment ready, 15 CRDs".
func (p *progress) summary() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	counts := map[string]int{}
	for _, o := range p.objects {
		counts[o.Ref.Kind]++
	}

	var parts []string
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		if counts[kind] > 0 {
			parts = append(parts, text.Count(counts[kind], kind)+" ready")
		}
	}

	if counts[object.KindCRD] > 0 {
		parts = append(parts, text.Count(counts[object.KindCRD], "CRD"))
	}
	if len(parts) == 0 {
		return fmt.Sprintf("%s in place", text.Count(len(p.objects), "object"))
	}
	return strings.Join(parts, ", ")
}
