package canary

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"meshup/presets/spec"
	"meshup/tui/widget/dialog"
	"meshup/tui/widget/keys"
	"meshup/tui/widget/nav"
)

// setting is one of those that say how restarts go. It holds for the steps that are taken from this screen, and is not saved.
type setting struct {
	name, value string
	// action is its title in the list of actions.
	action string
	change func()
}

// followStep makes the settings those of the step that stands, so that its key finishes it as it was begun.
// The user's own come back afterwards: downtime that was allowed for one step is not allowed for the next.
func (s *Screen) followStep() {
	step := s.env.Live.Picture.Step
	switch {
	case step == nil && s.standing != "":
		s.flags = s.setAside
		s.standing = ""
	case step != nil && step.Resume != s.standing:
		if s.standing == "" {
			s.setAside = s.flags
		}
		s.flags = step.Flags
		s.standing = step.Resume
	}
}

func (s *Screen) batchSize() int { return cmp.Or(s.flags.BatchSize, s.configured.Size()) }

func (s *Screen) soak() time.Duration { return ptr.Deref(s.flags.Soak, s.configured.Soak) }

func (s *Screen) gate() spec.GateKind { return cmp.Or(s.flags.Gate, spec.ByTraffic) }

func (s *Screen) settingRows() []setting {
	downtime := "not allowed"
	if s.flags.AllowDowntime {
		downtime = "allowed"
	}
	return []setting{
		{"Batch size", fmt.Sprint(s.batchSize(), " at a time"), "Set the batch size", s.askBatchSize},
		{"Soak", s.soak().String(), "Set how long each batch soaks", s.askSoak},
		{"Gate", string(s.gate()), "Switch the gate between traffic and readiness", s.switchGate},
		{"Downtime", downtime, "Allow downtime, or forbid it", func() { s.flags.AllowDowntime = !s.flags.AllowDowntime }},
	}
}

func (s *Screen) settingActions() (actions []keys.Action) {
	for _, row := range s.settingRows() {
		actions = append(actions, keys.Do(keys.None, row.action, row.change))
	}
	return actions
}

// limits says in a sentence what the gate lets through.
func (s *Screen) limits() string {
	if s.gate() == spec.ByReadiness {
		return "A batch passes once its pods are ready. Its traffic is not looked at."
	}
	limits := s.configured.Gate.Limits()
	return fmt.Sprintf("A workload fails if its errors rise by more than %g%% of its requests, or its latency by more than %g%%.",
		limits.ErrorPoints, limits.LatencyPercent)
}

func (s *Screen) switchGate() {
	if s.gate() == spec.ByTraffic {
		s.flags.Gate = spec.ByReadiness
	} else {
		s.flags.Gate = spec.ByTraffic
	}
}

func (s *Screen) askBatchSize() {
	said := fmt.Sprintf("How many workloads restart at once? It is %d now.", s.batchSize())
	s.env.Go(nav.Ask{Dialog: dialog.NewPrompt("Batch size", said, "", func(answer string) error {
		size, err := strconv.Atoi(strings.TrimSpace(answer))
		if err != nil || size < 1 {
			return errors.New("give a whole number, 1 or more")
		}
		s.flags.BatchSize = size
		return nil
	})})
}

func (s *Screen) askSoak() {
	said := fmt.Sprintf("How long must a batch stay healthy before the next begins? It is %s now.", s.soak())
	s.env.Go(nav.Ask{Dialog: dialog.NewPrompt("Soak", said, "", func(answer string) error {
		soak, err := time.ParseDuration(strings.TrimSpace(answer))
		if err != nil || soak < 0 {
			return errors.New("give a time such as 30s or 2m, or 0")
		}
		s.flags.Soak = &soak
		return nil
	})})
}
