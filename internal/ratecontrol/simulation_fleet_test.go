package ratecontrol

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// routeFunc returns the index of the live member that receives a trace.
type routeFunc func(f *fleet, trace *Trace) int

func routeEvenly(f *fleet, _ *Trace) int { return f.random.IntN(f.liveCount) }

// routeSkewed sends 90% of the traffic to the first member.
func routeSkewed(f *fleet, _ *Trace) int {
	if f.liveCount == 1 || f.random.IntN(10) > 0 {
		return 0
	}
	return 1 + f.random.IntN(f.liveCount-1)
}

// routeByKey sends the fingerprints that start with "a" to the first member, and each other one to one of the rest.
func routeByKey(f *fleet, trace *Trace) int {
	if f.liveCount == 1 || strings.HasPrefix(trace.Fingerprint, "a") {
		return 0
	}
	return 1 + int(trace.Fingerprint[len(trace.Fingerprint)-1])%(f.liveCount-1)
}

func routeErrorsToFirst(f *fleet, trace *Trace) int {
	if isError(trace) {
		return 0
	}
	return routeEvenly(f, trace)
}

// routeByRequest sends each run of one team's traces to one member, as a load balancer does with an export.
func routeByRequest(f *fleet, trace *Trace) int {
	if trace.ShareValue != f.requestTeam {
		f.requestTeam = trace.ShareValue
		f.requestMember = routeEvenly(f, trace)
	}
	return f.requestMember
}

type fleetOptions struct {
	memberCount int
	route       routeFunc
	// liveMembers, if set, is the number of members, the first ones, that run at a tick.
	liveMembers func(tick int) float64
	// storeDownAt, if set, is the second from which no heartbeat succeeds.
	storeDownAt int
	// seed is added to -simseed.
	seed uint64
}

// fleet is a system of collectors that exchange demands once a second, each at its own phase.
type fleet struct {
	router
	options   fleetOptions
	members   []*fleetMember
	random    *rand.Rand
	startedAt time.Time
	liveCount int

	requestTeam   string
	requestMember int
}

// fleetMember has the demands of its last heartbeat, as the store would.
type fleetMember struct {
	*collector
	heartbeatAt              time.Time
	byRule, byRank, spending []Demand
}

func newFleet(p policy, options fleetOptions) *fleet {
	f := &fleet{options: options, random: rand.New(rand.NewPCG(*firstSeed+options.seed, 3)), liveCount: options.memberCount}
	for range options.memberCount {
		member := &fleetMember{collector: newCollector(p)}
		f.members = append(f.members, member)
		f.targets = append(f.targets, member)
	}
	f.route = func(trace *Trace) int { return options.route(f, trace) }
	return f
}

// sendHeartbeats is called on every tick.
func (f *fleet) sendHeartbeats(t *testing.T, now time.Time) {
	if f.startedAt.IsZero() {
		f.startedAt = now
		for i, member := range f.members {
			member.heartbeatAt = now.Add(-time.Second * time.Duration(i) / time.Duration(len(f.members)))
		}
	}
	tick := int(now.Sub(f.startedAt) / tickDuration)
	if f.options.liveMembers != nil {
		f.liveCount = int(f.options.liveMembers(tick))
	}
	if f.options.storeDownAt > 0 && tick >= f.options.storeDownAt*ticksPerSecond {
		return
	}
	for _, member := range f.members[:f.liveCount] {
		if now.Sub(member.heartbeatAt) >= time.Second {
			f.exchangeDemands(t, now, member)
		}
	}
}

func (f *fleet) exchangeDemands(t *testing.T, now time.Time, member *fleetMember) {
	// collect returns the demands at an index of one of the lists of every other live member.
	collect := func(index int, list func(*fleetMember) []Demand) (peers []Demand) {
		for _, peer := range f.members {
			if peer != member && index < len(list(peer)) && now.Sub(peer.heartbeatAt) < 3*time.Second {
				peers = append(peers, list(peer)[index])
			}
		}
		return peers
	}
	member.heartbeatAt = now
	member.byRule = nil
	for index, sampler := range member.samplers {
		member.byRule = append(member.byRule, roundTripDemands(t, sampler.Demand(now))...)
		sampler.SetPeers(now, collect(index, func(m *fleetMember) []Demand { return m.byRule }))
	}
	if member.budget == nil {
		return
	}
	byRank, spending := member.budget.Demands(now)
	member.byRank = roundTripDemands(t, byRank...)
	member.spending = roundTripDemands(t, spending)
	demandsOfRank := func(rank int) []Demand { return collect(rank, func(m *fleetMember) []Demand { return m.byRank }) }
	member.budget.SetPeers(now, demandsOfRank, collect(0, func(m *fleetMember) []Demand { return m.spending }))
}

func roundTripDemands(t require.TestingT, demands ...Demand) []Demand {
	decoded := make([]Demand, len(demands))
	for i, demand := range demands {
		require.NoError(t, decoded[i].UnmarshalBinary(encodeDemand(t, demand)))
	}
	return decoded
}

func encodeDemand(t require.TestingT, demand Demand) []byte {
	data, err := demand.MarshalBinary()
	require.NoError(t, err)
	return data
}

// fleetStreams has 3,000 spans per second, 90% of them with fingerprints that start with "a".
var fleetStreams = []stream{
	{rate: constantRate(540), fingerprint: zipfKeys("a", 5)},
	{rate: constantRate(60), fingerprint: zipfKeys("b", 20)},
}

// fleetConfigs returns samplers that each keep 300 spans per second of fleetStreams.
func fleetConfigs() []Config {
	return append(adaptiveConfigs(10, 300), ceilingConfig(300), Config{Probability: 0.01, MinThroughput: 300})
}

func TestFleetSimulation_SharesOneGoal(t *testing.T) {
	for name, route := range map[string]routeFunc{"even": routeEvenly, "skewed": routeSkewed, "by key": routeByKey} {
		for _, memberCount := range []int{1, 3, 8} {
			if memberCount == 1 && name != "even" {
				continue
			}
			t.Run(fmt.Sprintf("%d members, %s", memberCount, name), func(t *testing.T) {
				forEachConfig(t, fleetConfigs(), func(t *testing.T, config Config) {
					f := newFleet(singleRule(config), fleetOptions{memberCount: memberCount, route: route})
					result := simulation{seconds: 40, streams: fleetStreams}.run(t, f)
					assert.InEpsilon(t, 300, result.keptRate(10, 25), stepTolerance)
					assert.InEpsilon(t, 300, result.keptRate(25, 40), stepTolerance)
				})
			})
		}
	}
}

func TestFleetSimulation_HoldsGoalAfterMembershipChange(t *testing.T) {
	for name, options := range map[string]fleetOptions{
		"a second member joins": {route: routeEvenly, liveMembers: stepRate(1, 20, 2)},
		"an eighth joins":       {route: routeSkewed, liveMembers: stepRate(7, 20, 8)},
		"one of two fails":      {route: routeEvenly, liveMembers: stepRate(2, 20, 1)},
		"one of three fails":    {route: routeByKey, liveMembers: stepRate(3, 20, 2)},
		"one of eight fails":    {route: routeEvenly, liveMembers: stepRate(8, 20, 7)},
		"the store fails":       {route: routeSkewed, storeDownAt: 20},
	} {
		options.memberCount = 8
		t.Run(name, func(t *testing.T) {
			forEachConfig(t, fleetConfigs(), func(t *testing.T, config Config) {
				result := simulation{seconds: 40, streams: fleetStreams}.run(t, newFleet(singleRule(config), options))
				assert.InEpsilon(t, 300, result.keptRate(30, 40), stepTolerance)
			})
		})
	}
}

func TestFleetSimulation_HoldsGoalInUnevenTraffic(t *testing.T) {
	a := zipfKeys("a", 20)
	b := zipfKeys("b", 20)
	for name, streams := range map[string][]stream{
		"bursts on one member": {{rate: burstRate(450, 1, exportTicks), fingerprint: a}, {rate: constantRate(150), fingerprint: b}},
		"load that moves":      {{rate: stepRate(540, 20, 60), fingerprint: a}, {rate: stepRate(60, 20, 540), fingerprint: b}},
	} {
		t.Run(name, func(t *testing.T) {
			forEachConfig(t, fleetConfigs(), func(t *testing.T, config Config) {
				f := newFleet(singleRule(config), fleetOptions{memberCount: 3, route: routeByKey})
				assert.InEpsilon(t, 300, simulation{seconds: 75, streams: streams}.run(t, f).keptRate(15, 75), stepTolerance)
			})
		})
	}
}

func TestFleetSimulation_CountsLateSpansOnAnyMember(t *testing.T) {
	forEachConfig(t, fleetConfigs(), func(t *testing.T, config Config) {
		streams := []stream{{rate: constantRate(300), fingerprint: zipfKeys("a", 20), lateFactor: 1}}
		f := newFleet(singleRule(config), fleetOptions{memberCount: 3, route: routeSkewed})
		assert.InEpsilon(t, 300, simulation{seconds: 45, streams: streams}.run(t, f).keptRate(15, 45), stepTolerance)
	})
}

func TestFleetSimulation_KeepsEverythingUnderGoal(t *testing.T) {
	forEachConfig(t, limitConfigs(4000), func(t *testing.T, config Config) {
		f := newFleet(singleRule(config), fleetOptions{memberCount: 3, route: routeSkewed})
		sum := simulation{seconds: 40, streams: fleetStreams}.run(t, f).sum(10, 40)
		assert.InEpsilon(t, sum.arrived, sum.kept, 0.005)
	})
}

func TestFleetSimulation_GivesKeysTheProbabilitiesOfOneCollector(t *testing.T) {
	for name, route := range map[string]routeFunc{"skewed": routeSkewed, "by key": routeByKey} {
		t.Run(name, func(t *testing.T) {
			forEachConfig(t, throughputConfigs(300), func(t *testing.T, config Config) {
				single := keyTotals{}
				simulation{seconds: 100, streams: fleetStreams, observe: single.observeFrom(40)}.run(t, NewSampler(config, nil))
				shared := keyTotals{}
				f := newFleet(singleRule(config), fleetOptions{memberCount: 3, route: route})
				simulation{seconds: 100, streams: fleetStreams, observe: shared.observeFrom(40)}.run(t, f)
				for fingerprint := range single {
					assert.InEpsilon(t, single.probability(fingerprint), shared.probability(fingerprint), 0.35, fingerprint)
				}
			})
		})
	}
}

func TestFleetSimulation_SharesMinPerKey(t *testing.T) {
	config := emaConfig(1000)
	config.Fingerprints.MinPerKey = 30
	// By its weight alone, the fingerprint with large traces would be far below the floor.
	streams := []stream{
		{rate: constantRate(400), fingerprint: zipfKeys("a", 10)},
		{rate: constantRate(40), fingerprint: constantKey("large"), spans: constantSpans(100)},
	}
	keys := keyTotals{}
	f := newFleet(singleRule(config), fleetOptions{memberCount: 3, route: routeSkewed})
	simulation{seconds: 90, streams: streams, observe: keys.observeFrom(30)}.run(t, f)
	perPeriod := keys["large"].kept / 4
	assert.GreaterOrEqual(t, perPeriod, 30.0)
	assert.Less(t, perPeriod, 40.0)
}
