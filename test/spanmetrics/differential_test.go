package spanmetrics

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

const (
	defaultFlushInterval = time.Minute
	otelDemoPath         = "../../../shared/traces/otel-demo.otlp.jsonl.gz"
	deltaSetting         = "aggregation_temporality: AGGREGATION_TEMPORALITY_DELTA"
)

// settingsByName has settings that are valid for both the connector and the sampler.
var settingsByName = map[string]string{
	"defaults": "",
	"dimensions": `namespace: shop, exclude_dimensions: [span.kind, collector.instance.id], histogram: {unit: s},
		dimensions: [{name: http.route}, {name: mixed, default: none}, {name: host.name}, {name: http.status_code}]`,
	"globs": `namespace: "", exclude_dimensions: [span.name, status.code], dimensions: [{glob: "{rpc,db}.*"}, {glob: "os.**"}],
		histogram: {explicit: {buckets: [500us, 2ms, 1s]}}`,
	"exponential":  `histogram: {exponential: {max_size: 20}}, resource_metrics_key_attributes: [telemetry.sdk.language, mixed]`,
	"delta":        deltaSetting + `, histogram: {exponential: {}}, aggregation_cardinality_limit: 6`,
	"limit":        `aggregation_cardinality_limit: 3, exclude_dimensions: [service.name], resource_metrics_key_attributes: [service.name]`,
	"no histogram": `histogram: {disable: true}, metrics_expiration: 200s, dimensions: [{glob: "mix*"}]`,
}

// Each flush is compared, including those after the traffic has ended.
func TestAccuracy_SpanMetricsEqualThoseOfTheConnector(t *testing.T) {
	forEachCase(t, func(t *testing.T, settings string, requests []ptrace.Traces) {
		var expected []snapshot
		synctest.Test(t, func(t *testing.T) {
			var sink consumertest.MetricsSink
			expected = recordFlushes(t, requests, &sink, startConnector(t, settings, &sink).ConsumeTraces)
		})
		for _, isEncoded := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				var sink consumertest.MetricsSink
				sampler := startProcessor(t, "span_metrics: {"+settings+"}", &sink)
				send := sampler.ConsumeTraces
				if isEncoded {
					send = func(ctx context.Context, td ptrace.Traces) error { return sendEncoded(ctx, sampler, encodeTraces(td)) }
				}
				for i, actual := range recordFlushes(t, requests, &sink, send) {
					requireEqualSnapshots(t, expected[i], actual, fmt.Sprintf("flush %d, encoded: %t", i, isEncoded))
				}
			})
		}
	})
}

// The receiver's flush at shutdown is compared with the connector's totals.
func TestAccuracy_SpanMetricsOfTheReceiverEqualThoseOfTheConnector(t *testing.T) {
	forEachCase(t, func(t *testing.T, settings string, requests []ptrace.Traces) {
		var expected snapshot
		synctest.Test(t, func(t *testing.T) {
			var sink consumertest.MetricsSink
			connector := startConnector(t, settings, &sink)
			for _, request := range requests {
				require.NoError(t, connector.ConsumeTraces(t.Context(), request))
			}
			for range 2 { // The first flush of a cumulative counter is 0, and the second of a delta is empty.
				fixture.AdvanceTime(defaultFlushInterval)
				if flushed := takeSnapshot(t, &sink); len(flushed) > 0 {
					expected = flushed
				}
			}
		})
		var sink consumertest.MetricsSink
		sender, stop := startReceiver(t, "span_metrics: {"+settings+"}", &sink)
		for _, request := range requests {
			require.NoError(t, sender.SendTraces(t.Context(), request, nil))
		}
		stop()
		require.NotEmpty(t, expected)
		requireEqualSnapshots(t, expected, takeSnapshot(t, &sink), "the flush at shutdown")
	})
}

func forEachCase(t *testing.T, test func(t *testing.T, settings string, requests []ptrace.Traces)) {
	const spanCount = 1000
	t.Run("generated", func(t *testing.T) {
		traces := traffic.Generate(traffic.Shape{Seed: 24, ServicePods: 2}, spanCount)
		addEdgeCases(traces, rand.New(rand.NewPCG(24, 0)))
		forEachSetting(t, traces, test)
	})
	t.Run("otel-demo", func(t *testing.T) {
		traces, err := traffic.Load(otelDemoPath, spanCount)
		if errors.Is(err, fs.ErrNotExist) {
			t.Skip("needs " + otelDemoPath)
		}
		require.NoError(t, err)
		forEachSetting(t, traces, test)
	})
}

func forEachSetting(t *testing.T, traces ptrace.Traces, test func(t *testing.T, settings string, requests []ptrace.Traces)) {
	requests := splitRequests(t, traces, traffic.Batching{RequestSpans: 100})
	for name, settings := range settingsByName {
		t.Run(name, func(t *testing.T) { test(t, settings, requests) })
	}
}

func splitRequests(tb testing.TB, traces ptrace.Traces, batching traffic.Batching) (requests []ptrace.Traces) {
	decodeRequest := func(_ context.Context, request collectortest.Request) error {
		td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(request.Body)
		td.MarkReadOnly()
		requests = append(requests, td)
		return err
	}
	require.NoError(tb, traffic.NewRecording(traces, batching).Play(tb.Context(), traffic.PlayOptions{Iterations: 1}, decodeRequest))
	return requests
}

// addEdgeCases modifies some spans. Its thresholds have integer adjusted counts, since the connector rounds others at random.
func addEdgeCases(traces ptrace.Traces, random *rand.Rand) {
	values := []any{200, "200", "", true, 1.5, []any{"a", 1}, map[string]any{"a": 1}, []byte{1}, nil}
	for _, resource := range traces.ResourceSpans().All() {
		if random.IntN(2) == 0 {
			_ = resource.Resource().Attributes().PutEmpty("mixed").FromRaw(fixture.PickOne(random, values...))
		}
	}
	for span := range traffic.Spans(traces) {
		switch random.IntN(12) {
		case 0:
			span.TraceState().FromRaw(fixture.PickOne(random,
				"ot=th:8", "a=b,ot=rv:ffffffffffffff;th:c", "ot=th:0", "ot=th:f8,invalid member", "ot=th:x", "a=th:8"))
		case 1:
			span.SetEndTimestamp(span.StartTimestamp() - pcommon.Timestamp(random.IntN(2)))
		case 2:
			bound := fixture.PickOne(random, 2*time.Millisecond, 1400*time.Millisecond, 15*time.Second)
			span.SetEndTimestamp(span.StartTimestamp() + pcommon.Timestamp(bound) + pcommon.Timestamp(random.IntN(2)))
		case 3:
			span.SetKind(ptrace.SpanKind(random.IntN(9) - 1))
			span.Status().SetCode(ptrace.StatusCode(random.IntN(5)))
		case 4, 5:
			_ = span.Attributes().PutEmpty("mixed").FromRaw(fixture.PickOne(random, values...))
		}
	}
}

// recordFlushes sends half of requests in each of two intervals, and returns the metrics of five intervals.
func recordFlushes(
	t *testing.T, requests []ptrace.Traces, sink *consumertest.MetricsSink, send func(context.Context, ptrace.Traces) error,
) (flushes []snapshot) {
	half := len(requests) / 2
	for _, interval := range [][]ptrace.Traces{requests[:half], requests[half:], nil, nil, nil} {
		for _, request := range interval {
			require.NoError(t, send(t.Context(), request))
		}
		fixture.AdvanceTime(defaultFlushInterval)
		flushes = append(flushes, takeSnapshot(t, sink))
	}
	require.NotEmpty(t, flushes[1])
	return flushes
}

// snapshot maps the identity of each data point to its values.
type snapshot map[string]string

func requireEqualSnapshots(t *testing.T, expected, actual snapshot, description string) {
	t.Helper()
	for identity, values := range expected {
		require.Equal(t, values, actual[identity], "%s: %s", description, identity)
	}
	for identity := range actual {
		_, isExpected := expected[identity]
		require.True(t, isExpected, "%s: only the sampler has %s", description, identity)
	}
}

// takeSnapshot empties sink, and returns its data points without their timestamps and exemplars.
func takeSnapshot(t *testing.T, sink *consumertest.MetricsSink) snapshot {
	points := snapshot{}
	for _, metrics := range sink.AllMetrics() {
		for _, resource := range metrics.ResourceMetrics().All() {
			for _, scope := range resource.ScopeMetrics().All() {
				prefix := fmt.Sprint(formatAttributes(resource.Resource().Attributes()), scope.Scope().Name(), scope.Scope().Version())
				for _, metric := range scope.Metrics().All() {
					points.addMetric(t, prefix, metric)
				}
			}
		}
	}
	sink.Reset()
	return points
}

func (s snapshot) addMetric(t *testing.T, prefix string, metric pmetric.Metric) {
	addPoint := func(attributes pcommon.Map, temporality pmetric.AggregationTemporality, count uint64, values ...any) {
		if temporality == pmetric.AggregationTemporalityDelta && count == 0 { // The point exists only for its exemplars.
			return
		}
		identity := fmt.Sprintln(prefix, metric.Name(), metric.Unit(), metric.Type(), temporality, formatAttributes(attributes))
		require.Empty(t, s[identity], "two data points have the identity %s", identity)
		s[identity] = fmt.Sprintln(count, values)
	}
	switch metric.Type() {
	case pmetric.MetricTypeSum:
		for _, p := range metric.Sum().DataPoints().All() {
			addPoint(p.Attributes(), metric.Sum().AggregationTemporality(), uint64(p.IntValue()), p.ValueType(), metric.Sum().IsMonotonic())
		}
	case pmetric.MetricTypeHistogram:
		for _, p := range metric.Histogram().DataPoints().All() {
			addPoint(p.Attributes(), metric.Histogram().AggregationTemporality(), p.Count(),
				p.Sum(), p.HasMin(), p.ExplicitBounds().AsRaw(), p.BucketCounts().AsRaw())
		}
	case pmetric.MetricTypeExponentialHistogram:
		for _, p := range metric.ExponentialHistogram().DataPoints().All() {
			addPoint(p.Attributes(), metric.ExponentialHistogram().AggregationTemporality(), p.Count(),
				p.Sum(), p.Min(), p.Max(), p.Scale(), p.ZeroCount(), p.Positive().Offset(), p.Positive().BucketCounts().AsRaw())
		}
	default:
		require.Failf(t, "unexpected metric type", "%s has the type %s", metric.Name(), metric.Type())
	}
}

// formatAttributes returns attributes with their types. It masks collector.instance.id, which is random, and omits it
// from an overflow series, where only the sampler has it.
func formatAttributes(attributes pcommon.Map) string {
	values := attributes.AsRaw()
	if _, ok := values["collector.instance.id"]; ok {
		values["collector.instance.id"] = "random"
	}
	if _, ok := values["otel.metric.overflow"]; ok {
		delete(values, "collector.instance.id")
	}
	return string(fixture.Must(json.Marshal(values)))
}
