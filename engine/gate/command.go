package gate

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/engine/values"
)

// Command is the user's own check of a batch. It runs with no shell, and passes by exiting 0.
type Command struct {
	Args []string
	// Dir is where it runs, and what a relative path in its name starts from.
	Dir string
}

// name masks the program's own word too, since a whole command line may have been written there.
func (c Command) name() string { return "gate command " + values.MaskWords(c.Args[0])[0] }

// Check refuses a program that could not be started, which would otherwise fail a batch that has already restarted.
func (c Command) Check() problem.List {
	program := c.Args[0]
	if onPath := filepath.Base(program) == program; !onPath && !filepath.IsAbs(program) {
		dir, _ := filepath.Abs(c.Dir) // without a working directory, the look-up fails too
		program = filepath.Join(dir, program)
	}
	if _, err := exec.LookPath(program); err == nil {
		return nil
	}
	return problem.List{{
		Object: c.name(), Cause: "cannot be run: it is missing, or not executable",
		Next: "name a program on your PATH or a path from the config's folder, with each argument as an item of its own: [./smoke.sh, --quick]",
	}}
}

const (
	// shownOutput is how much of the end of a command's output is evidence.
	shownOutput = 2 << 10
	// keptOutput is far more, since what gives a secret away may come well before it, as a private key's first line does.
	keptOutput = 64 << 10
)

// Run adds variables, each written NAME=value, to meshup's own environment.
// Its error hides the known secrets, those that the command was given, and whatever in its output looks like one.
func (c Command) Run(ctx context.Context, variables []string, known *text.Masker) error {
	output := &tail{}
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = append(os.Environ(), variables...)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.WaitDelay = time.Second // for a child that it leaves holding its output
	cancelWithChildren(cmd)

	err := cmd.Run()
	if err == nil || cmd.ProcessState != nil && cmd.ProcessState.Success() {
		return nil
	}

	printed := known.Safe(string(output.kept))
	found := &text.Masker{}
	found.Add(slices.Concat(c.secretArgs(), values.SecretsInEnvironment(cmd.Env), values.SecretsInOutput(printed))...)
	failed := problem.Problem{
		Object: c.name(),
		Cause:  "failed: " + found.Mask(err.Error()),
		Next:   "fix what it found, or the command under rollout.gate",
	}
	if ctx.Err() != nil {
		failed.Cause = "did not end in time"
		failed.Next = "make it quicker, or give it longer with --timeout"
	}
	failed.Evidence = lastLines(found.Mask(printed))
	return failed
}

func (c Command) secretArgs() []string {
	secrets := values.SecretsInOutput(strings.Join(c.Args, "\n"))
	for i, shown := range values.MaskWords(c.Args...) {
		if shown != c.Args[i] {
			secrets = append(secrets, c.Args[i])
		}
	}
	return secrets
}

// lastLines takes text that is masked already: a secret that has been cut in two can no longer be found.
func lastLines(masked string) []string {
	end := masked[max(0, len(masked)-shownOutput):]
	end = strings.TrimSpace(strings.ToValidUTF8(end, ""))
	if end == "" {
		return nil
	}
	return strings.Split(end, "\n")
}

type tail struct{ kept []byte }

func (t *tail) Write(data []byte) (int, error) {
	t.kept = append(t.kept, data...)
	t.kept = t.kept[max(0, len(t.kept)-keptOutput):]
	return len(data), nil
}
