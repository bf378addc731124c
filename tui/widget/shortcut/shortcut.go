// Package shortcut rewords advice for a screen. Advice names commands, since it is also printed; a screen has keys for some.
package shortcut

import "regexp"

// Keys maps a command, without "meshup", to the key that does the same.
type Keys map[string]string

var command = regexp.MustCompile("(run )?`meshup ([^`]+)`")

// Reword names the key in place of each command that has one.
func (k Keys) Reword(advice string) string {
	return command.ReplaceAllStringFunc(advice, func(found string) string {
		parts := command.FindStringSubmatch(found)
		switch key, has := k[parts[2]]; {
		case !has:
			return found
		case parts[1] != "":
			return "press " + key
		default:
			return key
		}
	})
}
