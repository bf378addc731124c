// Package noquery keeps Bubble Tea v1 from asking the terminal for its background colour.
//
// Bubble Tea asks in its init function, so in every command. That swallows keys typed ahead,
// and waits five seconds on a terminal that stays silent. It does not ask a dumb terminal, so
// TERM says so for that moment. Go initialises this package first only because it imports nothing but os.
package noquery

import "os"

var term, wasSet = os.LookupEnv("TERM")

func init() { _ = os.Setenv("TERM", "dumb") }

// Restore puts TERM back. Call it from the init function of a package that imports Bubble Tea.
func Restore() {
	if wasSet {
		_ = os.Setenv("TERM", term)
	} else {
		_ = os.Unsetenv("TERM")
	}
}
