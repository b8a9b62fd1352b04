package replay

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
)

// percentUnit is the Goal.Unit of sampling_percentage and goal_percentage.
const percentUnit = "percent"

// buildOutcome returns the statistics, once the histories are closed. duration is that of the recording, and top is
// Options.Top.
func (a *aggregator) buildOutcome(duration time.Duration, top int) Outcome {
	requirements := a.requirements.computeRequirements(duration)
	waitWarnings := a.requirements.buildWaitWarnings(a.bufferLimits.Configured, requirements)
	o := Outcome{
		Name:            a.name,
		NeverMatched:    []string{},
		ConditionErrors: []ConditionError{},
		Triggers:        a.triggers,
		LateSpans:       a.lateSpans,
		Fingerprints:    a.fingerprints.buildRanking(top, a.formatFingerprint),
		Shares:          a.shares.buildRanking(top, a.formatFingerprint),
		Latency:         a.latencies.buildLatency(),
		Timeline:        a.timeline.buildIntervals(duration),
		Buffer:          a.requirements.peak,
		Current:         a.settings,
		Requirements:    requirements,
		Archive:         a.archive.buildEstimate(duration),
		Suggested:       requirements.suggestSettings(),
		ErrorTraces:     a.errorTraces,
		Ungrouped:       a.ungrouped,
		Warnings:        append(waitWarnings, slices.Concat(a.buildRootWarnings(), a.warnings.copyLines())...),
		ExportedBytes:   a.exportedBytes,
	}
	var (
		originalSpans float64
		seconds       float64
	)
	for _, r := range a.rules {
		o.Total.add(r.Flow)
		originalSpans += r.originalSpans
		seconds = max(seconds, r.computePeriodSeconds(duration))
		o.Rules = append(o.Rules, r.buildRule(duration))
		if r.In.Spans == 0 {
			o.NeverMatched = append(o.NeverMatched, r.Name)
		}
	}
	o.ThroughputSeconds = seconds
	if b := a.budget; b != nil && b.Throughput > 0 {
		kept, offered := measureGoalVolumes(o.Total, float64(a.exportedBytes), b.Unit)
		o.Budget = &Goal{
			Setting: "budget", Unit: b.Unit, Goal: b.Throughput, Achieved: computeRatio(kept, seconds), Offered: computeRatio(offered, seconds),
		}
	}
	o.UpstreamShare = computeRatio(float64(o.Total.In.Spans), originalSpans)
	o.LateShare = computeRatio(a.lateSpans, o.Total.In.Spans)
	for _, conditionError := range a.conditionErrors {
		o.ConditionErrors = append(o.ConditionErrors, conditionError)
	}
	slices.SortFunc(o.ConditionErrors, func(x, y ConditionError) int {
		return cmp.Or(cmp.Compare(x.Rule, y.Rule), cmp.Compare(x.Condition, y.Condition))
	})
	return o
}

func (r *ruleStats) buildRule(duration time.Duration) Rule {
	return Rule{
		Name:               r.Name,
		Sampler:            r.Sampler,
		Flow:               r.Flow,
		DecisionChanges:    r.DecisionChanges,
		Goals:              r.buildGoals(duration),
		EstimatedSpans:     r.estimate.Count,
		EstimateVariance:   r.estimate.Variance,
		EstimateCovariance: r.covariance,
		ExportedBytes:      int64(math.Round(r.exportedBytes)),
		GroupedTraces:      r.tracesByBasis[decision.ByGroup],
		SelectorProblems:   r.SelectorFaults,
		Limited: LimitedTraces{
			Ceiling: r.tracesByBasis[decision.ByCeiling],
			Budget:  r.tracesByBasis[decision.ByBudget],
			Share:   r.tracesByBasis[decision.ByShare],
		},
	}
}

func (r *ruleStats) buildGoals(duration time.Duration) []Goal {
	goals := []Goal{}
	addGoal := func(setting, unit, volumeUnit string, divisor float64) {
		goal, err := strconv.ParseFloat(r.Settings[setting], 64)
		if err != nil {
			return // The setting is unset.
		}
		kept, offered := measureGoalVolumes(r.Flow, r.exportedBytes, volumeUnit)
		goals = append(goals, Goal{
			Setting: setting, Unit: unit, Goal: goal, Achieved: computeRatio(kept, divisor), Offered: computeRatio(offered, divisor),
		})
	}
	seconds := r.computePeriodSeconds(duration)
	unit := r.throughputUnit()
	addGoal("sampling_percentage", percentUnit, "traces", r.originalTraces/100)
	addGoal("goal_percentage", percentUnit, "spans", r.originalSpans/100)
	addGoal("goal_throughput", unit, unit, seconds)
	addGoal("min_throughput", unit, unit, seconds)
	addGoal("max_throughput", unit, unit, seconds)
	return goals
}

func (r *ruleStats) throughputUnit() string { return cmp.Or(r.Settings["throughput_unit"], "spans") }

// computePeriodSeconds returns the period over which the rule's throughput is averaged. Decisions continue after the
// recording ends, and a sampler can use its throughput during that time too.
func (r *ruleStats) computePeriodSeconds(duration time.Duration) float64 {
	return max(duration, r.lastDecision-r.firstDecision, time.Second).Seconds()
}
