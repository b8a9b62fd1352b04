package statuspage

import (
	"fmt"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage/figure"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

func (s *Status) addBudgetNotices() {
	if s.Budget == nil || s.Budget.Period == nil {
		return
	}
	period := s.Budget.Period
	if period.FirstRule != nil && period.FirstRule.Forecast > period.Limit {
		s.addNotice(newFirstRuleNotice(period, s.Budget.Unit))
	}
	if period.RecordedSince.After(period.Start) {
		s.addNotice(newMissingHistoryNotice(period, s.Budget.Unit))
	}
}

func newFirstRuleNotice(period *observe.BudgetPeriod, unit string) Notice {
	return Notice{
		Subject: "budget forecast",
		What:    fmt.Sprintf("The rule “%s” alone is forecast to exceed this %s’s budget.", period.FirstRule.Rule, period.Period),
		Cause: fmt.Sprintf("Unthrottled, it would reach %s, and the limit is %s.",
			figure.Volume(unit, period.FirstRule.Forecast), figure.Volume(unit, period.Limit)),
		Effect: "The budget drops some of its traces, and nearly all traces of later rules.",
		Remedy: "Narrow its conditions, or raise budget.volume.",
	}
}

// newMissingHistoryNotice is informational, because it also applies to the whole first period of a new deployment.
func newMissingHistoryNotice(period *observe.BudgetPeriod, unit string) Notice {
	return Notice{
		Subject: "budget history",
		What:    fmt.Sprintf("The budget has no history before %s.", formatDateTime(period.RecordedSince)),
		Cause:   "Either the budget was first applied then, or its stored history was lost.",
		Effect: fmt.Sprintf("Earlier spending is not counted, and the rest of the %s has a prorated limit: %s of %s.",
			period.Period, figure.Volume(unit, period.Limit), figure.Volume(unit, period.Volume)),
		Informational: true,
	}
}
