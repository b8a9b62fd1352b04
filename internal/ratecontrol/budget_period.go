package ratecontrol

import (
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol/ledger"
)

// NewPeriodBudget returns a budget whose limits spend a volume in each period. SetPeriod must precede its use.
// throughput, unless it is nil, is a budget in the same unit that then limits each second.
func NewPeriodBudget(view ledger.View, unit Unit, throughput *Budget) *Budget {
	b := NewBudget(minMagnitude, unit)
	b.period = &periodPlanner{view: view}
	if throughput != nil {
		b.next = throughput
		b.mu = throughput.mu
	}
	return b
}

// SetPeriod applies a volume, a period and the order of the rules to the rest of the period.
func (b *Budget) SetPeriod(now time.Time, config PeriodConfig) {
	b.mu.Lock()
	defer b.mu.Unlock()
	config.Volume = clampMagnitude(config.Volume)
	b.period = &periodPlanner{PeriodConfig: config, view: b.period.view}
	b.total = clampMagnitude(config.computeMeanRate(now))
	b.dividedAt = time.Time{}
}

// dividePeriod gives each rank its own limit. The planner has served the earlier ranks, so they preempt nothing.
func (b *Budget) dividePeriod(now time.Time, demands rankDemands) {
	memberCount := b.countEqualParts()
	limits := b.period.computeLimits(now, demands.sumByRank(memberCount))
	for _, a := range b.accounts {
		c := a.controller
		// After a reload, the sampler of a pending trace can have a rank beyond RuleNames.
		c.total.store(clampMagnitude(limits[min(a.rank, len(limits)-1)]))
		limit := c.total.load() / Rate(memberCount)
		c.setFleetLimit(now, limitPart(limit, demands.own[a.rank], demands.peers[a.rank], c.estimate.shares.weights), demands.peers[a.rank])
	}
}

// countEqualParts returns the number of Collectors that divide a period's limits equally. Until its first heartbeat, a
// member of a fleet has no demands of its peers, and uses the size of the fleet that its ledger has stored.
func (b *Budget) countEqualParts() int {
	if b.fleet.updatedAt.IsZero() {
		return max(b.memberCount, b.period.view.MemberCount())
	}
	return b.memberCount
}

// recordDemand adds to the ledger what a rule would have kept without the budget.
func (b *Budget) recordDemand(now time.Time, rule string, demand Volume) {
	b.period.view.RecordDemand(now, rule, float64(demand)*float64(b.memberCount))
}
