package adaptivetailsamplingprocessor

import (
	"cmp"
	"maps"
	"slices"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// Budget describes the budget, or returns nil if there is none.
func (e *Engine) Budget() *observe.Budget {
	set := e.rules.current()
	if set.budget == nil {
		return nil
	}
	usage := set.budget.findFirstLimit().Usage(e.clock())
	described := &observe.Budget{
		Throughput: set.budgetConfig.Throughput,
		Unit:       string(set.budget.unit),
		BudgetUse:  observe.BudgetUse{Unthrottled: float64(usage.Unthrottled), Kept: float64(usage.Kept)},
	}
	if set.budget.hasPeriod() {
		described.Period = e.describePeriod(set)
	}
	return described
}

func (e *Engine) describePeriod(set *ruleSet) *observe.BudgetPeriod {
	report := set.budget.period.ReportPeriod(e.clock())
	period := &observe.BudgetPeriod{
		Period:        string(report.Period),
		Start:         report.Start,
		End:           report.End,
		RecordedSince: report.RecordedSince,
		Volume:        float64(report.Volume),
		Limit:         float64(report.Limit),
		Spending:      observe.Spending{Spent: float64(report.Spent), Forecast: float64(report.Spent)},
		Hourly:        report.Hourly,
	}
	for rank, name := range report.RuleNames {
		if name == "" {
			continue
		}
		if r := set.findByName(name); len(period.Rules) == 0 && r != nil && !r.isCatchAll() {
			period.FirstRule = &observe.RuleDemand{Rule: name, Forecast: report.ByRule[name] + float64(report.Demand[rank])}
		}
		period.Forecast += float64(report.Planned[rank])
		period.Rules = append(period.Rules, e.describeRuleSpending(set, &report, name, float64(report.Planned[rank])))
	}
	for _, name := range slices.Sorted(maps.Keys(report.ByRule)) {
		if !slices.Contains(report.RuleNames, name) {
			period.Rules = append(period.Rules, e.describeRuleSpending(set, &report, name, 0))
		}
	}
	return period
}

// describeRuleSpending forecasts that each share keeps the fraction of the rule that it has had so far.
func (e *Engine) describeRuleSpending(set *ruleSet, report *ratecontrol.PeriodReport, rule string, planned float64) observe.RuleSpending {
	spent := report.ByRule[rule]
	described := observe.RuleSpending{Rule: rule, Spending: observe.Spending{Spent: spent, Forecast: spent + planned}}
	byShare := report.ByRuleAndShare[rule]
	if spent == 0 || len(byShare) == 0 {
		return described
	}
	addShare := func(value string, weight, volume float64) {
		spending := observe.Spending{Spent: volume, Forecast: volume + planned*volume/spent}
		described.Shares = append(described.Shares, observe.ShareSpending{Value: value, Weight: weight, Spending: spending})
	}
	values := slices.SortedFunc(maps.Keys(byShare), func(a, b string) int {
		return cmp.Or(cmp.Compare(byShare[b], byShare[a]), cmp.Compare(a, b))
	})
	unlisted := spent
	for _, value := range values[:min(len(values), observe.LargestShares)] {
		addShare(e.FormatFingerprint(value), set.findShareWeight(rule, value), byShare[value])
		unlisted -= byShare[value]
	}
	const roundingError = 1e-6
	if unlisted > spent*roundingError {
		addShare(observe.OtherValues, 0, unlisted)
	}
	return described
}

// findShareWeight returns the weight of the share with the given key, or 0 if s has no rule named ruleName.
func (s *ruleSet) findShareWeight(ruleName, key string) float64 {
	r := s.findByName(ruleName)
	if r == nil {
		return 0
	}
	return r.sampler.FindShareWeight(key)
}
