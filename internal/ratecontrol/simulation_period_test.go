package ratecontrol

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol/ledger"
)

// A month has too many decision cycles to simulate, so each step is one batch of a few large traces for each rule.
var periodStep = flag.Duration("periodstep", time.Minute, "time between batches in the simulations of a period budget")

const (
	day = 24 * time.Hour
	// meanBudgetRate is the volume of the simulated budgets, for each second.
	meanBudgetRate = 1e5
	tracesPerBatch = 3
	// syncsPerPeriod is far fewer than in production, to save time. A Collector without a fleet saves only before a restart.
	syncsPerPeriod = 144
)

// simulationStart is a Saturday. The month has 30 days, and the next one ends on a Sunday.
var simulationStart = time.Date(2028, time.April, 1, 0, 0, 0, 0, time.UTC)

// demandFunc returns a demand, as a multiple of meanBudgetRate, at a time after simulationStart.
type demandFunc func(elapsed time.Duration) float64

func constantDemand(level float64) demandFunc { return func(time.Duration) float64 { return level } }

func (d demandFunc) multiply(factor demandFunc) demandFunc {
	return func(elapsed time.Duration) float64 { return d(elapsed) * factor(elapsed) }
}

// withDailyCycle varies the demand between 0.2 and 1.8 times its mean.
func (d demandFunc) withDailyCycle(peakHour float64) demandFunc {
	return d.multiply(func(elapsed time.Duration) float64 { return 1 + 0.8*math.Cos(2*math.Pi*(elapsed.Hours()-peakHour)/24) })
}

// withWeeklyCycle keeps the weekly mean, and gives weekends 40% of a weekday's demand. offset is the time zone's.
func (d demandFunc) withWeeklyCycle(offset time.Duration) demandFunc {
	return d.multiply(func(elapsed time.Duration) float64 {
		const weekdayFactor = 7 / (5 + 2*0.4)
		if weekday := simulationStart.Add(elapsed + offset).Weekday(); weekday == time.Saturday || weekday == time.Sunday {
			return 0.4 * weekdayFactor
		}
		return weekdayFactor
	})
}

func (d demandFunc) withDailyGrowth(fraction float64) demandFunc {
	return d.multiply(func(elapsed time.Duration) float64 { return math.Pow(1+fraction, elapsed.Hours()/24) })
}

func (d demandFunc) withSpike(start, duration time.Duration, factor float64) demandFunc {
	return d.multiply(func(elapsed time.Duration) float64 {
		if elapsed >= start && elapsed < start+duration {
			return factor
		}
		return 1
	})
}

// inBursts keeps the mean, and moves the demand of each interval into its first duration.
func (d demandFunc) inBursts(duration, interval time.Duration) demandFunc {
	return d.multiply(func(elapsed time.Duration) float64 {
		if elapsed%interval < duration {
			return float64(interval) / float64(duration)
		}
		return 0
	})
}

// memoryStore is both a ledger.LocalStore and a ledger.SharedStore.
type memoryStore struct {
	data   []byte
	isDown bool
}

var errStoreDown = errors.New("the store is down")

func (s *memoryStore) Save(_ context.Context, data []byte) error {
	s.data = data
	return nil
}

func (s *memoryStore) LoadLedger(context.Context) ([]byte, error) {
	if s.isDown {
		return nil, errStoreDown
	}
	return s.data, nil
}

func (s *memoryStore) SwapLedger(_ context.Context, previous, next []byte) (bool, error) {
	if !bytes.Equal(s.data, previous) {
		return false, nil
	}
	s.data = next
	return true, nil
}

// periodSimulation runs the rules errors and default under a period budget.
type periodSimulation struct {
	period         ledger.Period
	errors, others demandFunc
	// start and end are relative to simulationStart.
	start, end time.Duration
	// step, if set, replaces -periodstep. The estimate of the recent demand needs one that is shorter than averagingTime.
	step time.Duration
	// throughput, if set, is a multiple of meanBudgetRate.
	throughput float64
	// memberCount is 0 for a Collector without a fleet. The first member receives half of the traffic.
	memberCount int
	// onStep, if set, is called before each step.
	onStep func(r *periodRun, elapsed time.Duration)
}

// periodRun is the state and the result of a periodSimulation.
type periodRun struct {
	periodSimulation
	t       *testing.T
	now     time.Time
	volume  Volume
	members []*periodMember
	store   *memoryStore
	// hourly has the totals of each rule in each hour since simulationStart.
	hourly         [2][]totals
	minProbability Probability
}

type periodMember struct {
	fleetMember
	ledger  *ledger.Ledger
	storage *memoryStore
}

func (sim periodSimulation) run(t *testing.T) *periodRun {
	sim.step = cmp.Or(sim.step, *periodStep)
	r := &periodRun{periodSimulation: sim, t: t, now: simulationStart.Add(sim.start), store: &memoryStore{}, minProbability: 1}
	r.volume = Rate(meanBudgetRate).over(secondsBetween(sim.period.Start(r.now), sim.period.End(r.now)))
	for rank := range r.hourly {
		r.hourly[rank] = make([]totals, sim.end/time.Hour+1)
	}
	for range max(sim.memberCount, 1) {
		r.members = append(r.members, r.startMember(&memoryStore{}))
	}
	syncInterval := sim.period.End(r.now).Sub(sim.period.Start(r.now)) / syncsPerPeriod
	random := rand.New(rand.NewPCG(*firstSeed, 4))
	for elapsed := sim.start; elapsed < sim.end; elapsed += sim.step {
		r.now = simulationStart.Add(elapsed)
		if sim.onStep != nil {
			sim.onStep(r, elapsed)
		}
		for index, member := range r.members {
			if sim.memberCount > 0 && elapsed%syncInterval == 0 {
				r.syncLedger(member)
			}
			fraction := 1 / float64(len(r.members))
			if len(r.members) > 1 {
				fraction = 0.5 / float64(max(1, min(index, 1)*(len(r.members)-1)))
			}
			r.assignStep(member, random, elapsed, fraction)
		}
		r.exchangeDemands()
	}
	return r
}

func (r *periodRun) startMember(storage *memoryStore) *periodMember {
	member := &periodMember{ledger: ledger.New(), storage: storage}
	var throughput *Budget
	if r.throughput > 0 {
		throughput = NewBudget(Rate(r.throughput*meanBudgetRate), Bytes)
	}
	member.collector = &collector{budget: NewPeriodBudget(member.ledger.OpenView(r.now, "bytes"), Bytes, throughput)}
	r.configureBudget(member)
	for rank, name := range []string{"errors", "default"} {
		member.samplers = append(member.samplers, NewSampler(Config{Name: name, Probability: 1}, member.budget))
		member.samplers[rank].SetRank(rank)
	}
	require.NoError(r.t, member.ledger.Restore(r.now, storage.data))
	r.syncLedger(member)
	return member
}

func (r *periodRun) configureBudget(member *periodMember) {
	member.budget.SetPeriod(r.now, PeriodConfig{Volume: r.volume, Period: r.period, RuleNames: []string{"errors", "default"}, LastRuleRank: 1})
}

// syncLedger saves only a Collector without a fleet, so the members of a fleet restart without any state.
func (r *periodRun) syncLedger(member *periodMember) {
	if r.memberCount == 0 {
		require.NoError(r.t, member.ledger.Sync(r.t.Context(), r.now, member.storage, nil))
	} else if err := member.ledger.Sync(r.t.Context(), r.now, nil, r.store); !r.store.isDown {
		require.NoError(r.t, err)
	}
}

func (r *periodRun) restartMember(index int) {
	r.syncLedger(r.members[index])
	r.members[index] = r.startMember(r.members[index].storage)
}

func (r *periodRun) assignStep(member *periodMember, random *rand.Rand, elapsed time.Duration, fraction float64) {
	for rank, demand := range []demandFunc{r.errors, r.others} {
		meanBytes := demand(elapsed) * meanBudgetRate * r.step.Seconds() * fraction / tracesPerBatch
		if meanBytes == 0 {
			continue
		}
		traces := make([]Trace, tracesPerBatch)
		for i := range traces {
			traces[i] = Trace{Size: Size{Traces: 1, Spans: 1, Bytes: int64(meanBytes * (0.8 + 0.4*random.Float64()))}, Upstream: 1}
		}
		member.samplers[rank].Assign(r.now, traces, Backlog{})
		for i := range traces {
			measured := measureTrace(&traces[i], Bytes)
			r.hourly[rank][elapsed/time.Hour].add(measured)
			member.budget.RecordSpending(r.now, member.samplers[rank].config.Name, Volume(measured.kept), nil)
			r.minProbability = min(r.minProbability, traces[i].Probability)
		}
	}
}

// exchangeDemands sends the heartbeats halfway to the next step, where a meter shows about the mean of the batches.
func (r *periodRun) exchangeDemands() {
	if r.memberCount == 0 || r.store.isDown {
		return
	}
	now := r.now.Add(min(r.step/2, time.Duration(averagingTime)*time.Second))
	for _, member := range r.members {
		member.byRank, _ = member.budget.Demands(now)
	}
	for _, member := range r.members {
		demandsOfRank := func(rank int) (peers []Demand) {
			for _, peer := range r.members {
				if peer != member && rank < len(peer.byRank) {
					peers = append(peers, peer.byRank[rank])
				}
			}
			return peers
		}
		member.budget.SetPeers(now, demandsOfRank, make([]Demand, len(r.members)-1))
	}
}

// sumRule returns a rule's totals between two full hours.
func (r *periodRun) sumRule(rank int, from, to time.Duration) (sum totals) {
	for _, hour := range r.hourly[rank][from/time.Hour : to/time.Hour] {
		sum.add(hour)
	}
	return sum
}

func (r *periodRun) computeProbability(rank int, from, to time.Duration) float64 {
	sum := r.sumRule(rank, from, to)
	return sum.kept / sum.arrived
}

// computeSpentRatio returns what both rules have kept ÷ the budget's mean volume for that time.
func (r *periodRun) computeSpentRatio(from, to time.Duration) float64 {
	return (r.sumRule(0, from, to).kept + r.sumRule(1, from, to).kept) / (meanBudgetRate * (to - from).Seconds())
}
