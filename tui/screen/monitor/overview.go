package monitor

import (
	"fmt"
	"time"

	"meshup/engine/text"
	"meshup/presets/ops/monitor"
	"meshup/tui/widget/shortcut"
	"meshup/tui/widget/textview"
)

// overview is what the rows cannot say, the most urgent first: findings with their remedy, missing
// rights, the run under way, rollouts and certificates.
func overview(p *monitor.Picture, keys shortcut.Keys) []textview.Line {
	page := textview.Problems(p.Findings.Map(keys.Reword))
	say := func(kind textview.Kind, format string, args ...any) {
		page = append(page, textview.Lines(kind, fmt.Sprintf(format, args...))...)
	}
	heading := func(title string) {
		if len(page) > 1 {
			page = append(page, textview.Line{})
		}
		say(textview.Heading, "%s", title)
	}
	if len(p.Findings)+len(p.Forbidden) == 0 && !p.Partial {
		say(textview.Good, "✓ Nothing needs attention.")
	}
	if len(p.Forbidden) > 0 {
		heading("Missing rights: ask to list and watch")
		for _, kind := range p.Forbidden {
			say(textview.Warn, "  %s", kind)
		}
	}
	if p.Lock != nil {
		heading("Being changed")
		say(textview.Plain, "  %s holds the lock", p.Lock)
	}
	if len(p.Rollouts) > 0 {
		heading("Rolling")
		for _, rollout := range p.Rollouts {
			page = append(page, textview.Line{Text: "  " + text.Line(rollout.String()), Note: rollout.Message})
		}
	}
	if len(p.Certificates) > 0 {
		heading("Certificates")
	}
	for _, c := range p.Certificates {
		note := fmt.Sprintf("until %s, %s", c.NotAfter.Format(time.DateOnly), c.Left(time.Now()))
		if c.RenewedBy != "" {
			note += ", renewed by " + text.Line(c.RenewedBy)
		}
		page = append(page, textview.Line{Text: "  " + c.Name, Note: note})
	}
	return page
}
