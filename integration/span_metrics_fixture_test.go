package integration

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

const (
	// flushInterval is the default of metrics_flush_interval.
	flushInterval      = time.Minute
	defaultSpanMetrics = "span_metrics: {}\n"
	deltaSpanMetrics   = "span_metrics: {aggregation_temporality: AGGREGATION_TEMPORALITY_DELTA}\n"
	// overflowName stands for the span name of an overflow series.
	overflowName = "(overflow)"
)

// metricsPipeline is a fixture's processor in a metrics pipeline.
type metricsPipeline struct {
	processor.Metrics

	mu      sync.Mutex // guards all fields below
	backend func(context.Context) error
	points  []histogramPoint
	// maxRequestBytes is the size of the largest accepted request.
	maxRequestBytes int
}

// histogramPoint is an exported point of the duration metric.
type histogramPoint struct {
	pmetric.HistogramDataPoint
	// calls is the value of the calls metric in the same export.
	calls    int
	resource pcommon.Map
	ctx      context.Context
}

func (p histogramPoint) getAttribute(key string) string {
	if value, ok := p.Attributes().Get(key); ok {
		return value.AsString()
	}
	return ""
}

func (p histogramPoint) getSpanName() string {
	if p.getAttribute("otel.metric.overflow") == "true" {
		return overflowName
	}
	return p.getAttribute("span.name")
}

// addMetricsPipeline must precede f.Start. The test's cleanup shuts the pipeline down.
func addMetricsPipeline(f *fixture.Fixture) *metricsPipeline {
	m := &metricsPipeline{}
	m.Metrics = fixture.Must(f.Factory.CreateMetrics(f.T.Context(), f.Settings, f.Config, fixture.Must(consumer.NewMetrics(m.record))))
	f.T.Cleanup(func() { require.NoError(f.T, m.Shutdown(context.Background())) })
	return m
}

func startWithMetrics(f *fixture.Fixture) *metricsPipeline {
	m := addMetricsPipeline(f)
	require.NoError(f.T, m.Start(f.T.Context(), f.Host))
	f.Start()
	return m
}

// runWithMetrics calls test with a processor that is in a traces and a metrics pipeline, in virtual time.
func runWithMetrics(t *testing.T, config string, test func(*testing.T, *fixture.Fixture, *metricsPipeline)) {
	synctest.Test(t, func(t *testing.T) {
		f := fixtures.New(t, config)
		test(t, f, startWithMetrics(f))
	})
}

func (m *metricsPipeline) setBackend(backend func(context.Context) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.backend = backend
}

func (m *metricsPipeline) rejectAll(err error) {
	m.setBackend(func(context.Context) error { return err })
}

func (m *metricsPipeline) record(ctx context.Context, md pmetric.Metrics) error {
	m.mu.Lock()
	backend := m.backend
	m.mu.Unlock()
	if backend != nil {
		if err := backend(ctx); err != nil {
			md.MoveTo(pmetric.NewMetrics()) // A consumer may modify its argument, even if it fails.
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.maxRequestBytes = max(m.maxRequestBytes, new(pmetric.ProtoMarshaler).MetricsSize(md))
	for _, resource := range md.ResourceMetrics().All() {
		metrics := resource.ScopeMetrics().At(0).Metrics()
		for i, point := range metrics.At(1).Histogram().DataPoints().All() {
			calls := metrics.At(0).Sum().DataPoints().At(i).IntValue()
			m.points = append(m.points, histogramPoint{point, int(calls), resource.Resource().Attributes(), ctx})
		}
	}
	return nil
}

// takePoints returns the points that were exported since the previous call.
func (m *metricsPipeline) takePoints() []histogramPoint {
	m.mu.Lock()
	defer m.mu.Unlock()
	points := m.points
	m.points = nil
	return points
}

// waitForFlush advances virtual time by flushInterval, and returns only the points exported meanwhile.
func (m *metricsPipeline) waitForFlush() []histogramPoint {
	m.takePoints()
	fixture.AdvanceTime(flushInterval)
	return m.takePoints()
}

// countBySpanName sums the histograms' counts.
func countBySpanName(points []histogramPoint) map[string]int {
	counts := map[string]int{}
	for _, point := range points {
		if point.Count() > 0 {
			counts[point.getSpanName()] += int(point.Count())
		}
	}
	return counts
}

// listExemplars returns the trace IDs of the points' exemplars.
func listExemplars(points []histogramPoint) (traceIDs []pcommon.TraceID) {
	for _, point := range points {
		for _, exemplar := range point.Exemplars().All() {
			traceIDs = append(traceIDs, exemplar.TraceID())
		}
	}
	return traceIDs
}

func newTimedRoot(id pcommon.TraceID, name string, duration time.Duration) fixture.Span {
	setTimes := func(_ ptrace.ResourceSpans, _ ptrace.ScopeSpans, span ptrace.Span) {
		span.SetStartTimestamp(1e18)
		span.SetEndTimestamp(1e18 + pcommon.Timestamp(duration))
	}
	return fixture.Span{TraceID: id, Root: true, Service: "shop", Name: name, Modify: setTimes}
}

// newPodSpan returns a dropped span of a resource that has the attribute host.name.
func newPodSpan(service, host, name string) fixture.Span {
	setHost := func(resource ptrace.ResourceSpans, _ ptrace.ScopeSpans, _ ptrace.Span) {
		resource.Resource().Attributes().PutStr("host.name", host)
	}
	return fixture.Span{TraceID: fixture.LowID(1), Service: service, Name: name, Modify: setHost}
}
