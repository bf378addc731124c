// Command testreport prints what `go test -json` says as plain `go test` would, and ends by counting the tests that were skipped.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

func main() {
	passed, err := report(os.Stdin, os.Stdout)
	if err != nil {
		fmt.Fprintln(os.Stderr, "testreport:", err)
	}
	if err != nil || !passed {
		os.Exit(1)
	}
}

type test struct{ Package, Test string }

type event struct {
	test
	Action, Output string
}

// logged finds what a test said, after the place that said it.
var logged = regexp.MustCompile(`(?m)^\s+\S+\.go:\d+: (.*)$`)

// report is false if anything failed, or a package never ended.
func report(events io.Reader, out io.Writer) (bool, error) {
	said, skipped := map[test]string{}, map[string]int{}
	passed, failed, running := 0, 0, 0
	for decoder := json.NewDecoder(events); ; {
		var e event
		if err := decoder.Decode(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return false, err
		}

		isPackage := e.Test == ""
		switch e.Action {
		case "start":
			running++
		case "build-output":
			_, _ = io.WriteString(out, e.Output)
		case "output":
			said[e.test] += e.Output
		case "pass", "fail", "skip":
			if isPackage {
				running--
			}
			switch {
			case e.Action == "fail":
				failed++
				_, _ = io.WriteString(out, takeOutput(said, e.test))
			case e.Action == "pass" && isPackage:
				_, _ = io.WriteString(out, strings.TrimPrefix(said[e.test], "PASS\n"))
			case e.Action == "pass":
				passed++
			case !isPackage:
				skipped[lastSaid(said[e.test])]++
			}
			delete(said, e.test)
		}
	}

	ok := failed == 0 && running == 0 && passed > 0
	_, err := fmt.Fprintln(out, summary(ok, passed, skipped))
	return ok, err
}

// takeOutput is a test's output. A package's includes that of its tests that never ended, as after a panic or a timeout.
func takeOutput(said map[test]string, of test) (output string) {
	for other, text := range said {
		if of.Test == "" && other.Package == of.Package && other != of {
			output += text
		}
	}
	return output + said[of]
}

func lastSaid(output string) string {
	if lines := logged.FindAllStringSubmatch(output, -1); len(lines) > 0 {
		return lines[len(lines)-1][1]
	}
	return "no reason was given"
}

func summary(ok bool, passed int, skipped map[string]int) string {
	parts := []string{fmt.Sprintf("%d tests passed", passed)}
	if !ok {
		parts[0] = "FAILED; " + parts[0]
	}
	for _, reason := range slices.Sorted(maps.Keys(skipped)) {
		parts = append(parts, fmt.Sprintf("%d skipped: %s", skipped[reason], reason))
	}
	return strings.Join(parts, "; ")
}
