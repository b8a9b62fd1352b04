package telemetry

import (
	"fmt"

	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// BudgetSaved records the result of an attempt to save the period's spent volume, or to exchange it with the fleet.
func (t *Telemetry) BudgetSaved(err error) {
	if err != nil {
		err = fmt.Errorf("cannot save the budget's spent volume: %w", err)
		t.RateLimitedLogger.Error("Cannot save the budget's spent volume; sampling continues with the volume in memory", zap.Error(err))
	}
	t.Health.setProblem(observe.SubsystemBudget, err)
}

func (t *Telemetry) observeBudget(o metric.Observer, budget *observe.Budget, rules []observe.Rule) {
	if budget == nil {
		return
	}
	unitLabel := newLabel("unit", budget.Unit)
	if budget.Throughput > 0 {
		o.ObserveFloat64(t.metrics.ProcessorAdaptiveTailSamplingBudgetLimit, budget.Throughput, t.withLabels(unitLabel))
	}
	for _, rule := range rules {
		if rule.Budget != nil {
			labels := t.withLabels(newLabel("rule", rule.Name), unitLabel)
			o.ObserveFloat64(t.metrics.ProcessorAdaptiveTailSamplingBudgetWanted, rule.Budget.Unthrottled, labels)
			o.ObserveFloat64(t.metrics.ProcessorAdaptiveTailSamplingBudgetKept, rule.Budget.Kept, labels)
		}
	}
	if budget.Period != nil {
		t.observeBudgetPeriod(o, budget.Period, budget.Unit)
	}
}

// observeBudgetPeriod uses separate gauges for the total, the rules and the shares, so that a sum over the series of
// one gauge counts each volume once.
func (t *Telemetry) observeBudgetPeriod(o metric.Observer, period *observe.BudgetPeriod, unit string) {
	m := t.metrics
	periodLabel := newLabel("period", period.Period)
	unitLabel := newLabel("unit", unit)
	unrecorded := period.RecordedSince.Sub(period.Start)
	o.ObserveFloat64(m.ProcessorAdaptiveTailSamplingBudgetPeriodUnrecorded, unrecorded.Seconds(), t.withLabels(periodLabel))

	totalLabels := t.withLabels(periodLabel, unitLabel)
	o.ObserveFloat64(m.ProcessorAdaptiveTailSamplingBudgetPeriodLimit, period.Limit, totalLabels)
	o.ObserveFloat64(m.ProcessorAdaptiveTailSamplingBudgetPeriodSpent, period.Spent, totalLabels)
	o.ObserveFloat64(m.ProcessorAdaptiveTailSamplingBudgetPeriodForecast, period.Forecast, totalLabels)
	if first := period.FirstRule; first != nil {
		labels := t.withLabels(periodLabel, unitLabel, newLabel("rule", first.Rule))
		o.ObserveFloat64(m.ProcessorAdaptiveTailSamplingBudgetPeriodFirstRuleForecast, first.Forecast, labels)
	}
	for _, rule := range period.Rules {
		ruleLabel := newLabel("rule", rule.Rule)
		ruleLabels := t.withLabels(periodLabel, unitLabel, ruleLabel)
		o.ObserveFloat64(m.ProcessorAdaptiveTailSamplingBudgetPeriodRuleSpent, rule.Spent, ruleLabels)
		o.ObserveFloat64(m.ProcessorAdaptiveTailSamplingBudgetPeriodRuleForecast, rule.Forecast, ruleLabels)
		for _, share := range rule.Shares {
			shareLabels := t.withLabels(periodLabel, unitLabel, ruleLabel, newShareLabel(share.Value))
			o.ObserveFloat64(m.ProcessorAdaptiveTailSamplingBudgetPeriodShareSpent, share.Spent, shareLabels)
			o.ObserveFloat64(m.ProcessorAdaptiveTailSamplingBudgetPeriodShareForecast, share.Forecast, shareLabels)
		}
	}
}
