package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

func TestBudget_IncludesEvictedTraces(t *testing.T) {
	config := "num_traces: 20\neviction: {policy: probabilistic, sampling_percentage: 90}\n" + fixture.BudgetOfTwoRules
	fixtures.RunWithGenerator(t, config, func(_ *testing.T, g *fixture.Generator) {
		g.SendTraffic(20, map[string]int{"rest": 300})
		g.AssertKeptRates(20, map[string]float64{"rest": 100})
	})
}

func TestBudget_FollowsRuleOrderAfterReload(t *testing.T) {
	formatRules := func(first, second string) string {
		const rule = "  - {name: %s, conditions: ['span.name == %[1]q'], sampler: {type: always_sample}}\n"
		return "rules:\n" + fmt.Sprintf(rule, first) + fmt.Sprintf(rule, second)
	}
	path := fixture.WriteFile(t, filepath.Join(t.TempDir(), "rules.yaml"), formatRules("a", "b"))
	fixtures.RunWithGenerator(t, "decision_delay: 0s\nbudget: {throughput: 100}\nrules_file: "+path, func(t *testing.T, g *fixture.Generator) {
		rates := map[string]int{"a": 70, "b": 70}
		g.SendTraffic(20, rates)
		g.AssertKeptRates(20, map[string]float64{"a": 70, "b": 30})
		fixture.WriteFile(t, path, formatRules("b", "a"))
		g.SendTraffic(10, rates)
		g.Sink.Reset()
		g.SendTraffic(20, rates)
		g.AssertKeptRates(20, map[string]float64{"a": 30, "b": 70})
	})
}

func TestBudgetSimulation_PendingTracesKeepPriorityAfterReload(t *testing.T) {
	const (
		inserted = "  - {name: inserted, conditions: ['span.name == \"x\"'], sampler: {type: never_sample}}\n"
		renamed  = "  - {name: others, sampler: {type: always_sample}}\n"
		changed  = "  - {name: rest, sampler: {type: probabilistic, sampling_percentage: 90}}\n"
	)
	limited := strings.Replace(fixture.ErrorsRule, "always_sample", "always_sample, max_throughput: 50", 1)
	for _, rules := range [][2]string{
		{fixture.ErrorsRule + fixture.RestRule, inserted + fixture.ErrorsRule + renamed},
		{fixture.ErrorsRule + fixture.RestRule, inserted + fixture.ErrorsRule + changed},
		{inserted + fixture.ErrorsRule + fixture.RestRule, limited + fixture.RestRule},
	} {
		path := fixture.WriteFile(t, filepath.Join(t.TempDir(), "rules.yaml"), "rules:\n"+rules[0])
		config := "decision_delay: 20s\nbudget: {throughput: 100}\nrules_file: " + path
		fixtures.RunWithGenerator(t, config, func(t *testing.T, g *fixture.Generator) {
			rates := map[string]int{"errors": 20, "rest": 200}
			g.SendTraffic(30, rates)
			fixture.WriteFile(t, path, "rules:\n"+rules[1])
			g.Sink.Reset()
			g.SendTraffic(30, rates)
			g.AssertKeptRates(30, map[string]float64{"errors": 20, "rest": 80})
		})
	}
}

func TestBudgetSimulation_IncludesLateSpansOfRemovedRule(t *testing.T) {
	const jobs = "  - {name: jobs, conditions: ['span.name == \"job\"'], sampler: {type: always_sample}}\n"
	for change, rule := range map[string]string{
		"none":         jobs,
		"renamed":      strings.Replace(jobs, "jobs", "tasks", 1),
		"removed":      "",
		"never_sample": strings.Replace(jobs, "always", "never", 1),
	} {
		t.Run(change, func(t *testing.T) {
			t.Parallel()
			path := fixture.WriteFile(t, filepath.Join(t.TempDir(), "rules.yaml"), "rules:\n"+jobs+fixture.RestRule)
			config := "decision_delay: 0s\nbudget: {throughput: 100}\nrules_file: " + path
			fixtures.RunWithGenerator(t, config, func(t *testing.T, g *fixture.Generator) {
				g.SendTraffic(5, map[string]int{"job": 10})
				fixture.WriteFile(t, path, "rules:\n"+rule+fixture.RestRule)
				for second := range 40 {
					if second == 20 {
						g.Sink.Reset()
					}
					for job := range 50 {
						g.Send(fixture.Span{TraceID: fixture.GeneratedID(job), Name: "late", TraceState: "ot=th:0"})
					}
					g.SendTraffic(1, map[string]int{"rest": 200})
				}
				g.AssertKeptRates(20, map[string]float64{"late": 50, "rest": 50})
			})
		})
	}
}

func TestBudgetSimulation_HoldsWithSharesAcrossCrashAndShutdown(t *testing.T) {
	// An explicit decision_delay disables early decisions, so the errors are in the backlog too.
	const config = "decision_delay: 20s\nbudget: {throughput: 100}\nrules:\n" +
		fixture.ErrorsRule + "  - {name: rest, sampler: {type: always_sample, " + fixture.ShareByService + "}}\n"
	rates := map[string]int{"errors": 20, "a": 200, "b": 10}
	expected := map[string]float64{"errors": 20, "a": 70, "b": 10}
	synctest.Test(t, func(t *testing.T) {
		f, store := fixtures.NewWithStorage(t, config, nil)
		(&fixture.Generator{Fixture: f.Start()}).SendTraffic(19, rates)
		restarted, _ := fixtures.NewWithStorage(t, config, store.Snapshot())
		g := &fixture.Generator{Fixture: restarted.Start(), TraceCount: 1e6}
		g.SendTraffic(41, rates)
		g.AssertKeptRates(19+21, expected)
	})
	fixtures.RunWithGenerator(t, config, func(_ *testing.T, g *fixture.Generator) {
		g.SendTraffic(40, rates)
		g.Shutdown()
		g.AssertKeptRates(40, expected)
	})
}

func TestLimitsSimulation_HoldAtShutdownWithCompleteGroups(t *testing.T) {
	for _, config := range []string{
		fixture.BudgetOfTwoRules,
		"rules: [{name: all, sampler: {type: adaptive_throughput, goal_throughput: 100}}]",
	} {
		fixtures.Run(t, fixture.GroupBySession+config, func(t *testing.T, f *fixture.Fixture) {
			for second := range 19 {
				spans := make([]fixture.Span, 500)
				for i := range spans {
					spans[i] = fixture.NewSessionSpan(500*second+i, fmt.Sprint(second, "/", i/4), "request")
				}
				f.Send(spans...)
				fixture.AdvanceTime(time.Second)
			}
			f.Shutdown()
			assert.InEpsilon(t, 19*100/4, fixture.AssertCompleteGroups(t, 4, f.ExportedSpans()), 0.13, "three standard errors")
		})
	}
}

func TestBudgetSimulation_KeepsGroupsCompleteInSteadyState(t *testing.T) {
	fixtures.Run(t, fixture.GroupBySession+fixture.BudgetOfTwoRules, func(t *testing.T, f *fixture.Fixture) {
		// Each tick starts 8 sessions, whose 4 traces are 3 s apart.
		const (
			perTick = 8
			size    = 4
			gap     = 30
			ticks   = 1400
		)
		for tick := range ticks {
			var spans []fixture.Span
			for i := range perTick * size {
				if startTick := tick - i%size*gap; startTick >= 0 {
					session := fmt.Sprint(startTick, "/", i/size)
					spans = append(spans,
						fixture.NewSessionSpan(tick*perTick*size+i, session, strconv.FormatBool(startTick > 900 && startTick < ticks-size*gap)))
				}
			}
			f.Send(spans...)
			fixture.AdvanceTime(fixture.Tick)
		}
		fixture.AdvanceTime(fixture.AfterDelay)
		steadySpans := slices.DeleteFunc(f.ExportedSpans(), func(span ptrace.Span) bool { return span.Name() == "false" })
		assert.InEpsilon(t, 38*100/size, fixture.AssertCompleteGroups(t, size, steadySpans), 0.12,
			"three standard errors, plus the tolerance of the budget")
	})
}
