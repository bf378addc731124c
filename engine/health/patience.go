package health

import (
	"slices"
	"time"

	"meshup/engine/object"
)

// patience decides, from one round of statuses after another, when a wait has become pointless.
type patience struct {
	// promised reports whether some controller has been asked to make a missing object. It may be nil.
	promised func(object.Ref) bool

	began, lastProgress time.Time
	mostReady           map[object.Ref]int
	hopelessSince       map[object.Ref]time.Time
	// excused holds the headline of each subject's secondary trouble, as it stood while another subject was starting.
	excused map[object.Ref]string
}

func newPatience(now time.Time, promised func(object.Ref) bool) *patience {
	return &patience{
		promised: promised, began: now,
		mostReady: map[object.Ref]int{}, hopelessSince: map[object.Ref]time.Time{}, excused: map[object.Ref]string{},
	}
}

// weigh returns the first status whose trouble is final. Failing that, again is when one may become so, or 0.
func (p *patience) weigh(statuses []Status, now time.Time) (final *Status, again time.Duration) {
	for i, status := range statuses {
		p.noteProgress(status, now)

		othersStart := slices.ContainsFunc(statuses, func(other Status) bool { return other.Starting && other.Ref != status.Ref })
		if !p.isHopeless(status, othersStart) {
			p.forgive(status.Ref)
			continue
		}

		if p.hopelessSince[status.Ref].IsZero() {
			p.hopelessSince[status.Ref] = now
		}
		left := status.Trouble.Grace - now.Sub(p.hopelessSince[status.Ref])
		if left <= 0 {
			return &statuses[i], 0
		}
		if again == 0 || left < again {
			again = left
		}
	}
	return nil, again
}

// forgive starts a subject's grace anew.
func (p *patience) forgive(ref object.Ref) { delete(p.hopelessSince, ref) }

func (p *patience) isHopeless(status Status, othersStart bool) bool {
	trouble := status.Trouble
	switch {
	case trouble == nil:
		return false
	case trouble.Secondary && othersStart:
		p.excused[status.Ref] = trouble.Headline()
		return false
	case trouble.Missing != nil:
		isPromised := p.promised != nil && p.promised(*trouble.Missing)
		return trouble.Hopeless && !isPromised
	}
	// A crash stays excused until the kubelet has tried again, which changes its headline.
	return trouble.Hopeless && p.excused[status.Ref] != trouble.Headline()
}

func (p *patience) noteProgress(status Status, now time.Time) {
	if status.Unknown || status.WantedPods == 0 {
		return
	}
	most, seen := p.mostReady[status.Ref]
	if seen && status.ReadyPods > most {
		p.lastProgress = now
	}
	p.mostReady[status.Ref] = max(most, status.ReadyPods)
}

// isOnlySlow reports whether more time would help: an image is on its way, or a pod became ready in the second half of the wait.
func (p *patience) isOnlySlow(statuses []Status, now time.Time) bool {
	halfway := p.began.Add(now.Sub(p.began) / 2)
	return p.lastProgress.After(halfway) || slices.ContainsFunc(statuses, func(s Status) bool { return s.Pulling })
}
