package replay

import (
	"fmt"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/cmd/tailsample/report"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage/figure"
)

// ComparisonTable has the totals of two configurations side by side.
func (r *Report) ComparisonTable() report.Table {
	first := r.Configs[0]
	second := r.Configs[1]
	table := report.Table{{"", first.Title(), second.Title(), "change"}}
	addRow := func(name string, format func(int64) string, from, to int64) {
		table = append(table, []string{name, format(from), format(to), formatChange(float64(from), float64(to))})
	}
	addRow("traces kept", report.Count, first.Total.Kept.Traces, second.Total.Kept.Traces)
	addRow("spans kept", report.Count, first.Total.Kept.Spans, second.Total.Kept.Spans)
	addRow("bytes kept", report.Bytes, first.Total.Kept.Bytes, second.Total.Kept.Bytes)
	addRow("bytes exported", report.Bytes, first.ExportedBytes, second.ExportedBytes)
	if first.Month != nil {
		for _, unit := range []string{"traces", "spans", "bytes"} {
			from := first.Month.Exported.selectUnit(unit)
			to := second.Month.Exported.selectUnit(unit)
			table = append(table, []string{unit + " in a month", formatVolume(from, unit), formatVolume(to, unit), formatChange(from, to)})
		}
	}
	addRow("error traces whole", report.Count, first.ErrorTraces.Whole, second.ErrorTraces.Whole)
	addRow("late spans", report.Count, first.LateSpans, second.LateSpans)
	addRow("peak buffer", report.Bytes, first.Buffer.PeakBytes, second.Buffer.PeakBytes)
	return table
}

// RulePairTable has a row for each pair of rules that decided the same traces, and one for their total.
func (r *Report) RulePairTable() report.Table {
	first := r.Configs[0]
	second := r.Configs[1]
	table := report.Table{{
		"rule in " + first.Title() + " → in " + second.Title(),
		"traces", "kept by both", "only by " + first.Title(), "only by " + second.Title(), "spans kept",
	}}
	addRow := func(name string, pair RulePair) {
		table = append(table, []string{
			name, report.Count(pair.Traces), report.Count(pair.KeptByBoth), report.Count(pair.KeptByFirstOnly),
			report.Count(pair.KeptBySecondOnly), report.Count(pair.FirstKeptSpans) + " → " + report.Count(pair.SecondKeptSpans),
		})
	}
	total := RulePair{Overlap: r.Comparison.Overlap}
	for _, pair := range r.Comparison.Rules {
		addRow(formatLabel(pair.FirstRule)+" → "+formatLabel(pair.SecondRule), pair)
		total.Traces += pair.Traces
		total.FirstKeptSpans += pair.FirstKeptSpans
		total.SecondKeptSpans += pair.SecondKeptSpans
	}
	addRow("total", total)
	return table
}

// Differences has a sentence for each rule that keeps traces that the other configuration drops.
func (r *Report) Differences() []string {
	droppedBySecond := map[string]int64{}
	droppedByFirst := map[string]int64{}
	for _, pair := range r.Comparison.Rules {
		droppedBySecond[pair.FirstRule] += pair.KeptByFirstOnly
		droppedByFirst[pair.SecondRule] += pair.KeptBySecondOnly
	}
	first := r.Configs[0]
	second := r.Configs[1]
	sentences := append(describeDrops(first, second, droppedBySecond), describeDrops(second, first, droppedByFirst)...)
	if len(sentences) == 0 {
		return []string{fmt.Sprintf("%s and %s keep the same traces.", first.Title(), second.Title())}
	}
	return sentences
}

// describeDrops takes droppedByRule, the number of traces that each rule of keeper keeps and that dropper drops.
func describeDrops(keeper, dropper Outcome, droppedByRule map[string]int64) (sentences []string) {
	for _, rule := range keeper.Rules {
		if dropped := droppedByRule[rule.Name]; dropped > 0 {
			sentences = append(sentences, fmt.Sprintf("%s drops %s of the %s that %s keeps under rule %s.",
				dropper.Title(), report.Count(dropped), figure.Plural(rule.Kept.Traces, "trace"), keeper.Title(), formatLabel(rule.Name)))
		}
	}
	return sentences
}

func formatChange(from, to float64) string {
	if from == 0 {
		return "-"
	}
	return fmt.Sprintf("%+.1f%%", 100*(to-from)/from)
}
