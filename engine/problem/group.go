package problem

import (
	"slices"
	"strings"

	"meshup/engine/text"
)

// Grouped says once what several components share: the same cause, with the same evidence and next step.
// It is for people to read. JSON keeps each problem, with its own place and object.
func (l List) Grouped() (grouped List) {
	said := make([]bool, len(l))
	for i, first := range l {
		if said[i] {
			continue
		}

		var alike []int
		var components []string
		for j := i; j < len(l); j++ {
			if len(first.Components) > 0 && len(l[j].Components) > 0 && l[j].gist() == first.gist() {
				alike = append(alike, j)
				components = union(components, l[j].Components)
			}
		}
		if len(components) < 2 {
			grouped = append(grouped, first)
			continue
		}

		reach := []string{"affects " + text.Count(len(components), "component") + ": " + strings.Join(components, ", ")}
		objects := []string{first.Object}
		for _, j := range alike {
			said[j] = true
			if other := l[j]; !slices.Contains(objects, other.Object) {
				objects = append(objects, other.Object)
				reach = append(reach, "also "+Problem{At: other.At, Object: other.Object}.Headline())
			}
		}
		first.Evidence = slices.Concat(first.Evidence, reach)
		first.Components = nil
		grouped = append(grouped, first)
	}
	return grouped
}

// gist is all that a problem says, but for where it was met.
func (p Problem) gist() string {
	p.At, p.Object = Position{}, ""
	if p.Warning {
		return "warning: " + p.Error()
	}
	return "error: " + p.Error()
}

func union(names, more []string) []string {
	names = slices.Clone(names)
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
