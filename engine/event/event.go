// Package event is what a running change tells its screen, its log or a script.
package event

import (
	"time"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/traffic"
)

// Type says which of an event's fields are set.
type Type string

// The types of event.
const (
	// Progress carries a component's State, Done, Total, Message, Objects and, when it failed, Problems.
	// Warning marks a wait that has a cause other than time.
	Progress Type = "progress"
	// Log carries one line from a pod: Source and Message.
	Log Type = "log"
	// Kubernetes carries one Kubernetes event: Source, Message and Warning.
	Kubernetes Type = "event"
	// Notice carries a Message about the run as a whole, such as a wait for the lock.
	Notice Type = "notice"
)

// State is where a component stands in a run.
type State string

// The states of a component.
const (
	Waiting   State = "waiting"   // for its needs
	Running   State = "running"   // being written, or not ready yet
	Done      State = "done"      // changed, and ready
	Unchanged State = "unchanged" // nothing to write, and ready
	Failed    State = "failed"
	Blocked   State = "blocked" // not started, because something that it needs failed
	Stopped   State = "stopped" // by an interrupt or the loss of the lock
)

// Finished reports whether nothing more will happen to the component in this run.
func (s State) Finished() bool { return s != Waiting && s != Running && s != "" }

// Succeeded reports whether the component ended ready.
func (s State) Succeeded() bool { return s == Done || s == Unchanged }

// Event is one thing that happened. Its text is already masked and clean.
type Event struct {
	Time      time.Time `json:"time"`
	Type      Type      `json:"type"`
	Component string    `json:"component,omitempty"`
	State     State     `json:"state,omitempty"`
	// Done and Total count the component's objects: in place and ready, and all.
	Done    int    `json:"done,omitempty"`
	Total   int    `json:"total,omitempty"`
	Source  string `json:"source,omitempty"`
	Message string `json:"message,omitempty"`
	Warning bool   `json:"warning,omitempty"`
	// Problems holds the causes of a failure, or the warnings of a success.
	Problems problem.List  `json:"problems,omitempty"`
	Objects  []ObjectState `json:"-"`
	// Traffic is what the gate makes of a restarted workload so far.
	Traffic *traffic.Verdict `json:"traffic,omitempty"`
}

// ObjectState is how one of a component's objects is doing.
type ObjectState struct {
	Ref     object.Ref
	Ready   bool
	Message string
}

// Sink receives events, one at a time. It must not block: the run waits for it.
type Sink func(Event)

// Outcome is how a component ended.
type Outcome struct {
	Name     string        `json:"name"`
	State    State         `json:"state"`
	Message  string        `json:"message,omitempty"`
	Problems problem.List  `json:"problems,omitempty"`
	Took     time.Duration `json:"-"`
	// Traffic is the gate's verdict on a restarted workload, with the figures from before and after.
	Traffic *traffic.Verdict `json:"traffic,omitempty"`
	// JudgedAgain marks a workload that is Done with no restart: an earlier run restarted it, and this one has seen it pass.
	JudgedAgain bool `json:"judgedAgain,omitempty"`
}

// Symbol is the state in one character, so that no state is told by colour alone.
func (s State) Symbol() string {
	return map[State]string{Waiting: "·", Running: "›", Done: "✓", Unchanged: "=", Failed: "✗", Blocked: "⊘", Stopped: "■"}[s]
}

// String is the event as a line of a log, without its time.
func (e Event) String() string {
	switch e.Type {
	case Progress:
		return e.State.Symbol() + " " + e.Component + ": " + e.Message
	case Notice:
		return e.Message
	}
	return "  " + e.Component + " " + string(e.Type) + " " + e.Source + ": " + e.Message
}
