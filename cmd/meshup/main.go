// Command meshup installs, upgrades and watches a service mesh and its add-ons.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"
	"k8s.io/klog/v2"

	"meshup/engine/problem"
	"meshup/engine/text"
)

// version is set when building.
var version = "dev"

const (
	exitFailure     = 1
	exitChanges     = 2
	exitInterrupted = 130
)

// exitCode ends the command with a code when all has been said already.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

func main() {
	// Libraries log to the terminal, and Helm's warnings can quote values.
	slog.SetDefault(slog.New(slog.DiscardHandler))
	log.SetOutput(io.Discard)
	klog.SetSlogLogger(slog.Default())

	ctx, interrupt := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // or a reader that goes away would end a change halfway
	go func() {
		<-signals
		interrupt() // the first stops cleanly
		<-signals
		os.Exit(exitInterrupted)
	}()

	onTerminal := term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb"
	os.Exit(run(ctx, os.Args[1:], streams{in: os.Stdin, out: os.Stdout, err: os.Stderr, terminal: onTerminal}))
}

type streams struct {
	in       io.Reader
	out, err io.Writer
	terminal bool
}

// run is the one place where errors become exit codes.
func run(ctx context.Context, args []string, streams streams) int {
	out := &checkedWriter{Writer: streams.out}
	streams.out = out
	a := &app{streams: streams}
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	code, decided := errors.AsType[exitCode](err)
	if lost := out.failure(); lost != nil && (err == nil || code == exitChanges) {
		err, decided = lost, false
	}
	if decided {
		return int(code)
	}

	switch {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	}

	problems := problem.From(err).Map(text.Clean)
	if outputAskedFor(cmd, args) == "json" {
		a.encode(failure{Type: "error", Problems: problems})
	}
	a.warn("%s", problems.Report())
	return exitFailure
}

// failure is what `-o json` prints for a command that could not do its work.
type failure struct {
	Type     string       `json:"type"`
	Problems problem.List `json:"problems"`
}

// checkedWriter keeps the first error in writing the output.
type checkedWriter struct {
	io.Writer
	err error
}

func (w *checkedWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	w.err = cmp.Or(w.err, err)
	return n, err
}

// failure says that the output is not whole. A reader that stopped reading, as head does, has all that it wanted.
func (w *checkedWriter) failure() error {
	if w.err == nil || errors.Is(w.err, syscall.EPIPE) {
		return nil
	}
	return problem.Problem{Object: "standard output", Cause: "is not complete: " + w.err.Error(), Next: "make room for it, or send it elsewhere"}
}
