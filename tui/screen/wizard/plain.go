package wizard

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/charmbracelet/huh"

	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/presets/ops"
	"meshup/presets/ops/interview"
	"meshup/presets/spec"
	"meshup/tui/widget/nav"
)

// plainWidth keeps options whole. The terminal wraps them.
const plainWidth = 1000

// AskPlainly asks the questions line by line, for screen readers, and saves the file.
func AskPlainly(ctx context.Context, session *ops.Session, in io.Reader, out io.Writer) (nav.Exit, error) {
	questions, err := session.Interview(nil)
	if err != nil {
		return nav.Exit{}, err
	}
	done := make(chan error, 1)
	go func() { done <- askAll(ctx, session, questions, &lineReader{from: in}, out) }() // a read cannot be cancelled
	select {
	case <-ctx.Done():
		return nav.Exit{Interrupted: true}, nil
	case err = <-done:
	}
	if err == nil && questions.Imports() {
		_, err = session.ImportAndSave(ctx, questions.Context())
	} else if err == nil {
		err = questions.Config().Save()
	}
	if err != nil {
		return nav.Exit{}, err
	}
	return nav.Exit{Saved: questions.Config().Path}, nil
}

func askAll(ctx context.Context, session *ops.Session, questions *interview.Interview, in *lineReader, out io.Writer) error {
	say := func(line string) { _, _ = fmt.Fprintln(out, text.Clean(line)) }
	looked := false
	for i := 0; i < len(questions.Questions()); {
		if !looked && questions.Questions()[i].Key != interview.ContextKey {
			looked = true
			say("Looking at the cluster.")
			say(lookPlainly(ctx, session, questions))
		}
		q := questions.Questions()[i]
		say("\n" + string(q.Step) + ". " + q.Help)
		f := newField(q, q.Answer, plainWidth, huh.ThemeBase())
		if _, confirms := f.Field.(*huh.Confirm); !confirms {
			say("The answer so far: " + spoken(q))
		}
		in.enterConfirms = q.Kind == spec.Multi
		if err := f.RunAccessible(out, in); err != nil {
			return err
		}
		if in.ended {
			return problem.Problem{
				Object: "the wizard", Cause: "its input ended before the last question, so nothing was saved",
				Next: "answer every question, or run `meshup init --preset NAME`",
			}
		}
		answer := f.answer()
		if chosen, single := f.GetValue().(string); single { // accessible fields do not move their cursor
			answer = chosen
		}
		if err := questions.Answer(q.Key, answer); err != nil {
			say("Not taken: " + err.Error())
			continue
		}
		i++
	}
	return nil
}

func lookPlainly(ctx context.Context, session *ops.Session, questions *interview.Interview) string {
	questions.LearnVersions(session.MeshVersions(ctx))
	look, err := session.Look(ctx, questions.Context())
	if err != nil {
		return problem.From(err).Report()
	}
	look.Tell(questions)
	cluster, found := findings(look, questions)
	return cluster + ". " + found
}

// lineReader gives out a line at a time, since each of huh's prompts drops what it has read beyond its line.
// It also notes the end of the input, which huh takes for consent to the default.
type lineReader struct {
	from  io.Reader
	ended bool
	// enterConfirms turns an empty line into 0, which is the only way that huh ends a choice of several.
	enterConfirms bool
	// line is what is left of the line that is being read.
	line []byte
}

func (r *lineReader) Read(p []byte) (int, error) {
	if len(r.line) == 0 {
		err := r.readLine()
		r.ended = r.ended || errors.Is(err, io.EOF)
		if len(r.line) == 0 {
			return 0, err
		}
	}
	n := copy(p, r.line)
	r.line = r.line[n:]
	return n, nil
}

func (r *lineReader) readLine() error {
	next := make([]byte, 1)
	for next[0] != '\n' {
		if _, err := io.ReadFull(r.from, next); err != nil {
			return err
		}
		r.line = append(r.line, next[0])
	}
	if r.enterConfirms && len(bytes.TrimSpace(r.line)) == 0 {
		r.line = []byte("0\n")
	}
	return nil
}
