package adaptivetailsamplingprocessor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

func TestFingerprintSimulation_DistinguishesRareSetOfSpanNames(t *testing.T) {
	// The rare name sorts last. With 300 other names, it exceeds the limits on a selector's values and on a fingerprint's length.
	for _, commonNameCount := range []int{3, 300} {
		config := "rules: [{name: r, sampler: {type: adaptive_percentage, goal_percentage: 5, adjustment_interval: 5s, " +
			"fingerprint_attributes: [span.name]}}]"
		fixtures.Run(t, config, func(t *testing.T, f *fixture.Fixture) {
			const (
				seconds         = 30
				tracesPerSecond = 100
			)
			td := fixture.NewTraces(fixture.Span{Root: true})
			spans := td.ResourceSpans().At(0).ScopeSpans().At(0).Spans()
			for i := range commonNameCount {
				spans.AppendEmpty().SetName(fmt.Sprintf("a step that every request takes, number %d", i))
			}
			for n := range seconds * tracesPerSecond {
				spans.At(0).SetName("usual")
				if n%500 == 0 {
					spans.At(0).SetName("very rare")
				}
				for _, span := range spans.All() {
					span.SetTraceID(fixture.RandomID(n))
				}
				require.NoError(t, f.Processor.ConsumeTraces(t.Context(), td))
				fixture.AdvanceTime(time.Second / tracesPerSecond)
			}
			fixture.AdvanceTime(fixture.AfterDelay)
			for n := 1500; n < seconds*tracesPerSecond; n += 500 { // Skip the sampler's warm-up.
				_, decided := getEngine(f).Lookup(fixture.RandomID(n))
				assert.GreaterOrEqual(t, decided.Threshold.Probability(), 0.9, "trace %d, among %d names", n, commonNameCount)
			}
			assert.InDelta(t, 5, f.ReadMetric("sampler_achieved"), 0.5)
		})
	}
}

func TestBuildFingerprintKey_BoundsLength(t *testing.T) {
	for _, length := range []int{0, maxKeyBytes, maxKeyBytes + 1, 4096} {
		assert.LessOrEqual(t, len(buildFingerprintKey(strings.Repeat("x", length))), maxKeyBytes)
	}
}
