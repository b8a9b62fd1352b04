package ratecontrol

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func assertMaxSecond(t *testing.T, limit Rate, result timeSeries) {
	t.Helper()
	if limit > 0 {
		assert.LessOrEqual(t, result.maxSecond()/float64(limit), float64(maxSecondRatio), "worst second ÷ limit")
	}
}

func TestSimulation_RareKeysGetHigherProbability(t *testing.T) {
	for name, rates := range map[string][3]rateFunc{
		"even": {constantRate(1000), constantRate(100), constantRate(5)},
		"separate bursts": {
			burstRate(1000, 1, exportTicks), shiftRate(burstRate(100, 1, exportTicks), 17), shiftRate(burstRate(5, 1, exportTicks), 33),
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEachConfig(t, adaptiveConfigs(10, 550), func(t *testing.T, config Config) {
				keys := keyTotals{}
				simulation{seconds: 120, observe: keys.observeFrom(60), streams: []stream{
					{rate: rates[0], fingerprint: constantKey("frequent")},
					{rate: rates[1], fingerprint: constantKey("medium")},
					{rate: rates[2], fingerprint: constantKey("rare")},
				}}.run(t, NewSampler(config, nil))
				assert.Greater(t, keys.probability("medium"), 4*keys.probability("frequent"))
				assert.Greater(t, keys.probability("rare"), 0.9)
			})
		})
	}
}

// Any variation of the probability raises the mean adjusted count, and with it the variance of estimated totals.
func TestSimulation_ProbabilityIsStableInSteadyTraffic(t *testing.T) {
	for name, sim := range map[string]simulation{
		"even":            {streams: []stream{{rate: constantRate(1000)}}},
		"sparse":          {streams: []stream{{rate: constantRate(5), spans: constantSpans(1000)}}},
		"one by one":      {streams: []stream{{rate: constantRate(1000)}}, batchSize: 1},
		"half late":       {streams: []stream{{rate: constantRate(500), lateFactor: 1}}},
		"groups":          {streams: []stream{{rate: constantRate(1000), group: userSessions(6000, 60)}}},
		"bursts":          {streams: []stream{{rate: burstRate(1000, 10, exportTicks)}}},
		"bursts, trickle": {streams: []stream{{rate: burstRate(800, 1, exportTicks)}, {rate: constantRate(200)}}},
		"slow bursts":     {streams: []stream{{rate: burstRate(800, 1, 2*exportTicks)}, {rate: constantRate(200)}}},
	} {
		t.Run(name, func(t *testing.T) {
			var traceCount, adjustedCounts float64
			sim.seconds = 150
			sim.observe = func(tick int, trace *Trace) {
				if tick >= 90*ticksPerSecond {
					traceCount++
					adjustedCounts += float64(1 / trace.Probability)
				}
			}
			config := emaConfig(500)
			assert.InDelta(t, 1, sim.run(t, NewSampler(config, nil)).accuracy(config, 90, 150), stepTolerance)
			assert.InEpsilon(t, 10, adjustedCounts/traceCount, 0.2, "mean adjusted count")
		})
	}
}

func TestSimulation_GoalHoldsWithOneBatchPerSecond(t *testing.T) {
	for name, step := range map[string]rateFunc{
		"rise":            stepRate(200, 30, 2000),
		"rise from under": stepRate(50, 30, 500),
		"fall":            stepRate(2000, 30, 200),
		"fall to under":   stepRate(900, 30, 90),
	} {
		t.Run(name, func(t *testing.T) {
			forEachConfig(t, adaptiveConfigs(10, 500), func(t *testing.T, config Config) {
				rate := func(tick int) float64 { return burstRate(step(tick), 1, ticksPerSecond)(tick) }
				streams := []stream{{rate: rate, regular: true, spans: constantSpans(5), fingerprint: zipfKeys("a", 50)}}
				result := simulation{seconds: 45, streams: streams}.run(t, NewSampler(config, nil))
				assert.InDelta(t, 1, result.accuracy(config, 0, 15), stepTolerance)
				assert.InDelta(t, 1, result.accuracy(config, 30, 45), stepTolerance)
				assertMaxSecond(t, config.GoalThroughput, result)
			})
		})
	}
}

func TestSimulation_FirstSecondIsKeptIfItFitsGoal(t *testing.T) {
	forEachConfig(t, throughputConfigs(100), func(t *testing.T, config Config) {
		streams := []stream{{rate: burstRate(90, 3, ticksPerSecond), regular: true, spans: constantSpans(1)}}
		assert.InDelta(t, 90, simulation{seconds: 1, streams: streams}.run(t, NewSampler(config, nil)).keptRate(0, 1), 1e-9)
	})
}

func TestSimulation_GoalHoldsWithSingleTraceBatches(t *testing.T) {
	forEachConfig(t, adaptiveConfigs(10, 500), func(t *testing.T, config Config) {
		streams := []stream{{rate: stepRate(150, 20, 1500), fingerprint: zipfKeys("a", 500)}}
		result := simulation{seconds: 35, batchSize: 1, streams: streams}.run(t, NewSampler(config, nil))
		assert.InDelta(t, 1, result.accuracy(config, 0, 15), stepTolerance)
		assert.InDelta(t, 1, result.accuracy(config, 20, 35), stepTolerance)
		assertMaxSecond(t, config.GoalThroughput, result)
	})
}

func TestSimulation_LargeTracesGetFairProbability(t *testing.T) {
	const largeSpans = 5000
	largeTraces := func(periodSeconds int) stream {
		rate := burstRate(1/float64(periodSeconds), 1, periodSeconds*ticksPerSecond)
		return stream{rate: rate, regular: true, spans: constantSpans(largeSpans)}
	}
	for name, tt := range map[string]struct {
		streams  []stream
		expected float64
	}{
		"alone":            {[]stream{largeTraces(10)}, 0.2},
		"among small ones": {[]stream{largeTraces(10), {rate: constantRate(100)}}, 0.1},
		"under the goal":   {[]stream{largeTraces(60)}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			forEachConfig(t, throughputConfigs(100), func(t *testing.T, config Config) {
				var large totals
				result := simulation{seconds: 420, streams: tt.streams, observe: func(tick int, trace *Trace) {
					if tick >= 120*ticksPerSecond && trace.Size.Spans == largeSpans {
						large.add(measureTrace(trace, Traces))
					}
				}}.run(t, NewSampler(config, nil))
				assert.InEpsilon(t, tt.expected, large.kept/large.arrived, 0.25)
				assert.InDelta(t, 1, result.accuracy(config, 120, 420), steadyTolerance)
			})
		})
	}
}

func TestSimulation_CeilingRecoversFromOneLargeTrace(t *testing.T) {
	const (
		ceiling     = 40
		warmUpTicks = 30 * ticksPerSecond
	)
	for _, largeSpans := range []int64{1000, 10_000, 1_000_000} {
		sampler := NewSampler(ceilingConfig(ceiling), nil)
		assignTrace := func(tick int, spans int64) Trace {
			traces := newTraces(1, spans)
			sampler.Assign(epoch.Add(time.Duration(tick)*tickDuration), traces, Backlog{})
			return traces[0]
		}
		for tick := range warmUpTicks {
			assignTrace(tick, 1)
		}
		costSeconds := float64(assignTrace(warmUpTicks, largeSpans).Probability) * float64(largeSpans) / ceiling
		var recoverySeconds float64
		for tick := 1; tick < 120*ticksPerSecond; tick++ {
			if assignTrace(warmUpTicks+tick, 1).Probability < 1 {
				recoverySeconds = float64(tick) / float64(ticksPerSecond)
			}
		}
		assert.LessOrEqual(t, costSeconds, maxCorrection*float64(averagingTime), "a trace of %d spans", largeSpans)
		assert.GreaterOrEqual(t, recoverySeconds, costSeconds, "a trace of %d spans", largeSpans)
		assert.LessOrEqual(t, recoverySeconds, 2*costSeconds, "a trace of %d spans", largeSpans)
	}
}

func TestSimulation_InitialProbabilityIsRelative(t *testing.T) {
	measureRatio := func(initial Probability) float64 {
		config := emaConfig(500)
		config.Fingerprints.InitialProbability = initial
		keys := keyTotals{}
		result := simulation{seconds: 58, observe: keys.observeFrom(48), streams: []stream{
			{rate: constantRate(1000), fingerprint: constantKey("old")},
			{rate: stepRate(0, 46, 200), fingerprint: constantKey("new")},
		}}.run(t, NewSampler(config, nil))
		assert.InDelta(t, 1, result.accuracy(config, 0, 15), stepTolerance)
		assert.InDelta(t, 1, result.accuracy(config, 43, 58), stepTolerance)
		return keys.probability("new") / keys.probability("old")
	}
	assert.InEpsilon(t, 20, measureRatio(1)/measureRatio(0.05), 0.1)
}

func countPeriods(config Config, duration seconds) float64 {
	return float64(duration / config.Fingerprints.period())
}

func TestSimulation_MinPerKeyKeepsRareKey(t *testing.T) {
	forEachConfig(t, adaptiveConfigs(0.01, 20), func(t *testing.T, config Config) {
		keys := keyTotals{}
		// The first fingerprint has a million times the spans of the second.
		result := simulation{seconds: 120, observe: keys.observeFrom(0), streams: []stream{
			{rate: constantRate(100), fingerprint: constantKey("frequent"), spans: constantSpans(2000)},
			{rate: constantRate(0.2), regular: true, fingerprint: constantKey("rare"), spans: constantSpans(1)},
		}}.run(t, NewSampler(config, nil))
		assert.GreaterOrEqual(t, keys["rare"].kept, countPeriods(config, 120))
		assert.InDelta(t, 1, result.accuracy(config, 0, 120), steadyTolerance)
	})
}

func TestSimulation_MinPerKeyHoldsForEveryKey(t *testing.T) {
	// dynsampler-go divides spans, so a fingerprint with large traces gets few traces.
	streams := []stream{
		{rate: constantRate(200), fingerprint: zipfKeys("a", 50)},
		{rate: constantRate(40), fingerprint: constantKey("large"), spans: constantSpans(100)},
	}
	forEachConfig(t, adaptiveConfigs(10, 500), func(t *testing.T, config Config) {
		floor := 8 * countPeriods(config, 90)
		config.Fingerprints.MinPerKey = 0
		withoutFloor := keyTotals{}
		simulation{seconds: 120, observe: withoutFloor.observeFrom(30), streams: streams}.run(t, NewSampler(config, nil))
		assert.Less(t, withoutFloor["large"].kept, floor)

		config.Fingerprints.MinPerKey = 8
		withFloor := keyTotals{}
		result := simulation{seconds: 120, observe: withFloor.observeFrom(30), streams: streams}.run(t, NewSampler(config, nil))
		for fingerprint, sum := range withFloor {
			assert.GreaterOrEqual(t, sum.kept, floor, fingerprint)
		}
		assert.InDelta(t, 1, result.accuracy(config, 30, 120), steadyTolerance)
		assertMaxSecond(t, 500, result)
	})
}

func TestSimulation_MinPerKeyTakesAtMostHalfOfGoal(t *testing.T) {
	streams := []stream{{rate: constantRate(500), fingerprint: uniqueKeys}, {rate: constantRate(500), fingerprint: constantKey("tracked")}}
	forEachConfig(t, adaptiveConfigs(10, 500), func(t *testing.T, config Config) {
		const meanSpans = 5
		config.Fingerprints.MinPerKey = 1e6
		keys := keyTotals{}
		result := simulation{seconds: 60, observe: keys.observeFrom(30), streams: streams}.run(t, NewSampler(config, nil))
		assert.InDelta(t, 1, result.accuracy(config, 30, 60), steadyTolerance)
		assert.InDelta(t, 0.5, meanSpans*keys["tracked"].kept/result.sum(30, 60).kept, 0.05)
	})
}

func TestSimulation_CeilingAndMinimumHold(t *testing.T) {
	tenPercent := []Config{{Probability: 0.1}, percentageConfig(10)}
	highFloor := percentageConfig(10)
	highFloor.Fingerprints.MinPerKey = 1000
	for _, tt := range []struct {
		name             string
		configs          []Config
		minimum, ceiling Rate
		// before and after are traces of 5 spans per second. The expected rates are in spans.
		before, after, expectedBefore, expectedAfter float64
	}{
		{"a ceiling stops a spike", []Config{{Probability: 1}}, 0, 500, 50, 2000, 250, 500},
		{"a ceiling cuts a percentage", tenPercent, 0, 200, 200, 2000, 100, 200},
		{"a ceiling lifts after a spike", tenPercent, 0, 200, 2000, 200, 200, 100},
		{"a ceiling overrides min_per_key", []Config{highFloor}, 0, 50, 200, 2000, 50, 50},
		{"a minimum raises a percentage", tenPercent, 200, 0, 100, 1000, 200, 500},
		{"a minimum keeps all of low traffic", tenPercent, 200, 0, 100, 10, 200, 50},
		{"both", tenPercent, 200, 300, 100, 1000, 200, 300},
	} {
		t.Run(tt.name, func(t *testing.T) {
			forEachConfig(t, tt.configs, func(t *testing.T, config Config) {
				config.MinThroughput = tt.minimum
				config.MaxThroughput = tt.ceiling
				streams := []stream{{rate: stepRate(tt.before, 40, tt.after), regular: true, spans: constantSpans(5), fingerprint: zipfKeys("a", 20)}}
				result := simulation{seconds: 55, streams: streams}.run(t, NewSampler(config, nil))
				assert.InEpsilon(t, tt.expectedBefore, result.keptRate(0, 40), steadyTolerance)
				assert.InEpsilon(t, tt.expectedAfter, result.keptRate(40, 55), stepTolerance)
				assertMaxSecond(t, tt.ceiling, result)
			})
		})
	}
}

// An error is decided early with 1 span, and its other 19 follow with the next export.
func TestSimulation_CeilingConvergesWithEarlyDecisions(t *testing.T) {
	streams := []stream{{rate: constantRate(20), regular: true, spans: constantSpans(1), lateFactor: 19, lateTicks: exportTicks}}
	result := simulation{seconds: 120, streams: streams}.run(t, NewSampler(ceilingConfig(100), nil))
	assert.InEpsilon(t, 100, result.keptRate(0, 60), stepTolerance)
	for second := 45; second < 120; second += 5 {
		assert.InEpsilon(t, 100, result.keptRate(second, second+5), 0.1, "from second %d", second)
	}
}

func TestSimulation_InactiveLimitsLeaveProbabilityExact(t *testing.T) {
	probabilities := map[Probability]bool{}
	simulation{seconds: 30, streams: []stream{{rate: constantRate(1000)}}, observe: func(tick int, trace *Trace) {
		if tick > 0 {
			probabilities[trace.Probability] = true
		}
	}}.run(t, NewSampler(Config{Probability: 0.1, MinThroughput: 100, MaxThroughput: 1000}, nil))
	assert.Equal(t, map[Probability]bool{0.1: true}, probabilities)
}

func TestSimulation_ThroughputHoldsInEachUnit(t *testing.T) {
	for name, tt := range map[string]struct {
		unit Unit
		goal Rate
	}{"spans": {Spans, 400}, "traces": {Traces, 40}, "bytes": {Bytes, 400 * bytesPerSpan}} {
		minimum := percentageConfig(1)
		minimum.MinThroughput = tt.goal
		t.Run(name, func(t *testing.T) {
			forEachConfig(t, append(limitConfigs(tt.goal), minimum), func(t *testing.T, config Config) {
				config.Unit = tt.unit
				streams := []stream{{rate: constantRate(300), fingerprint: zipfKeys("a", 20), lateFactor: 1}}
				result := simulation{seconds: 45, unit: tt.unit, streams: streams}.run(t, NewSampler(config, nil))
				assert.InEpsilon(t, float64(tt.goal), result.keptRate(15, 45), 0.03)
			})
		})
	}
}

func TestSimulation_ShutdownBacklogIsLimited(t *testing.T) {
	for name, tt := range map[string]struct {
		rate                  float64
		seconds, pendingCount int
		held                  time.Duration
		expected              float64
	}{
		"keeps the recent probability":  {rate: 1000, seconds: 40, pendingCount: 10_000, held: 30 * time.Second, expected: 1000},
		"keeps all under the goal":      {rate: 50, seconds: 40, pendingCount: 6000, held: 2 * time.Minute, expected: 6000},
		"bounds a final spike":          {rate: 50, seconds: 40, pendingCount: 50_000, held: 2 * time.Second, expected: 200},
		"first batch has its hold time": {seconds: 60, pendingCount: 10_000, held: 5 * time.Second, expected: 500},
		"first batch has at least 1 s":  {pendingCount: 10_000, held: 1, expected: 100},
	} {
		t.Run(name, func(t *testing.T) {
			forEachConfig(t, limitConfigs(100), func(t *testing.T, config Config) {
				sampler := NewSampler(config, nil)
				pending := newTraces(tt.pendingCount, 1)
				simulation{
					seconds: tt.seconds,
					streams: []stream{{rate: constantRate(tt.rate), spans: constantSpans(1)}},
					finish:  func(now time.Time) { sampler.Assign(now, pending, Backlog{Held: tt.held}) },
				}.run(t, sampler)
				assert.InEpsilon(t, tt.expected, sumKeptSpans(pending), stepTolerance)
			})
		})
	}
}

func TestSimulation_PauseAccruesNoVolume(t *testing.T) {
	for _, pauseTicks := range []int{2, 4, 5, 10, 30, 50, 99} {
		t.Run(fmt.Sprint(time.Duration(pauseTicks)*tickDuration), func(t *testing.T) {
			forEachConfig(t, limitConfigs(500), func(t *testing.T, config Config) {
				rate := func(tick int) float64 {
					return min(pausedRate(300, 5, pauseTicks)(tick), pausedRate(300, 30, pauseTicks)(tick))
				}
				result := simulation{seconds: 50, streams: []stream{{rate: rate, fingerprint: zipfKeys("a", 20)}}}.run(t, NewSampler(config, nil))
				assertMaxSecond(t, 500, result)
				assert.InEpsilon(t, 500, result.keptRate(40, 50), stepTolerance)
			})
		})
	}
}

func TestSimulation_DelayedTrafficUnderCeilingIsKept(t *testing.T) {
	rate := func(tick int) float64 {
		if tick == 24*ticksPerSecond {
			return 60 * 41
		}
		return pausedRate(60, 20, 40)(tick)
	}
	sum := simulation{seconds: 30, streams: []stream{{rate: rate}}}.run(t, NewSampler(ceilingConfig(500), nil)).sum(1, 30)
	assert.InEpsilon(t, sum.arrived, sum.kept, 1e-9)
}

func TestSimulation_UpstreamOutlierChangesNeitherGoalNorWeights(t *testing.T) {
	for _, second := range []int{0, 20} {
		once := func(tick int) float64 {
			if tick == second*ticksPerSecond {
				return float64(ticksPerSecond)
			}
			return 0
		}
		streams := []stream{
			{rate: constantRate(20), regular: true, spans: constantSpans(5), fingerprint: constantKey("a")},
			{rate: constantRate(20), regular: true, spans: constantSpans(5), fingerprint: constantKey("b")},
			{rate: once, regular: true, spans: constantSpans(1), fingerprint: constantKey("a"), upstream: constantUpstream(0x1p-20), lateFactor: 1},
		}
		forEachConfig(t, adaptiveConfigs(10, 20), func(t *testing.T, config Config) {
			keys := keyTotals{}
			result := simulation{seconds: 60, streams: streams, observe: keys.observeFrom(second + 1)}.run(t, NewSampler(config, nil))
			assert.InEpsilon(t, 20, result.keptRate(second+1, second+11), stepTolerance)
			assert.InEpsilon(t, 20, result.keptRate(second+11, 60), steadyTolerance)
			assert.InEpsilon(t, keys.probability("b"), keys.probability("a"), 0.15)
		})
	}
}

func TestSimulation_SparseHeadSampledTrafficCountsInFull(t *testing.T) {
	// The head-sampled service is 1 in 200 of the traces that arrive, and five sixths of the original population.
	config := percentageConfig(1)
	result := simulation{seconds: 300, streams: []stream{
		{rate: constantRate(200), fingerprint: constantKey("unsampled")},
		{rate: constantRate(1), fingerprint: constantKey("sampled"), upstream: constantUpstream(0.001)},
	}}.run(t, NewSampler(config, nil))
	assert.InDelta(t, 1, result.accuracy(config, 15, 300), stepTolerance)
}

func TestSimulation_ReportDescribesRecentTraffic(t *testing.T) {
	forEachConfig(t, adaptiveConfigs(10, 500), func(t *testing.T, config Config) {
		sampler := NewSampler(config, nil)
		var active, idle Report
		simulation{
			seconds: 60,
			streams: []stream{{rate: constantRate(750)}, {rate: constantRate(250), fingerprint: uniqueKeys}},
			finish: func(now time.Time) {
				active = sampler.Report(now)
				idle = sampler.Report(now.Add(time.Hour))
			},
		}.run(t, sampler)
		expected := Report{Goal: 500, Offered: 5000}
		if config.GoalFraction > 0 {
			expected = Report{Goal: 10, Offered: 100}
		}
		assert.InDelta(t, expected.Goal, active.Goal, 0)
		assert.InEpsilon(t, expected.Goal, active.Achieved, 0.03)
		assert.InEpsilon(t, expected.Offered, active.Offered, 0.03)
		assert.InDelta(t, 0.25, active.OverflowFraction, 0.02)
		require.Len(t, active.Keys, 1)
		assert.Equal(t, "key", active.Keys[0].Fingerprint)
		assert.InEpsilon(t, 3750, float64(active.Keys[0].Spans), 0.03)
		assert.InEpsilon(t, 250.0/3750, float64(active.Keys[0].Probability), 0.2)
		assert.Empty(t, idle.Keys)
		assert.Zero(t, idle.Offered)
	})
}

func TestSimulation_ReportChangesNoState(t *testing.T) {
	p := policy{rules: []Config{withShares(emaConfig(200))}, budget: 150}
	sim := simulation{seconds: 40, streams: []stream{teamStream("a", 20, constantRate(300)), teamStream("b", 5, constantRate(30))}}
	expected := sim.run(t, newCollector(p))

	scraped := newCollector(p)
	var scrapedAt time.Time
	sim.observe = func(int, *Trace) {
		if now := time.Now(); now.After(scrapedAt) {
			scrapedAt = now
			scraped.samplers[0].Report(now.Add(time.Hour))
			scraped.budget.Usage(now.Add(time.Hour))
		}
	}
	assert.Equal(t, expected, sim.run(t, scraped))
}

func TestSimulation_VirtualClockMatchesRealTime(t *testing.T) {
	forEachConfig(t, adaptiveConfigs(10, 250), func(t *testing.T, config Config) {
		live := keyTotals{}
		sim := simulation{seconds: 150, streams: []stream{{rate: constantRate(500), fingerprint: zipfKeys("a", 20)}}}
		sim.observe = live.observeFrom(60)
		sim.run(t, NewSampler(config, nil))

		sampler := NewSampler(config, nil)
		defer sampler.Stop()
		replayed := keyTotals{}
		sim.observe = replayed.observeFrom(60)
		now := epoch
		result := sim.runOnClock(t, sampler, func() time.Time { return now }, func(elapsed time.Duration) {
			now = now.Add(elapsed)
			sampler.WaitForRates()
		})
		assert.InDelta(t, 1, result.accuracy(config, 0, 150), steadyTolerance)
		for fingerprint := range live {
			assert.InEpsilon(t, live.probability(fingerprint), replayed.probability(fingerprint), 1e-6, fingerprint)
		}
	})
}
