package ratecontrol

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// Version 0.2 computes the same parts, so the parts of a fleet with both versions add up to the total.
func TestFleetPart_DividesTotal(t *testing.T) {
	for name, tt := range map[string]struct {
		own, peer                   Demand
		expectedGoal, expectedLimit Rate
	}{
		"with headroom if all is kept":   {newDemand(20, 1000), newDemand(980, 1), 25, 2},
		"in proportion to demand":        {newDemand(900, 1), newDemand(100, 1), 90, 90},
		"of a goal also by weight":       {newDemand(900, 1), newDemand(300, 3), 50, 75},
		"equally for the remainder":      {newDemand(50, 1), newDemand(10, 1), 70, 70},
		"equally without traffic":        {Demand{}, Demand{}, 50, 50},
		"with a minimum for an idle one": {Demand{}, newDemand(1000, 1), 1, 1},
	} {
		assert.InEpsilon(t, float64(tt.expectedGoal), float64(goalPart(100, tt.own, []Demand{tt.peer})), 1e-6, name)
		assert.InEpsilon(t, float64(tt.expectedLimit), float64(limitPart(100, tt.own, []Demand{tt.peer}, nil)), 1e-6, name)
	}
}

func TestFleetPart_IsMaxMinFairAmongShares(t *testing.T) {
	small := Demand{Unthrottled: 20, Values: []KeyDemand{{Hash: 1, Size: 20}}}
	large := Demand{Unthrottled: 900, Values: []KeyDemand{{Hash: 2, Size: 900}}}
	assert.InEpsilon(t, 80, float64(limitPart(100, large, []Demand{small}, nil)), 1e-6)
	assert.InEpsilon(t, 20*partHeadroom, float64(limitPart(100, small, []Demand{large}, nil)), 1e-6)
}

func peersOfFirstRank(peers ...Demand) func(rank int) []Demand {
	return func(rank int) []Demand { return map[int][]Demand{0: peers}[rank] }
}

func TestFleetPart_IsEqualForBacklogOfRestartedMember(t *testing.T) {
	const total = 200
	peer := Demand{Unthrottled: 1000}
	ceiling := NewSampler(ceilingConfig(total), nil)
	ceiling.SetPeers(epoch, []Demand{peer})
	budget := NewBudget(total, Spans)
	budgeted := NewSampler(Config{Probability: 1}, budget)
	budget.SetPeers(epoch, peersOfFirstRank(peer), nil)
	charged := NewSampler(ceilingConfig(total), nil)
	charged.Charge(epoch, Trace{Size: Size{Spans: 1}, Upstream: 1, Probability: 1})
	charged.SetPeers(epoch, []Demand{peer})

	for name, sampler := range map[string]*Sampler{"ceiling": ceiling, "budget": budgeted, "after a late span": charged} {
		traces := newTraces(8000, 1)
		sampler.Assign(epoch, traces, Backlog{Held: 20 * time.Second})
		assert.InEpsilon(t, 20*total/2, sumKeptSpans(traces), 0.01, name)
	}
}

func TestFleetBudget_CorrectionIsBoundedAndExpires(t *testing.T) {
	for name, tt := range map[string]struct {
		unthrottled, spent float32
		expected           float64
	}{
		"on budget":           {5000, 1000, 1},
		"under budget":        {5000, 500, maxCorrection},
		"over budget":         {5000, 2000, minCorrection},
		"demand under budget": {200, 200, 1},
	} {
		t.Run(name, func(t *testing.T) {
			budget := NewBudget(1000, Spans)
			now := epoch
			for range 60 {
				now = now.Add(time.Second)
				budget.SetPeers(now, peersOfFirstRank(Demand{Unthrottled: tt.unthrottled}), []Demand{{Unthrottled: tt.spent}})
			}
			assert.InEpsilon(t, tt.expected, budget.fleet.correction(now), 1e-6)
			assert.InDelta(t, 1, budget.fleet.correction(now.Add(5*time.Second)), 0)
		})
	}
}

// Version 0.2 takes a rank that is missing from Values for one whose demand has ended.
func TestFleetBudget_PublishesDemandOfEachRank(t *testing.T) {
	c := newCollector(policy{rules: []Config{{Probability: 1}, {Probability: 1}}, budget: 100})
	var byRank []Demand
	var spending Demand
	for tick := range 30 * ticksPerSecond {
		now := epoch.Add(time.Duration(tick) * tickDuration)
		if tick%ticksPerSecond == 0 {
			byRank, spending = c.budget.Demands(now)
		}
		c.samplers[0].Assign(now, newTraces(2, 1), Backlog{})
		c.samplers[1].Assign(now, newTraces(50, 1), Backlog{})
	}
	assert.InEpsilon(t, 100, spending.Unthrottled, steadyTolerance)
	for rank, expected := range []float64{20, 500} {
		assert.InEpsilon(t, expected, byRank[rank].Unthrottled, steadyTolerance)
		assert.Equal(t, KeyDemand{Hash: uint64(rank), Size: byRank[rank].Unthrottled}, spending.Values[rank])
	}
}
