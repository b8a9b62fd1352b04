package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/cmd/tailsample/report"
)

// formatSummary returns the median and, for more than one result, the range.
func (s resultSet) formatSummary(metric metricFunc, format func(float64) string) string {
	values := s.extractSortedValues(metric)
	switch len(values) {
	case 0:
		return "-"
	case 1:
		return format(values[0])
	default:
		return fmt.Sprintf("%s (%s–%s)", format(s.computeMedian(metric)), format(values[0]), format(values[len(values)-1]))
	}
}

// formatMetric returns the table columns for the receiver, the processor and peer.
func (c comparison) formatMetric(metric metricFunc, peer resultSet, format func(float64) string) []string {
	return []string{
		c.results[receiver].formatSummary(metric, format),
		c.results[processor].formatSummary(metric, format),
		peer.formatSummary(metric, format),
	}
}

// formatMetricWithRatios appends to formatMetric the ratios of peer to the receiver and to the processor.
func (c comparison) formatMetricWithRatios(metric metricFunc, peer resultSet, format func(float64) string) []string {
	receiverRatio := formatRatio(peer.computeMedian(metric), c.results[receiver].computeMedian(metric))
	processorRatio := formatRatio(peer.computeMedian(metric), c.results[processor].computeMedian(metric))
	return append(c.formatMetric(metric, peer, format), receiverRatio+" / "+processorRatio)
}

func (c comparison) formatNotes() (notes []string) {
	for _, target := range allCandidates {
		for _, r := range c.results[target] {
			if len(r.Notes) > 0 {
				notes = append(notes, fmt.Sprintf("- %s: `%s` %s.\n", c.cell.title, target, strings.Join(r.Notes, "; ")))
				break // The notes of the candidate's other runs are usually the same.
			}
		}
	}
	for _, target := range []candidate{baselineReceiver, baseline} {
		if set := c.results[target]; len(set) > 0 {
			notes = append(notes, fmt.Sprintf("- %s: `%s` took %s µs and %s MiB.\n", c.cell.title, target,
				set.formatSummary(getCPUMicros, formatOneDecimal), set.formatSummary(getPeakMiB, report.Count)))
		}
	}
	if set := c.results[receiver]; c.cell.fleet && len(set) > 0 {
		storeCPU := set.formatSummary(func(r result) float64 { return r.Store.MicrosPerSpan }, formatOneDecimal)
		notes = append(notes, fmt.Sprintf("- %s: the store's part is %s µs.\n", c.cell.title, storeCPU))
	}
	return notes
}

// renderMarkdown returns a table for each measured load mode, a table for contrib, and the notes.
func renderMarkdown(comparisons []comparison) string {
	var (
		costs = report.Table{{
			"Case", "Spans/s × hold", "B/span", "CPU µs: receiver", "processor", "peer", "Less CPU",
			"Peak MiB: receiver", "processor", "peer", "Less memory",
		}}
		rates        = report.Table{{"Case", "Spans/s: receiver", "processor", "peer"}}
		idleCosts    = report.Table{{"Case", "% of a core: receiver", "processor", "peer", "Peak MiB: receiver", "processor", "peer"}}
		contribCosts = report.Table{{
			"Case", "CPU µs: receiver", "processor", "contrib", "Less CPU", "Peak MiB: receiver", "processor", "contrib", "Less memory",
		}}
		notes []string
	)
	for _, c := range comparisons {
		title := []string{c.cell.title}
		switch c.cell.load {
		case loadSteady:
			costs = append(costs, slices.Concat(
				title,
				[]string{fmt.Sprintf("%s × %g s", report.Count(c.reference.OfferedRate), c.reference.HoldSeconds), report.Count(c.reference.SpanBytes)},
				c.formatMetricWithRatios(getCPUMicros, c.selectPeerResults(getCPUMicros), formatOneDecimal),
				c.formatMetricWithRatios(getPeakMiB, c.selectPeerResults(getPeakMiB), report.Count)))
		case loadSaturated:
			fastest := c.selectPeerResults(func(r result) float64 { return -r.Rate })
			rates = append(rates, slices.Concat(title, c.formatMetric(getRate, fastest, report.Count)))
		case loadIdle:
			idleCosts = append(idleCosts, slices.Concat(title,
				c.formatMetric(getCorePercent, c.selectPeerResults(getCorePercent), formatOneDecimal),
				c.formatMetric(getPeakMiB, c.selectPeerResults(getPeakMiB), report.Count)))
		}
		if set := c.results[contrib]; len(set) > 0 {
			contribCosts = append(contribCosts, slices.Concat(title,
				c.formatMetricWithRatios(getCPUMicros, set, formatOneDecimal),
				c.formatMetricWithRatios(getPeakMiB, set, report.Count)))
		}
		notes = append(notes, c.formatNotes()...)
	}

	var parts []string
	for _, table := range []report.Table{costs, rates, idleCosts, contribCosts} {
		if len(table) > 1 {
			parts = append(parts, table.Markdown())
		}
	}
	return strings.Join(append(parts, strings.Join(notes, "")), "\n")
}

func formatOneDecimal(n float64) string { return fmt.Sprintf("%.1f", n) }

func formatRatio(numerator, denominator float64) string {
	if numerator == 0 || denominator == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1fx", numerator/denominator)
}
