package ratecontrol

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol/ledger"
)

const sdkExportStep = 5 * time.Second

// assertSpent checks that the kept volume is from 97% to 101% of the budget's volume for that time.
func assertSpent(t *testing.T, r *periodRun, from, to time.Duration) float64 {
	t.Helper()
	ratio := r.computeSpentRatio(from, to)
	assert.InDelta(t, 0.99, ratio, 0.02, "from hour %v to %v", from.Hours(), to.Hours())
	return ratio
}

type periodScenario struct {
	name string
	// shape has a mean near 1, and applies to both rules. Errors have a tenth of the demand.
	shape demandFunc
	// excess is the mean demand ÷ the budget, under a monthly volume. A daily one has twice that, so that weekends exceed it.
	excess float64
}

func listPeriodScenarios() []periodScenario {
	even := constantDemand(1)
	daily := even.withDailyCycle(14)
	officeHours := even.multiply(func(elapsed time.Duration) float64 {
		if hour := int(elapsed.Hours()) % 24; hour >= 9 && hour < 17 {
			return 3
		}
		return 0
	})
	return []periodScenario{
		{"Even", even, 3},
		{"Daily cycle", daily, 3},
		{"Daily cycle, demand 10% over", daily, 1.1},
		{"Daily and weekly cycles", daily.withWeeklyCycle(0), 1.3},
		{"The same, 8 hours west", even.withDailyCycle(22).withWeeklyCycle(-8 * time.Hour), 1.5},
		{"The same, 9 hours east", even.withDailyCycle(5).withWeeklyCycle(9 * time.Hour), 1.5},
		{"No traffic outside office hours", officeHours, 1.5},
		{"Cycles, 3% growth a day", daily.withWeeklyCycle(0).withDailyGrowth(0.03), 1.3},
		{"Cycles, 2% decline a day", daily.withWeeklyCycle(0).withDailyGrowth(-0.02), 2},
		{"Tenfold hours on days 1, 3 and 30", daily.withSpike(22*time.Hour+30*time.Minute, time.Hour, 10).
			withSpike(2*day+2*time.Hour, time.Hour, 10).withSpike(29*day+23*time.Hour, time.Hour, 10), 1.3},
	}
}

func (s periodScenario) toSimulation(period ledger.Period, excess float64) periodSimulation {
	return periodSimulation{
		period: period,
		errors: s.shape.multiply(constantDemand(0.1)),
		others: s.shape.multiply(constantDemand(excess - 0.1)),
		end:    30 * day,
	}
}

func TestPeriodSimulation_SpendsVolume(t *testing.T) {
	for _, scenario := range listPeriodScenarios() {
		t.Run(scenario.name, func(t *testing.T) {
			month := scenario.toSimulation(ledger.Month, scenario.excess).run(t)
			monthRatio := assertSpent(t, month, 0, 30*day)
			assert.InDelta(t, 1, month.computeProbability(0, 0, 29*day), 0.002, "errors")

			days := scenario.toSimulation(ledger.Day, 2*scenario.excess)
			days.end = 10 * day
			run := days.run(t)
			var ratios []float64
			for start := day; start < days.end; start += day {
				ratios = append(ratios, assertSpent(t, run, start, start+day))
			}
			assert.LessOrEqual(t, run.computeSpentRatio(0, day), 1.01)
			if *printTable {
				fmt.Printf("| %s | %.1f%% | %.1f%% to %.1f%% |\n", scenario.name, 100*monthRatio, 100*slices.Min(ratios), 100*slices.Max(ratios))
			}
		})
	}
}

func TestPeriodSimulation_SpendsVolumeThatOnlySpikeExceeds(t *testing.T) {
	for _, start := range []time.Duration{2 * time.Hour, 11*time.Hour + 30*time.Minute, 23 * time.Hour} {
		sim := periodScenario{shape: constantDemand(1).withSpike(day+start, time.Hour, 10)}.toSimulation(ledger.Day, 0.8)
		sim.end = 2 * day
		sim.step = sdkExportStep
		r := sim.run(t)
		assertSpent(t, r, day, 2*day)
		assert.InDelta(t, 1, r.computeProbability(0, day, 2*day), 0.02, "errors, spike at %v", start)
	}
}

func TestPeriodSimulation_SpendsVolumeOnScheduledBursts(t *testing.T) {
	for _, test := range []struct {
		duration, interval time.Duration
		minRatio           float64
	}{
		{time.Minute, 15 * time.Minute, 0.97},
		{5 * time.Minute, time.Hour, 0.95},
		// The burst is the day's whole demand. It cannot be told from a spike, which must leave volume for the rest of its hour.
		{20 * time.Minute, day, 0.5},
	} {
		sim := periodScenario{shape: constantDemand(1).inBursts(test.duration, test.interval)}.toSimulation(ledger.Day, 5)
		sim.end = 5 * day
		sim.step = sdkExportStep
		r := sim.run(t)
		ratio := r.computeSpentRatio(4*day, 5*day)
		assert.GreaterOrEqual(t, ratio, test.minRatio, "%v in every %v", test.duration, test.interval)
		assert.LessOrEqual(t, ratio, 1.01, "%v in every %v", test.duration, test.interval)
		assert.InDelta(t, 1, r.computeProbability(0, 4*day, 5*day), 0.01, "errors, %v in every %v", test.duration, test.interval)
		t.Logf("%v in every %v: spent %.1f%%", test.duration, test.interval, 100*ratio)
	}
}

func TestPeriodSimulation_KeepsErrorSpikeAfterSpikeOfLastRule(t *testing.T) {
	const start = day + 12*time.Hour
	errorDemand := constantDemand(0.2).withSpike(start, time.Hour, 10)
	others := constantDemand(0.5).withSpike(start-2*time.Hour, 2*time.Hour, 10)
	r := periodSimulation{period: ledger.Day, errors: errorDemand, others: others, end: 2 * day, step: sdkExportStep}.run(t)
	assert.InDelta(t, 1, r.computeProbability(0, start, start+time.Hour), 0.001)
}

func TestPeriodSimulation_LastRuleOverspendsByAtMostOneDay(t *testing.T) {
	others := constantDemand(0.3).withSpike(2*day+time.Hour, time.Hour, 1e4)
	r := periodSimulation{period: ledger.Month, errors: constantDemand(0.1), others: others, end: 3 * day}.run(t)
	const spikeEnd = 2*day + 2*time.Hour
	daysAhead := (r.computeSpentRatio(0, spikeEnd) - 1) * spikeEnd.Hours() / hoursPerDay
	assert.InDelta(t, 0.9, daysAhead, 0.15)
}

func TestPeriodSimulation_SpendsVolumeWhenWeekBeginsWithinDay(t *testing.T) {
	shape := constantDemand(1).withDailyCycle(5).withWeeklyCycle(9 * time.Hour)
	sim := periodScenario{shape: shape}.toSimulation(ledger.Day, 0.9) // Weekdays demand 109% of the volume.
	sim.end = 6 * day
	r := sim.run(t)
	for start := 2 * day; start < sim.end; start += day {
		assertSpent(t, r, start, start+day)
	}
}

func TestPeriodSimulation_StaysEvenAfterPermanentRise(t *testing.T) {
	others := constantDemand(0.5).withSpike(3*day, day, 10)
	r := periodSimulation{period: ledger.Day, errors: constantDemand(0.1), others: others, end: 4 * day}.run(t)
	for hour := 3*day + 4*time.Hour; hour < 4*day; hour += time.Hour {
		assert.InDelta(t, 0.6, r.computeSpentRatio(hour, hour+time.Hour), 0.1, "hour %v", hour.Hours())
	}
}

func TestPeriodSimulation_KeepsReservationAfterQuietHour(t *testing.T) {
	errorDemand := constantDemand(0.8).withSpike(2*day+time.Hour, 2*time.Hour, 0.01)
	r := periodSimulation{period: ledger.Day, errors: errorDemand, others: constantDemand(5), end: 3 * day}.run(t)
	assert.Less(t, r.sumRule(1, 2*day+2*time.Hour, 2*day+4*time.Hour).kept, 0.3*meanBudgetRate*2*float64(secondsPerHour))
}

func TestPeriodSimulation_HoldsProbabilityThroughDay(t *testing.T) {
	for _, period := range []ledger.Period{ledger.Day, ledger.Month} {
		sim := periodScenario{shape: constantDemand(1).withDailyCycle(14)}.toSimulation(period, 4.1)
		sim.end = 4 * day
		r := sim.run(t)
		for hour := 3 * day; hour < 4*day; hour += time.Hour {
			assert.InEpsilon(t, 0.9/4, r.computeProbability(1, hour, hour+time.Hour), 0.1, "%s, hour %v", period, hour.Hours())
		}
	}
}

func TestPeriodSimulation_GivesPartialPeriodItsProportion(t *testing.T) {
	shape := constantDemand(1).withDailyCycle(14)
	for period, bounds := range map[ledger.Period][2]time.Duration{
		ledger.Month: {27*day + 5*time.Hour, 30 * day},
		ledger.Day:   {15 * time.Hour, day},
	} {
		sim := periodScenario{shape: shape}.toSimulation(period, 10)
		sim.start, sim.end = bounds[0], bounds[1]
		assertSpent(t, sim.run(t), sim.start, sim.end)
	}
}

func TestPeriodSimulation_KeepsAffordableSpike(t *testing.T) {
	shape := constantDemand(1).withDailyCycle(14)
	for name, test := range map[string]struct {
		period       ledger.Period
		errors       float64
		start, until time.Duration
	}{
		"in the first hours": {ledger.Month, 0.3, time.Hour, 2 * time.Hour},
		"for ten hours":      {ledger.Month, 0.3, 2*day + 10*time.Hour, 2*day + 20*time.Hour},
		"in a day":           {ledger.Day, 0.1, 2*day + 13*time.Hour, 2*day + 14*time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			errorDemand := shape.multiply(constantDemand(test.errors)).withSpike(test.start, test.until-test.start, 10)
			r := periodSimulation{period: test.period, errors: errorDemand, others: shape.multiply(constantDemand(5)), end: 3 * day}.run(t)
			assert.InDelta(t, 1, r.computeProbability(0, test.start, test.until), 0.001)
		})
	}
}

func TestPeriodSimulation_KeepsEarlierRuleWithOppositeDailyCycle(t *testing.T) {
	errorDemand := constantDemand(0.8).withDailyCycle(4)
	r := periodSimulation{period: ledger.Day, errors: errorDemand, others: constantDemand(5).withDailyCycle(16), end: 4 * day}.run(t)
	assert.InDelta(t, 1, r.computeProbability(0, 2*day, 4*day), 0.005)
	assertSpent(t, r, 3*day, 4*day)
}

func TestPeriodSimulation_SpreadsVolumeAfterGapInDemand(t *testing.T) {
	daily := constantDemand(1).withDailyCycle(14)
	for name, shape := range map[string]demandFunc{
		"after idle days":          daily.withSpike(2*day, 3*day, 0),
		"after days of low demand": daily.withSpike(2*day, 3*day, 0.001),
		"a week after an outage":   daily.withSpike(day+18*time.Hour, 6*time.Hour, 0),
	} {
		t.Run(name, func(t *testing.T) {
			sim := periodScenario{shape: shape}.toSimulation(ledger.Day, 5)
			sim.end = 9 * day
			r := sim.run(t)
			for start := 5 * day; start < sim.end; start += day {
				assertSpent(t, r, start, start+day)
			}
			for hour := 5 * day; hour < sim.end; hour += 3 * time.Hour {
				assert.Greater(t, r.computeProbability(1, hour, hour+3*time.Hour), 0.04, "hour %v", hour.Hours())
			}
		})
	}
}

func TestPeriodSimulation_SpikeUsesVolumeThatLaterRuleLeaves(t *testing.T) {
	const start = 2*day + time.Hour
	errorDemand := constantDemand(0.3).withSpike(start, time.Hour, 10)
	r := periodSimulation{period: ledger.Day, errors: errorDemand, others: constantDemand(0.01), end: 3 * day}.run(t)
	assert.InDelta(t, 1, r.computeProbability(0, start, start+time.Hour), 0.001)
}

func TestPeriodSimulation_RuleWithoutProfileOverspendsByAtMostOneDay(t *testing.T) {
	r := periodSimulation{period: ledger.Month, errors: constantDemand(200), others: constantDemand(200), end: 2 * day}.run(t)
	assert.Less(t, r.computeSpentRatio(0, day), 2.0)
	assert.Greater(t, r.computeSpentRatio(day, 2*day), 0.95)
}

func TestPeriodSimulation_SpikeLeavesVolumeForRestOfPeriod(t *testing.T) {
	const start = 2*day + 3*time.Hour
	for period, end := range map[ledger.Period]time.Duration{ledger.Day: 3 * day, ledger.Month: 6 * day} {
		for _, duration := range []time.Duration{time.Hour, 6 * time.Hour} {
			errorDemand := constantDemand(0.1).withSpike(start, duration, 1e5)
			r := periodSimulation{period: period, errors: errorDemand, others: constantDemand(5), end: end}.run(t)
			after := start + duration + time.Hour
			for hour := after; hour < end; hour += time.Hour {
				assert.Greater(t, r.computeSpentRatio(hour, hour+time.Hour), 0.4, "%s, %v, hour %v", period, duration, hour.Hours())
			}
			assert.InDelta(t, 1, r.computeProbability(0, after, end), 0.005, "%s, %v", period, duration)
			assert.Positive(t, r.minProbability)
		}
	}
}

func TestPeriodSimulation_SpikeOfLastRuleTakesOneExtraHourOfVolume(t *testing.T) {
	others := constantDemand(5).withSpike(2*day, 6*time.Hour, 1000)
	r := periodSimulation{period: ledger.Month, errors: constantDemand(0.1), others: others, end: 3 * day}.run(t)
	assert.InDelta(t, 7.0/6, r.computeSpentRatio(2*day, 2*day+6*time.Hour), 0.1)
}

func TestPeriodSimulation_KeepsEverythingUnderVolume(t *testing.T) {
	shape := constantDemand(1).withDailyCycle(14).withWeeklyCycle(0).withSpike(3*day+12*time.Hour, time.Hour, 10)
	sim := periodScenario{shape: shape}.toSimulation(ledger.Month, 0.7)
	sim.end = 10 * day
	r := sim.run(t)
	assert.InDelta(t, 1, r.computeProbability(0, 0, sim.end), 0.001)
	assert.InDelta(t, 1, r.computeProbability(1, 0, sim.end), 0.001)
}

func TestPeriodSimulation_PacesFirstRuleThatExceedsVolume(t *testing.T) {
	errorDemand := constantDemand(3).withSpike(4*day, 2*day, 0.05)
	r := periodSimulation{period: ledger.Day, errors: errorDemand, others: constantDemand(5), end: 6 * day}.run(t)
	for start := day; start < 6*day; start += day {
		assertSpent(t, r, start, start+day)
	}
	assert.InEpsilon(t, 0.01/5, r.computeProbability(1, 2*day, 3*day), 0.2, "the later rule keeps its reserve")
	assert.Greater(t, r.computeProbability(1, 4*day+3*time.Hour, 4*day+4*time.Hour), 0.8/5, "three hours after the errors have fallen")
}

func TestPeriodSimulation_AppliesThroughputToo(t *testing.T) {
	sim := periodScenario{shape: constantDemand(1).withDailyCycle(14)}.toSimulation(ledger.Day, 5)
	sim.throughput = 1.5
	sim.end = 3 * day
	r := sim.run(t)
	assertSpent(t, r, 2*day, 3*day)
	for hour := time.Duration(0); hour < sim.end; hour += time.Hour {
		assert.LessOrEqual(t, r.computeSpentRatio(hour, hour+time.Hour), 1.5*(1+steadyTolerance), "hour %v", hour.Hours())
	}
}

func TestPeriodSimulation_AppliesNewVolumeToRestOfPeriod(t *testing.T) {
	for factor, expected := range map[float64]float64{2: 2, 0.75: 0.75, 0.25: 0.5 + reserveFraction*0.25/2} {
		sim := periodScenario{shape: constantDemand(1)}.toSimulation(ledger.Day, 5)
		sim.end = 2 * day
		sim.onStep = func(r *periodRun, elapsed time.Duration) {
			if elapsed == day+12*time.Hour {
				r.volume = r.volume.times(factor)
				r.configureBudget(r.members[0])
			}
		}
		r := sim.run(t)
		assert.InEpsilon(t, expected, r.computeSpentRatio(day, 2*day), 0.01, "factor %v", factor)
		assert.Positive(t, r.minProbability)
	}
}

func TestPeriodSimulation_SurvivesRestartsAndScaling(t *testing.T) {
	shape := constantDemand(1).withDailyCycle(14).withWeeklyCycle(0).withDailyGrowth(0.01).withSpike(12*day+13*time.Hour, time.Hour, 10)
	restartOften := func(r *periodRun, elapsed time.Duration) {
		if elapsed%(7*time.Hour) == 0 {
			r.restartMember(int(elapsed/time.Hour) % len(r.members))
		}
	}
	disruptFleet := func(r *periodRun, elapsed time.Duration) {
		switch elapsed % (2 * day) {
		case 8 * time.Hour:
			r.members = append(r.members, r.startMember(&memoryStore{}))
		case 20 * time.Hour:
			r.syncLedger(r.members[0])
			r.members = r.members[1:]
		case 30 * time.Hour:
			for _, member := range slices.Repeat(r.members, 2) { // In production, each has seen the totals within seconds.
				r.syncLedger(member)
			}
			r.store.data = nil
		}
		r.store.isDown = elapsed%(5*day) >= 34*time.Hour && elapsed%(5*day) < 38*time.Hour
		if !r.store.isDown {
			restartOften(r, elapsed)
		}
	}
	for name, test := range map[string]struct {
		period      ledger.Period
		end         time.Duration
		memberCount int
		onStep      func(*periodRun, time.Duration)
	}{
		"One Collector, month": {ledger.Month, 30 * day, 0, restartOften},
		"Fleet, month":         {ledger.Month, 30 * day, 2, disruptFleet},
		"Fleet, days":          {ledger.Day, 4 * day, 3, disruptFleet},
	} {
		t.Run(name, func(t *testing.T) {
			sim := periodScenario{shape: shape}.toSimulation(test.period, 4)
			sim.end = test.end
			sim.memberCount = test.memberCount
			sim.onStep = test.onStep
			r := sim.run(t)
			end := simulationStart.Add(test.end)
			for start := simulationStart; start.Before(end); start = test.period.End(start) {
				if test.period == ledger.Month || start.After(simulationStart) {
					ratio := assertSpent(t, r, start.Sub(simulationStart), test.period.End(start).Sub(simulationStart))
					t.Logf("spent %.1f%%", 100*ratio)
				}
			}
			assert.InDelta(t, 1, r.computeProbability(0, 0, test.end), 0.005, "errors")
		})
	}
}

func TestPeriodSimulation_DividesRemainderWhileStoreIsDown(t *testing.T) {
	sim := periodScenario{shape: constantDemand(1)}.toSimulation(ledger.Day, 10)
	sim.memberCount = 3
	sim.end = 2 * day
	sim.onStep = func(r *periodRun, elapsed time.Duration) { r.store.isDown = elapsed > 30*time.Hour }
	assertSpent(t, sim.run(t), day, 2*day)
}

func TestPeriodSimulation_DividesRemainderAfterRestartWhileStoreIsDown(t *testing.T) {
	const outageStart = 30 * time.Hour
	sim := periodScenario{shape: constantDemand(1)}.toSimulation(ledger.Day, 10)
	sim.memberCount = 3
	sim.end = outageStart + 4*time.Hour
	sim.onStep = func(r *periodRun, elapsed time.Duration) {
		if elapsed != outageStart {
			return
		}
		r.store.isDown = true
		for index, member := range r.members {
			require.ErrorIs(t, member.ledger.Sync(t.Context(), r.now, member.storage, r.store), errStoreDown)
			r.members[index] = r.startMember(member.storage)
		}
	}
	assert.InDelta(t, 1, sim.run(t).computeSpentRatio(outageStart, sim.end), 0.1)
}

func TestPeriodSimulation_ForecastsDemandAndSpending(t *testing.T) {
	shape := constantDemand(1).withDailyCycle(14)
	errorDemand := shape.multiply(constantDemand(0.3)).withSpike(3*day, 30*day, 5)
	var reports []PeriodReport
	periodSimulation{
		period: ledger.Month, errors: errorDemand, others: shape.multiply(constantDemand(2)), end: 4*day + time.Hour,
		onStep: func(r *periodRun, elapsed time.Duration) {
			if elapsed == 3*day || elapsed == 4*day {
				reports = append(reports, r.members[0].budget.ReportPeriod(r.now))
			}
		},
	}.run(t)
	before := reports[0]
	assert.InEpsilon(t, 0.3, (before.ByRule["errors"]+float64(before.Demand[0]))/float64(before.Limit), 0.05)
	assert.InEpsilon(t, float64(before.Limit), float64(before.Spent+before.Planned[0]+before.Planned[1]), 1e-6)
	assert.Len(t, before.Hourly, 3*hoursPerDay+1)
	assert.InEpsilon(t, 1.5*26/30, float64(reports[1].Demand[0]/before.Limit), 0.1, "a day after errors have risen fivefold")
}
