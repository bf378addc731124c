package tui

import (
	"io"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/kube"
	"meshup/tui/widget/nav"
)

// sizeSignal says that Bubble Tea has measured the terminal, as it does each time that it takes it.
// It does so in the background, and would race with a loan that began sooner.
type sizeSignal chan struct{}

func (s sizeSignal) note(_ tea.Model, msg tea.Msg) tea.Msg {
	if _, isSize := msg.(tea.WindowSizeMsg); isSize {
		select {
		case s <- struct{}{}:
		default:
		}
	}
	return msg
}

// lendTerminal has the screens step aside while a kubeconfig's credential plugin runs, so that its prompt can be read and answered.
func lendTerminal(program *tea.Program, measured sizeSignal) (stop func()) {
	ended := make(chan struct{})
	stopLending := kube.LendTerminal(func() func() {
		select {
		case <-measured:
		case <-ended:
		}

		loan := loan{begun: make(chan struct{}), over: make(chan struct{})}
		program.Send(nav.Then(func() tea.Cmd {
			return tea.Exec(loan, func(error) tea.Msg { return tea.EnableMouseCellMotion() }) // Bubble Tea does not take the mouse back by itself
		}))
		select {
		case <-loan.begun:
		case <-ended:
		}
		return func() { close(loan.over) }
	})
	return func() {
		stopLending()
		close(ended)
	}
}

// loan is a tea.ExecCommand that runs nothing. It keeps the terminal free until the plugin, which client-go runs, has ended.
type loan struct{ begun, over chan struct{} }

func (l loan) Run() error {
	close(l.begun)
	<-l.over
	return nil
}

func (loan) SetStdin(io.Reader)  {}
func (loan) SetStdout(io.Writer) {}
func (loan) SetStderr(io.Writer) {}
