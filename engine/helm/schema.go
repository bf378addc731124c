package helm

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// SchemaError lists the values that a chart's schema refuses.
type SchemaError []Violation

// Violation is one refused value.
type Violation struct {
	Path []string
	// Unknown is true when the key itself is the fault.
	Unknown bool
	Reason  string
}

func (e SchemaError) Error() string {
	return fmt.Sprintf("the chart's schema refuses %d of the values", len(e))
}

var (
	violationLine = regexp.MustCompile(`^\s*- at '(.*?)': (.*)$`)
	unknownKeys   = regexp.MustCompile(`^additional properties '(.*)' not allowed$`)
)

// asSchemaError reads Helm's message, since the SDK flattens the validator's errors into text.
func asSchemaError(err error, chartName string) error {
	var violations SchemaError
	var subchart []string
	for line := range strings.SplitSeq(err.Error(), "\n") {
		match := violationLine.FindStringSubmatch(line)
		if match == nil {
			if name, isHeading := strings.CutSuffix(line, ":"); isHeading && !strings.Contains(name, " ") && name != chartName {
				subchart = []string{name}
			}
			continue
		}
		at := slices.Clone(subchart)
		for _, key := range strings.Split(match[1], "/")[1:] {
			at = append(at, strings.NewReplacer("~1", "/", "~0", "~").Replace(key))
		}
		if keys := unknownKeys.FindStringSubmatch(match[2]); keys != nil {
			for key := range strings.SplitSeq(keys[1], "', '") {
				violations = append(violations, Violation{Path: append(slices.Clip(at), key), Unknown: true})
			}
		} else if !strings.HasSuffix(match[2], " failed") { // such lines only introduce the ones below them
			violations = append(violations, Violation{Path: at, Reason: match[2]})
		}
	}

	if len(violations) == 0 {
		return err
	}
	return violations
}
