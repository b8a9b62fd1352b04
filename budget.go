package adaptivetailsamplingprocessor

import (
	"cmp"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol/ledger"
)

// budget has the limits that all samplers share. Versions of the rules share it while only its values change.
type budget struct {
	unit ThroughputUnit
	// period and throughput are nil unless configured.
	period, throughput *ratecontrol.Budget
}

// newBudget returns nil if cfg is nil. configureBudget must precede the budget's use.
func newBudget(now time.Time, cfg *BudgetConfig, l *ledger.Ledger) *budget {
	if cfg == nil {
		return nil
	}
	b := &budget{unit: cmp.Or(cfg.Unit, UnitSpans)}
	if cfg.Throughput > 0 {
		b.throughput = ratecontrol.NewBudget(ratecontrol.Rate(cfg.Throughput), b.unit.toRateControl())
	}
	if cfg.Volume > 0 {
		b.period = ratecontrol.NewPeriodBudget(l.OpenView(now, string(b.unit)), b.unit.toRateControl(), b.throughput)
	}
	return b
}

// hasLimitsOf reports whether cfg has the same unit and the same kinds of limit. Either may be nil.
func (b *budget) hasLimitsOf(cfg *BudgetConfig) bool {
	if b == nil || cfg == nil {
		return b == nil && cfg == nil
	}
	return b.unit == cmp.Or(cfg.Unit, UnitSpans) && (b.throughput != nil) == (cfg.Throughput > 0) && b.hasPeriod() == (cfg.Volume > 0)
}

// hasPeriod is false for a nil budget.
func (b *budget) hasPeriod() bool { return b != nil && b.period != nil }

// findFirstLimit returns the limit that a sampler joins, or nil for a nil budget.
func (b *budget) findFirstLimit() *ratecontrol.Budget {
	if b == nil {
		return nil
	}
	return cmp.Or(b.period, b.throughput)
}

// listLimits returns none for a nil budget.
func (b *budget) listLimits() (limits []*ratecontrol.Budget) {
	if b.hasPeriod() {
		limits = append(limits, b.period)
	}
	if b != nil && b.throughput != nil {
		limits = append(limits, b.throughput)
	}
	return limits
}

// configureBudget gives the set's budget its values and the order of the rules.
func (s *ruleSet) configureBudget(now time.Time) {
	if s.budget == nil {
		return
	}
	if s.budget.throughput != nil {
		s.budget.throughput.SetThroughput(ratecontrol.Rate(s.budgetConfig.Throughput))
	}
	if s.budget.period == nil {
		return
	}
	config := ratecontrol.PeriodConfig{
		Volume:       ratecontrol.Volume(s.budgetConfig.Volume),
		Period:       ledger.Period(s.budgetConfig.Period),
		RuleNames:    make([]string, len(s.rules)),
		LastRuleRank: len(s.rules) - 1,
	}
	for _, r := range s.rules {
		if r.Sampler.Type != NeverSample {
			config.RuleNames[r.index] = r.Name
		}
	}
	if s.eviction != nil {
		config.RuleNames = append(config.RuleNames, decision.EvictionRule)
	}
	s.budget.period.SetPeriod(now, config)
}
