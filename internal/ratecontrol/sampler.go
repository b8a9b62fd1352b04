package ratecontrol

import (
	"cmp"
	"sync"

	"github.com/honeycombio/dynsampler-go"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
)

// Sampler sets the probabilities of one rule's traces. It is safe for concurrent use.
//
// A trace starts from a fixed probability or from that of the percentage goal. The minimum throughput may raise that,
// and then the ceiling and the budget may lower it.
type Sampler struct {
	config       Config
	shareWeights shareWeights
	// accounts has one for the budget's period and one for its throughput, as far as they are configured.
	// Their controllers are the last ones.
	accounts []*account

	// mu guards the fields below. It is the budget's mutex if there is a budget.
	mu *sync.Mutex
	// controllers has those of the percentage goal, the minimum, the ceiling and the budget, as far as they are configured.
	controllers []*controller
	// minimum and ceiling are nil unless configured.
	minimum, ceiling *controller
	keys             *keyTable
	learner          *weightLearner
	upstreams        upstreamFilter
	memberCount      int
	assignedCount    int64
	published        Demand
	// loads is a reusable buffer.
	loads []load
}

// NewSampler returns a sampler of rank 0. budget may be nil.
func NewSampler(config Config, budget *Budget) *Sampler {
	// A throughput goal is a minimum on top of keeping nothing, or a ceiling on keeping everything. Only a ceiling has shares.
	minimumTotal := cmp.Or(config.GoalThroughput, config.MinThroughput)
	ceilingTotal := config.MaxThroughput
	ceiling := target{unit: config.Unit, basis: decision.ByCeiling, isHard: config.MaxThroughput > 0}
	if config.Shared {
		ceilingTotal = cmp.Or(config.MaxThroughput, config.GoalThroughput)
		ceiling.basis = decision.ByShare
		minimumTotal = config.MinThroughput
		if config.GoalThroughput > 0 {
			config.Probability = 1
		}
	}
	s := &Sampler{config: config, mu: &sync.Mutex{}, keys: newKeyTable(config.Fingerprints), memberCount: 1}
	s.shareWeights = newShareWeights(config.ShareWeights)
	if config.Fingerprints != nil {
		s.learner = &weightLearner{
			library: library{goalFraction: config.GoalFraction, windowed: config.Fingerprints.Lookback > 0},
			config:  config.Fingerprints,
			window:  dynsampler.NewUnboundedBlockList(),
		}
	}
	if config.GoalFraction > 0 {
		s.addController(target{unit: Spans, isGoal: true}, 0)
	}
	if minimumTotal > 0 {
		s.minimum = s.addController(target{unit: config.Unit, isGoal: true}, minimumTotal)
	}
	keepsNothing := config.Probability == 0 && len(s.controllers) == 0
	if ceilingTotal > 0 {
		s.ceiling = s.addController(ceiling, ceilingTotal)
	}
	if budget != nil && !keepsNothing {
		s.joinBudget(budget)
	}
	return s
}

func (s *Sampler) joinBudget(budget *Budget) {
	s.mu = budget.mu
	s.mu.Lock()
	defer s.mu.Unlock()
	for b := budget; b != nil; b = b.next {
		a := &account{budget: b, controller: s.addController(target{unit: b.unit, basis: decision.ByBudget, isHard: true}, b.total)}
		s.accounts = append(s.accounts, a)
		b.setRank(a, 0)
	}
}

func (s *Sampler) addController(t target, total Rate) *controller {
	c := newController(t, total, newShareTable(s.config.Shared && !t.isGoal, s.shareWeights, s.keys.overflow))
	s.controllers = append(s.controllers, c)
	return c
}

// FindShareWeight returns the weight of a value of share_by, whether or not it has traffic.
func (s *Sampler) FindShareWeight(value string) float64 { return s.shareWeights.get(Hash(value)) }

// SetRank sets the number of rules that the budget serves before this one.
func (s *Sampler) SetRank(rank int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.accounts {
		a.budget.setRank(a, rank)
	}
}

// Stop leaves the budget, and waits for dynsampler-go. The sampler can still be used, and stopped again.
func (s *Sampler) Stop() {
	s.mu.Lock()
	for _, a := range s.accounts {
		a.budget.remove(a)
	}
	s.mu.Unlock()
	s.WaitForRates()
}

// WaitForRates waits until dynsampler-go is idle. No other method but Stop does. A caller whose clock runs faster than
// real time calls it before each cycle, so that new sample rates apply when they would in real time.
func (s *Sampler) WaitForRates() {
	if s.learner == nil {
		return
	}
	s.mu.Lock()
	request := s.learner.request
	s.mu.Unlock()
	if request != nil {
		<-request.done
	}
}
