package replay

import "github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"

const (
	monthDays    = 30
	monthSeconds = monthDays * 24 * 60 * 60
	// minTrafficSeconds is the shortest Input.TrafficSeconds from which a month is extrapolated.
	minTrafficSeconds = 1
)

// Month is the output of a configuration in 30 days of the recorded traffic.
type Month struct {
	Cost
	Rules []RuleCost `json:"rules"`
	// Untraced is the part of Exported that has no trace ID, and so no rule.
	Untraced ExportVolume `json:"untraced,omitzero"`
	// Budget is nil unless the budget has a volume.
	Budget *MonthBudget `json:"budget,omitempty"`
}

// ExportVolume is an extrapolated amount of output. Bytes is its size as uncompressed OTLP protobuf.
type ExportVolume struct {
	Traces float64 `json:"traces"`
	Spans  float64 `json:"spans"`
	Bytes  float64 `json:"bytes"`
}

// Cost is the output of a month.
type Cost struct {
	Exported ExportVolume `json:"exported"`
	// WithoutBudget is the output of the same rules without the budget. It is nil unless the budget has a volume.
	WithoutBudget *ExportVolume `json:"without_budget,omitempty"`
}

// RuleCost is one rule's part of a Month.
type RuleCost struct {
	Name string `json:"name"`
	Cost
	// AdjustedTo names the limit that determines Exported, if that differs from the replay's rate by over 1%.
	AdjustedTo string `json:"adjusted_to,omitempty"`
	// Shares has the Options.Top values of share_by with the most bytes, and then any observe.OtherValues.
	Shares []ShareCost `json:"shares,omitempty"`
}

// ShareCost is the part of a RuleCost that has one value of share_by.
type ShareCost struct {
	Value string `json:"value"`
	Cost
}

// MonthBudget is the volume of a budget, in Unit: "spans", "traces" or "bytes".
type MonthBudget struct {
	Unit   string  `json:"unit"`
	Period string  `json:"period"`
	Volume float64 `json:"volume"`
	// MonthVolume is the sum of Volume over 30 days.
	MonthVolume float64 `json:"month_volume"`
}

// buildMonth returns nil if input is too short. It must be called after drainBuffer.
func (d *driver) buildMonth(input Input, top int) *Month {
	if input.TrafficSeconds < minTrafficSeconds {
		return nil
	}
	e := d.extrapolateOutput(input)
	month := &Month{Untraced: e.untraced, Budget: describeMonthBudget(d.budget)}
	if d.unbudgeted != nil {
		unbudgeted := d.unbudgeted.extrapolateOutput(input)
		month.WithoutBudget = new(unbudgeted.sumVolumes())
		e.setUnbudgeted(unbudgeted)
	}
	if d.budget != nil {
		e.applyBudget(d.budget)
	}
	month.Exported = e.sumVolumes()
	for _, rule := range e.rules {
		ruleCost := RuleCost{Name: rule.Name, Cost: rule.computeCost(measureRule), AdjustedTo: rule.adjustedTo}
		values := rule.sortShareValues()
		listed := values[:min(top, len(values))]
		for _, value := range listed {
			cost := rule.computeCost(func(output ruleOutput) ExportVolume { return output.sumShares(value) })
			ruleCost.Shares = append(ruleCost.Shares, ShareCost{Value: d.formatFingerprint(value), Cost: cost})
		}
		if len(listed) < len(values) || rule.Shares != nil && d.shares.hasEvicted {
			cost := rule.computeCost(func(output ruleOutput) ExportVolume { return output.total.subtract(output.sumShares(listed...)) })
			ruleCost.Shares = append(ruleCost.Shares, ShareCost{Value: observe.OtherValues, Cost: cost})
		}
		month.Rules = append(month.Rules, ruleCost)
	}
	return month
}

// describeMonthBudget returns nil unless budget has a volume.
func describeMonthBudget(budget *observe.Budget) *MonthBudget {
	if budget == nil || budget.Period == nil {
		return nil
	}
	period := budget.Period
	described := &MonthBudget{Unit: budget.Unit, Period: period.Period, Volume: period.Volume, MonthVolume: period.Volume}
	if period.Period == "day" {
		described.MonthVolume *= monthDays
	}
	return described
}

func newExportVolume(kept Volume, exportedBytes float64) ExportVolume {
	return ExportVolume{Traces: float64(kept.Traces), Spans: float64(kept.Spans), Bytes: exportedBytes}
}

func (v ExportVolume) scale(factor float64) ExportVolume {
	return ExportVolume{Traces: factor * v.Traces, Spans: factor * v.Spans, Bytes: factor * v.Bytes}
}

func (v ExportVolume) add(other ExportVolume) ExportVolume {
	return ExportVolume{Traces: v.Traces + other.Traces, Spans: v.Spans + other.Spans, Bytes: v.Bytes + other.Bytes}
}

// subtract clamps each difference at 0. A trace that late spans moved counts under a share of each of its rules.
func (v ExportVolume) subtract(other ExportVolume) ExportVolume {
	return ExportVolume{Traces: max(v.Traces-other.Traces, 0), Spans: max(v.Spans-other.Spans, 0), Bytes: max(v.Bytes-other.Bytes, 0)}
}

// selectUnit returns the field that unit names: "traces", "spans" or "bytes".
func (v ExportVolume) selectUnit(unit string) float64 {
	return map[string]float64{"traces": v.Traces, "spans": v.Spans, "bytes": v.Bytes}[unit]
}
