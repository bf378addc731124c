package main

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

func rows[T any](items []T, row func(T) string) (lines []string) {
	for _, item := range items {
		lines = append(lines, row(item))
	}
	return lines
}

// aligned joins lines whose cells are separated by tabs, with each column as wide as its widest cell. It ends in no newline.
func aligned(lines []string) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, strings.Join(lines, "\n")) // a Builder cannot fail
	_ = w.Flush()
	return strings.TrimSuffix(b.String(), "\n")
}

func table(heading string, rows []string) string { return aligned(append([]string{heading}, rows...)) }

// addTable writes a table after an empty line, or nothing if there are no rows.
func addTable(b *strings.Builder, heading string, rows []string) {
	if len(rows) > 0 {
		fmt.Fprintf(b, "\n%s\n", table(heading, rows))
	}
}
