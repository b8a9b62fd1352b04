package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/servertest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

// startWithPrometheusExporter runs examples/span-metrics.yaml with overlays, and returns its exporter's endpoint.
func startWithPrometheusExporter(t *testing.T, overlays ...string) (_ *fixture, endpoint string) {
	endpoints, err := servertest.ReserveEndpoints(1)
	require.NoError(t, err)
	documents := []string{readExample(t, "span-metrics.yaml"), fmt.Sprintf(`exporters: {prometheus: {endpoint: %q}}`, endpoints[0])}
	return startFixture(t, append(documents, overlays...)...), endpoints[0]
}

// runPrometheus scrapes endpoints. With honor_labels, no label of the scrape distinguishes their series.
func runPrometheus(t *testing.T, endpoints ...string) *collectortest.Prometheus {
	config := "scrape_configs: [{job_name: spans, honor_labels: true, scrape_interval: 200ms, static_configs: [{targets: ["
	for _, endpoint := range endpoints {
		config += fmt.Sprintf("%q, ", endpoint)
	}
	return collectortest.RunPrometheus(t, config+"]}]}]")
}

// waitForValue waits until query has a single result, and that equals expected.
func (f *fixture) waitForValue(prometheus *collectortest.Prometheus, query string, expected int) {
	f.tb.Helper()
	f.pollUntil(fmt.Sprintf("%s to be %d", query, expected), func() bool {
		samples, err := prometheus.Query(query)
		require.NoError(f.tb, err)
		return len(samples) == 1 && int(samples[0].Value) == expected
	})
}

func TestSpanMetrics_AreExactInPrometheusAndExemplarsReferToDeliveredSpans(t *testing.T) {
	t.Parallel()
	const tracesPerRequest = 200
	overlays := []string{
		sinkOverlay, shortDelays, errorsAndTenPercentRules,
		buildOverlay(`span_metrics: {metrics_flush_interval: 100ms, aggregation_cardinality_limit: 2}`),
	}
	first, firstEndpoint := startWithPrometheusExporter(t, overlays...)
	second, secondEndpoint := startWithPrometheusExporter(t, overlays...)
	prometheus := runPrometheus(t, firstEndpoint, secondEndpoint)
	builder := newSpanBuilder(1)
	// Each Collector gets the same series from two replicas that have the same job and instance labels.
	for _, f := range []*fixture{first, second} {
		for _, host := range []string{"a", "b"} {
			setDuration(markError(builder.addRoot("checkout")), 20*time.Second)
			for i := range tracesPerRequest - 2 {
				setDuration(builder.addRoot("checkout"), time.Duration(i)*time.Millisecond)
			}
			builder.addRoot("GET /orders/123")
			batch := builder.takeBatch()
			batch.ResourceSpans().At(0).Resource().Attributes().PutStr("host.name", host)
			batch.ResourceSpans().At(0).Resource().Attributes().PutStr("service.instance.id", "shared")
			f.send(batch)
		}
	}

	first.waitForValue(prometheus, `sum(traces_span_metrics_calls_total)`, 4*tracesPerRequest)
	first.waitForValue(prometheus, `sum(traces_span_metrics_calls_total{status_code="STATUS_CODE_ERROR"})`, 4)
	first.waitForValue(prometheus, `sum(traces_span_metrics_duration_milliseconds_count{otel_metric_overflow="true"})`, 4)
	first.pollUntil("an exemplar for each slow failure", func() bool {
		exemplars, err := prometheus.ListExemplars(`traces_span_metrics_duration_milliseconds_bucket{status_code="STATUS_CODE_ERROR",le="+Inf"}`)
		require.NoError(t, err)
		return len(exemplars) == 4
	})
	exemplars, err := prometheus.ListExemplars(`{job="shop"}`)
	require.NoError(t, err)
	delivered := map[string]ptrace.Span{}
	for _, f := range []*fixture{first, second} {
		for span := range traffic.Spans(f.stopAndCollect()) {
			delivered[span.SpanID().String()] = span.Span
		}
	}
	assert.Less(t, len(delivered), 2*tracesPerRequest, "most spans are dropped")
	assert.Greater(t, len(exemplars), 8)
	for _, exemplar := range exemplars {
		span, found := delivered[exemplar.Labels["span_id"]]
		require.True(t, found, "the backend has the span of %v", exemplar)
		assert.Equal(t, span.TraceID().String(), exemplar.Labels["trace_id"])
		assert.InDelta(t, float64(span.EndTimestamp()-span.StartTimestamp())/float64(time.Millisecond), float64(exemplar.Value), 1e-9)
	}
}

func TestSpanMetrics_RequireMetricsPipeline(t *testing.T) {
	t.Parallel()
	f := startFixture(t, baseConfig, keepAllRules)
	f.Options.Overlays = append(f.Options.Overlays, buildOverlay(`span_metrics: {}`))
	require.ErrorContains(t, f.Restart(), "has span_metrics, but is in no metrics pipeline")
}
