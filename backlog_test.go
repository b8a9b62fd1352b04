package adaptivetailsamplingprocessor

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

// The limit is 100 spans per second. A backlog with a hold time of zero gets the limit of one second.
func TestBacklog_AllBatchesGetEqualProbability(t *testing.T) {
	const traceCount = 1000
	assertEqualProbabilities := func(t *testing.T, e *Engine, expected float64) {
		t.Helper()
		lowest := 1.0
		highest := 0.0
		for n := range traceCount {
			_, decided := e.Lookup(fixture.GeneratedID(n))
			lowest = min(lowest, decided.Threshold.Probability())
			highest = max(highest, decided.Threshold.Probability())
		}
		assert.InEpsilon(t, expected, lowest, 0.02, "the lowest probability")
		assert.InEpsilon(t, expected, highest, 0.02, "the highest probability")
	}
	for name, config := range map[string]string{
		"ceiling": "rules: [{name: all, sampler: {type: always_sample, max_throughput: 100}}]",
		"goal":    "rules: [{name: all, sampler: {type: adaptive_throughput, goal_throughput: 100}}]",
		"budget":  fixture.BudgetOfTwoRules,
	} {
		t.Run("evicted after a restart, "+name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, store := fixtures.NewWithStorage(t, config, nil)
				(&fixture.Generator{Fixture: f.Start()}).SendTraffic(10, map[string]int{"old": traceCount / 10})
				restarted, _ := fixtures.NewWithStorage(t, fmt.Sprintln("num_traces:", traceCount)+config, store.Snapshot())
				g := &fixture.Generator{Fixture: restarted.Start(), TraceCount: traceCount}
				for _, size := range []int{100, 400, 200, 300} {
					spans := make([]fixture.Span, size)
					for i := range spans {
						spans[i] = fixture.Span{TraceID: g.NextTraceID(), Root: true}
					}
					g.Send(spans...)
					synctest.Wait()
				}
				assertEqualProbabilities(t, getEngine(restarted), 100.0/traceCount)
			})
		})
		t.Run("logs shut down first, "+name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e, _ := shutDownLogsFirst(t, config, traceCount, 4, "")
				assertEqualProbabilities(t, e, 100.0/traceCount)
			})
		})
	}
}

// Each second has two exports, one cycle apart. As a backlog, the second would get only the limit of that cycle.
func TestBacklog_ExcludesRecoveredTracesWhoseRootSpanArrivesLater(t *testing.T) {
	const (
		config      = "decision_delay: 0s\n" + fixture.BudgetOfTwoRules
		exportCount = 20
		exportSize  = 100
	)
	// measureProbabilities returns the probability of each export, whose first trace has an earlier child span.
	measureProbabilities := func(isRestarted bool) (probabilities []float64) {
		synctest.Test(t, func(t *testing.T) {
			f, store := fixtures.NewWithStorage(t, config, nil)
			f.Start()
			for index := range exportCount {
				f.Send(fixture.Span{TraceID: fixture.GeneratedID(index)})
			}
			if isRestarted {
				f, _ = fixtures.NewWithStorage(t, config, store.Snapshot())
				f.Start()
			}
			g := &fixture.Generator{Fixture: f, TraceCount: exportCount}
			fixture.AdvanceTime(fixture.Tick / 2)
			intervals := []time.Duration{fixture.Tick, time.Second - fixture.Tick}
			for index := range exportCount {
				spans := []fixture.Span{{TraceID: fixture.GeneratedID(index), Root: true}}
				for len(spans) < exportSize {
					spans = append(spans, fixture.Span{TraceID: g.NextTraceID(), Root: true})
				}
				g.Send(spans...)
				fixture.AdvanceTime(intervals[index%len(intervals)])
				_, decided := getEngine(f).Lookup(fixture.GeneratedID(index))
				require.True(t, decided.Exists())
				probabilities = append(probabilities, decided.Threshold.Probability())
			}
		})
		return probabilities
	}
	assert.InEpsilonSlice(t, measureProbabilities(false), measureProbabilities(true), 0.01)
}

func TestBacklog_RuleUnderLimitKeepsAllIfLogsShutDownFirst(t *testing.T) {
	const rules = `rules:
- {name: rare, conditions: ['span.name == "rare"'], sampler: {type: always_sample%s}}
- {name: rest, sampler: {type: always_sample, max_throughput: 100}}
`
	for _, config := range []string{fmt.Sprintf(rules, ", max_throughput: 100"), "budget: {throughput: 100}\n" + fmt.Sprintf(rules, "")} {
		synctest.Test(t, func(t *testing.T) {
			e, spans := shutDownLogsFirst(t, config, 1000, 20, "rare")
			_, rare := e.Lookup(spans[0].TraceID)
			assert.InDelta(t, 1, rare.Threshold.Probability(), 0, config)
		})
	}
}

// shutDownLogsFirst sends one-span traces, of which one in logInterval has name and a log record.
// It then shuts down the logs pipeline before the traces pipeline.
func shutDownLogsFirst(t *testing.T, config string, traceCount, logInterval int, name string) (*Engine, []fixture.Span) {
	f := fixtures.New(t, config)
	logs := f.AddLogsPipeline()
	require.NoError(t, logs.Processor.Start(t.Context(), f.Host))
	g := &fixture.Generator{Fixture: f.Start()}
	ld := plog.NewLogs()
	records := ld.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
	spans := make([]fixture.Span, traceCount)
	for i := range spans {
		spans[i] = fixture.Span{TraceID: g.NextTraceID(), Root: true}
		if i%logInterval == 0 {
			spans[i].Name = name
			records.AppendEmpty().SetTraceID(spans[i].TraceID)
		}
	}
	g.Send(spans...)
	require.NoError(t, logs.Processor.ConsumeLogs(t.Context(), ld))
	e := getEngine(f)
	logs.Shutdown()
	f.Shutdown()
	return e, spans
}
