package textview

import (
	"meshup/engine/text"
	"meshup/presets/ops"
)

// Checks has a line for each check of a plan, with its result.
func Checks(checks []ops.Check) (lines Text) {
	for _, check := range checks {
		switch {
		case check.Errors > 0:
			lines.Noted(Marked, "✗ "+check.Title, text.Count(check.Errors, "problem"))
		case check.Warnings > 0:
			lines.Noted(Marked, "! "+check.Title, text.Count(check.Warnings, "warning"))
		case check.Skipped != "":
			lines.Noted(Marked, "? "+check.Title, "not checked: "+check.Skipped)
		default:
			lines.Noted(Marked, "✓ "+check.Title, "")
		}
	}
	return lines
}
