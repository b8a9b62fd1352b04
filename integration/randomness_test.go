package integration

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

// sumConsistentCounts sums the spans' adjusted counts, and requires each span's randomness to pass its threshold.
func sumConsistentCounts(t *testing.T, spans []ptrace.Span) (sum float64) {
	for _, span := range spans {
		state := fixture.Must(sampling.NewW3CTraceState(span.TraceState().AsRaw()))
		randomness, explicit := state.OTelValue().RValueRandomness()
		if !explicit {
			randomness = sampling.TraceIDToRandomness(span.TraceID())
		}
		threshold, _ := state.OTelValue().TValueThreshold()
		require.True(t, threshold.ShouldSample(randomness), span.TraceState().AsRaw())
		sum += threshold.AdjustedCount()
	}
	return sum
}

func TestInconsistentThreshold_KeepsRecordedTracesAtTheirRate(t *testing.T) {
	for _, encoded := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			f := fixtures.New(t, fixture.KeepTenth).Start()
			sendRecording(f, "foreign-threshold.jsonl", encoded)
			fixture.AdvanceTime(fixture.AfterDelay)
			assert.Len(t, f.ExportedSpans(), 50)
			assert.InDelta(t, 500, sumConsistentCounts(t, f.ExportedSpans()), 0.1)
			assert.Equal(t, 47, f.ReadCount("traces_inconsistent_threshold"))
		})
	}
}

func TestInconsistentThresholdSimulation_GivesUnbiasedCounts(t *testing.T) {
	const (
		populationSize = 16_000
		upstreamState  = "ot=th:c"
	)
	upstream := fixture.Must(sampling.TValueToThreshold("c"))
	passesByID := func(n int) bool { return upstream.ShouldSample(sampling.TraceIDToRandomness(fixture.RandomID(n))) }
	// Each sampler keeps a quarter of the population.
	samplers := map[string]func(n int) (span fixture.Span, kept bool){
		"consistent": func(n int) (fixture.Span, bool) {
			return fixture.Span{TraceID: fixture.RandomID(n), TraceState: upstreamState}, passesByID(n)
		},
		"independent": func(n int) (fixture.Span, bool) {
			return fixture.Span{TraceID: fixture.RandomID(n), TraceState: upstreamState}, n%4 == 0
		},
		"both": func(n int) (fixture.Span, bool) {
			return fixture.Span{TraceID: fixture.RandomID(n), TraceState: upstreamState}, n%8 == 0 || n%2 == 1 && passesByID(n)
		},
		"independent, with sequential IDs": func(n int) (fixture.Span, bool) {
			var id pcommon.TraceID
			binary.BigEndian.PutUint64(id[8:], uint64(n+1))
			return fixture.Span{TraceID: id, TraceState: upstreamState}, n%4 == 0
		},
		"independent, with ot=rv": func(n int) (fixture.Span, bool) {
			state := upstreamState + ";rv:" + sampling.TraceIDToRandomness(fixture.RandomID(-n)).RValue()
			return fixture.Span{TraceID: fixture.RandomID(n), TraceState: state}, n%4 == 0
		},
		"randomness: hash, with ot=rv removed": func(n int) (fixture.Span, bool) {
			return fixture.Span{TraceID: fixture.RandomID(n), TraceState: upstreamState}, upstream.ShouldSample(hashRandomness(fixture.RandomID(n)))
		},
	}
	for name, sample := range samplers {
		var spans []fixture.Span
		for n := range populationSize {
			if span, kept := sample(n); kept {
				span.Root = true
				spans = append(spans, span)
			}
		}
		for _, percentage := range []float64{10, 50} {
			config := fmt.Sprintf("rules: [{name: r, sampler: {type: probabilistic, sampling_percentage: %v}}]", percentage)
			fixtures.Run(t, config, func(t *testing.T, f *fixture.Fixture) {
				f.Send(spans...)
				fixture.AdvanceTime(fixture.AfterDelay)
				standardError := math.Sqrt(populationSize * (1/min(percentage/100, upstream.Probability()) - 1))
				assert.InDelta(t, populationSize, sumConsistentCounts(t, f.ExportedSpans()), 4*standardError, "%s, at %v%%", name, percentage)
				for _, span := range f.ExportedSpans() {
					if name == "consistent" {
						require.NotContains(t, span.TraceState().AsRaw(), "rv:")
					}
				}
			})
		}
	}
}

func TestInconsistentThreshold_GivesOneRandomnessToSharedRValue(t *testing.T) {
	fixtures.Run(t, fixture.KeepTenth, func(t *testing.T, f *fixture.Fixture) {
		const state = "ot=rv:00000000000001;th:f"
		f.Send(
			fixture.Span{TraceID: fixture.HighID(1), Root: true, TraceState: state},
			fixture.Span{TraceID: fixture.LowID(2), Root: true, TraceState: state},
		)
		fixture.AdvanceTime(fixture.AfterDelay)
		require.Len(t, f.ExportedSpans(), 2)
		assert.InDelta(t, 32, sumConsistentCounts(t, f.ExportedSpans()), 0)
		assert.Equal(t, f.ExportedSpans()[0].TraceState().AsRaw(), f.ExportedSpans()[1].TraceState().AsRaw())
	})
}

func TestInconsistentThreshold_DoesNotRemapMixedThresholds(t *testing.T) {
	fixtures.Run(t, fixture.KeepTenth, func(t *testing.T, f *fixture.Fixture) {
		for n := range byte(200) {
			f.Send(
				fixture.Span{TraceID: fixture.LowID(n), Root: true, TraceState: "ot=th:f"},
				fixture.Span{TraceID: fixture.LowID(n), TraceState: "ot=th:8"},
			)
		}
		fixture.AdvanceTime(fixture.AfterDelay)
		assert.Equal(t, 200, f.ReadCount("traces_mixed_upstream"))
		assert.Empty(t, f.ExportedSpans(), "the randomness of each trace is below the rule's threshold")
	})
}

func TestInconsistentThreshold_AppliesToLateSpansAfterRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, store := fixtures.NewWithStorage(t, fixture.GroupBySession+fixture.KeepTenth, nil)
		f.Start().Send(
			fixture.Span{TraceID: fixture.LowID(1), Root: true, TraceState: "ot=th:f", Attributes: map[string]string{"session.id": "a"}},
		)
		fixture.AdvanceTime(fixture.AfterDelay)
		restarted, _ := fixtures.NewWithStorage(t, fixture.GroupBySession+fixture.KeepTenth, store.Snapshot())
		restarted.Start().Send(fixture.Span{TraceID: fixture.LowID(1), TraceState: "ot=th:f"})
		fixture.AdvanceTime(time.Second)
		require.InDelta(t, 16, sumConsistentCounts(t, restarted.ExportedSpans()), 0)
		assert.Equal(t, f.ExportedSpans()[0].TraceState().AsRaw(), restarted.ExportedSpans()[0].TraceState().AsRaw())
	})
}

func TestInconsistentThreshold_AppliesAcrossFleet(t *testing.T) {
	t.Parallel()
	server, members := startFleet(t, noDelay+fixture.KeepTenth, noDelay+fixture.KeepTenth)
	waitForMetric(t, 1, "fleet_store_up", members...)
	sendAndWaitForStore(server, members[0], fixture.Span{TraceID: fixture.LowID(1), TraceState: "ot=th:f"})
	sendAndWaitForStore(server, members[1], fixture.Span{TraceID: fixture.LowID(1), TraceState: "ot=th:f", Root: true})
	waitUntilDrained(t, members...)
	for _, member := range members {
		assert.InDelta(t, 16, sumConsistentCounts(t, member.ExportedSpans()), 0)
	}
}

func TestRandomnessSimulation_HashesNonUniformTraceIDs(t *testing.T) {
	const traceCount = 3000
	newSequentialID := func(n int) (id pcommon.TraceID) {
		binary.BigEndian.PutUint64(id[8:], uint64(n+1))
		return id
	}
	// The Java SDK's ratio sampler keeps the IDs whose low 64 bits, as a signed number, are near 0.
	newJavaRatioID := func(n int) pcommon.TraceID {
		id := fixture.RandomID(n)
		binary.BigEndian.PutUint64(id[8:], uint64(int64(binary.BigEndian.Uint64(id[8:]))/1000))
		return id
	}
	const w3cRandomFlag = 0x2
	setRandomFlag := func(_ ptrace.ResourceSpans, _ ptrace.ScopeSpans, span ptrace.Span) { span.SetFlags(w3cRandomFlag) }
	tests := map[string]struct {
		randomness     string
		id             func(int) pcommon.TraceID
		span           fixture.Span
		kept, warnings int
		hashed         bool
	}{
		"auto hashes non-uniform IDs":    {randomness: "auto", id: newSequentialID, kept: 300, warnings: 1, hashed: true},
		"auto does not hash uniform IDs": {randomness: "auto", id: fixture.RandomID, kept: 300},
		"hash always hashes":             {randomness: "hash", id: fixture.RandomID, kept: 300, hashed: true},
		"trace_id never hashes":          {randomness: "trace_id", id: newSequentialID},
		"hash ignores the random flag": {
			randomness: "hash", id: newJavaRatioID, span: fixture.Span{Modify: setRandomFlag}, kept: 300, hashed: true,
		},
		"auto ignores the random flag": {
			randomness: "auto", id: newSequentialID, span: fixture.Span{Modify: setRandomFlag}, kept: 300, warnings: 1, hashed: true,
		},
		"auto does not hash with an upstream threshold": {randomness: "auto", id: newSequentialID, span: fixture.Span{TraceState: "ot=th:0"}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fixtures.Run(t, "randomness: "+test.randomness+"\n"+fixture.KeepTenth, func(t *testing.T, f *fixture.Fixture) {
				var roots, late []fixture.Span
				for n := range traceCount {
					root := test.span
					root.TraceID = test.id(n)
					root.Root = true
					root.Service = "proxy"
					roots = append(roots, root)
					late = append(late, fixture.Span{TraceID: root.TraceID, Service: "backend"})
				}
				f.Send(roots...)
				fixture.AdvanceTime(fixture.AfterDelay)
				f.Send(late...)
				f.Shutdown()
				assert.InDelta(t, 2*test.kept, len(f.ExportedSpans()), 0.4*float64(test.kept), "within 3.6 standard deviations")
				assert.Equal(t, test.warnings, f.Logs.FilterMessageSnippet("not random").Len())
				for _, span := range f.ExportedSpans() {
					expected := "ot=th:e667"
					if test.hashed {
						expected = "ot=rv:" + hashRandomness(span.TraceID()).RValue() + ";th:e667"
					}
					require.Equal(t, expected, span.TraceState().AsRaw())
				}
			})
		})
	}
}

// hashRandomness returns the documented randomness for "randomness: hash": the first 7 bytes of the SHA-256 hash of id.
func hashRandomness(id pcommon.TraceID) sampling.Randomness {
	return fixture.Must(sampling.RValueToRandomness(fmt.Sprintf("%.7x", sha256.Sum256(id[:]))))
}
