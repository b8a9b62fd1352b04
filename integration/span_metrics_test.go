package integration

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

func TestSpanMetrics_CountEveryAcceptedSpanOnce(t *testing.T) {
	for _, setting := range []string{"", "dry_run: true\n", "num_traces: 1\n"} {
		runWithMetrics(t, fixture.KeepTenth+defaultSpanMetrics+setting, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
			f.SetBackend(fixture.RejectAll(fixture.ErrBackendDown))
			f.Send(fixture.Span{TraceID: fixture.HighID(1), Root: true, Name: "kept"})
			f.Send(fixture.Span{TraceID: fixture.LowID(1), Root: true, Name: "dropped"})
			f.Send(fixture.Span{Name: "untraced"})
			fixture.AdvanceTime(flushInterval)
			f.SetBackend(nil)
			f.Send(fixture.Span{TraceID: fixture.HighID(1), Name: "late"}, fixture.Span{TraceID: fixture.LowID(1), Name: "late"})

			points := m.waitForFlush()
			assert.Equal(t, map[string]int{"kept": 1, "dropped": 1, "untraced": 1, "late": 2}, countBySpanName(points), setting)
			assert.Equal(t, "unknown_service", points[0].getAttribute("service.name"))
		})
	}
}

func TestSpanMetrics_CountNeitherRefusedNorRecoveredSpans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, storage := fixtures.NewWithStorage(t, fixture.KeepAll+defaultSpanMetrics, nil)
		m := startWithMetrics(f)
		request := fixture.NewTraces(fixture.Span{TraceID: fixture.HighID(1), Root: true, Name: "retried"})
		storage.SetFull(true)
		require.Error(t, f.Processor.ConsumeTraces(t.Context(), request))
		storage.SetFull(false)
		fixture.AdvanceTime(5 * time.Second)
		require.NoError(t, f.Processor.ConsumeTraces(t.Context(), request))
		restarted, _ := fixtures.NewWithStorage(t, fixture.KeepAll+defaultSpanMetrics, storage.Snapshot())
		restartedMetrics := startWithMetrics(restarted)

		assert.Equal(t, map[string]int{"retried": 1}, countBySpanName(m.waitForFlush()))
		assert.Equal(t, []string{"retried"}, restarted.ExportedNames())
		assert.Empty(t, restartedMetrics.takePoints())
	})
}

func TestSpanMetrics_GainNeitherCountsNorExemplarsFromARestore(t *testing.T) {
	config := formatArchive(t.TempDir()) + fixture.KeepErrorsAndTenth + defaultSpanMetrics
	runWithMetrics(t, config, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
		f.Send(fixture.Span{TraceID: fixture.LowID(1), Root: true, Name: "restored", TraceState: "ot=th:0;depth:1"})
		m.waitForFlush()
		f.Send(fixture.Span{TraceID: fixture.LowID(1), Name: "failure", Failed: true})

		points := m.waitForFlush()
		require.Equal(t, []string{"failure", "restored"}, f.ExportedNames())
		assert.Equal(t, map[string]int{"failure": 1, "restored": 1}, countBySpanName(points))
		assert.Len(t, listExemplars(points), 1)
	})
}

func TestSpanMetrics_StayExactUnderConcurrentFlushes(t *testing.T) {
	const senderCount, requestCount = 4, 200
	config := "span_metrics: {aggregation_temporality: AGGREGATION_TEMPORALITY_DELTA, metrics_flush_interval: 1ms}\ndecision_delay: 0s\n"
	runWithMetrics(t, fixture.KeepTenth+config, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
		var senders sync.WaitGroup
		for sender := range senderCount {
			senders.Go(func() {
				for i := range requestCount {
					f.Send(newTimedRoot(fixture.RandomID(sender*requestCount+i), fmt.Sprint(i%2), time.Second))
					time.Sleep(time.Millisecond)
				}
			})
		}
		senders.Wait()
		require.NoError(t, m.Shutdown(t.Context()))
		assert.Equal(t, map[string]int{"0": senderCount * requestCount / 2, "1": senderCount * requestCount / 2}, countBySpanName(m.takePoints()))
	})
}

func TestSpanMetrics_RoundAdjustedCountsWithinOne(t *testing.T) {
	runWithMetrics(t, fixture.KeepTenth+deltaSpanMetrics, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
		const threeQuarters = "ot=th:4"
		f.Send(slices.Repeat([]fixture.Span{{TraceID: fixture.HighID(1), Name: "a", TraceState: threeQuarters}}, 300)...)
		assert.InDelta(t, 400, countBySpanName(m.waitForFlush())["a"], 1)
	})
}

func TestSpanMetrics_ExemplarsCoverEachBucketWithKeptSpans(t *testing.T) {
	for _, setting := range []string{defaultSpanMetrics, deltaSpanMetrics, defaultSpanMetrics + "dry_run: true\n"} {
		runWithMetrics(t, fixture.KeepErrorsAndTenth+setting, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
			fixture.AdvanceTime(flushInterval - time.Second) // The decision falls in the interval after the spans.
			var expected []pcommon.TraceID
			for i, milliseconds := range []time.Duration{1, 3, 5, 7, 30, 300, 3000, 30_000} {
				expected = append(expected, fixture.HighID(byte(i)))
				f.Send(newTimedRoot(fixture.HighID(byte(i)), "a", milliseconds*time.Millisecond))
				f.Send(newTimedRoot(fixture.LowID(byte(i)), "a", milliseconds*time.Millisecond))
			}
			expected = append(expected, fixture.LowID(100))
			f.Send(fixture.WithError(newTimedRoot(fixture.LowID(100), "a", time.Second)), newTimedRoot(pcommon.TraceID{}, "a", 2*time.Second))
			fixture.AdvanceTime(time.Second)

			assert.Empty(t, listExemplars(m.takePoints()), "no trace is decided yet")
			assert.ElementsMatch(t, expected, listExemplars(m.waitForFlush()), setting)
		})
	}
}

func TestSpanMetrics_ExemplarsFollowDeliveryAndExpire(t *testing.T) {
	config := fixture.KeepAll + "span_metrics: {exemplars: {max_per_data_point: 1}}"
	runWithMetrics(t, config, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
		f.SetBackend(fixture.RejectAll(fixture.ErrBackendDown))
		f.Send(newTimedRoot(fixture.HighID(1), "a", time.Minute), newTimedRoot(fixture.HighID(2), "a", time.Millisecond))
		assert.Empty(t, listExemplars(m.waitForFlush()), "the backend does not have the traces yet")
		f.SetBackend(nil)
		slowest := []pcommon.TraceID{fixture.HighID(1)}
		assert.Equal(t, slowest, listExemplars(m.waitForFlush()))
		assert.Equal(t, slowest, listExemplars(m.waitForFlush()), "a scrape may have missed the previous flush")
		m.waitForFlush()
		assert.Empty(t, listExemplars(m.waitForFlush()))
	})
}

func TestSpanMetrics_ExemplarsCanBeDisabled(t *testing.T) {
	config := fixture.KeepAll + "span_metrics: {exemplars: {enabled: false}}"
	runWithMetrics(t, config, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
		f.Send(newTimedRoot(fixture.HighID(1), "a", time.Second))
		points := m.waitForFlush()
		assert.Len(t, points, 1)
		assert.Empty(t, listExemplars(points))
	})
}

func TestSpanMetrics_RetryFailedDeltasWithContiguousTimestamps(t *testing.T) {
	runWithMetrics(t, fixture.KeepErrors+deltaSpanMetrics, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
		m.rejectAll(consumererror.NewPermanent(status.Error(codes.Unauthenticated, "expired")))
		for range 3 {
			f.Send(newPodSpan("shop", "a", "request"))
			assert.Empty(t, m.waitForFlush())
		}
		m.setBackend(nil)
		points := m.waitForFlush()

		require.Len(t, points, 2)
		assert.Equal(t, []int{1, 2}, []int{points[0].calls, points[1].calls})
		assert.Equal(t, points[0].Timestamp(), points[1].StartTimestamp())
		assert.Equal(t, 3, f.ReadCount("span_metrics_export_errors"))
		assert.Zero(t, f.ReadCount("span_metrics_spans_lost"))
	})
}

func TestSpanMetrics_ReportLostCounts(t *testing.T) {
	for name, tt := range map[string]struct {
		err    error
		outage time.Duration
	}{
		"invalid request": {consumererror.NewPermanent(status.Error(codes.InvalidArgument, "too old")), flushInterval},
		"long outage":     {fixture.ErrBackendDown, time.Hour + flushInterval},
		"shutdown":        {fixture.ErrBackendDown, 0},
	} {
		runWithMetrics(t, fixture.KeepErrors+deltaSpanMetrics, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
			m.rejectAll(tt.err)
			f.Send(newPodSpan("shop", "a", "request"), newPodSpan("shop", "b", "request"))
			fixture.AdvanceTime(tt.outage)
			if tt.outage == 0 {
				require.NoError(t, m.Shutdown(t.Context()))
			}
			assert.Equal(t, 2, f.ReadCount("span_metrics_spans_lost"), name)
			assert.Equal(t, 1, f.Logs.FilterMessage("Counts of span metrics were lost").Len(), name)
		})
	}
}

func TestSpanMetrics_ShutdownFlushesAndThenRefusesClients(t *testing.T) {
	runWithMetrics(t, fixture.KeepAll+defaultSpanMetrics, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
		f.Send(newPodSpan("shop", "a", "request"))
		require.NoError(t, m.Shutdown(t.Context()))
		assert.Equal(t, 1, m.takePoints()[0].calls)

		request := fixture.NewTraces(newPodSpan("shop", "a", "request"))
		err := f.Processor.ConsumeTraces(client.NewContext(t.Context(), client.Info{Addr: &net.IPAddr{}}), request)
		require.ErrorContains(t, err, "retry later")
		require.NoError(t, f.Processor.ConsumeTraces(t.Context(), request), "a batch processor would not retry")
		assert.Equal(t, 1, f.ReadCount("span_metrics_spans_lost"))
	})
}

func TestSpanMetrics_ShutdownDoesNotWaitForUnresponsiveBackend(t *testing.T) {
	runWithMetrics(t, fixture.KeepAll+defaultSpanMetrics, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
		m.setBackend(func(ctx context.Context) error { return fixture.RespondAfter(ctx, time.Hour, nil) })
		f.Send(newPodSpan("shop", "a", "request"))
		m.waitForFlush()
		start := time.Now()
		require.NoError(t, m.Shutdown(t.Context()))
		assert.Equal(t, 3*time.Second, time.Since(start))
		assert.Equal(t, 1, f.ReadCount("span_metrics_spans_lost"))
	})
}

func TestSpanMetrics_ShutdownFlushesEachTenantIndependently(t *testing.T) {
	runWithMetrics(t, fixture.KeepErrors+deltaSpanMetrics, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
		latencyByOrg := map[string]time.Duration{"[unresponsive]": time.Hour, "[slow]": time.Second, "[fast]": time.Millisecond}
		m.setBackend(func(ctx context.Context) error {
			return fixture.RespondAfter(ctx, latencyByOrg[fixture.FormatHeader(ctx, "org")], nil)
		})
		sendFromEachTenant := func() {
			for _, org := range []string{"unresponsive", "slow", "fast"} {
				f.SendWithContext(fixture.NewClientContext("org", org), newPodSpan("shop", "a", org))
			}
		}
		sendFromEachTenant()
		fixture.AdvanceTime(flushInterval + time.Second/2) // Two of the exports are still in flight.
		sendFromEachTenant()
		require.NoError(t, m.Shutdown(t.Context()))

		assert.Equal(t, map[string]int{"slow": 2, "fast": 2}, countBySpanName(m.takePoints()))
		assert.Equal(t, 2, f.ReadCount("span_metrics_spans_lost"))
	})
}

// The prometheus exporter resets a counter if a delta does not start at the timestamp of the previous one.
func TestSpanMetrics_RetainSteadyDeltaSeriesDuringOverflow(t *testing.T) {
	config := "span_metrics: {aggregation_temporality: AGGREGATION_TEMPORALITY_DELTA, aggregation_cardinality_limit: 2}"
	runWithMetrics(t, fixture.KeepErrors+config, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
		var steadyPoints []histogramPoint
		for i := range 4 {
			fixture.AdvanceTime(time.Second)
			f.Send(newPodSpan("shop", "a", "steady"), newPodSpan("shop", "a", fmt.Sprint("GET /", i)), newPodSpan("shop", "a", "excess"))
			points := m.waitForFlush()
			assert.Equal(t, map[string]int{"steady": 1, fmt.Sprint("GET /", i): 1, overflowName: 1}, countBySpanName(points))
			steadyPoints = append(steadyPoints, slices.DeleteFunc(points, func(p histogramPoint) bool { return p.getSpanName() != "steady" })...)
		}
		for i, point := range steadyPoints[1:] {
			assert.Equal(t, steadyPoints[i].Timestamp(), point.StartTimestamp())
		}
	})
}

func TestSpanMetrics_OverflowAboveDefaultLimit(t *testing.T) {
	runWithMetrics(t, fixture.KeepErrors+defaultSpanMetrics, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
		var spans []fixture.Span
		for i := range 2010 {
			spans = append(spans, newPodSpan("shop", "a", fmt.Sprint("GET /orders/", i)))
		}
		f.Send(append(spans, newPodSpan("cart", "a", "checkout"))...)
		f.Send(fixture.Span{TraceID: fixture.HighID(1), Root: true, Failed: true, Service: "shop", Modify: spans[0].Modify})

		points := m.waitForFlush()
		counts := countBySpanName(points)
		assert.Len(t, counts, 2002)
		assert.Equal(t, 1, counts["checkout"])
		assert.Equal(t, 11, counts[overflowName])
		assert.Equal(t, 11, f.ReadCount("span_metrics_spans_overflowed"))
		overflow := points[slices.IndexFunc(points, func(p histogramPoint) bool { return p.getSpanName() == overflowName })]
		assert.NotEmpty(t, overflow.getAttribute("collector.instance.id"))
		assert.Equal(t, 1, overflow.Exemplars().Len())
	})
}

func TestSpanMetrics_BoundMemoryAndRequestSize(t *testing.T) {
	padding := strings.Repeat("x", 200<<10)
	for name, newSpan := range map[string]func(string) fixture.Span{
		"span names": func(id string) fixture.Span { return newPodSpan("noisy", "a", id) },
		"resources":  func(id string) fixture.Span { return newPodSpan("noisy", id, "request") },
	} {
		config := fixture.KeepErrors + defaultSpanMetrics + "max_buffer_mib: 32\n"
		runWithMetrics(t, config, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
			const spanCount = 60
			for i := range spanCount {
				f.Send(newSpan(fmt.Sprint(i, padding)))
			}
			f.Send(newPodSpan("quiet", "a", "checkout"))

			points := m.waitForFlush()
			counts := countBySpanName(points)
			admittedCount := spanCount - counts[overflowName]
			assert.InDelta(t, 40, admittedCount, 1, "%s: 40 fit in half of 16 MiB", name)
			assert.Len(t, points, admittedCount+2, name)
			assert.Equal(t, 1, counts["checkout"], name)
			assert.Less(t, m.maxRequestBytes, 4<<20, name)
		})
	}
}

func TestSpanMetrics_ExpireIdleResources(t *testing.T) {
	for _, tt := range []struct {
		settings                string
		podCount, expectedCount int
	}{
		{defaultSpanMetrics, 2, 2},
		{defaultSpanMetrics, 1001, 1000},
		{"span_metrics: {metrics_expiration: 1s}\n", 2, 0},
	} {
		runWithMetrics(t, fixture.KeepErrors+tt.settings, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
			var spans []fixture.Span
			for i := range tt.podCount {
				spans = append(spans, newPodSpan("shop", fmt.Sprint(i), "request"))
			}
			f.Send(spans...)
			assert.Zero(t, m.waitForFlush()[0].calls, "a counter starts at 0")
			assert.Equal(t, 1, m.waitForFlush()[0].calls, "a resource does not expire before its count is exported")
			fixture.AdvanceTime(5 * flushInterval)
			assert.Len(t, m.waitForFlush(), tt.expectedCount, tt.settings)
		})
	}
}

// Prometheus identifies a series by job, instance and the point's attributes.
func TestSpanMetrics_HaveDistinctInstanceIDsForMembersAndReplicas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		instanceIDs := map[string]bool{}
		for range 2 {
			f := fixtures.New(t, fixture.KeepErrors+defaultSpanMetrics)
			m := startWithMetrics(f)
			f.Send(newPodSpan("shop", "a", "request"), newPodSpan("shop", "b", "request"), newPodSpan("cart", "a", "request"))
			for _, point := range append(m.waitForFlush(), m.waitForFlush()...) {
				instanceIDs[point.getAttribute("collector.instance.id")] = true
			}
		}
		assert.Len(t, instanceIDs, 4, "each member has its own ID, and one more for the second replica of shop")
	})
}

func TestSpanMetrics_SeparateTenants(t *testing.T) {
	runWithMetrics(t, fixture.KeepAll+defaultSpanMetrics, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
		m.setBackend(func(ctx context.Context) error {
			if fixture.FormatHeader(ctx, "org") == "[slow]" {
				return fixture.RespondAfter(ctx, time.Hour, nil)
			}
			return nil
		})
		for i, org := range []string{"slow", "a", "b", "b"} {
			f.SendWithContext(fixture.NewClientContext("org", org), newTimedRoot(fixture.HighID(byte(i)), "request", time.Duration(i)*time.Second))
		}
		m.waitForFlush()
		exemplarsByOrg := map[string][]pcommon.TraceID{}
		for _, point := range m.waitForFlush() {
			exemplarsByOrg[fmt.Sprint(fixture.FormatHeader(point.ctx, "org"), point.calls)] = listExemplars([]histogramPoint{point})
		}
		assert.Equal(t, map[string][]pcommon.TraceID{"[a]1": {fixture.HighID(1)}, "[b]2": {fixture.HighID(2), fixture.HighID(3)}}, exemplarsByOrg)
	})
}

func TestSpanMetrics_ReplaceInvalidUTF8(t *testing.T) {
	runWithMetrics(t, fixture.KeepErrors+defaultSpanMetrics, func(t *testing.T, f *fixture.Fixture, m *metricsPipeline) {
		f.Send(newPodSpan("shop", "\xff", "a\xff"), newPodSpan("shop", "\xff", "a\xfe"))
		points := m.waitForFlush()
		require.Len(t, points, 1)
		assert.Equal(t, map[string]int{"a\uFFFD": 2}, countBySpanName(points))
		assert.Equal(t, "\uFFFD", points[0].resource.AsRaw()["host.name"])
	})
}

func TestSpanMetrics_ReachEachMetricsPipelineOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := fixtures.New(t, fixture.KeepErrors+deltaSpanMetrics)
		failing := addMetricsPipeline(f)
		healthy := startWithMetrics(f)
		require.NoError(t, failing.Start(t.Context(), f.Host))
		failing.rejectAll(fixture.ErrBackendDown)
		f.Send(newPodSpan("shop", "a", "request"))
		fixture.AdvanceTime(2 * flushInterval)
		failing.setBackend(nil)
		assert.Equal(t, map[string]int{"request": 1}, countBySpanName(failing.waitForFlush()))
		assert.Equal(t, map[string]int{"request": 1}, countBySpanName(healthy.takePoints()))
	})
}

func TestSpanMetrics_ForwardOtherMetrics(t *testing.T) {
	for _, setting := range []string{"", defaultSpanMetrics} {
		f := fixtures.New(t, fixture.KeepAll+setting)
		var sink consumertest.MetricsSink
		metrics := fixture.Must(f.Factory.CreateMetrics(t.Context(), f.Settings, f.Config, &sink))
		require.NoError(t, metrics.Start(t.Context(), f.Host))
		md := pmetric.NewMetrics()
		md.ResourceMetrics().AppendEmpty().ScopeMetrics().AppendEmpty().Metrics().AppendEmpty().SetName("other")
		md.MarkReadOnly()
		require.NoError(t, metrics.ConsumeMetrics(t.Context(), md))
		require.NoError(t, metrics.Shutdown(t.Context()))
		require.Len(t, sink.AllMetrics(), 1)
		assert.Equal(t, md.ResourceMetrics().At(0).ScopeMetrics().At(0).Metrics().At(0).Name(),
			sink.AllMetrics()[0].ResourceMetrics().At(0).ScopeMetrics().At(0).Metrics().At(0).Name())
	}
}

func TestSpanMetrics_RequireOneTracesPipelineAndAMetricsPipeline(t *testing.T) {
	f := fixtures.New(t, fixture.KeepAll+defaultSpanMetrics)
	require.ErrorContains(t, f.Processor.Start(t.Context(), f.Host), "has span_metrics, but is in no metrics pipeline")
	require.ErrorContains(t, addMetricsPipeline(f).Start(t.Context(), f.Host), "has span_metrics, but is in no traces pipeline")

	f = fixtures.New(t, fixture.KeepAll+defaultSpanMetrics)
	fixture.Must(f.Factory.CreateTraces(t.Context(), f.Settings, f.Config, consumertest.NewNop()))
	require.ErrorContains(t, addMetricsPipeline(f).Start(t.Context(), f.Host), "is in 2 traces pipelines, and its span metrics cannot")
}

func TestSpanMetrics_StatusPageNamesTheServiceAndFailedExports(t *testing.T) {
	t.Parallel()
	f := fixtures.New(t, fixture.KeepErrors+statusPageSetting+`span_metrics:
  {aggregation_cardinality_limit: 1, metrics_flush_interval: 10ms, aggregation_temporality: AGGREGATION_TEMPORALITY_DELTA}`)
	m := startWithMetrics(f)
	m.rejectAll(status.Error(codes.InvalidArgument, "too old"))
	f.Send(newPodSpan("<b>shop", "a", "GET /1"), newPodSpan("<b>shop", "a", "GET /2"), newPodSpan("cart", "a", "GET /1"))
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		_, page := getPage(f, "/", "")
		assert.Contains(t, page, "The service “&lt;b&gt;shop” has too many span metrics series.")
		assert.NotContains(t, page, "“cart”")
		assert.Contains(t, page, "The metrics will never include 3 spans.")
	}, time.Minute, 10*time.Millisecond)

	m.rejectAll(fixture.ErrBackendDown)
	f.Send(newPodSpan("cart", "a", "GET /1"))
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		_, page := getPage(f, "/", "")
		assert.Contains(t, page, "The exporter is rejecting span metrics.")
	}, time.Minute, 10*time.Millisecond)
}
