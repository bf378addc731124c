package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

const (
	patience = 90 * time.Second
	// redraw is more than meshup takes to answer a key.
	redraw = 150 * time.Millisecond
)

// terminal is a program on a pseudo-terminal, and the screen that its output makes.
type terminal struct {
	program *exec.Cmd
	tty     *os.File
	err     error

	mu     sync.Mutex
	screen *vt.Emulator
}

func startTerminal(program string, args []string, s size) (t *terminal, err error) {
	t = &terminal{program: exec.Command(program, args...), screen: vt.NewEmulator(s.columns, s.rows)}
	t.program.Env = append(os.Environ(), "TERM=xterm-256color", "NO_COLOR=", "CI=", "ACCESSIBLE=")
	if t.tty, err = pty.StartWithSize(t.program, winsize(s)); err != nil {
		return nil, err
	}
	go func() { _, _ = io.Copy(t, t.tty) }()        // ends when the program does
	go func() { _, _ = io.Copy(t.tty, t.screen) }() // the emulator's answers to queries
	return t, nil
}

func winsize(s size) *pty.Winsize { return &pty.Winsize{Cols: uint16(s.columns), Rows: uint16(s.rows)} }

// Write takes the program's output.
func (t *terminal) Write(output []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen.Write(output)
}

func (t *terminal) stop() error {
	if err := t.program.Process.Signal(os.Interrupt); err != nil {
		return err
	}
	_ = t.program.Wait() // an interrupted program fails
	return t.tty.Close()
}

var namedKeys = map[string]string{
	"enter": "\r", "esc": "\x1b", "tab": "\t", "space": " ", "ctrl+s": "\x13", "up": "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D",
}

// press sends a key by its name, or else types the text.
func (t *terminal) press(name string) {
	if t.err == nil {
		_, t.err = t.tty.WriteString(cmp.Or(namedKeys[name], name))
		time.Sleep(redraw)
	}
}

func (t *terminal) resize(s size) {
	t.mu.Lock()
	t.screen.Resize(s.columns, s.rows)
	t.mu.Unlock()
	t.err = errors.Join(t.err, pty.Setsize(t.tty, winsize(s)))
	time.Sleep(2 * redraw)
}

// await returns once the screen has all the texts.
func (t *terminal) await(texts ...string) {
	for began := time.Now(); t.err == nil; time.Sleep(redraw) {
		t.mu.Lock()
		shown := t.screen.String()
		t.mu.Unlock()
		if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(shown, text) }) {
			fmt.Printf("%5.1fs for %q\n", time.Since(began).Seconds(), texts)
			time.Sleep(redraw) // the rest of that frame
			return
		}
		if time.Since(began) > patience {
			t.err = fmt.Errorf("the screen never showed %q:\n%s", texts, shown)
		}
	}
}

// cells is a copy of the screen, by rows.
func (t *terminal) cells() [][]uv.Cell {
	t.mu.Lock()
	defer t.mu.Unlock()
	rows := make([][]uv.Cell, t.screen.Height())
	for y := range rows {
		for x := range t.screen.Width() {
			rows[y] = append(rows[y], *t.screen.CellAt(x, y))
		}
	}
	return rows
}
