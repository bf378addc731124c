package yamldoc

import (
	"slices"
	"strconv"
	"strings"
)

// Path names a place in a document. List indexes are decimal strings.
type Path []string

// P splits a dotted path such as "istio.revisions.0.role". "" is the root.
// A key that itself holds a dot is added with Child.
func P(dotted string) Path {
	if dotted == "" {
		return nil
	}
	return strings.Split(dotted, ".")
}

// Child returns a longer copy of the path.
func (p Path) Child(keys ...string) Path {
	return slices.Concat(p, Path(keys))
}

// String spells the path for people: istio.revisions[0].role.
func (p Path) String() string {
	var b strings.Builder
	for i, key := range p {
		if _, ok := index(key); ok {
			b.WriteString("[" + key + "]")
			continue
		}
		if i > 0 {
			b.WriteByte('.')
		}
		b.WriteString(key)
	}
	return b.String()
}

func index(key string) (int, bool) {
	i, err := strconv.Atoi(key)
	return i, err == nil && i >= 0 && strconv.Itoa(i) == key
}
