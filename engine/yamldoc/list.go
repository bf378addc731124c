package yamldoc

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// noOrigin marks a wanted item that the list does not have yet.
const noOrigin = -1

// commentAbove is a line that holds only a comment, up to where the next line's content begins.
var commentAbove = regexp.MustCompile(`\n( *)#[^\r\n]*\r?\n *\z`)

// lineUp adds, removes and moves a list's items until each stands where want has it. A comment goes where its item goes.
// What differs inside an item is left for the caller to set.
func (d *Doc) lineUp(p Path, want []*yaml.Node) (_ *Doc, err error) {
	have := d.node(p).Content
	origins := originsOf(want, have)

	// New items come first: a list that is emptied on the way would lose its layout.
	for i, origin := range origins {
		if origin != noOrigin {
			continue
		}
		origins[i] = len(d.node(p).Content)
		if d, err = d.write(p.Child(strconv.Itoa(origins[i])), fragment{node: want[i]}); err != nil {
			return nil, err
		}
	}

	for i := range slices.Backward(have) {
		if slices.Contains(origins, i) {
			continue
		}
		if d, err = d.Delete(p.Child(strconv.Itoa(i))); err != nil {
			return nil, err
		}
	}

	if slices.IsSorted(origins) {
		return d, nil
	}
	left := slices.Sorted(slices.Values(origins))
	order := make([]int, len(origins))
	for i, origin := range origins {
		order[i] = slices.Index(left, origin)
	}
	return d.reorder(p, order)
}

// originsOf gives, for each wanted item, the index of the item that it comes from.
// That is an equal one or, for a collection, the one that has most in common with it.
func originsOf(want, have []*yaml.Node) []int {
	origins := slices.Repeat([]int{noOrigin}, len(want))
	taken := make([]bool, len(have))
	for _, likeness := range []func(a, b *yaml.Node) int{equality, kinship} {
		for i, wanted := range want {
			if origins[i] != noOrigin {
				continue
			}
			best := 0
			for j, item := range have {
				if taken[j] {
					continue
				}
				if score := likeness(wanted, resolve(item)); score > best {
					origins[i], best = j, score
				}
			}
			if origins[i] != noOrigin {
				taken[origins[i]] = true
			}
		}
	}
	return origins
}

func equality(a, b *yaml.Node) int {
	if same(a, b) {
		return 1
	}
	return 0
}

// kinship is 0 unless both are collections of one kind, and grows with the entries that they share.
func kinship(a, b *yaml.Node) int {
	if a.Kind != b.Kind || a.Kind == yaml.ScalarNode {
		return 0
	}
	score := 1
	for _, e := range entries(a) {
		if other, found := find(entries(b), e.name); found {
			score += equality(e.value, other.value)
		}
	}
	return score
}

// reorder moves the text of the list's item order[i] to place i.
// Where that would change its meaning, as with an alias before its anchor, the list stays as it is.
func (d *Doc) reorder(p Path, order []int) (*Doc, error) {
	hasRemarks := slices.ContainsFunc(d.node(p).Content, func(item *yaml.Node) bool { return item.LineComment != "" })
	d, err := d.open(p, isFlow(d.node(p)) && hasRemarks)
	if err != nil {
		return nil, err
	}

	items := written(d.node(p))
	moved := &yaml.Node{Kind: yaml.SequenceNode}
	var changes []change
	for place, origin := range order {
		from, to := d.itemSpan(items[place])
		start, end := d.itemSpan(items[origin])
		changes = append(changes, change{from, to, strings.ReplaceAll(d.text[start:end], "\r\n", "\n")})
		moved.Content = append(moved.Content, items[origin].value)
	}
	if next, err := d.apply(changes...); err == nil && d.differsOnlyAt(next, p, moved) {
		return next, nil
	}
	return d, nil
}

// itemSpan is the extent of a list's item, with the comments beside it and right above it.
func (d *Doc) itemSpan(e entry) (from, to int) {
	from = d.entryStart(e)
	if isFlow(e.parent) {
		return from, d.entryEnd(e)
	}
	column := d.column(from)
	for {
		above := commentAbove.FindStringSubmatch(d.text[:from])
		if above == nil || len(above[1]) != column {
			return from, d.blockEnd(e)
		}
		from -= len(above[0]) - len("\n") - column
	}
}
