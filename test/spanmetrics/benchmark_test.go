package spanmetrics

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

// BenchmarkSpanMetrics measures the intake of requests of 512 spans. Each request goes to one sampler without span metrics
// and one with them, so that both see the same machine load. The difference excludes exemplars and flushes.
func BenchmarkSpanMetrics(b *testing.B) {
	recording := traffic.NewRecording(traffic.Generate(traffic.Shape{}, 20_000), traffic.Batching{})
	for _, form := range []string{"processor", "receiver"} {
		for _, tt := range []struct{ name, settings string }{
			{"defaults", "span_metrics: {}"},
			{"dimensions", "span_metrics: {dimensions: [{name: http.route}, {name: http.response.status_code}]}"},
			{"glob", "span_metrics: {dimensions: [{glob: rpc.*}]}"},
			{"exponential", "span_metrics: {histogram: {exponential: {}}}"},
		} {
			b.Run(form+"/"+tt.name, func(b *testing.B) { benchmarkIntake(b, recording, tt.settings, form == "receiver") })
		}
	}
}

func benchmarkIntake(b *testing.B, recording *traffic.Recording, settings string, isEncoded bool) {
	// No trace is decided during the benchmark, unless the buffer fills.
	const waits = "max_buffer_mib: 1024, decision_delay: 1h, trace_timeout: 1h, "
	samplers := [2]processor.Traces{startProcessor(b, waits, consumertest.NewNop()), startProcessor(b, waits+settings, consumertest.NewNop())}
	var elapsed [2]time.Duration
	requestCount := 0
	send := func(ctx context.Context, request collectortest.Request) error {
		requestCount++
		for i := range samplers {
			index := (i + requestCount) % 2 // The second to get a request finds it in the CPU's cache.
			elapsed[index] += timeIntake(ctx, b, samplers[index], request.Body, isEncoded)
		}
		return nil
	}
	for iteration := 0; b.Loop(); iteration++ {
		require.NoError(b, recording.Play(b.Context(), traffic.PlayOptions{FirstIteration: iteration, Iterations: 1}, send))
	}
	spanCount := float64(b.N * recording.SpanCount)
	b.ReportMetric(float64(elapsed[0])/spanCount, "base-ns/span")
	b.ReportMetric(float64(elapsed[1]-elapsed[0])/spanCount, "extra-ns/span")
}

func timeIntake(ctx context.Context, b *testing.B, sampler processor.Traces, payload []byte, isEncoded bool) time.Duration {
	consume := func() error { return sendEncoded(ctx, sampler, payload) }
	if !isEncoded {
		td := fixture.Must(new(ptrace.ProtoUnmarshaler).UnmarshalTraces(payload))
		consume = func() error { return sampler.ConsumeTraces(ctx, td) }
	}
	start := time.Now()
	require.NoError(b, consume())
	return time.Since(start)
}
