package diff

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshup/engine/text"
)

// A Veil hides whatever in an object comes from a secret, however a chart transformed it. It is made from renders
// of the same object with stand-ins for the secrets. In a field that differs from those, it shows only the text that
// they have too, so it also hides what a person has since put there. The zero Veil hides nothing.
type Veil struct {
	// public holds, for each field that differs, the lines that each stand-in's render has there.
	public map[string][][]string
	// Derived are the hidden texts that changed along with the stand-ins, by field. They are secret wherever they turn up.
	Derived map[string][]string
}

// NewVeil compares an object with its stand-ins' renders. With none of those, it hides all but the object's name.
func NewVeil(fields map[string]any, standIns ...map[string]any) Veil {
	var others []map[string][]string
	for _, standIn := range standIns {
		others = append(others, linesOf(standIn))
	}

	v := Veil{public: map[string][][]string{}, Derived: map[string][]string{}}
	for path, lines := range linesOf(fields) {
		var public [][]string
		for _, other := range others {
			public = append(public, other[path])
		}
		same := len(public) > 0 && !slices.ContainsFunc(public, func(other []string) bool { return !containsAll(other, lines) })
		if same || slices.Contains(identity, path) {
			continue
		}

		v.public[path] = public
		if !varies(lines, public) {
			continue
		}
		for _, line := range lines {
			if _, hidden, _ := v.split(path, line); hidden != "" {
				v.Derived[path] = append(v.Derived[path], hidden)
			}
		}
	}
	return v
}

// keysOf ends the path under which a map's keys are compared, since a chart can make a key of a secret too.
const keysOf = ".(keys)"

var identity = []string{keysOf, ".apiVersion", ".kind", ".metadata" + keysOf, ".metadata.name", ".metadata.namespace"}

// varies tells a field that follows the secret from one that the stand-ins' renders merely lack, or agree on.
func varies(lines []string, public [][]string) bool {
	public = slices.DeleteFunc(slices.Clone(public), func(other []string) bool { return len(other) == 0 })
	if len(public) == 1 {
		return !containsAll(lines, public[0])
	}
	return slices.ContainsFunc(public, func(other []string) bool { return !slices.Equal(other, public[0]) })
}

func containsAll(all, some []string) bool {
	return slices.Equal(all, some) || !slices.ContainsFunc(some, func(line string) bool { return !slices.Contains(all, line) })
}

// Hide returns a copy of an object without what comes from a secret.
func (v Veil) Hide(fields map[string]any) map[string]any {
	if len(v.public) == 0 {
		return fields
	}
	return rewriteLines(fields, v.show)
}

func (v Veil) show(path, line string) string {
	start, hidden, end := v.split(path, line)
	if hidden == "" {
		return line
	}
	return start + text.Masked + end
}

// separators end the words of a line. Only whole words are shown, since a part of one may match by chance.
const separators = " \t=:,;\"'@&?"

// split cuts a line into its public start, what must be hidden and its public end.
func (v Veil) split(path, line string) (start, hidden, end string) {
	public, differs := v.public[path]
	everywhere := len(public) > 0 && !slices.ContainsFunc(public, func(lines []string) bool { return !slices.Contains(lines, line) })
	if !differs || everywhere || strings.TrimSpace(line) == "" {
		return line, "", ""
	}
	if len(public) == 0 {
		return "", line, ""
	}

	from, to := len(line), 0
	for _, lines := range public {
		head, tail := sharedEnds(line, lines)
		from, to = min(from, head), max(to, len(line)-tail)
	}
	from = strings.LastIndexAny(line[:from], separators) + 1
	if next := strings.IndexAny(line[to:], separators); next >= 0 {
		to += next
	} else {
		to = len(line)
	}
	if from >= to {
		return "", line, ""
	}
	return line[:from], line[from:to], line[to:]
}

// sharedEnds measures the longest start, and the longest end, that line shares with any of others.
func sharedEnds(line string, others []string) (head, tail int) {
	for _, other := range others {
		limit := min(len(line), len(other))
		first, last := 0, 0
		for first < limit && line[first] == other[first] {
			first++
		}
		for last < limit && line[len(line)-1-last] == other[len(other)-1-last] {
			last++
		}
		head, tail = max(head, first), max(tail, last)
	}
	return head, tail
}

func linesOf(fields map[string]any) map[string][]string {
	lines := map[string][]string{}
	rewriteLines(fields, func(path, line string) string {
		lines[path] = append(lines[path], line)
		return line
	})
	return lines
}

// rewriteLines copies an object, with each key and each line of each value passed through rewrite.
func rewriteLines(fields map[string]any, rewrite func(path, line string) string) map[string]any {
	if fields == nil {
		return nil
	}
	return rewriteValue(fields, "", rewrite).(map[string]any)
}

// rewriteValue names a list's item by its name, never its position, which may be another in the live object.
func rewriteValue(value any, path string, rewrite func(path, line string) string) any {
	switch v := value.(type) {
	case nil:
		return nil
	case map[string]any:
		fields := make(map[string]any, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			shown := rewrite(path+keysOf, key)
			if _, taken := fields[shown]; taken {
				shown = fmt.Sprint(shown, " ", len(fields))
			}
			fields[shown] = rewriteValue(v[key], path+"."+key, rewrite)
		}
		return fields
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			fields, _ := item.(map[string]any)
			name, _ := fields["name"].(string)
			if name == "" {
				items[i] = rewriteValue(item, path+"[]", rewrite)
				continue
			}
			shownName := rewrite(path+"[].name", name)
			shown := rewriteValue(withoutName(fields), path+"["+name+"]", rewrite).(map[string]any)
			shown["name"] = shownName
			items[i] = shown
		}
		return items
	case string:
		lines := strings.Split(v, "\n")
		for i, line := range lines {
			lines[i] = rewrite(path, line)
		}
		return strings.Join(lines, "\n")
	}

	written := fmt.Sprint(value)
	if shown := rewrite(path, written); shown != written {
		return shown
	}
	return value
}

func withoutName(item map[string]any) map[string]any {
	rest := maps.Clone(item)
	delete(rest, "name")
	return rest
}
