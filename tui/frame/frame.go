// Package frame draws what every screen has: the header, the footer and the list of keys.
package frame

import (
	"cmp"
	"slices"
	"strings"

	"meshup/engine/text"
	"meshup/presets/ops"
	"meshup/tui/layout"
	"meshup/tui/theme"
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

// Render draws a page in at most width by height cells.
func Render(page Page, simulated bool, width, height int) string {
	inner, room := BodySize(width, height)
	lines := slices.Concat(
		[]string{header(page, simulated, inner), page.Status, layout.Rule("", "", inner)},
		layout.Height(page.Body, room),
		[]string{layout.Rule(page.Message, "", inner), footer(page.Keys, page.Typing, inner)},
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
		nodes, context = "", shorten(context, max(room, 12))
	}
	if context == "" {
		note = strings.TrimPrefix(note, dot)
	}
	return layout.Spread(name+theme.Bold.Render(context)+facts+nodes+note, page.Corner, width)
}

// shorten keeps a context's end, which is where the names that clouds make differ.
func shorten(context string, width int) string {
	runes := []rune(context)
	if len(runes) <= width {
		return context
	}
	return "…" + string(runes[len(runes)-width+1:])
}

func footer(keys []Key, typing bool, width int) string {
	write := func(key Key) string { return theme.Bold.Render(key.Name) + " " + theme.Dim.Render(key.Does) }
	line, help := "", write(Key{Name: map[bool]string{true: "F1", false: "?"}[typing], Does: "help"})
	for _, key := range keys {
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
	page.Body, page.Message, page.Keys = lines, theme.Bold.Render("Keys"), []Key{{Name: "any key", Does: "back"}}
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
