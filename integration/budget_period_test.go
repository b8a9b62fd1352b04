package integration

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

// Virtual time starts at the beginning of a month. dailyBudget has a mean of 100 spans per second.
const (
	dailyBudget    = "budget: {volume: 8640000, period: day}\n"
	errorsThenRest = "rules:\n" + fixture.ErrorsRule + fixture.RestRule
	ledgerKey      = "budget"
)

func startWithStorage(t *testing.T, config string, contents map[string][]byte) (*fixture.Generator, *fixture.Storage) {
	f, store := fixtures.NewWithStorage(t, config, contents)
	return &fixture.Generator{Fixture: f.Start(), TraceCount: int(time.Now().Unix()%1e5) * 1e4}, store
}

func TestPeriodBudgetSimulation_ServesErrorsAndWeightedShares(t *testing.T) {
	const rest = "  - {name: rest, sampler: {type: always_sample, " + fixture.ShareByService + ", share_weights: {a: 5, b: 2}}}\n"
	synctest.Test(t, func(t *testing.T) {
		g, _ := startWithStorage(t, dailyBudget+"rules:\n"+fixture.ErrorsRule+rest, nil)
		rates := map[string]int{"errors": 20, "a": 100, "b": 100, "c": 100}
		g.SendTraffic(40, rates)
		g.Sink.Reset()
		g.SendTraffic(20, rates)
		g.AssertKeptRates(20, map[string]float64{"errors": 20, "a": 50, "b": 20, "c": 10})

		spent := g.ReadMetric("budget_period_spent")
		assert.InEpsilon(t, 20*60+80*40, spent, 0.1, "the last 20 s of other traces are pending")
		assert.InEpsilon(t, spent, g.ReadMetric("budget_period_rule_spent"), 1e-9)
		restSpent := g.ReadMetric("budget_period_rule_spent", "rule=rest")
		assert.InEpsilon(t, restSpent*5/8, g.ReadMetric("budget_period_share_spent", "value=a"), 0.05)
		assert.InEpsilon(t, 8640000, g.ReadMetric("budget_period_forecast"), 1e-6)
		assert.InEpsilon(t, 8640000*0.2, g.ReadMetric("budget_period_first_rule_forecast"), 0.1)
		assert.Zero(t, g.ReadMetric("budget_period_unrecorded"))

		rates["errors"] = 400
		g.SendTraffic(10, rates)
		g.Sink.Reset()
		g.SendTraffic(10, rates)
		assert.Len(t, slices.DeleteFunc(g.ExportedNames(), func(name string) bool { return name != "errors" }), 4000)
		assert.Zero(t, g.ReadMetric("rule_throttled"))
	})
}

func TestPeriodBudget_RemembersSpendingAfterRestart(t *testing.T) {
	const config = "decision_delay: 0s\n" + dailyBudget + errorsThenRest
	synctest.Test(t, func(t *testing.T) {
		g, store := startWithStorage(t, config, nil)
		g.SendTraffic(23, map[string]int{"errors": 10})
		afterCrash := store.Snapshot()
		g.Shutdown()

		restarted, _ := startWithStorage(t, config, store.Snapshot())
		assert.InDelta(t, 230, restarted.ReadMetric("budget_period_spent"), 1e-6)
		assert.Zero(t, restarted.ReadMetric("budget_period_unrecorded"))
		restarted, _ = startWithStorage(t, config, afterCrash)
		assert.InDelta(t, 200, restarted.ReadMetric("budget_period_spent"), 10, "a crash forgets the last 3 s")
		restarted, _ = startWithStorage(t, "dry_run: true\n"+config, afterCrash)
		assert.Zero(t, restarted.ReadMetric("budget_period_spent"))
	})
}

func TestPeriodBudget_ReportsLostHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(6 * time.Hour)
		g, _ := startWithStorage(t, dailyBudget+errorsThenRest, map[string][]byte{ledgerKey: []byte(`{"version":1,"tot`)})
		assert.Equal(t, 6*3600, g.ReadCount("budget_period_unrecorded"))
		assert.InEpsilon(t, 0.75*8640000, g.ReadMetric("budget_period_limit"), 1e-9)
		assert.Equal(t, 1, g.Logs.FilterMessageSnippet("The stored volume of the budget is lost").Len())
	})
}

func TestPeriodBudget_RefusesNewerFormat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newer := []byte(`{"version":2}`)
		f, store := fixtures.NewWithStorage(t, dailyBudget+errorsThenRest, map[string][]byte{ledgerKey: newer})
		require.ErrorContains(t, f.Processor.Start(t.Context(), f.Host), "format version 2")
		assert.Equal(t, newer, store.Snapshot()[ledgerKey])
	})
}

func TestPeriodBudget_ReportsFailingStorage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, store := startWithStorage(t, dailyBudget+errorsThenRest, nil)
		store.SetFull(true)
		fixture.AdvanceTime(6 * time.Second)
		require.ErrorContains(t, g.Host.StatusError(), "budget")
		store.SetFull(false)
		fixture.AdvanceTime(6 * time.Second)
		assert.NoError(t, g.Host.StatusError())
	})
}

func TestBudgetSimulation_ChangesWithRulesFile(t *testing.T) {
	path := fixture.WriteFile(t, filepath.Join(t.TempDir(), "rules.yaml"), errorsThenRest)
	synctest.Test(t, func(t *testing.T) {
		g, _ := startWithStorage(t, "decision_delay: 0s\neviction: {policy: probabilistic, sampling_percentage: 5}\nrules_file: "+path, nil)
		rates := map[string]int{"errors": 20, "rest": 200}
		var spent float64
		for _, step := range []struct {
			budget       string
			expectedRest float64
		}{
			{dailyBudget, 80},
			{"budget: {volume: 12960000, period: day}\n", 130},
			{"budget: {volume: 12960000, period: day, throughput: 60}\n", 40},
			{"budget: {volume: 12960000, period: day, throughput: 90}\n", 70},
			{"budget: {volume: 133920000, period: month}\n", 30},
			{"budget: {volume: 5, period: week}\n", 30},
			{"budget: {throughput: 120}\n", 100},
			{"", 200},
		} {
			fixture.WriteFile(t, path, step.budget+errorsThenRest)
			g.SendTraffic(15, rates)
			g.Sink.Reset()
			g.SendTraffic(10, rates)
			g.AssertKeptRates(10, map[string]float64{"errors": 20, "rest": step.expectedRest})
			if g.ReadMetric("budget_period_limit") > 0 {
				assert.Greater(t, g.ReadMetric("budget_period_spent"), spent, step.budget)
				spent = g.ReadMetric("budget_period_spent")
			}
		}
	})
}

func TestPeriodBudget_KeepsPendingTracesOfRenamedLastRule(t *testing.T) {
	path := fixture.WriteFile(t, filepath.Join(t.TempDir(), "rules.yaml"), errorsThenRest)
	synctest.Test(t, func(t *testing.T) {
		g, _ := startWithStorage(t, dailyBudget+"rules_file: "+path, nil)
		g.SendTraffic(5, map[string]int{"rest": 10})
		fixture.WriteFile(t, path, "rules:\n"+fixture.ErrorsRule+"  - {name: renamed, sampler: {type: always_sample}}\n")
		fixture.AdvanceTime(time.Minute)
		assert.InDelta(t, 50, g.ReadMetric("budget_period_rule_spent", "rule=rest"), 1e-6)
	})
}

func TestPeriodBudget_KeepsErrorsBeforeLaterRuleHasTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := startWithStorage(t, "budget: {volume: 86400, period: day}\n"+errorsThenRest, nil)
		g.SendTraffic(2, map[string]int{"errors": 20})
		fixture.AdvanceTime(time.Minute)
		assert.InDelta(t, 40, g.ReadMetric("budget_period_rule_spent", "rule=errors"), 1e-6)
	})
}

func TestPeriodBudget_InRulesFileNeedsStorageOrFleet(t *testing.T) {
	path := fixture.WriteFile(t, filepath.Join(t.TempDir(), "rules.yaml"), errorsThenRest)
	fixtures.Run(t, "rules_file: "+path, func(t *testing.T, f *fixture.Fixture) {
		fixture.WriteFile(t, path, dailyBudget+errorsThenRest)
		fixture.AdvanceTime(2 * time.Second)
		assert.ErrorContains(t, f.Host.StatusError(), "budget.volume is set without storage or fleet")
	})
}

func TestFleet_RebuildsSpentVolumeAfterFlush(t *testing.T) {
	t.Parallel()
	skipAtEndOfMonth(t)
	const config = noDelay + unreachedMonthlyBudget + errorsThenRest
	server, members := startFleet(t, config, config)
	for i := range 30 {
		members[i%2].Send(fixture.Span{TraceID: fixture.RandomID(i), Root: true, Failed: true})
	}
	waitUntilDrained(t, members...)
	members[0].Shutdown()
	waitUntil(t, func(c *assert.CollectT) {
		assert.InDelta(c, 30, members[1].ReadMetric("budget_period_spent"), 1e-9)
		assert.Contains(c, server.Text("GET", server.Keys("*:budget")[0]), ":30}")
	})

	server.Do("FLUSHALL")
	joined := fixtures.New(t, fixture.FormatFleet(server.Endpoint, fixture.DefaultFleetSettings)+config).Start()
	waitForMetric(t, 30, "budget_period_spent", members[1], joined)
	assert.Equal(t, members[1].ReadCount("budget_period_unrecorded"), joined.ReadCount("budget_period_unrecorded"))
}

func TestPeriodBudget_CountsRestoredBytesAsExported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := startWithStorage(t, formatArchive(t.TempDir())+"budget: {volume: 1TB, period: day}\n"+fixture.KeepErrors, nil)
		var dropped, failed []fixture.Span
		for i := range 400 {
			service := strings.Repeat("long resource ", 20) + strconv.Itoa(i)
			dropped = append(dropped, fixture.Span{TraceID: fixture.RandomID(i), Root: true, Service: service})
			failed = append(failed, fixture.Span{TraceID: fixture.RandomID(i), Failed: true})
		}
		g.Send(dropped...)
		fixture.AdvanceTime(fixture.AfterDelay + 5*time.Second)
		for spans := range slices.Chunk(failed, 40) {
			g.Send(spans...)
			fixture.AdvanceTime(3 * time.Second)
		}
		require.Equal(t, 800, g.Sink.SpanCount())
		assert.InEpsilon(t, sumExportedBytes(g.Fixture), g.ReadMetric("budget_period_spent"), 0.05)
	})
}

func TestPeriodBudget_ShutsDownWhileDiskHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, store := startWithStorage(t, dailyBudget+errorsThenRest, nil)
		unblock := store.BlockOperations()
		defer unblock()
		fixture.AdvanceTime(10 * time.Second)
		g.Shutdown()
		assert.Equal(t, 1, g.Logs.FilterMessage("Could not close the budget's history").Len())
	})
}

func TestPeriodBudgetSimulation_DividesVolumeByTrackedMemberCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, _ := fixtures.NewWithStorage(t, fleetTrackerSetting+"decision_delay: 0s\n"+dailyBudget+errorsThenRest, nil)
		tracker := &fakeFleetTracker{}
		f.Host.Extensions[component.MustNewID("redis_fleet_tracker")] = tracker
		g := &fixture.Generator{Fixture: f.Start()}
		tracker.callback(4)
		rates := map[string]int{"errors": 10, "rest": 100}
		g.SendTraffic(20, rates)
		g.Sink.Reset()
		g.SendTraffic(20, rates)
		g.AssertKeptRates(20, map[string]float64{"errors": 10, "rest": 15})
		assert.InEpsilon(t, 100*40, g.ReadMetric("budget_period_spent"), 0.1)
	})
}
