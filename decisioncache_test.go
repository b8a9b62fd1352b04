package adaptivetailsamplingprocessor

import (
	"testing"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

// A tenth is kept, so the cache of kept traces alone would reach nine times as far back.
func TestDecisionCache_ShardsRememberBothOutcomesEquallyLong(t *testing.T) {
	const size, traceCount = 3*minCacheShardSize + 1, 30_000
	cache := newDecisionCache(DecisionCacheConfig{SampledCacheSize: size, NonSampledCacheSize: size})
	require.Len(t, cache.shards, 3)
	for n := range traceCount {
		now := time.UnixMilli(int64(n))
		entry := decision.Entry{ID: fixture.RandomID(n), Decision: decision.New("tenth", "", decision.RootSpan, now, &summary.Summary{})}
		entry.Threshold = computeThreshold(0.1)
		entry.Randomness = sampling.TraceIDToRandomness(entry.ID)
		cache.stage(entry, now)
	}
	cache.flush()
	countByOutcome := map[bool]int{}
	for n := range traceCount {
		if d := cache.peek(fixture.RandomID(n)); d.Exists() {
			countByOutcome[d.Kept()]++
			require.Less(t, float64(traceCount-n), 1.05*size/0.9)
		} else {
			require.Greater(t, float64(traceCount-n), 0.95*size/0.9)
		}
	}
	assert.Equal(t, size, countByOutcome[false])
	assert.InEpsilon(t, size/9, countByOutcome[true], 0.1) // 3.5 standard errors.
}
