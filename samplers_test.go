package adaptivetailsamplingprocessor

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

func TestSharesSimulation_AreMaxMinFair(t *testing.T) {
	const rules = "rules: [{name: all, sampler: {type: adaptive_throughput, goal_throughput: 100, " + fixture.ShareByService + "}}]\n"
	for _, dryRun := range []bool{false, true} {
		fixtures.RunWithGenerator(t, fmt.Sprintln("dry_run:", dryRun)+rules, func(t *testing.T, g *fixture.Generator) {
			rates := map[string]int{"a": 500, "b": 100, "c": 50, "d": 10}
			expected := map[string]float64{"a": 30, "b": 30, "c": 30, "d": 10}
			g.SendTraffic(25, rates)
			g.Sink.Reset()
			g.SendTraffic(15, rates)
			for name, rate := range expected {
				assert.InEpsilon(t, rate, g.ReadMetric("share_kept", "rule=all", "unit=spans", "value="+name), 0.1, name)
			}
			assert.InEpsilon(t, 500, g.ReadMetric("share_offered", "value=a"), 0.1)
			if !dryRun {
				g.AssertKeptRates(15, expected)
			}
			g.SendTraffic(1, map[string]int{"a": 500})
			assert.Equal(t, decision.ByShare, findLastBasis(g))
		})
	}
}

func TestBudgetSimulation_PrioritizesEarlierRules(t *testing.T) {
	fixtures.RunWithGenerator(t, fixture.BudgetOfTwoRules, func(t *testing.T, g *fixture.Generator) {
		steadyRates := map[string]int{"errors": 20, "rest": 200}
		spikeRates := map[string]int{"errors": 300, "rest": 200}
		g.SendTraffic(20, steadyRates) // Errors are decided after 2 s, and other traces after 20 s.
		g.Sink.Reset()
		g.SendTraffic(20, steadyRates)
		g.AssertKeptRates(20, map[string]float64{"errors": 20, "rest": 80})
		assert.InDelta(t, 100, g.ReadMetric("budget_limit", "unit=spans"), 0)
		assert.InEpsilon(t, 200, g.ReadMetric("budget_wanted", "rule=rest"), 0.1)
		assert.InEpsilon(t, 80, g.ReadMetric("budget_kept", "rule=rest"), 0.1)
		g.SendTraffic(12, spikeRates)
		g.Sink.Reset()
		g.SendTraffic(10, spikeRates)
		g.AssertKeptRates(10, map[string]float64{"errors": 99, "rest": 1})
		g.SendTraffic(2, steadyRates)
		g.Sink.Reset()
		g.SendTraffic(20, steadyRates)
		g.AssertKeptRates(20, map[string]float64{"errors": 20, "rest": 80})
		g.SendTraffic(1, map[string]int{"rest": 200})
		assert.Equal(t, decision.ByBudget, findLastBasis(g))
	})
}

func TestLimitsSimulation_ApplyToMembersOfKeptGroup(t *testing.T) {
	for config, basis := range map[string]decision.Basis{
		"rules: [{name: all, sampler: {type: always_sample, max_throughput: 100}}]": decision.ByCeiling,
		fixture.BudgetOfTwoRules: decision.ByBudget,
	} {
		fixtures.RunWithGenerator(t, "group_by: [root.name]\n"+config, func(t *testing.T, g *fixture.Generator) {
			g.SendTraffic(10, map[string]int{"errors": 10}) // The only group is now kept with probability 1.
			g.SendTraffic(30, map[string]int{"errors": 300})
			assert.Equal(t, basis, findLastBasis(g))
			var expected float64
			for n := g.TraceCount - 30*300; n < g.TraceCount; n++ {
				_, decided := getEngine(g.Fixture).Lookup(fixture.GeneratedID(n))
				expected += decided.Threshold.Probability()
			}
			assert.InDelta(t, 30*100, expected, 150, config)
		})
	}
}

// findLastBasis waits until the generator's latest trace is decided, and returns the basis of the decision.
func findLastBasis(g *fixture.Generator) decision.Basis {
	fixture.AdvanceTime(fixture.AfterDelay)
	_, decided := getEngine(g.Fixture).Lookup(fixture.GeneratedID(g.TraceCount - 1))
	return decided.Basis
}
