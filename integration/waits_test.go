package integration

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

func TestWaits_DefaultsKeepErrorTracesComplete(t *testing.T) {
	child := fixture.Span{Name: "child"}
	root := fixture.Span{Name: "root", Root: true}
	failed := fixture.Span{Name: "failed", Failed: true}
	for name, arrivals := range map[string]map[int]fixture.Span{
		"the root's process exports first":        {0: root, 3: child, 5: failed},
		"the failed span's process exports first": {0: failed, 3: child, 5: root},
		"an async child fails after 10 s":         {0: root, 1: child, 15: failed},
		"a 45 s job fails at its end":             {0: child, 49: root, 54: failed},
		"a job fails first, and ends after 45s":   {0: failed, 45: child, 50: root},
	} {
		t.Run(name, func(t *testing.T) {
			// Without decision caches, only the waits can keep the trace complete.
			config := "decision_cache: {sampled_cache_size: 0, non_sampled_cache_size: 0}\n" + fixture.KeepErrorsAndTenth
			fixtures.Run(t, config, func(t *testing.T, f *fixture.Fixture) {
				for second := range 60 {
					if span, ok := arrivals[second]; ok {
						span.TraceID = fixture.LowID(1)
						f.Send(span)
					}
					fixture.AdvanceTime(time.Second)
					if arrivals[second-1].Failed {
						assert.Contains(t, f.ExportedNames(), "failed", "the failed span is exported within 2 s")
					}
				}
				require.Equal(t, []string{"child", "failed", "root"}, f.ExportedNames())
				for _, span := range f.ExportedSpans() {
					assert.Equal(t, "ot=th:0", span.TraceState().AsRaw())
					assert.Equal(t, fixture.GetAnnotation(f.ExportedSpans()[0], "trigger"), fixture.GetAnnotation(span, "trigger"))
				}
				assert.Equal(t, 1, f.ReadCount("traces_sampled"))
				assert.Zero(t, f.ReadCount("spans_late"))
				fixture.AdvanceTime(fixture.AfterDelay)
				assert.Zero(t, f.ReadCount("buffer_bytes"))
			})
		})
	}
}

func TestWaits_AreSkippedOnlyForIrreversibleKeep(t *testing.T) {
	formatRule := func(fields, sampler string) string {
		return "  - {name: r, " + fields + "sampler: {" + sampler + "}}\n"
	}
	const (
		failed       = "['span.status.code == STATUS_CODE_ERROR'], "
		ping         = "['span.name == \"ping\"'], "
		alwaysSample = "type: always_sample"
	)
	for config, early := range map[string]bool{
		"rules:\n" + fixture.ErrorsRule + fixture.TenthRule:                                                               true,
		"rules:\n" + fixture.SlowRule + fixture.TenthRule:                                                                 true,
		"rules:\n" + formatRule("conditions: "+ping, alwaysSample) + fixture.ErrorsRule:                                   true,
		"rules:\n" + formatRule("conditions: "+ping+"unless: "+failed, "type: never_sample") + fixture.ErrorsRule:         true,
		"rules:\n" + formatRule("conditions: ['trace.has_root == true and (trace.span_count >= 1)'], ", alwaysSample):     true,
		"trace_timeout: 30s\nrules:\n" + fixture.ErrorsRule:                                                               true,
		"decision_delay: 20s\nrules:\n" + fixture.ErrorsRule:                                                              false,
		"rules:\n" + formatRule("conditions: "+ping, "type: never_sample") + fixture.ErrorsRule:                           false,
		"rules:\n" + formatRule("conditions: "+ping, "type: probabilistic, sampling_percentage: 50") + fixture.ErrorsRule: false,
		"rules:\n" + formatRule("conditions: "+failed+"unless: "+ping, alwaysSample):                                      false,
		"rules:\n" + formatRule("conditions: "+failed, alwaysSample+", max_throughput: 100"):                              true,
		"rules:\n" + formatRule("conditions: ['trace.span_count < 5'], ", alwaysSample):                                   false,
		"rules:\n" + formatRule("conditions: ['not (trace.span_count > 5)'], ", alwaysSample):                             false,
	} {
		fixtures.Run(t, config, func(t *testing.T, f *fixture.Fixture) {
			f.Send(fixture.Span{TraceID: fixture.LowID(1), Root: true, Failed: true, Modify: fixture.WithTimes(0, 6)})
			fixture.AdvanceTime(2 * time.Second)
			assert.Equal(t, early, len(f.ExportedSpans()) == 1, config)
			fixture.AdvanceTime(fixture.AfterDelay - 2*time.Second)
			require.Len(t, f.ExportedSpans(), 1, config)
			assert.Equal(t, "root_span", fixture.GetAnnotation(f.ExportedSpans()[0], "trigger"))
		})
	}
}

func TestWaitsSimulation_UnsetWaitsShortenBeforeEviction(t *testing.T) {
	for _, test := range []struct {
		config         string
		delay, timeout float64
		evicts         bool
	}{
		{"", 20, 60, false},
		{"max_buffer_mib: 1\n", 8, 24, false},
		{"num_traces: 1200\n", 10.5, 31.5, false},
		{"num_traces: 1200\ntrace_timeout: 45s\n", 10.5, 45, false},
		{"num_traces: 400\n", 6, 18, true},
		{"num_traces: 1200\ndecision_delay: 20s\ntrace_timeout: 60s\n", 20, 60, true},
	} {
		fixtures.Run(t, test.config+fixture.KeepTenth, func(t *testing.T, f *fixture.Fixture) {
			f.SendLoad(0, 40)
			assert.InEpsilon(t, test.delay, f.ReadMetric("wait", "setting=decision_delay"), 0.1, test.config)
			assert.InEpsilon(t, test.timeout, f.ReadMetric("wait", "setting=trace_timeout"), 0.1, test.config)
			assert.Equal(t, test.evicts, f.ReadCount("traces_evicted") > 0, test.config)
			assert.Equal(t, test.evicts, f.Host.StatusError() != nil, "only eviction is reported as an error")
			fixture.AdvanceTime(time.Minute)
			assert.InDelta(t, 20, f.ReadMetric("wait", "setting=decision_delay"), 0, "the wait returns to its default")
		})
	}
}

func TestWaits_DoNotExpireDuringSlowShutdownWithStorage(t *testing.T) {
	for _, logsFirst := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			f, store := fixtures.NewWithStorage(t, fixture.KeepErrorsAndTenth, nil)
			logs := fixture.Must(f.Factory.CreateLogs(t.Context(), f.Settings, f.Config, consumertest.NewErr(fixture.ErrBackendDown)))
			require.NoError(t, logs.Start(t.Context(), f.Start().Host))
			f.SetBackend(fixture.RejectAll(fixture.ErrBackendDown))
			f.Send(fixture.Span{Name: "undelivered"}, fixture.Span{TraceID: fixture.LowID(1), Name: "root", Root: true})
			require.NoError(t, logs.ConsumeLogs(t.Context(), fixture.NewLogsWithPayload(pcommon.TraceID{}, 10)))
			fixture.AdvanceTime(15 * time.Second)
			if logsFirst {
				require.NoError(t, logs.Shutdown(t.Context()))
			}
			f.Shutdown()
			require.NoError(t, logs.Shutdown(t.Context()))

			restarted, _ := fixtures.NewWithStorage(t, fixture.KeepErrorsAndTenth, store.Snapshot())
			restarted.Start().Send(fixture.Span{TraceID: fixture.LowID(1), Name: "failed", Failed: true})
			fixture.AdvanceTime(fixture.AfterDelay)
			assert.Equal(t, []string{"failed", "root", "undelivered"}, restarted.ExportedNames())
		})
	}
}
