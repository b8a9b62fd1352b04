package latency

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestObserveSimulation_AdaptsToLatencyShift(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	table := NewTable()
	now := time.Unix(0, 0)
	measureSlowFraction := func(median time.Duration) float64 {
		const traceCount = 40_000
		slowCount := 0.0
		for range traceCount {
			now = now.Add(10 * time.Millisecond)
			duration := time.Duration(float64(median) * math.Exp(random.NormFloat64()/2))
			if percentile, ok := table.Observe(now, "e", duration); ok && percentile >= 99 {
				slowCount++
			}
		}
		return slowCount / traceCount
	}
	assert.InDelta(t, 0.01, measureSlowFraction(time.Millisecond), 0.0025)
	table.Observe(now, "e", 1000*time.Hour)
	assert.InDelta(t, 0.01, measureSlowFraction(time.Millisecond), 0.0025, "one outlier must not affect the ranking")
	assert.Less(t, measureSlowFraction(time.Second), 0.02)
	assert.InDelta(t, 0.01, measureSlowFraction(time.Second), 0.0025)
}

func TestObserve_DoesNotRankBelowMinHistory(t *testing.T) {
	table := NewTable()
	for n := range MinHistory + 1 {
		percentile, ok := table.Observe(time.Time{}, "e", 0)
		assert.Equal(t, n == MinHistory, ok)
		assert.Zero(t, percentile)
	}
}
