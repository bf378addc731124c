package once

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func giving(value int, err error) func() (int, error) {
	return func() (int, error) { return value, err }
}

func TestAllWhoAskShareOneCall(t *testing.T) {
	var m Map[string, int64]
	var calls atomic.Int64
	var askers sync.WaitGroup
	for range 20 {
		askers.Go(func() {
			got, err := m.Get("key", func() (int64, error) { return calls.Add(1), nil })
			assert.NoError(t, err)
			assert.EqualValues(t, 1, got)
		})
	}
	askers.Wait()
	require.EqualValues(t, 1, calls.Load())
}

func TestAStartedCallHoldsUpOnlyThoseWhoAskForItsKey(t *testing.T) {
	var m Map[string, int]
	begun, finish := make(chan struct{}), make(chan struct{})
	m.Start("slow", func() (int, error) {
		close(begun)
		<-finish
		return 1, nil
	})
	<-begun

	got, _ := m.Get("quick", giving(2, nil))
	require.Equal(t, 2, got)

	close(finish)
	got, _ = m.Get("slow", giving(3, nil))
	require.Equal(t, 1, got)
}

func TestAnErrorStaysUntilItIsForgotten(t *testing.T) {
	var m Map[string, int]
	failure := errors.New("no answer")
	m.Start("key", giving(0, failure))
	_, err := m.Get("key", giving(1, nil))
	require.ErrorIs(t, err, failure)

	m.Forget("key")
	got, err := m.Get("key", giving(2, nil))
	require.NoError(t, err)
	require.Equal(t, 2, got)
}
