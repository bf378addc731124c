// Package frame draws what every screen has: the header, the footer and the list of keys.
package frame

import (
	"cmp"
	"slices"
	"strings"

	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/presets/ops"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/theme"
)

// Key is a key that works now.
type Key struct {
	Name, Does string
	// More takes the place of Does in the list of all keys.
	More string
	// HelpOnly keeps it out of the footer.
	HelpOnly bool
}

// Page is what a screen shows.
type Page struct {
	// Typing is set by the app while "?" is only a character.
	Typing bool
	// Cluster may hold only a context, or nothing, until it has answered.
	Cluster ops.Cluster
	// Corner ends the header's first line, and Status is its second.
	Corner, Status string
	Body           []string
	// Message stands above the keys: a refusal, a question, or a prompt.
	Message string
	// Keys are in order of importance. The footer shows those that fit.
	Keys []Key

	isHelp bool
}

// Refusal is the Message of something that could not be done.
func Refusal(err error) string {
	return theme.Bad.Render("✗ " + text.Line(problem.From(err)[0].Headline()))
}

const (
	// HeaderHeight is the number of lines above the body, and Margin of cells on either side of it.
	HeaderHeight = 3
	Margin       = 1
	footerHeight = 2
)

// BodySize is the room that a terminal leaves for a page's body.
func BodySize(width, height int) (int, int) {
	return max(width-2*Margin, 1), max(height-HeaderHeight-footerHeight, 1)
}

// maxMessageLines keeps a message from crowding out the body.
const maxMessageLines = 3

// Overflow is how many lines of the body a long message takes.
func (p Page) Overflow(width int) int { return len(p.messageLines(width)) - 1 }

// messageLines sets the message in the rule above the keys, and what does not fit there beneath.
func (p Page) messageLines(width int) (lines []string) {
	room := width - layout.Width("─  ─")
	parts := layout.WrapStyled(p.Message, room, maxMessageLines)
	lines = append(lines, layout.Rule(parts[0], "", width))
	for _, part := range parts[1:] {
		lines = append(lines, "  "+part)
	}
	return lines
}

// Render draws a page in at most width by height cells.
func Render(page Page, simulated bool, width, height int) string {
	inner, room := BodySize(width, height)
	lines := slices.Concat(
		[]string{header(page, simulated, inner), page.Status, layout.Rule("", "", inner)},
		layout.Height(page.Body, room-page.Overflow(inner)), page.messageLines(inner), []string{footer(page, inner)},
	)
	lines = layout.Height(lines, height)
	for i, line := range lines {
		lines[i] = layout.Cut(layout.Spaces(Margin)+strings.TrimRight(line, " "), width)
	}
	return strings.Join(lines, "\n")
}

func header(page Page, simulated bool, width int) string {
	dot, cluster := theme.Dim.Render(" · "), page.Cluster
	name, facts, nodes := theme.Title.Render("meshup")+"  ", "", ""
	if cluster.Kubernetes != "" {
		facts = dot + "Kubernetes " + cluster.Kubernetes
	}
	if cluster.Nodes > 0 {
		nodes = dot + text.Count(cluster.Nodes, "node")
	}
	note := ""
	if simulated {
		note = dot + theme.Warn.Render("simulated pods")
	}
	context := text.Line(cluster.Context)
	room := width - layout.Width(name+facts+note+page.Corner) - 1
	if layout.Width(context+nodes) > room {
		nodes, context = "", layout.CutStart(context, max(room, 12))
	}
	if context == "" {
		note = strings.TrimPrefix(note, dot)
	}
	return layout.Spread(name+theme.Bold.Render(context)+facts+nodes+note, page.Corner, width)
}

func footer(page Page, width int) string {
	write := func(key Key) string { return theme.Bold.Render(key.Name) + " " + theme.Dim.Render(key.Does) }
	line, help := "", write(Key{Name: "?", Does: "help"})
	switch {
	case page.isHelp:
		return write(Key{Name: "any key", Does: "back"})
	case page.Typing:
		help = write(Key{Name: "F1", Does: "help"})
	}
	for _, key := range page.Keys {
		if next := line + write(key) + theme.Dim.Render(" · "); !key.HelpOnly && layout.Width(next+help) <= width {
			line = next
		}
	}
	return line + help
}

// Help returns the page with all its keys in place of its body.
func Help(page Page, width, height int) Page {
	keys := slices.Concat(page.Keys, []Key{{Name: "?", Does: "this list"}})
	if !slices.ContainsFunc(keys, func(key Key) bool { return key.Name == "ctrl+c" }) {
		keys = append(keys, Key{Name: "ctrl+c", Does: "quit"})
	}
	lines := keyList(keys)
	if half := (len(keys) + 1) / 2; len(keys) > height {
		lines = layout.Beside(keyList(keys[:half]), width/2-2, keyList(keys[half:]), half)
	}
	page.Body, page.Message, page.isHelp = lines, theme.Bold.Render("Keys"), true
	return page
}

func keyList(keys []Key) (lines []string) {
	names := 0
	for _, key := range keys {
		names = max(names, layout.Width(key.Name))
	}
	for _, key := range keys {
		lines = append(lines, theme.Title.Render(layout.Fit(key.Name, names))+"  "+cmp.Or(key.More, key.Does))
	}
	return lines
}
