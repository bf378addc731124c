// Package edit opens a component's values in the user's editor.
package edit

import (
	"bytes"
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
	"meshup/engine/text"
	"meshup/engine/yamldoc"
	"meshup/presets/ops"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/theme"
)

// ErrUnchanged says that the editor saved nothing new.
var ErrUnchanged = errors.New("the values are as they were")

const hint = `# These are the Helm values that %s has now. Change or add any, then save and close to plan again.
# Only what you change goes into your config. To drop a value that meshup sets, set it to null.
`

// Values remembers what was last typed, so that an edit that is refused can be mended. It is ready when zero.
type Values struct{ drafts map[subject]string }

type subject struct {
	change    *ops.Change
	component string
}

// Open runs the editor, and then calls done with the intent that has the new values, or with why there is none.
func (v *Values) Open(change *ops.Change, component string, done func(ops.Intent, error) tea.Cmd) tea.Cmd {
	current, defaults, editable := change.Values(component)
	if !editable {
		return done(change.Intent, fmt.Errorf("%s takes no values", component))
	}
	offered := fmt.Sprintf(hint, text.Line(component)) + current + commented(defaults)
	path, err := writeTemp(cmp.Or(v.drafts[subject{change, component}], offered))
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
				intent, err = v.take(subject{change, component}, string(saved))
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
		return theme.Dim.Render("Your config is as it was.")
	}
	return frame.Refusal(err)
}

func (v *Values) take(of subject, edited string) (ops.Intent, error) {
	if v.drafts == nil {
		v.drafts = map[subject]string{}
	}
	v.drafts[of] = edited
	intent, err := of.change.WithValues(of.component, []byte(edited))
	switch {
	case err != nil:
		return intent, fmt.Errorf("%s. Press e to go back to your text", problem.From(err)[0].Headline())
	case bytes.Equal(intent.Config.Doc.Bytes(), of.change.Intent.Config.Doc.Bytes()):
		return intent, ErrUnchanged
	}
	return intent, nil
}

func commented(defaults string) string {
	if defaults == "" {
		return ""
	}
	return "\n# The chart's defaults follow. To change one, copy it above.\n#\n# " + strings.ReplaceAll(strings.TrimSpace(defaults), "\n", "\n# ") + "\n"
}

// writeTemp makes a file that only the user can read.
func writeTemp(content string) (string, error) {
	file, err := os.CreateTemp("", "meshup-values-*.yaml")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
	}
	return file.Name(), err
}
