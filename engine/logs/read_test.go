package logs

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"meshup/engine/health"
	"meshup/engine/text"
)

func TestLinesAreBoundedCleanAndMasked(t *testing.T) {
	reader := Reader{Masker: &text.Masker{}}
	reader.Masker.Add("hunter2hunter2")
	atTheCut := strings.Repeat("x", MaxLine-8) + "hunter2hunter2" + strings.Repeat("y", 1<<20)
	var lines []string
	log := reader.open(health.Container{}, 0, func(line string) { lines = append(lines, line) })
	require.NoError(t, log.scan(strings.NewReader("\x1b[2Jfirst\r\n"+atTheCut+"\n\xfflast")))
	require.Equal(t, []string{"first", strings.Repeat("x", MaxLine-8) + "(secret) …", "\uFFFDlast"}, lines)
}

func TestAStreamThatIsTakenUpAgainRepeatsNothing(t *testing.T) {
	var lines []string
	log := Reader{Masker: &text.Masker{}}.open(health.Container{}, 0, func(line string) { lines = append(lines, line) })
	const one, two, three = "2026-01-01T00:00:00.1Z one\n", "2026-01-01T00:00:00.2Z two\n", "2026-01-01T00:00:00.3Z three\n"
	require.NoError(t, log.scan(strings.NewReader(one+two)))
	require.NoError(t, log.scan(strings.NewReader(one+two+three)))
	require.Equal(t, []string{"one", "two", "three"}, lines)
}
