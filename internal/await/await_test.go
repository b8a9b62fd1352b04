package await

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestCall_ReturnsWhenTheTaskOrTheContextEnds(t *testing.T) {
	const timeout = time.Minute
	for _, taskDuration := range []time.Duration{time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			startTime := time.Now()
			completed := Call(ctx, func() { time.Sleep(taskDuration) })
			assert.Equal(t, taskDuration < timeout, completed)
			assert.Equal(t, min(taskDuration, timeout), time.Since(startTime))
			time.Sleep(taskDuration) // synctest requires the task's goroutine to end.
		})
	}
}

func TestCall_TaskThatDoesNotReturnIsNotCompleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.False(t, Call(ctx, runtime.Goexit)) // Goexit runs deferred calls, as a panic does.
	})
}
