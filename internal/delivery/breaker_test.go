package delivery

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

func TestBreaker_SendsOneProbeForEachBackoffInterval(t *testing.T) {
	runFixture(t, failIf(errUnavailable, func(c exportCall) bool { return c.containsSpan("down") }), func(f *fixture) {
		f.addSpans(f.newTenant("org", "down"), "down", 600, 0)
		for range 200 {
			f.addSpans(f.newTenant("org", "up"), "up", 1, 0)
			f.advanceTime(3 * time.Second)
		}
		assert.Less(t, f.calls-200, 150, "one for each backoff interval")
		before := f.calls
		f.setBackend(respondAfter(0, nil))
		assert.Zero(t, f.Drain(f.t.Context()))
		assert.Less(t, f.calls-before, 130, "at most one fragment for each probe")
	})
}

func TestBreaker_ProbeExcludesTheInvalidSpansOfLaterBatches(t *testing.T) {
	runFixture(t, failIf(errUnavailable, containsInvalid), func(f *fixture) {
		f.addSpans(f.newTenant(), "invalid", 1, 0)
		f.advanceTime(500 * time.Millisecond)
		require.Equal(t, tenant.Failing, f.GetHealth(f.newTenant().ID()))

		f.addSpans(f.newTenant(), "valid", 8, 0)
		for range 100 {
			f.addSpans(f.newTenant(), "invalid", 8, 0)
		}
		f.advanceTime(3 * time.Second) // The two probes are the retry of the first span, and the valid batch.
		assert.Equal(t, 8, f.delivered)
	}, withoutJitter)
}
