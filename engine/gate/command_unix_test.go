//go:build unix

package gate

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"meshup/engine/text"
)

func TestACommandThatIsStoppedLeavesNoChildBehind(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "alive"), 0o600))
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- Command{Args: []string{"sh", "-c", "sleep 20 > alive & wait"}, Dir: dir}.Run(ctx, nil, &text.Masker{})
	}()

	// The pipe opens once the child runs, and closes when the child has gone.
	alive, err := os.Open(filepath.Join(dir, "alive"))
	require.NoError(t, err)
	defer func() { _ = alive.Close() }()
	stopped := time.Now()
	stop()
	require.Error(t, <-ended)
	_, err = io.ReadAll(alive)
	require.NoError(t, err)
	require.Less(t, time.Since(stopped), 10*time.Second)
}
