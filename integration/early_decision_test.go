package integration

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

const largeBudget = "budget: {throughput: 100000}\n"

// formatErrorsRule returns fixture.ErrorsRule with additional sampler settings.
func formatErrorsRule(settings string) string {
	return "  - {name: errors, conditions: ['span.status.code == STATUS_CODE_ERROR'], sampler: {type: always_sample, " + settings + "}}\n"
}

func countSpansByTrace(f *fixture.Fixture) map[pcommon.TraceID]int {
	counts := map[pcommon.TraceID]int{}
	for _, span := range f.ExportedSpans() {
		counts[span.TraceID()]++
	}
	return counts
}

func TestEarlyDecision_UnusedLimitDoesNotDelayErrors(t *testing.T) {
	const debugRule = "  - {name: debug, conditions: ['name == \"debug\"'], sampler: {type: always_sample, max_throughput: 9}}\n"
	for name, config := range map[string]string{
		"budget":                    largeBudget + fixture.KeepErrorsAndTenth,
		"max_throughput":            "rules:\n" + formatErrorsRule("max_throughput: 1000") + fixture.TenthRule,
		"share_by":                  "rules:\n" + formatErrorsRule("max_throughput: 1000, share_by: [entry.name]") + fixture.TenthRule,
		"an earlier rule":           largeBudget + "rules:\n" + fixture.SlowRule + fixture.ErrorsRule + fixture.TenthRule,
		"groups":                    largeBudget + fixture.GroupBySession + fixture.FollowLinks + fixture.KeepErrorsAndTenth,
		"late spans follow":         largeBudget + "late_spans: follow\n" + fixture.KeepErrorsAndTenth,
		"an earlier rule's ceiling": "rules:\n" + debugRule + fixture.ErrorsRule,
	} {
		synctest.Test(t, func(t *testing.T) {
			f, _ := fixtures.NewWithStorage(t, config, nil)
			f.Start().Send(fixture.Span{TraceID: fixture.LowID(1), Name: "failed", Failed: true})
			fixture.AdvanceTime(2 * time.Second)
			assert.Regexp(t, `^errors early ot=(rv:\w+;)?th:0$`, f.DescribeDecisions()["failed"], name)
			f.Send(fixture.Span{TraceID: fixture.LowID(1), Name: "root", Root: true})
			fixture.AdvanceTime(time.Second)
			assert.Equal(t, []string{"failed", "root"}, f.ExportedNames(), name)
			assert.Zero(t, f.ReadCount("spans_late"), name)
		})
	}
}

func TestEarlyDecisionSimulation_HoldsLimitAndKeepsTracesComplete(t *testing.T) {
	const (
		seconds       = 60
		tracesPerTick = 20
		spansPerTrace = 5
		limit         = 250
	)
	for _, config := range []string{
		fmt.Sprintf("budget: {throughput: %d}\n", limit) + fixture.KeepErrorsAndTenth,
		"rules:\n" + formatErrorsRule(fmt.Sprint("max_throughput: ", limit)) + fixture.TenthRule,
	} {
		// Without caches, only the buffer can give the other spans their decision.
		fixtures.Run(t, "decision_cache: {sampled_cache_size: 0, non_sampled_cache_size: 0}\n"+config, func(t *testing.T, f *fixture.Fixture) {
			const (
				lagTicks = 4 * fixture.TicksPerSecond
				ticks    = seconds * fixture.TicksPerSecond
			)
			fixture.AdvanceTime(fixture.Tick / 2)
			for tick := range ticks + lagTicks {
				var spans []fixture.Span
				for i := range tracesPerTick {
					if tick < ticks {
						spans = append(spans, fixture.Span{TraceID: fixture.RandomID(tick*tracesPerTick + i), Root: true, Failed: true})
					}
					if tick >= lagTicks {
						child := fixture.Span{TraceID: fixture.RandomID((tick-lagTicks)*tracesPerTick + i)}
						spans = append(spans, slices.Repeat([]fixture.Span{child}, spansPerTrace-1)...)
					}
				}
				f.Send(spans...)
				fixture.AdvanceTime(fixture.Tick)
			}
			fixture.AdvanceTime(time.Second)
			assert.Zero(t, f.ReadCount("traces_active"))
			assert.Zero(t, f.ReadCount("spans_late"))
			for _, count := range countSpansByTrace(f) {
				require.Equal(t, spansPerTrace, count)
			}
			// Each tolerance is about three standard errors, and the first also allows 5% for the step.
			assert.InEpsilon(t, limit*seconds, len(f.ExportedSpans()), 0.1, config)
			assert.InEpsilon(t, ticks*tracesPerTick*spansPerTrace, sumConsistentCounts(t, f.ExportedSpans()), 0.06, config)
		})
	}
}

func TestEarlyDecisionSimulation_HoldsCeilingWhenMostSpansFollow(t *testing.T) {
	const (
		seconds       = 120
		lagTicks      = 3 * fixture.TicksPerSecond
		spansPerTrace = 50
		ceiling       = 200
	)
	config := "rules:\n" + formatErrorsRule(fmt.Sprint("max_throughput: ", ceiling))
	fixtures.RunWithGenerator(t, config, func(_ *testing.T, g *fixture.Generator) {
		var ids []pcommon.TraceID
		for tick := range seconds * fixture.TicksPerSecond {
			if tick == seconds*fixture.TicksPerSecond/2 {
				g.Sink.Reset()
			}
			ids = append(ids, g.NextTraceID())
			g.Send(fixture.Span{TraceID: ids[tick], Name: "errors", Root: true, Failed: true, TraceState: "ot=th:0"})
			if tick >= lagTicks {
				child := fixture.Span{TraceID: ids[tick-lagTicks], Name: "errors", TraceState: "ot=th:0"}
				g.Send(slices.Repeat([]fixture.Span{child}, spansPerTrace-1)...)
			}
			fixture.AdvanceTime(fixture.Tick)
		}
		g.AssertKeptRates(seconds/2, map[string]float64{"errors": ceiling})
	})
}

func TestEarlyDecision_WaitsIfThrottledRuleCanStillChange(t *testing.T) {
	config := "rules:\n" + fixture.SlowRule + formatErrorsRule("max_throughput: 10") + fixture.TenthRule
	fixtures.Run(t, config, func(t *testing.T, f *fixture.Fixture) {
		const traceCount = 1000
		// The first burst is deferred after a tentative decision. The second gets no tentative decision.
		for burst := range 2 {
			for n := range traceCount {
				f.Send(fixture.Span{TraceID: fixture.RandomID(burst*traceCount + n), Root: true, Failed: true, Modify: fixture.WithTimes(0, 1)})
			}
			fixture.AdvanceTime(3 * time.Second)
			assert.Zero(t, f.ReadCount("traces_dropped"))
		}
		for n := range 2 * traceCount {
			f.Send(fixture.Span{TraceID: fixture.RandomID(n), Modify: fixture.WithTimes(0, 9)})
		}
		fixture.AdvanceTime(fixture.AfterDelay)
		assert.Len(t, f.ExportedSpans(), 4*traceCount)
		assert.Equal(t, 2*traceCount, f.ReadCount("traces_sampled"))
		assert.Zero(t, f.ReadCount("traces_partial"))

		fixture.AdvanceTime(fixture.AfterTimeout)
		f.Send(fixture.Span{TraceID: fixture.LowID(1), Name: "after the spike", Failed: true})
		fixture.AdvanceTime(2 * time.Second)
		assert.Contains(t, f.ExportedNames(), "after the spike")
	})
}

func TestEarlyDecision_CutsTraceOnlyPastGrowthAllowance(t *testing.T) {
	const allowance = 600 // One second of max_throughput, and a quarter of it during the 20 s delay that was skipped.
	for _, setting := range []string{"", "late_spans: follow\n"} {
		fixtures.Run(t, setting+"rules:\n"+formatErrorsRule("max_throughput: 100"), func(t *testing.T, f *fixture.Fixture) {
			f.Send(fixture.Span{TraceID: fixture.LowID(1), Failed: true})
			fixture.AdvanceTime(2 * time.Second)
			for range 20 {
				f.Send(slices.Repeat([]fixture.Span{{TraceID: fixture.LowID(1)}}, 100)...)
				fixture.AdvanceTime(fixture.Tick)
			}
			assert.Equal(t, 1+allowance, f.Sink.SpanCount())
			assert.Equal(t, 1, f.ReadCount("traces_partial"))
		})
	}
}

func TestEarlyDecision_UnusedBudgetDoesNotDelayErrorsInFleet(t *testing.T) {
	t.Parallel()
	// With no root and this trace_timeout, only an early decision delivers anything.
	server, members := startFleet(
		t,
		repeatForThreeMembers("trace_timeout: 5m\n"+largeBudget+"rules:\n"+fixture.SlowRule+fixture.ErrorsRule+fixture.TenthRule)...)
	waitForMetric(t, 1, "fleet_store_up", members...)
	sendAndWaitForStore(server, members[0], fixture.Span{TraceID: fixture.LowID(1)})
	sendAndWaitForStore(server, members[1], fixture.Span{TraceID: fixture.LowID(1), Failed: true})
	waitForMetric(t, 1, "spans_delivered", members[:2]...)
	members[2].Send(fixture.Span{TraceID: fixture.LowID(1)})
	waitForMetric(t, 1, "spans_delivered", members...)
}

func TestEarlyDecision_RequiresDecisionThatCannotChange(t *testing.T) {
	const errors = `conditions: ['span.status.code == 2']`
	for first, expected := range map[string]int{
		errors + `, sampler: {type: always_sample}`:                            1,
		errors + `, sampler: {type: never_sample}`:                             1,
		errors + `, sampler: {type: always_sample, max_throughput: 100}`:       1,
		errors + `, sampler: {type: probabilistic, sampling_percentage: 100}`:  0,
		errors + `, unless: ['name == "x"'], sampler: {type: always_sample}`:   0,
		`conditions: ['trace.span_count > 0'], sampler: {type: always_sample}`: 0,
	} {
		config := "early_decision: true\nrules: [{name: first, " + first + "}, {name: second, sampler: {type: always_sample}}]"
		fixtures.Run(t, config, func(t *testing.T, f *fixture.Fixture) {
			f.Send(fixture.Span{TraceID: fixture.HighID(1), Failed: true}, fixture.Span{TraceID: fixture.HighID(2)})
			fixture.AdvanceTime(100 * time.Millisecond)
			assert.Equal(t, expected, f.ReadCount("decision_triggers", "trigger=early"), first)
			assert.Equal(t, 2-expected, f.ReadCount("traces_active"), first)
		})
	}
}
