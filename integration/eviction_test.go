package integration

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

func TestEviction_DecidesOldestTraceByPolicy(t *testing.T) {
	for policy, expected := range map[string][]string{
		"{policy: evaluate}": {"failed", "errors", "ot=th:0"},
		"{policy: probabilistic, sampling_percentage: 25}": {"high randomness", "_eviction", "ot=th:c"},
	} {
		fixtures.Run(t, "num_traces: 1\neviction: "+policy+"\n"+fixture.KeepErrors, func(t *testing.T, f *fixture.Fixture) {
			f.Send(
				fixture.Span{TraceID: fixture.LowID(1), Name: "failed", Failed: true, Root: true},
				fixture.Span{TraceID: fixture.HighID(2), Name: "high randomness"},
				fixture.Span{TraceID: fixture.HighID(3), Failed: true},
			)
			synctest.Wait()
			require.Len(t, f.ExportedSpans(), 1)
			f.Send(fixture.Span{TraceID: fixture.LowID(1), Name: "failed"}, fixture.Span{TraceID: fixture.HighID(2), Name: "high randomness"})
			fixture.AdvanceTime(time.Second)
			require.Len(t, f.ExportedSpans(), 2)
			for _, span := range f.ExportedSpans() {
				assert.Equal(t, expected, []string{span.Name(), fixture.GetAnnotation(span, "rule"), span.TraceState().AsRaw()})
				assert.Equal(t, "eviction", fixture.GetAnnotation(span, "trigger"))
			}
			assert.Equal(t, 2, f.ReadCount("traces_evicted"))
			assert.Equal(t, 1, f.ReadCount("decision_triggers", "trigger=eviction"))
			assert.Equal(t, 1, f.ReadCount("decision_triggers", "trigger=root_span"))
			require.ErrorContains(t, f.Host.StatusError(), "pressure")
			fixture.AdvanceTime(2 * time.Second)
			assert.NoError(t, f.Host.StatusError())
		})
	}
}

func TestEviction_ExportsEachSpanExactlyOnce(t *testing.T) {
	for limit, maxTraces := range map[string]int{"num_traces: 7\n": 7, "max_buffer_mib: 1\n": 400} {
		fixtures.Run(t, limit+fixture.KeepAll, func(t *testing.T, f *fixture.Fixture) {
			for n := range 400 {
				f.Send(fixture.Span{TraceID: fixture.RandomID(n), Modify: fixture.WithPayload(10_000)})
				synctest.Wait()
				if n%20 == 0 {
					require.LessOrEqual(t, f.ReadCount("buffer_bytes"), f.ReadCount("buffer_limit_bytes"))
					require.LessOrEqual(t, f.ReadCount("traces_active"), maxTraces)
				}
			}
			assert.Greater(t, f.ReadCount("traces_evicted"), 250)
			f.Shutdown()
			seen := map[[16]byte]bool{}
			for _, span := range f.ExportedSpans() {
				seen[span.TraceID()] = true
			}
			assert.Len(t, seen, 400)
			assert.Len(t, f.ExportedSpans(), 400)
		})
	}
}

func TestEviction_AcceptsRequestLargerThanBuffer(t *testing.T) {
	fixtures.Run(t, "max_buffer_mib: 1\n"+fixture.KeepAll, func(t *testing.T, f *fixture.Fixture) {
		var spans []fixture.Span
		for n := range 300 {
			spans = append(spans, fixture.Span{TraceID: fixture.RandomID(n), Modify: fixture.WithPayload(20_000)})
		}
		f.Send(spans...)
		synctest.Wait()
		assert.LessOrEqual(t, f.ReadCount("buffer_bytes"), 1<<20)
		f.Shutdown()
		assert.Len(t, f.ExportedSpans(), 300)
		for _, td := range f.Sink.AllTraces() {
			assert.Less(t, new(ptrace.ProtoMarshaler).TracesSize(td), 1<<20)
		}
	})
}

func TestBuffer_PendingTraceDoesNotRetainOtherTracesOfItsRequest(t *testing.T) {
	fixtures.Run(t, "decision_delay: 2s\n"+fixture.KeepErrors, func(t *testing.T, f *fixture.Fixture) {
		spans := []fixture.Span{{TraceID: fixture.HighID(1), Name: "rootless", Failed: true}}
		for n := range 25 {
			spans = append(spans, fixture.Span{TraceID: fixture.RandomID(n), Root: true, Modify: fixture.WithPayload(1000)})
		}
		f.Send(spans...)
		require.Greater(t, f.ReadCount("buffer_bytes"), 25_000)
		fixture.AdvanceTime(5 * time.Second)
		assert.Less(t, f.ReadCount("buffer_bytes"), 2_000)
		fixture.AdvanceTime(fixture.AfterTimeout)
		assert.Equal(t, []string{"rootless"}, f.ExportedNames())
	})
}

func TestBufferSimulation_MemoryIsConstantUnderSteadyTraffic(t *testing.T) {
	fixtures.Run(t, `
decision_cache: {sampled_cache_size: 100, non_sampled_cache_size: 200}
rules:
  - {name: slow, conditions: ['trace.duration_percentile > 99'], sampler: {type: always_sample}}
  - {name: rest, sampler: {type: adaptive_throughput, goal_throughput: 1, max_keys: 20,
      fingerprint_attributes: ['span.attributes["unique"]']}}
`, func(t *testing.T, f *fixture.Fixture) {
		n := 0
		runOneHour := func() (bufferBytes int, heap uint64) {
			for range 360 {
				var spans []fixture.Span
				for range 30 {
					n++
					spans = append(spans,
						fixture.Span{TraceID: fixture.RandomID(n), Root: n%3 > 0, Attributes: map[string]string{"unique": fixture.RandomID(n).String()}})
				}
				f.SendWithContext(fixture.NewClientContext("request", fixture.RandomID(n).String()), spans...)
				fixture.AdvanceTime(10 * time.Second)
			}
			f.Sink.Reset()
			var stats runtime.MemStats
			for range 3 { // Pooled and interned values need more than one collection to be freed.
				runtime.GC()
			}
			runtime.ReadMemStats(&stats)
			return f.ReadCount("buffer_bytes"), stats.HeapAlloc
		}
		runOneHour() // Tables and slices grow to their working size.
		bufferBytes, heap := runOneHour()
		laterBufferBytes, laterHeap := runOneHour()
		assert.InEpsilon(t, bufferBytes, laterBufferBytes, 0.1)
		assert.Less(t, laterHeap, heap+300_000, "an hour has 10,800 traces")
	})
}
