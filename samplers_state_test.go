package adaptivetailsamplingprocessor

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

// One fingerprint has two shares. The small one is kept completely, and is last in every batch.
func TestSamplerReportSimulation_FingerprintProbabilityIsVolumeWeighted(t *testing.T) {
	const rule = `rules: [{name: all, sampler: {fingerprint_attributes: [root.name], share_by: ['resource.attributes["service.name"]'], `
	for name, config := range map[string]string{
		"goal":    rule + "type: adaptive_throughput, goal_throughput: 60}}]",
		"ceiling": rule + "type: adaptive_percentage, goal_percentage: 100, max_throughput: 60}}]",
		"budget":  "budget: {throughput: 60}\n" + rule + "type: adaptive_percentage, goal_percentage: 100}}]",
	} {
		fixtures.Run(t, "decision_delay: 1s\n"+config, func(t *testing.T, f *fixture.Fixture) {
			const perTick = 30
			fixture.AdvanceTime(fixture.Tick / 2)
			for tick := range 30 * fixture.TicksPerSecond {
				spans := make([]fixture.Span, perTick)
				for i := range spans {
					spans[i] = fixture.Span{TraceID: fixture.RandomID(tick*perTick + i), Root: true, Name: "sell", Service: "large"}
				}
				spans[perTick-1].Service = "small"
				f.Send(spans...)
				fixture.AdvanceTime(fixture.Tick)
			}
			fingerprints := getEngine(f).Rules()[0].Fingerprints
			require.Len(t, fingerprints, 1)
			assert.InEpsilon(t, 0.2, fingerprints[0].Probability, 0.03, name)
		})
	}
}

func TestShares_ChargeLateSpansToShareOfTheirTrace(t *testing.T) {
	config := "rules: [{name: all, sampler: {type: always_sample, max_throughput: 100, share_by: [root.name]}}]"
	fixtures.RunWithGenerator(t, config, func(t *testing.T, g *fixture.Generator) {
		id := g.NextTraceID()
		g.Send(fixture.Span{TraceID: id, Root: true, Name: "a"})
		fixture.AdvanceTime(fixture.AfterDelay)
		g.Send(slices.Repeat([]fixture.Span{{TraceID: id, Name: "late"}}, 50)...)
		fixture.AdvanceTime(time.Second)
		shares := getEngine(g.Fixture).Rules()[0].Shares
		require.Len(t, shares.Largest, 1)
		assert.Equal(t, "a", shares.Largest[0].Value)
		assert.Greater(t, shares.Largest[0].Kept, 20.0)
	})
}

func TestSharesSimulation_TableIsBounded(t *testing.T) {
	config := "rules: [{name: all, sampler: {type: always_sample, max_throughput: 100, " + fixture.ShareByService + "}}]"
	fixtures.RunWithGenerator(t, config, func(t *testing.T, g *fixture.Generator) {
		for tick := range 30 * fixture.TicksPerSecond {
			spans := make([]fixture.Span, 30)
			for i := range spans {
				spans[i] = fixture.Span{
					TraceID: g.NextTraceID(), Root: true, Name: "all", Service: strconv.Itoa(tick*30+i) + "\xff", TraceState: "ot=th:0",
				}
			}
			g.Send(spans...)
			fixture.AdvanceTime(fixture.Tick)
		}
		ruleState := getEngine(g.Fixture).Rules()[0]
		assert.EqualValues(t, ratecontrol.MaxShares+1, ruleState.Shares.Values)
		require.Len(t, ruleState.Shares.Largest, observe.LargestShares+1)
		assert.Equal(t, observe.OtherValues, ruleState.Shares.Largest[observe.LargestShares].Value)
		assert.InEpsilon(t, 300, g.ReadMetric("share_offered"), 0.1)
		assert.Len(t, ruleState.SelectorFaults, 1)
		fixture.AdvanceTime(fixture.AfterDelay)
		g.AssertKeptRates(30, map[string]float64{"all": 100})
	})
}

func TestBudgetSimulation_HoldsInEachUnit(t *testing.T) {
	const (
		limit   = 100
		seconds = 20
	)
	for _, unit := range []string{"traces", "bytes"} {
		config := fmt.Sprintf("budget: {throughput: %d, unit: %s}\n", limit, unit) + fixture.KeepAll
		fixtures.RunWithGenerator(t, config, func(t *testing.T, g *fixture.Generator) {
			g.SendTraffic(2*seconds, map[string]int{"a": 200})
			budget := getEngine(g.Fixture).Budget()
			assert.Equal(t, unit, budget.Unit)
			assert.InEpsilon(t, limit, budget.Kept, 0.05)

			traceSize := 1.0
			if unit == "bytes" {
				// So few traces are expected to be kept that each would be exported alone.
				single := ptrace.NewTraces()
				g.Sink.AllTraces()[0].CopyTo(single)
				index := 0
				single.ResourceSpans().At(0).ScopeSpans().At(0).Spans().RemoveIf(func(ptrace.Span) bool {
					index++
					return index > 1
				})
				traceSize = float64(fixture.MeasureSize(single))
			}
			demand := budget.Unthrottled
			assert.InEpsilon(t, 200*traceSize, demand, 0.05)
			g.AssertKeptRates(seconds, map[string]float64{"a": limit / traceSize})
		})
	}
}
