package ratecontrol

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/honeycombio/dynsampler-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// goalScenario is one row of the accuracy table for goals.
type goalScenario struct {
	name    string
	streams []stream
	// percentage and throughput are the goals. They default to 10% and 500 spans per second.
	percentage    float64
	throughput    Rate
	unlimitedKeys bool
	// The goal must hold within tolerance between these seconds.
	from, to  int
	tolerance float64
	// uneven exempts the row from maxSecondRatio.
	uneven bool
}

func (s goalScenario) withGoals(percentage float64, throughput Rate) goalScenario {
	s.percentage = percentage
	s.throughput = throughput
	return s
}

func (s goalScenario) asUneven() goalScenario {
	s.uneven = true
	return s
}

// sdkStreams divides 1,000 traces per second among SDKs that each have their own fingerprints, and export at a phase in ticks.
func sdkStreams(phases ...int) (streams []stream) {
	for sdk, phase := range phases {
		rate := shiftRate(burstRate(1000/float64(len(phases)), 1, exportTicks), exportTicks-phase)
		streams = append(streams, stream{rate: rate, fingerprint: zipfKeys(fmt.Sprint(sdk, "-"), 1+4*sdk)})
	}
	return streams
}

func goalScenarios() []goalScenario {
	keys := zipfKeys("a", 50)
	otherKeys := zipfKeys("b", 50)
	usual := constantRate(1000)
	steady := func(name string, fingerprint labelFunc) goalScenario {
		return goalScenario{name: name, streams: []stream{{rate: usual, fingerprint: fingerprint}}, from: 15, to: 75, tolerance: steadyTolerance}
	}
	step := func(name string, second int, rate rateFunc) goalScenario {
		streams := []stream{{rate: rate, fingerprint: keys}}
		return goalScenario{name: name, streams: streams, from: second, to: second + 15, tolerance: stepTolerance}
	}
	firstMinute := func(name string, streams ...stream) goalScenario {
		return goalScenario{name: name, streams: streams, to: 60, tolerance: stepTolerance, uneven: true}
	}
	underGoal := func(name string, from int, rate rateFunc) goalScenario {
		streams := []stream{{rate: rate, fingerprint: keys}}
		return goalScenario{name: name, streams: streams, throughput: 6000, from: from, to: 60, tolerance: 1e-9, uneven: true}
	}

	unlimitedKeys := steady("5,000 Zipf keys, `max_keys: 0`", zipfKeys("a", 5000))
	unlimitedKeys.unlimitedKeys = true
	largeTraces := steady("Traces of 1 to 5,000 spans", keys).withGoals(10, 6000).asUneven()
	largeTraces.streams[0].rate = constantRate(100)
	largeTraces.streams[0].spans = func(random *rand.Rand) int64 { return int64(math.Pow(5001, random.Float64())) }
	newKeys := step("Complete change of keys", 40, stepRate(1000, 40, 0))
	newKeys.streams = append(newKeys.streams, stream{rate: stepRate(0, 40, 1000), fingerprint: otherKeys})
	halfLate := firstMinute("Half of all spans late", stream{rate: constantRate(500), fingerprint: keys, lateFactor: 1})
	halfLate.uneven = false
	longGroups := firstMinute("Groups of 10 traces over 1 minute", stream{rate: usual, fingerprint: keys, group: userSessions(6000, 60)})
	longGroups.to = 180
	upstreamByKey := func(fingerprint string) Probability {
		return []Probability{1, 0.05, 0.5}[fingerprint[len(fingerprint)-1]%3]
	}

	return []goalScenario{
		steady("1 key", nil),
		steady("50 Zipf keys", keys),
		unlimitedKeys,
		steady("5,000 Zipf keys, 500 tracked", zipfKeys("a", 5000)),
		steady("Every key unique", uniqueKeys),
		steady("Goal 0.1%", keys).withGoals(0.1, 5).asUneven(),
		steady("Goal 1%", keys).withGoals(1, 50),
		steady("Goal 70%", keys).withGoals(70, 3500),
		steady("Goal 100%", keys).withGoals(100, 5000),
		largeTraces,
		step("Cold start", 0, usual),
		step("Tenfold rise", 40, stepRate(300, 40, 3000)),
		step("Tenfold rise from under the goal", 40, stepRate(50, 40, 500)),
		step("Tenfold fall", 40, stepRate(2000, 40, 200)),
		step("Tenfold fall to under the goal", 40, stepRate(800, 40, 80)),
		step("End of an idle hour", 3640, pausedRate(1000, 40, 3600*ticksPerSecond)),
		step("End of a pause of 2 s", 42, pausedRate(1000, 40, 20)),
		step("End of a pause of 9 s", 49, pausedRate(1000, 40, 90)),
		newKeys,
		firstMinute("Behind a 25% head sampler", stream{rate: usual, fingerprint: keys, upstream: constantUpstream(0.25)}),
		firstMinute("Behind a 0.01% head sampler, goal 0.001%", stream{rate: usual, fingerprint: keys, upstream: constantUpstream(1e-4)}).
			withGoals(0.001, 500),
		firstMinute("Behind head samplers of 5% to 100%, by key", stream{rate: usual, fingerprint: keys, upstream: upstreamByKey}),
		halfLate,
		firstMinute("Nine spans in ten late", stream{rate: constantRate(100), fingerprint: keys, lateFactor: 9}),
		firstMinute("One burst every 5 s", stream{rate: burstRate(1000, 1, exportTicks), fingerprint: keys}),
		firstMinute("A burst of 1 s every 5 s", stream{rate: burstRate(1000, 10, exportTicks), fingerprint: keys}),
		firstMinute("3 SDKs, each on its own 5 s phase", sdkStreams(0, 7, 31)...),
		firstMinute("12 SDKs, each on its own 5 s phase", sdkStreams(0, 2, 3, 3, 9, 14, 15, 22, 24, 25, 27, 38)...),
		firstMinute("Bursts over a trickle",
			stream{rate: burstRate(1000, 1, exportTicks), fingerprint: keys}, stream{rate: constantRate(20), fingerprint: otherKeys}),
		firstMinute("Groups of 3 traces within 3 s", stream{rate: usual, fingerprint: keys, group: userSessions(1000, 3)}),
		longGroups,
		underGoal("Input under a throughput goal", 0, usual),
		underGoal("The same in bursts, after the first", 1, burstRate(1000, 1, exportTicks)),
	}
}

// evaluate returns the accuracy, and the highest second ÷ the goal if the row bounds it.
func (s goalScenario) evaluate(config Config, result timeSeries) (accuracy, secondRatio float64) {
	if !s.uneven && config.GoalThroughput > 0 {
		secondRatio = result.maxSecond() / float64(config.GoalThroughput)
	}
	return result.accuracy(config, s.from, s.to), secondRatio
}

func furthestFrom(target, a, b float64) float64 {
	if math.Abs(b-target) > math.Abs(a-target) {
		return b
	}
	return a
}

func TestAccuracy_Goals(t *testing.T) {
	table := "| Traffic | Percentage | Throughput, `ema` | Throughput, `windowed` | Worst second |\n| --- | --- | --- | --- | --- |\n"
	for _, scenario := range goalScenarios() {
		t.Run(scenario.name, func(t *testing.T) {
			cells := []string{scenario.name}
			var worstSecond, libraryWorstSecond float64
			forEachConfig(t, adaptiveConfigs(cmp.Or(scenario.percentage, 10), cmp.Or(scenario.throughput, 500)), func(t *testing.T, config Config) {
				if scenario.unlimitedKeys {
					config.Fingerprints.MaxKeys = 0
				}
				tolerance := scenario.tolerance
				if config.GoalFraction > 0 {
					tolerance = max(tolerance, steadyTolerance)
				}
				worst := 1.0
				for seed := range *seedCount {
					sim := simulation{streams: scenario.streams, seconds: scenario.to, seed: seed}
					accuracy, secondRatio := scenario.evaluate(config, sim.run(t, NewSampler(config, nil)))
					assert.InDelta(t, 1, accuracy, tolerance, "kept ÷ goal, seed %d", *firstSeed+seed)
					assert.LessOrEqual(t, secondRatio, float64(maxSecondRatio), "worst second ÷ goal, seed %d", *firstSeed+seed)
					worst = furthestFrom(1, worst, accuracy)
					worstSecond = max(worstSecond, secondRatio)
				}
				if *printTable {
					accuracy, secondRatio := scenario.evaluate(config, runLibraryAlone(t, scenario, config))
					cells = append(cells, fmt.Sprintf("%.3f (%.2f)", worst, accuracy))
					libraryWorstSecond = max(libraryWorstSecond, secondRatio)
				}
			})
			secondCell := ""
			if worstSecond > 0 {
				secondCell = fmt.Sprintf("%.2f (%.1f)", worstSecond, libraryWorstSecond)
			}
			table += "| " + strings.Join(append(cells, secondCell), " | ") + " |\n"
		})
	}
	if *printTable {
		_, _ = fmt.Fprint(t.Output(), table)
	}
}

// librarySampler is dynsampler-go alone, with its defaults: a sample rate of N keeps one trace in N, and 0 keeps all.
type librarySampler struct{ dynsampler.Sampler }

func (s librarySampler) Assign(_ time.Time, traces []Trace, _ Backlog) {
	for i := range traces {
		traces[i].Probability = 1 / Probability(max(1, s.GetSampleRateMulti(traces[i].Fingerprint, int(traces[i].Size.Spans))))
	}
}

func (librarySampler) Inherit(time.Time, []Trace, Backlog) {}
func (librarySampler) Charge(time.Time, Trace)             {}
func (s librarySampler) Stop()                             { _ = s.Sampler.Stop() }

func runLibraryAlone(t *testing.T, scenario goalScenario, config Config) (result timeSeries) {
	var s librarySampler
	switch maxKeys := config.Fingerprints.MaxKeys; {
	case config.GoalFraction > 0:
		s.Sampler = &dynsampler.EMASampleRate{GoalSampleRate: int(math.Round(float64(1 / config.GoalFraction))), MaxKeys: maxKeys}
	case config.Fingerprints.Lookback > 0:
		s.Sampler = &dynsampler.WindowedThroughput{GoalThroughputPerSec: float64(config.GoalThroughput), MaxKeys: maxKeys}
	default:
		s.Sampler = &dynsampler.EMAThroughput{GoalThroughputPerSec: int(config.GoalThroughput), MaxKeys: maxKeys}
	}
	synctest.Test(t, func(t *testing.T) {
		require.NoError(t, s.Start())
		defer s.Stop()
		time.Sleep(tickDuration / 3) // No batch may coincide with the library's ticker.
		result = simulation{streams: scenario.streams, seconds: scenario.to}.runOnClock(t, s, time.Now, time.Sleep)
	})
	return result
}

// limitScenario is one row of the accuracy table for shares and the budget.
type limitScenario struct {
	name    string
	policy  policy
	streams []stream
	// route, if set, spreads the traffic over a fleet of three.
	route    routeFunc
	from, to int
	// total and parts, by team, are the expected spans per second.
	total                         float64
	parts                         map[string]float64
	totalTolerance, partTolerance float64
}

// withTolerance is for rows in which whole exports are routed at random, so that the members' parts are noisy.
func (s limitScenario) withTolerance(tolerance float64) limitScenario {
	s.totalTolerance = tolerance
	s.partTolerance = tolerance + 0.01
	return s
}

// teamStream has traces of one span, over keyCount fingerprints that start with the team's name.
func teamStream(name string, keyCount int, rate rateFunc) stream {
	return stream{rate: rate, fingerprint: zipfKeys(name, keyCount), shareValue: name, spans: constantSpans(1)}
}

func withShares(config Config) Config {
	config.Shared = true
	return config
}

func limitScenarios() []limitScenario {
	keepAll := Config{Probability: 1}
	teams := []stream{
		teamStream("a", 40, constantRate(1000)), teamStream("b", 1, constantRate(200)),
		teamStream("c", 1, constantRate(100)), teamStream("d", 1, constantRate(20)),
	}
	goal := singleRule(withShares(emaConfig(200)))
	ceiling := singleRule(withShares(ceilingConfig(200)))
	shares := func(name string, p policy, streams []stream, route routeFunc) limitScenario {
		return limitScenario{name, p, streams, route, 15, 75, 200, map[string]float64{"a": 60, "b": 60, "c": 60, "d": 20}, steadyTolerance, 0.1}
	}
	weighted := func(name string, config Config, budget Rate, route routeFunc) limitScenario {
		config.ShareWeights = map[string]float64{"a": 5, "b": 3, "d": 4}
		scenario := shares(name, policy{rules: []Config{withShares(config)}, budget: budget}, teams, route)
		scenario.parts = map[string]float64{"a": 100, "b": 60, "c": 20, "d": 20}
		return scenario
	}
	teamSpike := []stream{teamStream("a", 5, stepRate(20, 30, 2000)), teamStream("d", 1, constantRate(20))}

	budget := policy{rules: []Config{keepAll, keepAll}, budget: 1000}
	usual := []stream{teamStream("errors", 1, constantRate(200)), teamStream("rest", 20, constantRate(4000))}
	spikeRate := func(tick int) float64 { return stepRate(200, 30, 4000)(tick) - stepRate(0, 90, 3800)(tick) }
	spike := []stream{teamStream("errors", 1, spikeRate), usual[1]}
	steady := func(name string, streams []stream, route routeFunc) limitScenario {
		return limitScenario{name, budget, streams, route, 15, 75, 1000, map[string]float64{"errors": 200, "rest": 800}, steadyTolerance, 0.05}
	}
	step := func(name string, streams []stream, route routeFunc, from, to int) limitScenario {
		return limitScenario{name, budget, streams, route, from, to, 1000, nil, stepTolerance, 0}
	}
	combined := policy{rules: []Config{withShares(ceilingConfig(800)), withShares(percentageConfig(80))}, budget: 1000}
	combinedParts := map[string]float64{"errors of d": 50}
	combinedStreams := withGroups(withSDKExports(3, append([]stream{spike[0], teamStream("errors of d", 1, constantRate(50))}, teams...)))

	return []limitScenario{
		shares("Shares of a goal", goal, teams, nil),
		shares("Shares of a ceiling", ceiling, teams, nil),
		shares("Shares of a budget", policy{rules: []Config{withShares(keepAll)}, budget: 200}, teams, nil),
		shares("Shares, SDK exports", goal, withSDKExports(3, teams), nil),
		shares("Shares, half of all spans late", goal, withHalfLate(teams), nil),
		shares("Shares, groups", goal, withGroups(teams), nil),
		shares("Shares, fleet", goal, teams, routeSkewed),
		shares("Shares, fleet, 30 SDKs", goal, withSDKExports(30, teams), routeByRequest),
		shares("Shares, fleet with a team on each member", goal, teams, routeByKey),
		weighted("Weighted shares of a goal", emaConfig(200), 0, nil),
		weighted("Weighted shares of a ceiling, fleet with a team on each member", ceilingConfig(200), 0, routeByKey),
		weighted("Weighted shares of a budget, fleet with a team on each member", keepAll, 200, routeByKey),
		{"Shares, one team's spike", ceiling, teamSpike, nil, 30, 60, 200, map[string]float64{"a": 180, "d": 20}, stepTolerance, 0.1},
		steady("Budget", usual, nil),
		steady("Budget, SDK exports", withSDKExports(3, usual), nil),
		steady("Budget, half of all spans late", withHalfLate(usual), nil),
		steady("Budget, groups", withGroups(usual), nil),
		steady("Budget, fleet", usual, routeSkewed),
		steady("Budget, fleet, 30 SDKs", withSDKExports(30, usual), routeByRequest).withTolerance(0.035),
		steady("Budget, fleet, 5 SDKs", withSDKExports(5, usual), routeByRequest).withTolerance(0.05),
		step("Budget, first 15 s of a spike", spike, nil, 30, 45),
		step("Budget, 15 s after a spike", spike, nil, 90, 105),
		step("Budget, spike", spike, nil, 30, 90),
		step("Budget, spike, SDK exports", withSDKExports(3, spike), nil, 30, 90),
		step("Budget, spike, half of all spans late", withHalfLate(spike), nil, 30, 90),
		step("Budget, spike, groups", withGroups(spike), nil, 30, 90),
		step("Budget, spike, fleet", spike, routeSkewed, 30, 90),
		step("Budget, spike, fleet, 30 SDKs", withSDKExports(30, spike), routeByRequest, 30, 90).withTolerance(0.03),
		step("Budget, spike, fleet, 5 SDKs", withSDKExports(5, spike), routeByRequest, 30, 90),
		step("Budget, minute after a spike, SDK exports", withSDKExports(3, spike), nil, 90, 150),
		step("Budget, minute after a spike, fleet", spike, routeSkewed, 90, 150).withTolerance(0.02),
		step("Budget, minute after a spike, fleet, 5 SDKs", withSDKExports(5, spike), routeByRequest, 90, 150).withTolerance(0.09),
		step("Budget, spike on one member of a fleet", spike, routeErrorsToFirst, 30, 90),
		{"All together, in a spike", combined, combinedStreams, routeEvenly, 30, 90, 1000, combinedParts, stepTolerance, 0.15},
	}
}

// measure returns the spans per second that are expected to be kept, in total and by team.
func (s limitScenario) measure(t *testing.T, seed uint64) (total float64, parts map[string]float64) {
	var target system = newCollector(s.policy)
	if s.route != nil {
		target = newFleet(s.policy, fleetOptions{memberCount: 3, route: s.route, seed: seed})
	}
	parts = map[string]float64{}
	result := simulation{streams: s.streams, seconds: s.to, seed: seed, observe: func(tick int, trace *Trace) {
		if tick >= s.from*ticksPerSecond {
			parts[trace.ShareValue] += measureTrace(trace, Spans).kept * float64(1+s.streams[0].lateFactor) / float64(s.to-s.from)
		}
	}}.run(t, target)
	return result.keptRate(s.from, s.to), parts
}

func TestAccuracy_SharesAndBudget(t *testing.T) {
	table := "| Traffic | Total ÷ limit | Each part, in spans per second |\n| --- | --- | --- |\n"
	for _, s := range limitScenarios() {
		t.Run(s.name, func(t *testing.T) {
			worstTotal := s.total
			worstParts := maps.Clone(s.parts)
			for seed := range *seedCount {
				total, parts := s.measure(t, seed)
				assert.InEpsilon(t, s.total, total, s.totalTolerance, "total, seed %d", *firstSeed+seed)
				worstTotal = furthestFrom(s.total, worstTotal, total)
				for team, expected := range s.parts {
					assert.InEpsilon(t, expected, parts[team], s.partTolerance, "%s, seed %d", team, *firstSeed+seed)
					worstParts[team] = furthestFrom(expected, worstParts[team], parts[team])
				}
			}
			var cells []string
			for _, team := range slices.Sorted(maps.Keys(worstParts)) {
				cells = append(cells, fmt.Sprintf("%.0f", worstParts[team]))
			}
			table += fmt.Sprintf("| %s | %.3f | %s |\n", s.name, worstTotal/s.total, strings.Join(cells, " / "))
		})
	}
	if *printTable {
		_, _ = fmt.Fprint(t.Output(), table)
	}
}
