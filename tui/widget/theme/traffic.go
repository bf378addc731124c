package theme

import (
	"fmt"

	"meshup/engine/traffic"
)

// Rate writes requests a second.
func Rate(perSecond float64) string {
	if perSecond > 0 && perSecond < 10 {
		return fmt.Sprintf("%.1f", perSecond)
	}
	return fmt.Sprintf("%.0f", perSecond)
}

// Errors writes the share of errors, in a colour once it is worth a look.
func Errors(m traffic.Measure) string {
	switch share := percent(m.ErrorPercent) + "%"; {
	case m.PerSecond == 0:
		return ""
	case m.ErrorPercent >= 5:
		return Bad.Render(share)
	default:
		return share
	}
}

// Latency writes the 90th percentile.
func Latency(m traffic.Measure) string {
	if m.Percentile90 == 0 {
		return ""
	}
	return fmt.Sprintf("%g ms", m.Percentile90)
}

// Compared writes the errors and the latency before a restart and after it.
func Compared(f traffic.Figures) (errors, latency string) {
	if f.After.PerSecond == 0 {
		return Errors(f.Before), Latency(f.Before)
	}
	errors = Dim.Render(percent(f.Before.ErrorPercent)+" → ") + Errors(f.After)
	if f.Before.Percentile90 > 0 && f.After.Percentile90 > 0 {
		latency = Dim.Render(fmt.Sprintf("%g → ", f.Before.Percentile90)) + Latency(f.After)
	}
	return errors, latency
}

func percent(share float64) string {
	if share >= 10 {
		return fmt.Sprintf("%.0f", share)
	}
	return fmt.Sprintf("%.1f", share)
}
