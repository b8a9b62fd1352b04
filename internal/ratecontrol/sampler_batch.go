package ratecontrol

import (
	"cmp"
	"slices"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
)

// Trace is what a sampler knows of a trace. It has no randomness: a probability that depended on that would bias adjusted counts.
type Trace struct {
	Fingerprint string
	// ShareValue is the trace's value of share_by.
	ShareValue string
	// GroupKey is the [Hash] of the fingerprint for which an inherited probability was assigned.
	GroupKey uint64
	Size     Size
	// Upstream is the probability with which the trace arrived, in (0, 1].
	Upstream Probability
	// Cap, unless it is 0, is the highest probability that the trace may have. [Sampler.CapGrowth] sets it and CapBasis.
	Cap      Probability
	CapBasis decision.Basis

	// Probability is the result of Assign, and an input to Inherit and Charge.
	Probability Probability
	// Basis names the limit that has lowered Probability, if any has.
	Basis decision.Basis
}

func (t *Trace) maxProbability() Probability { return cmp.Or(t.Cap, 1) }

// batch is the traces that one call passes to the controllers.
type batch struct {
	now     time.Time
	kind    batchKind
	backlog Backlog
	// loads is parallel to the traces.
	loads []load
	// minUpstream is the lowest upstream probability that is taken at face value.
	minUpstream Probability
	// percentageTarget is the number of spans that a percentage goal allows for the traces.
	percentageTarget Volume
}

type batchKind int

const (
	undecidedTraces batchKind = iota
	inheritedTraces
	lateSpans
)

// Assign sets the probabilities of traces that are due together.
func (s *Sampler) Assign(now time.Time, traces []Trace, backlog Backlog) {
	if len(s.controllers) == 0 {
		for i := range traces {
			traces[i].Probability = s.config.Probability
		}
	}
	s.processBatch(&batch{now: now, kind: undecidedTraces, backlog: backlog}, traces)
}

// Inherit counts traces that have the probability of their group. Only a ceiling or the budget lowers that.
func (s *Sampler) Inherit(now time.Time, traces []Trace, backlog Backlog) {
	s.processBatch(&batch{now: now, kind: inheritedTraces, backlog: backlog}, traces)
}

// Charge counts late spans, which have the probability of their trace.
func (s *Sampler) Charge(now time.Time, late Trace) {
	s.processBatch(&batch{now: now, kind: lateSpans}, []Trace{late})
}

func (s *Sampler) processBatch(b *batch, traces []Trace) {
	if len(s.controllers) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.accounts {
		a.budget.refresh(b.now)
	}
	// A backlog keeps the planned levels, which are valid only for the weights that they were computed with.
	if b.backlog.Held == 0 {
		s.updateKeys(b.now)
	}
	s.buildLoads(b, traces)
	switch b.kind {
	case undecidedTraces:
		if s.assignedCount == 0 && b.backlog.Held > 0 {
			s.seedWeights(traces)
		}
		s.assignedCount += int64(len(traces))
	case inheritedTraces:
		s.limitInherited(b, traces)
	case lateSpans:
	}
	firstAccountIndex := len(s.controllers) - len(s.accounts)
	for index := range firstAccountIndex {
		s.runController(index, b, traces)
	}
	s.runBudget(firstAccountIndex, b, traces)
	for i := range traces {
		t := &traces[i]
		if b.kind == undecidedTraces {
			t.Probability = b.loads[i].result
		}
		if t.Probability == t.Cap && t.Cap < 1 {
			t.Basis = t.CapBasis
		}
		s.recordTraffic(b, t, b.loads[i].key)
	}
}

// buildLoads sets the fields of b that derive from the traces.
func (s *Sampler) buildLoads(b *batch, traces []Trace) {
	observed := traces
	if b.kind != undecidedTraces {
		observed = nil
	}
	// A trace that stands for 1 ÷ GoalFraction traces accrues what keeping it costs, so it distorts nothing.
	b.minUpstream = min(s.upstreams.observe(b.now, observed), cmp.Or(s.config.GoalFraction, 1))
	s.loads = slices.Grow(s.loads[:0], len(traces))[:len(traces)]
	for i := range traces {
		t := &traces[i]
		l := &s.loads[i]
		*l = load{shareValue: t.ShareValue, upstream: t.Upstream, result: min(s.config.Probability, t.maxProbability())}
		switch b.kind {
		case undecidedTraces:
			l.key = s.keys.observe(b.now, t.Fingerprint)
		case inheritedTraces:
			// The cost follows the weight of the group's first trace, not that of this trace's fingerprint.
			l.key = s.keys.find(t.GroupKey)
			l.decided = min(t.Probability, t.maxProbability())
		case lateSpans:
			l.key = s.keys.find(Hash(t.Fingerprint))
			l.decided = t.Probability
		}
		if goal := s.config.GoalFraction; goal > 0 {
			b.percentageTarget += t.Size.In(Spans).times(float64(min(goal, t.maxProbability()) / max(t.Upstream, b.minUpstream)))
		}
	}
	b.loads = s.loads
	for i := range b.loads {
		if b.kind != lateSpans {
			b.loads[i].floor = s.keys.takeFloor(b.now, b.loads[i].key)
		}
	}
}

// limitInherited lets each hard limit lower the decided probabilities.
func (s *Sampler) limitInherited(b *batch, traces []Trace) {
	for _, c := range s.controllers {
		if !c.isHard {
			continue
		}
		for i := range traces {
			b.loads[i].size = traces[i].Size.In(c.unit)
			b.loads[i].probability = b.loads[i].decided
		}
		c.estimate.shares.classify(b.now, b.loads)
		c.limitInherited(b)
		for i := range traces {
			l := &b.loads[i]
			if l.probability < min(l.decided, l.upstream) {
				traces[i].Basis = c.basis
			}
			l.decided = l.probability
		}
	}
	for i := range traces {
		traces[i].Probability = b.loads[i].decided
	}
}

// runBudget passes the loads through the controllers of the accounts, which start at firstIndex, and charges the budget.
func (s *Sampler) runBudget(firstIndex int, b *batch, traces []Trace) {
	var unthrottled Volume
	for i, a := range s.accounts {
		demand, cost := s.runController(firstIndex+i, b, traces)
		unthrottled = max(unthrottled, demand)
		a.budget.spend(a, b, cost)
	}
	if len(s.accounts) > 0 && s.accounts[0].budget.period != nil {
		s.accounts[0].budget.recordDemand(b.now, s.config.Name, unthrottled)
	}
}

// runController passes the loads through one controller. Decided loads pass through it like new ones, since their demand
// at the next controller is what new traces would demand there. It returns their cost after it, and for a limit also before.
func (s *Sampler) runController(index int, b *batch, traces []Trace) (demand, cost Volume) {
	c := s.controllers[index]
	for i := range traces {
		l := &b.loads[i]
		l.size = traces[i].Size.In(c.unit)
		l.probability = max(l.result, l.decided)
		if c.isGoal {
			l.probability = traces[i].maxProbability()
		}
	}
	c.estimate.shares.classify(b.now, b.loads)
	if b.kind == undecidedTraces {
		cost = c.assign(b)
	} else {
		isCutLater := slices.ContainsFunc(s.controllers[index+1:], func(later *controller) bool { return !later.isGoal && later.plan.isBinding })
		cost = c.charge(b, isCutLater)
	}
	for i := range traces {
		l := &b.loads[i]
		if c.isGoal {
			l.result = max(l.result, l.probability)
			continue
		}
		demand += l.demandCost()
		if b.backlog.Held == 0 {
			l.class.share.usage.add(b.now, traffic{offered: l.size, demand: l.demandCost(), kept: l.keptCost()})
		}
		if b.kind == undecidedTraces && l.probability < min(l.result, l.upstream) {
			traces[i].Basis = c.basis
		}
		l.result = min(l.result, l.probability)
	}
	return demand, cost
}

func (s *Sampler) updateKeys(now time.Time) {
	s.keys.sweep(now)
	if s.learner == nil {
		return
	}
	s.learner.update(now, s.keys.entries, func(total Volume) Volume {
		if s.config.GoalFraction > 0 {
			return total.times(float64(s.config.GoalFraction))
		}
		goal := divideEqually(s.config.GoalThroughput, s.memberCount)
		spans, size := s.keys.sumPerSecond(now)
		spansPerUnit := cmp.Or(divideOrZero(spans.original, size.original), 1) // dynsampler-go counts spans.
		return clampMagnitude(goal).times(spansPerUnit).over(s.config.Fingerprints.period())
	})
}

// seedWeights gives the tracked fingerprints of a backlog equal volumes, since dynsampler-go's first rates would come too
// late for it. Their mean weight stays the initial one.
func (s *Sampler) seedWeights(traces []Trace) {
	counts := map[*key]Volume{}
	var total Volume
	for i := range traces {
		if k := s.loads[i].key; k != s.keys.overflow && k.counts.rated == 0 {
			counts[k] += traces[i].Size.In(Spans)
			total += traces[i].Size.In(Spans)
		}
	}
	for k, count := range counts {
		k.weight = clampMagnitude(k.weight * divideOrZero(total, count) / float64(len(counts)))
	}
}

// recordTraffic adds a trace to the meters and the counts of its key.
func (s *Sampler) recordTraffic(b *batch, t *Trace, k *key) {
	adjustedCount := float64(1 / max(t.Upstream, b.minUpstream))
	keptFraction := float64(min(t.Probability/t.Upstream, 1))
	spans := t.Size.In(Spans)
	k.spans.add(b.now, traffic{offered: spans, original: spans.times(adjustedCount), kept: spans.times(keptFraction)})
	if s.config.Unit != Spans {
		size := t.Size.In(s.config.Unit)
		k.size.add(b.now, traffic{offered: size, original: size.times(adjustedCount), kept: size.times(keptFraction)})
	}
	// A capped trace must not lower the weight of its key, or its growth would lower other traces' probabilities.
	k.counts.current += spans.times(adjustedCount * float64(min(t.maxProbability()/t.Upstream, 1)))
}
