package ratecontrol

import (
	"cmp"
	"slices"
	"time"
)

// Report is a sampler's recent state.
type Report struct {
	// Goal is the percentage goal if there is one. Otherwise it is this member's part of the throughput goal, the ceiling
	// or the minimum, in that order, or 0. Achieved and Offered have its unit. Offered is what keeping everything achieves.
	Goal, Achieved, Offered float64
	// OverflowFraction is the fraction of spans whose fingerprint is not tracked.
	OverflowFraction float64
	Keys             []KeyReport
	// AssignedCount is the number of traces that have been given a probability.
	AssignedCount int64
	// Budget is the rule's part of the budget, or nil.
	Budget *Usage
	// Shares is in the unit of the budget if there is one, and otherwise in that of the rule.
	Shares []ShareUsage
}

// KeyReport is the recent state of one tracked fingerprint.
type KeyReport struct {
	Fingerprint string
	Spans       Rate
	// Probability is the volume-weighted mean, after all limits.
	Probability Probability
}

// Usage is the recent traffic at the budget. Unthrottled would have been kept without it.
type Usage struct {
	Unthrottled, Kept Rate
}

// ShareUsage is the recent traffic that has one value of share_by.
type ShareUsage struct {
	Value string
	// Overflow marks the share of all values beyond [MaxShares].
	Overflow      bool
	Weight        float64
	Offered, Kept Rate
}

// Report describes the sampler. It changes no state.
func (s *Sampler) Report(now time.Time) Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	spans, size := s.keys.sumPerSecond(now)
	report := Report{AssignedCount: s.assignedCount, Offered: float64(size.offered), Achieved: float64(size.kept)}
	if s.config.GoalFraction > 0 {
		report.Goal = 100 * float64(s.config.GoalFraction)
		report.Achieved = 100 * divideOrZero(spans.kept, spans.original)
		report.Offered = 100 * divideOrZero(spans.offered, spans.original)
	} else if c := cmp.Or(s.ceiling, s.minimum); c != nil {
		report.Goal = float64(c.limit)
	}
	if len(s.accounts) > 0 {
		last := s.accounts[len(s.accounts)-1]
		report.Budget = &Usage{Unthrottled: sumUsage(now, s.accounts[0]).Unthrottled, Kept: sumUsage(now, last).Kept}
		report.Shares = last.controller.estimate.shares.describeShares(now)
	} else if s.ceiling != nil {
		report.Shares = s.ceiling.estimate.shares.describeShares(now)
	}
	if s.learner == nil {
		return report
	}
	for _, k := range s.keys.entries {
		offered := k.spans.readPerSecond(s.keys.timer.startedAt, now).offered
		if k == s.keys.overflow {
			report.OverflowFraction = divideOrZero(offered, spans.offered)
		} else if k.isLocal && !s.keys.isExpired(now, k) {
			probability := Probability(divideOrZero(k.spans.sum.kept, k.spans.sum.original))
			report.Keys = append(report.Keys, KeyReport{Fingerprint: k.fingerprint, Spans: offered.per(1), Probability: probability})
		}
	}
	return report
}

// Usage returns the recent traffic of all samplers. It changes no state.
func (b *Budget) Usage(now time.Time) Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Usage{Unthrottled: sumUsage(now, b.accounts...).Unthrottled, Kept: sumUsage(now, cmp.Or(b.next, b).accounts...).Kept}
}

func sumUsage(now time.Time, accounts ...*account) Usage {
	var sum traffic
	for _, a := range accounts {
		t := &a.controller.estimate.shares
		for _, s := range t.shares.entries {
			sum.add(s.usage.readPerSecond(t.timer.startedAt, now))
		}
	}
	return Usage{Unthrottled: sum.demand.per(1), Kept: sum.kept.per(1)}
}

// describeShares returns the values of share_by that have recent traffic, the largest first.
func (t *shareTable) describeShares(now time.Time) (shares []ShareUsage) {
	for _, s := range t.shares.entries {
		usage := s.usage.readPerSecond(t.timer.startedAt, now)
		if t.enabled && usage.offered > 0 && secondsBetween(s.usage.updatedAt, now) <= 2*averagingTime {
			shares = append(shares, ShareUsage{
				Value:    s.value,
				Overflow: s.isOverflow,
				Weight:   t.weights.get(s.hash),
				Offered:  usage.offered.per(1),
				Kept:     usage.kept.per(1),
			})
		}
	}
	slices.SortFunc(shares, func(a, b ShareUsage) int {
		return cmp.Or(cmp.Compare(b.Offered, a.Offered), cmp.Compare(a.Value, b.Value))
	})
	return shares
}
