// Package edit opens a component's values in the user's editor.
package edit

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/problem"
	"meshup/engine/yamldoc"
	"meshup/presets/ops"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/theme"
)

// ErrUnchanged says that the editor saved nothing new.
var ErrUnchanged = errors.New("the values are as they were")

// hintPrefix marks meshup's own lines in the file, which stay out of the config.
const hintPrefix = "#: "

// Values remembers what was last typed for each component, so that an edit that is refused can be mended. It is ready when zero.
type Values struct{ drafts map[string]string }

// Open runs the editor, and then calls done with the intent that has the new values, or with why there is none.
func (v *Values) Open(change *ops.Change, component string, done func(ops.Intent, error) tea.Cmd) tea.Cmd {
	current, editable := change.Values(component)
	if !editable {
		return done(change.Intent, fmt.Errorf("%s takes no values", component))
	}
	hint := fmt.Sprintf("%sYour Helm values for %s. They go over meshup's own.\n%[1]sSave and close to plan again.\n", hintPrefix, component)
	path, err := writeTemp(hint + cmp.Or(v.drafts[component], current))
	if err != nil {
		return done(change.Intent, err)
	}
	editor, command := editorCommand(path)
	return tea.ExecProcess(command, func(failure error) tea.Msg {
		saved, err := yamldoc.ReadText(path)
		_ = os.Remove(path)
		return nav.Then(func() tea.Cmd {
			intent := change.Intent
			if err == nil {
				intent, err = v.take(change, component, current, withoutHints(string(saved)))
			}
			if failure != nil {
				intent, err = change.Intent, problem.Problem{Object: "editor " + editor, Cause: failure.Error(), Next: "set EDITOR to one that works"}
			}
			return tea.Batch(tea.EnableMouseCellMotion, done(intent, err)) // Bubble Tea does not take the mouse back by itself
		})
	})
}

func editorCommand(path string) (editor string, command *exec.Cmd) {
	editor = cmp.Or(os.Getenv("EDITOR"), os.Getenv("VISUAL"))
	if runtime.GOOS == "windows" {
		editor = cmp.Or(editor, "notepad")
		return editor, exec.Command("cmd", slices.Concat([]string{"/C"}, strings.Fields(editor), []string{path})...)
	}
	// As for git and kubectl, the variable is a shell command. The path stays an argument.
	editor = cmp.Or(editor, "vi")
	return editor, exec.Command("/bin/sh", "-c", editor+` "$1"`, "sh", path)
}

// Message says why Open gave no new intent.
func Message(err error) string {
	if errors.Is(err, ErrUnchanged) {
		return theme.Dim.Render("The values are as they were.")
	}
	return frame.Refusal(err)
}

func (v *Values) take(change *ops.Change, component, current, edited string) (ops.Intent, error) {
	if edited == current {
		delete(v.drafts, component) // or it would hide what the file says once that is read again
		return change.Intent, ErrUnchanged
	}
	if v.drafts == nil {
		v.drafts = map[string]string{}
	}
	v.drafts[component] = edited
	intent, err := change.WithValues(component, []byte(edited))
	if err != nil {
		return intent, fmt.Errorf("not taken, e reopens your text: %s", problem.From(err)[0].Headline())
	}
	return intent, nil
}

func withoutHints(text string) string {
	for strings.HasPrefix(text, hintPrefix) {
		_, text, _ = strings.Cut(text, "\n")
	}
	return text
}

// writeTemp makes a file that only the user can read.
func writeTemp(text string) (string, error) {
	file, err := os.CreateTemp("", "meshup-values-*.yaml")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
	}
	return file.Name(), err
}
