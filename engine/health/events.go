package health

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/watch"
)

func (c *checker) events(about metav1.Object, reasons ...string) []*corev1.Event {
	return list(c, watch.Events, about.GetNamespace(), func(e *corev1.Event) bool {
		return e.InvolvedObject.UID == about.GetUID() && slices.Contains(reasons, e.Reason)
	})
}

func (c *checker) lastEvent(about metav1.Object, reasons ...string) *corev1.Event {
	events := c.events(about, reasons...)
	if len(events) == 0 {
		return nil
	}
	return slices.MaxFunc(events, func(a, b *corev1.Event) int { return EventTime(a).Compare(EventTime(b)) })
}

// EventTime is when a Kubernetes event last happened, whichever API wrote it.
func EventTime(e *corev1.Event) time.Time {
	if e.Series != nil {
		return e.Series.LastObservedTime.Time
	}
	return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
}

// occurrences counts the repeats that Kubernetes folds into one event.
func occurrences(e *corev1.Event) int {
	if e.Series != nil {
		return int(e.Series.Count)
	}
	return max(1, int(e.Count))
}

// span is the time from the first of some events to the last.
func span(events []*corev1.Event) time.Duration {
	var moments []time.Time
	for _, e := range events {
		moments = append(moments, cmp.Or(e.FirstTimestamp.Time, e.EventTime.Time, EventTime(e)), EventTime(e))
	}
	return slices.MaxFunc(moments, time.Time.Compare).Sub(slices.MinFunc(moments, time.Time.Compare))
}
