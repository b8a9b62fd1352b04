package e2e

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
)

// readSpanMetricsRecipe returns the documents of the cookbook's recipe for the span_metrics connector, with a short flush interval.
func readSpanMetricsRecipe(t *testing.T) []string {
	return []string{
		readExample(t, "production.yaml"), readRecipes(t)[spanMetricsRecipe], sinkOverlay,
		`connectors: {span_metrics: {metrics_flush_interval: 50ms}}`,
	}
}

// If a retry passed through the connector again, the connector would count its spans twice.
func TestSpanMetricsConnector_StaysAccurateDuringOutage(t *testing.T) {
	t.Parallel()
	f := startFixture(t, append(readSpanMetricsRecipe(t), keepAllRules, shortDelays,
		`exporters: {otlp_grpc: {retry_on_failure: {initial_interval: 50ms, max_interval: 200ms}}}`)...)
	f.sink.FailIf(func(request collectortest.Request) error {
		if request.Signal == collectortest.SignalTraces {
			return errUnavailable
		}
		return nil
	})
	sent := f.fillExporterQueue()
	assert.Positive(t, f.readMetric("spans_undelivered"), "the exporter's queue must be full")

	f.sink.Recover()
	f.waitForMetric(len(sent), "spans_delivered")
	assert.Equal(t, map[string]int{"request": len(sent)}, f.waitForCallCounts())
	f.pollUntil("the exporter's queue to empty", func() bool { return f.decodeDelivered().SpanCount() >= len(sent) })
	assert.Equal(t, sent, spanCounts{}.add(f.stopAndCollect()))
}

// waitForCallCounts waits for the next flush of span_metrics, and returns its calls metric by span name.
func (f *fixture) waitForCallCounts() map[string]int {
	f.tb.Helper()
	startTime := pcommon.NewTimestampFromTime(time.Now())
	calls := map[string]int{}
	f.pollUntil("span metrics", func() bool {
		all := f.listMetricsRequests()
		metrics, err := all[max(len(all)-1, 0):].DecodeMetrics()
		require.NoError(f.tb, err)
		for _, resource := range metrics.ResourceMetrics().All() {
			for _, metric := range resource.ScopeMetrics().At(0).Metrics().All() {
				if metric.Name() != "traces.span.metrics.calls" {
					continue
				}
				for _, point := range metric.Sum().DataPoints().All() {
					if name, _ := point.Attributes().Get("span.name"); point.Timestamp() > startTime {
						calls[name.Str()] += int(point.IntValue())
					}
				}
			}
		}
		// The connector reports a series as 0 in its first flush.
		if slices.Contains(slices.Collect(maps.Values(calls)), 0) {
			clear(calls)
		}
		return len(calls) > 0
	})
	return calls
}

func assertSpanMetricsAreAccurate(t *testing.T, f *fixture) {
	const requests = 30_000
	sent := f.sendRouteTraffic(requests)
	f.waitForDecisions()
	f.waitForMetric(f.readMetric("spans_kept"), "spans_delivered")
	calls := f.waitForCallCounts()
	kept := f.stopAndCollect()
	assert.Less(t, kept.SpanCount(), requests/5)
	keptByRoute := groupByName(kept)
	for route, expectedCount := range sent {
		spans := keptByRoute[route]
		assertEstimatedCount(t, expectedCount, spans)
		// The connector rounds adjusted counts stochastically, once for each run of equal values.
		count, _ := estimateSpanCount(t, spans)
		assert.InDelta(t, count, calls[route], float64(len(spans)), route)
	}
}

// fillExporterQueue sends more requests than the exporter's queue holds, and returns their spans.
func (f *fixture) fillExporterQueue() spanCounts {
	builder := newSpanBuilder(1)
	sent := spanCounts{}
	// Each iteration produces one export request.
	for range 30 {
		batch := builder.buildRootBatch("request", 10, 0)
		sent.add(batch)
		f.send(batch)
		f.waitForDecisions()
	}
	return sent
}

// readServiceGraphRecipe returns the documents of the cookbook's recipe for the service_graph connector. Its metrics go to the sink.
func readServiceGraphRecipe(t *testing.T) []string {
	return []string{readExample(t, "span-metrics.yaml"), readRecipes(t)[serviceGraphRecipe], `
connectors: {service_graph: {metrics_flush_interval: 50ms}}
service: {pipelines: {metrics: {exporters: [otlp_grpc]}}}`}
}

const (
	graphRequestCount = 500
	graphFailureCount = graphRequestCount / 10
)

func checkServiceGraph(t *testing.T, f *fixture) {
	f.sendClientAndServerSpans()
	f.waitForEdgeCounts(graphRequestCount, graphFailureCount)
	assert.Less(t, f.stopAndCollect().SpanCount(), 2*graphRequestCount, "the sampler drops some traces")
}

func TestServiceGraph_CountsOnlyKeptRequestsBehindTheSampler(t *testing.T) {
	t.Parallel()
	f := startFixture(t, append(readServiceGraphRecipe(t), sinkOverlay, shortDelays, errorsAndTenPercentRules,
		`service: {pipelines: {traces: {exporters: [otlp_grpc, service_graph]}, traces/graph: {exporters: [debug]}}}`,
		`exporters: {debug: {}}`)...)
	f.sendClientAndServerSpans()
	f.waitForDecisions()
	keptRequestCount := f.readMetric("spans_kept") / 2
	assert.Less(t, keptRequestCount, graphRequestCount)
	f.waitForEdgeCounts(keptRequestCount, graphFailureCount)
}

// sendClientAndServerSpans sends graphRequestCount traces, of which graphFailureCount fail. The server spans arrive first.
func (f *fixture) sendClientAndServerSpans() {
	clients := newSpanBuilder(1)
	servers := newSpanBuilder(2)
	for i := range graphRequestCount {
		client := clients.addRoot("call")
		client.SetKind(ptrace.SpanKindClient)
		server := servers.addChild(client.TraceID(), "serve")
		server.SetKind(ptrace.SpanKindServer)
		server.SetParentSpanID(client.SpanID())
		if i < graphFailureCount {
			markError(server)
		}
	}
	f.send(servers.takeBatch())
	f.send(clients.takeBatch())
}

// waitForEdgeCounts waits for a flush of service_graph with these totals.
func (f *fixture) waitForEdgeCounts(requestCount, failureCount int) {
	f.tb.Helper()
	f.pollUntil("the service graph's counts", func() bool {
		flushes := f.listMetricsRequests()
		metrics, err := flushes[max(len(flushes)-1, 0):].DecodeMetrics()
		require.NoError(f.tb, err)
		totals := map[string]int{}
		for _, resource := range metrics.ResourceMetrics().All() {
			for _, metric := range resource.ScopeMetrics().At(0).Metrics().All() {
				if metric.Type() != pmetric.MetricTypeSum {
					continue
				}
				for _, point := range metric.Sum().DataPoints().All() {
					totals[metric.Name()] += int(point.IntValue())
				}
			}
		}
		return totals["traces_service_graph_request_total"] == requestCount &&
			totals["traces_service_graph_request_failed_total"] == failureCount
	})
}

func (f *fixture) listMetricsRequests() collectortest.Requests {
	return slices.DeleteFunc(slices.Clone(f.sink.Requests()), func(r collectortest.Request) bool {
		return r.Signal != collectortest.SignalMetrics
	})
}
