package observe

import "time"

// BudgetPeriod describes the current day or month of a budget that has a volume. Volumes are in the budget's unit, and
// for the whole fleet. They are expected volumes, which do not depend on sampling outcomes.
type BudgetPeriod struct {
	// Period is "day" or "month".
	Period string    `json:"period"`
	Start  time.Time `json:"start"`
	End    time.Time `json:"end"`
	// RecordedSince is Start, unless the history begins later: after the first start, or after it was lost.
	RecordedSince time.Time `json:"recorded_since"`
	// Volume is as configured. Limit is its proportion for the time from RecordedSince to End.
	Volume float64 `json:"volume"`
	Limit  float64 `json:"limit"`
	Spending
	// Hourly has the volume spent in each hour from Start up to the current hour, inclusive.
	Hourly []float64 `json:"hourly"`
	// Rules has the current rules that can keep traces, in order, and then any other rule that has spent in this period.
	Rules []RuleSpending `json:"rules"`
	// FirstRule is nil if the first rule that can keep traces is a catch-all, which is meant to fill the budget.
	FirstRule *RuleDemand `json:"first_rule,omitempty"`
}

// Spending is the volume of a period so far, and the volume that is expected at its end.
type Spending struct {
	Spent    float64 `json:"spent"`
	Forecast float64 `json:"forecast"`
}

// RuleSpending is one rule's part of a period.
type RuleSpending struct {
	Rule string `json:"rule"`
	Spending
	// Shares is empty without share_by. It has up to LargestShares values by descending Spent, and then any OtherValues.
	Shares []ShareSpending `json:"shares,omitempty"`
}

// ShareSpending is the part of a rule's period that has one value of share_by.
type ShareSpending struct {
	Value string `json:"value"`
	// Weight is as in Share. It is also 0 if the rule has been deleted.
	Weight float64 `json:"weight,omitempty"`
	Spending
}

// RuleDemand is the volume that a rule would reach at the end of the period if nothing limited it from now on.
type RuleDemand struct {
	Rule     string  `json:"rule"`
	Forecast float64 `json:"forecast"`
}
