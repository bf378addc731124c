package values

import "regexp"

// keep returns the installed value of a secret that is not at hand, or says why there is none.
func keep(installed, wanted map[string]any, setKey string) (secret *string, whyNot string) {
	value, found := Lookup(installed, setKey)
	if !found {
		return nil, "there is no installed value to keep"
	}
	path := pathOf(setKey)
	for depth := range path {
		parent, _ := at(installed, path[:depth])
		was, _ := at(installed, path[:depth+1])
		now, _ := at(wanted, path[:depth+1])
		if _, isList := parent.([]any); isList && !sameItem(was, now) {
			return nil, "the installed value may be another list item's, since this one has changed"
		}
	}
	return &value, ""
}

var namesItem = regexp.MustCompile(`^(name|id|uid|job_name|receiver)$`)

// sameItem reports whether a list item has kept its name or, having none, all that it says.
func sameItem(was, now any) bool {
	var named, renamed, changed bool
	walk(now, nil, func(path []string, leaf any) {
		if leaf == nil || leaf == "" { // where a secret was withheld
			return
		}
		before, _ := at(was, path)
		differs := scalar(before) != scalar(leaf)
		isName := len(path) == 1 && namesItem.MatchString(path[0])
		named = named || isName
		renamed = renamed || isName && differs
		changed = changed || differs
	})
	return !changed || named && !renamed
}
