package replay

import (
	"fmt"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/cmd/tailsample/report"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage/figure"
)

// This file formats a Month for the text and HTML reports.

// MonthBasis states the duration from which months are extrapolated, or why none is.
func (in Input) MonthBasis() string {
	if in.TrafficSeconds < minTrafficSeconds {
		return fmt.Sprintf("A month cannot be extrapolated, because the timestamps show under %s of traffic.", formatSeconds(minTrafficSeconds))
	}
	basis := "A 30-day month is extrapolated from " + formatSeconds(in.TrafficSeconds) + " of traffic"
	if in.TrafficSeconds < 0.99*in.Seconds {
		basis += ", which excludes long idle intervals and sparse spans at either end"
	}
	if in.TrafficSeconds < monthSeconds/monthDays {
		basis += ". Traffic at other times of day may differ"
	}
	return basis + "."
}

// Summary states the total, and compares it with the budget's volume.
func (m *Month) Summary() string {
	summary := fmt.Sprintf("In a 30-day month, it would export %s in %s spans.",
		formatVolume(m.Exported.Bytes, "bytes"), report.Count(m.Exported.Spans))
	b := m.Budget
	if b == nil {
		return summary
	}
	volume := figure.Volume(b.Unit, b.Volume) + " a " + b.Period
	if b.MonthVolume != b.Volume {
		volume += " (" + figure.Volume(b.Unit, b.MonthVolume) + " in 30 days)"
	}
	unbudgeted := m.WithoutBudget.selectUnit(b.Unit)
	return fmt.Sprintf("%s That is %s of the budget of %s. Without the budget, it would export %s (%s).",
		summary, report.Percent(m.Exported.selectUnit(b.Unit), b.MonthVolume), volume,
		figure.Volume(b.Unit, unbudgeted), report.Percent(unbudgeted, b.MonthVolume))
}

// RuleTable has the cost of each rule, and the total.
func (m *Month) RuleTable() report.Table {
	table := report.Table{m.buildHeadings("30-day month, by rule")}
	for _, rule := range m.Rules {
		table = append(table, m.buildRow(rule.Cost, formatLabel(rule.Name)))
	}
	if m.Untraced.Spans > 0 {
		table = append(table, m.buildRow(Cost{Exported: m.Untraced, WithoutBudget: &m.Untraced}, "(no trace ID)"))
	}
	return append(table, m.buildRow(m.Cost, "total"))
}

// ShareTable has the cost of the values of share_by. It is nil if there are no values.
func (m *Month) ShareTable() (table report.Table) {
	for _, rule := range m.Rules {
		for _, share := range rule.Shares {
			table = append(table, m.buildRow(share.Cost, formatLabel(share.Value), formatLabel(rule.Name)))
		}
	}
	if table == nil {
		return nil
	}
	return append(report.Table{m.buildHeadings("30-day month, by share", "rule")}, table...)
}

// Notes has a sentence for each rule whose extrapolation is adjusted to a limit.
func (m *Month) Notes() (notes []string) {
	for _, rule := range m.Rules {
		if rule.AdjustedTo != "" {
			notes = append(notes, fmt.Sprintf("Rule %s: the month is what %s allows in 30 days, and not a multiple of the replay.",
				formatLabel(rule.Name), rule.AdjustedTo))
		}
	}
	return notes
}

func (m *Month) buildHeadings(labels ...string) []string {
	labels = append(labels, "traces", "spans", "bytes")
	if m.Budget == nil {
		return labels
	}
	return append(labels, "of the budget", m.Budget.Unit+" without it")
}

func (m *Month) buildRow(cost Cost, labels ...string) []string {
	exported := cost.Exported
	labels = append(labels, report.Count(exported.Traces), report.Count(exported.Spans), formatVolume(exported.Bytes, "bytes"))
	b := m.Budget
	if b == nil {
		return labels
	}
	unbudgeted := cost.WithoutBudget.selectUnit(b.Unit)
	return append(labels, report.Percent(exported.selectUnit(b.Unit), b.MonthVolume), formatVolume(unbudgeted, b.Unit))
}

// formatVolume is figure.Volume for a table, whose heading names the unit of a count.
func formatVolume(value float64, unit string) string {
	if unit == "bytes" {
		return figure.Volume(unit, value)
	}
	return report.Count(value)
}
