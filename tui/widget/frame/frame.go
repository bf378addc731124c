// Package frame draws what every screen has: the header, the footer and any dialog over it.
package frame

import (
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/x/ansi"

	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/presets/ops"
	"meshup/tui/widget/keys"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/theme"
)

// Page is what a screen shows.
type Page struct {
	// Cluster may hold only a context, or nothing, until it has answered.
	Cluster ops.Cluster
	// Corner ends the header's first line, and Status is its second.
	Corner, Status string
	// Board draws the Panels.
	Board  *panel.Board
	Panels panel.Box
	// Message stands above the keys.
	Message string
}

// HeaderHeight is the number of lines above the panels.
const HeaderHeight = 2

// maxMessageLines keeps a message from crowding out the panels.
const maxMessageLines = 3

// Refusal is the Message of something that could not be done.
func Refusal(err error) string {
	return theme.Bad.Render("✗ " + text.Line(problem.From(err)[0].Headline()))
}

// Render draws a page in exactly height lines of at most width cells, with a footer as the last.
func Render(page Page, footer func(width int) string, simulated bool, width, height int) []string {
	var below []string
	if page.Message != "" {
		for _, part := range layout.WrapStyled(page.Message, width-2, maxMessageLines) {
			below = append(below, " "+part)
		}
	}
	body := page.Board.View(page.Panels, width, max(height-HeaderHeight-len(below)-1, 0))
	below = append(below, " "+footer(width-1)) // after the panels, which say where the focus can go
	lines := layout.Height(slices.Concat([]string{header(page, simulated, width-1), " " + page.Status}, body, below), height)
	for i, line := range lines {
		lines[i] = layout.Cut(strings.TrimRight(line, " "), width)
	}
	return lines
}

func header(page Page, simulated bool, width int) string {
	var kubernetes, nodes, note string
	if page.Cluster.Kubernetes != "" {
		kubernetes = "Kubernetes " + page.Cluster.Kubernetes
	}
	if page.Cluster.Nodes > 0 {
		nodes = text.Count(page.Cluster.Nodes, "node")
	}
	if simulated {
		note = theme.Warn.Render("simulated pods and traffic")
	}
	name, context := theme.Selected.Bold(true).Render(" meshup ")+" ", text.Line(page.Cluster.Context)
	fits := func() bool {
		return layout.Width(name+theme.Dotted(context, kubernetes, nodes, note)+" "+page.Corner) <= width
	}
	if !fits() {
		nodes = ""
	}
	if !fits() {
		kubernetes = ""
	}
	if !fits() {
		const leastContext = 12
		context = layout.CutStart(context, max(width-layout.Width(name+theme.Dotted(" ", note)+page.Corner), leastContext))
	}
	if context != "" {
		context = theme.Bold.Render(context)
	}
	return layout.Spread(name+theme.Dotted(context, kubernetes, nodes, note), page.Corner, width)
}

// Footer names as many of the actions as fit, in their order, and always the way to the rest.
func Footer(actions []keys.Action, typing bool, width int) string {
	always := []key.Binding{keys.Actions, keys.Help}
	if typing {
		always = []key.Binding{key.NewBinding(key.WithKeys("f1"), key.WithHelp("F1", "help"))}
	}
	size := func(b key.Binding) int { return layout.Width(b.Help().Key + " " + b.Help().Desc + " · ") }
	room := width + 1
	for _, binding := range always {
		room -= size(binding)
	}

	var shown []key.Binding
	for _, action := range keys.Working(actions) {
		if action.Quiet || len(action.Keys()) == 0 {
			continue
		}
		wouldBeTyped := typing && keys.Types(action.Keys()[0])
		if wouldBeTyped || size(action.Binding) > room {
			continue
		}
		shown = append(shown, action.Binding)
		room -= size(action.Binding)
	}
	return theme.Help().ShortHelpView(append(shown, always...))
}

// Overlay sets a box over the middle of a page, and dims all else but the header and the footer.
func Overlay(page, box []string, width int) []string {
	if len(box) == 0 {
		return page
	}
	top, left := max((len(page)-len(box))*2/5, 1), max((width-layout.Width(box[0]))/2, 0)
	for y := 1; y < len(page)-1; y++ {
		plain := ansi.Strip(page[y])
		if y < top || y >= top+len(box) {
			page[y] = theme.Dim.Render(plain)
			continue
		}
		before := ansi.Truncate(plain, left, "")
		before += layout.Spaces(left - layout.Width(before))
		after := ansi.TruncateLeft(plain, left+layout.Width(box[y-top]), "")
		page[y] = ansi.Truncate(theme.Dim.Render(before)+box[y-top]+theme.Dim.Render(after), width, "")
	}
	return page
}
