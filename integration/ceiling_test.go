package integration

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

func TestCeiling_KeepsSparseTraffic(t *testing.T) {
	fixtures.Run(t, "rules: [{name: capped, sampler: {type: always_sample, max_throughput: 100}}]", func(t *testing.T, f *fixture.Fixture) {
		for n := range 30 {
			f.Send(fixture.Span{TraceID: fixture.LowID(byte(n)), Root: true})
			fixture.AdvanceTime(time.Second)
		}
		for n, pause := range []time.Duration{15 * time.Second, time.Hour} {
			fixture.AdvanceTime(pause)
			f.Send(slices.Repeat([]fixture.Span{{TraceID: fixture.LowID(byte(100 + n)), Root: true}}, 400)...)
			fixture.AdvanceTime(fixture.AfterDelay)
		}
		assert.Len(t, f.ExportedSpans(), 830)
	})
}

func TestCeilingSimulation_TruncatesOnlyUnboundedTrace(t *testing.T) {
	const (
		ceiling = 500
		seconds = 28
	)
	const byService = "fingerprint_attributes: ['resource.attributes[\"service.name\"]']"
	for name, test := range map[string]struct {
		sampler, state string
		// kept is the fraction of the other traces that the sampler would keep without the unbounded trace.
		kept float64
		// decided is true if the unbounded trace is decided before it grows.
		decided bool
		// In the last 6 s, the unbounded trace gets growthSpans spans every growthTicks ticks.
		growthSpans, growthTicks int
	}{
		"at the span limit":     {"type: always_sample", "ot=th:0", 1, false, 1000, 1},
		"after its decision":    {"type: always_sample", "ot=th:0", 1, true, 200, 1},
		"in SDK exports":        {"type: always_sample", "ot=th:0", 1, true, 5000, 50},
		"behind a head sampler": {"type: always_sample", "ot=th:fff", 1, true, 200, 1},
		"under a percentage":    {"type: adaptive_percentage, goal_percentage: 50, " + byService, "ot=th:0", 0.5, true, 200, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := fmt.Sprintf("rules: [{name: capped, sampler: {%s, max_throughput: %d}}]", test.sampler, ceiling)
			fixtures.Run(t, config, func(t *testing.T, f *fixture.Fixture) {
				// Generated IDs pass every threshold, so the sum of the exported probabilities is the expected volume.
				unbounded := fixture.Span{TraceID: fixture.GeneratedID(0), Name: "unbounded", TraceState: test.state, Root: true}
				if test.decided {
					f.Send(unbounded)
				}
				unbounded.Root = false
				// The other traces are 100 spans per second, and become due from 20 s.
				for tick := range seconds * fixture.TicksPerSecond {
					f.Send(
						slices.Repeat([]fixture.Span{{TraceID: fixture.GeneratedID(1 + tick), Name: "other", Root: true, TraceState: "ot=th:0"}}, 10)...)
					if since := tick - (seconds-6)*fixture.TicksPerSecond; since >= 0 && since%test.growthTicks == 0 {
						f.Send(slices.Repeat([]fixture.Span{unbounded}, test.growthSpans)...)
					}
					fixture.AdvanceTime(fixture.Tick)
				}
				fixture.AdvanceTime(fixture.AfterDelay)

				kept := map[string]float64{}
				for _, span := range f.ExportedSpans() {
					kept[span.Name()] += fixture.ParseProbability(t, span)
				}
				assert.InEpsilon(t, test.kept*100*seconds, kept["other"], 0.02)
				assert.Less(t, kept["unbounded"]/fixture.ParseProbability(t, fixture.ListSpans(fixture.NewTraces(unbounded))[0]), 4.0*ceiling)
			})
		})
	}
}

func TestCeiling_KeepsRecoveredErrors(t *testing.T) {
	const limited = "rules: [{name: capped, sampler: {type: always_sample, max_throughput: 500}}]"
	synctest.Test(t, func(t *testing.T) {
		f, store := fixtures.NewWithStorage(t, limited, nil)
		f.Start()
		for n := range 400 {
			f.Send(slices.Repeat([]fixture.Span{{TraceID: fixture.RandomID(n), Root: n%10 > 0, Failed: true}}, 5)...)
			fixture.AdvanceTime(49 * time.Millisecond)
		}
		restarted, _ := fixtures.NewWithStorage(t, limited, store.Snapshot())
		restarted.Start()
		fixture.AdvanceTime(fixture.AfterTimeout)
		assert.Len(t, restarted.ExportedSpans(), 2000)
	})
}
