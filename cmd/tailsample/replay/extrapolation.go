package replay

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// minReportedAdjustment is the smallest relative change of a rule's volume that sets RuleCost.AdjustedTo.
const minReportedAdjustment = 0.01

// extrapolation scales the output of one replay to a month, and corrects it where limits act differently over a month:
//
//   - Decisions continue for up to both waits after a recording ends, and a sampler uses its throughput during that time too.
//     So a replay can keep more than a limit times the recording's duration.
//   - A replay begins a period without a demand profile, so a volume limits it to the mean rate. With a profile, busy hours
//     also get what quiet hours leave unused.
type extrapolation struct {
	// rules is in priority order.
	rules    []*ruleExtrapolation
	untraced ExportVolume
}

// ruleExtrapolation is one rule's volume in a month: a weighted sum of its outputs with and without the budget.
type ruleExtrapolation struct {
	observe.Rule
	output ruleOutput
	weight float64
	// unbudgeted is the same rule without the budget. It is nil unless the budget has a volume.
	unbudgeted       *ruleExtrapolation
	unbudgetedWeight float64
	adjustedTo       string
}

// ruleOutput is what a rule exported in one replay.
type ruleOutput struct {
	total ExportVolume
	// shares is keyed by the value of share_by.
	shares map[string]ExportVolume
}

// measureFunc selects a part of a rule's output.
type measureFunc func(ruleOutput) ExportVolume

func measureRule(output ruleOutput) ExportVolume { return output.total }

func (o ruleOutput) sumShares(values ...string) (total ExportVolume) {
	for _, value := range values {
		total = total.add(o.shares[value])
	}
	return total
}

// extrapolateOutput applies each rule's own limits, but not the budget.
func (a *aggregator) extrapolateOutput(input Input) *extrapolation {
	factor := monthSeconds / input.TrafficSeconds
	e := &extrapolation{}
	untracedBytes := float64(a.exportedBytes)
	for _, stats := range a.rules {
		output := ruleOutput{total: newExportVolume(stats.Kept, stats.exportedBytes), shares: a.shares.collectExports(stats.Name)}
		rule := &ruleExtrapolation{Rule: stats.Rule, output: output, weight: factor}
		unit := stats.throughputUnit()
		for _, setting := range []string{"goal_throughput", "max_throughput"} {
			if throughput, err := strconv.ParseFloat(stats.Settings[setting], 64); err == nil {
				rule.adjustVolume(setting, min(rule.computeTotal(unit), throughput*monthSeconds), unit)
			}
		}
		e.rules = append(e.rules, rule)
		untracedBytes -= stats.exportedBytes
	}
	if input.UntracedSpans > 0 {
		e.untraced = newExportVolume(Volume{Spans: input.UntracedSpans}, untracedBytes).scale(factor)
	}
	return e
}

// setUnbudgeted pairs each rule with the rule of the same name in unbudgeted.
func (e *extrapolation) setUnbudgeted(unbudgeted *extrapolation) {
	for _, rule := range e.rules {
		rule.unbudgeted = &ruleExtrapolation{} // A built-in rule can be absent from one of the replays.
		if index := slices.IndexFunc(unbudgeted.rules, func(r *ruleExtrapolation) bool { return r.Name == rule.Name }); index >= 0 {
			rule.unbudgeted = unbudgeted.rules[index]
		}
	}
}

// applyBudget divides the budget among the rules' demands, as the processor does.
func (e *extrapolation) applyBudget(budget *observe.Budget) {
	limit := cmp.Or(budget.Throughput*monthSeconds, math.Inf(1))
	if monthBudget := describeMonthBudget(budget); monthBudget != nil {
		limit = min(limit, monthBudget.MonthVolume)
	}
	demands := make([]ratecontrol.Rate, len(e.rules)) // These rates are per month.
	for i, rule := range e.rules {
		demands[i] = ratecontrol.Rate(cmp.Or(rule.unbudgeted, rule).computeTotal(budget.Unit))
	}
	for i, granted := range ratecontrol.GrantByPriority(demands, ratecontrol.Rate(limit)) {
		e.rules[i].adjustVolume("budget", float64(granted), budget.Unit)
	}
}

func (e *extrapolation) sumVolumes() ExportVolume {
	total := e.untraced
	for _, rule := range e.rules {
		total = total.add(rule.computeVolume(measureRule))
	}
	return total
}

// adjustVolume sets the rule's total in unit to target, which setting imposes. It lowers the total by scaling. It raises the
// total by linear interpolation towards r.unbudgeted, which must then be at least target, so no share exceeds its demand.
func (r *ruleExtrapolation) adjustVolume(setting string, target float64, unit string) {
	total := r.computeTotal(unit)
	if target < total {
		r.weight *= target / total
	} else if target > total {
		r.unbudgetedWeight = (target - total) / (r.unbudgeted.computeTotal(unit) - total)
		r.weight *= 1 - r.unbudgetedWeight
	}
	if math.Abs(target-total) > minReportedAdjustment*total {
		r.adjustedTo = setting
	}
}

func (r *ruleExtrapolation) computeTotal(unit string) float64 {
	return r.computeVolume(measureRule).selectUnit(unit)
}

func (r *ruleExtrapolation) computeVolume(measure measureFunc) ExportVolume {
	volume := measure(r.output).scale(r.weight)
	if r.unbudgeted == nil {
		return volume
	}
	return volume.add(r.unbudgeted.computeVolume(measure).scale(r.unbudgetedWeight))
}

func (r *ruleExtrapolation) computeCost(measure measureFunc) Cost {
	cost := Cost{Exported: r.computeVolume(measure)}
	if r.unbudgeted != nil {
		cost.WithoutBudget = new(r.unbudgeted.computeVolume(measure))
	}
	return cost
}

// sortShareValues returns the values of share_by by descending bytes in a month.
func (r *ruleExtrapolation) sortShareValues() []string {
	bytesByValue := map[string]float64{}
	for value := range r.output.shares {
		bytesByValue[value] = r.computeVolume(func(output ruleOutput) ExportVolume { return output.shares[value] }).Bytes
	}
	return slices.SortedFunc(maps.Keys(bytesByValue), func(a, b string) int {
		return cmp.Or(cmp.Compare(bytesByValue[b], bytesByValue[a]), cmp.Compare(a, b))
	})
}
