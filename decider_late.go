package adaptivetailsamplingprocessor

import (
	"math"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

// reevaluateRules merges late spans into the previous decision's summary, and returns the rule that they move
// the trace to, or nil. It never reads whether the trace was kept, so adjusted counts stay unbiased.
func (d *decider) reevaluateRules(now time.Time, result *decision.Result) *rule {
	if !d.reevaluatesLateSpans || result.Summary.Spans == 0 {
		return nil
	}
	previous := &result.Previous
	before := previous.Summary()
	after := before
	after.Merge(&result.Summary)
	result.Decision.SetMatch(previous.Rule(), previous.Fingerprint(), &after)
	if previous.Threshold == sampling.AlwaysSampleThreshold {
		return nil
	}
	if previous.Rule() == decision.EvictionRule { // No rule has evaluated the duration or the span count either.
		before.End = before.Start
		before.Spans = 1
	}
	// Both summaries are matched under the current rules and percentiles, so that only the late spans make a difference.
	rules := d.rules.current()
	ruleBefore := d.matchRule(rules, d.buildSubject(now, &before, false), ignoreConditionError)
	rootIsLate := !before.Features.Has(summary.Endpoint)
	ruleAfter := d.matchRule(rules, d.buildSubject(now, &after, rootIsLate), d.onConditionError)
	if ruleAfter == ruleBefore || ruleAfter.Name == previous.Rule() {
		return nil
	}
	return ruleAfter
}

// applyReevaluation moves a trace to the rule that its late spans match, if that rule gives it a lower threshold.
func (d *decider) applyReevaluation(request *samplingRequest) {
	result := request.result
	threshold := computeThreshold(float64(request.Probability))
	if !sampling.ThresholdLessThan(threshold, result.Decision.Threshold) {
		return
	}
	result.Decision.SetMatch(request.rule.Name, request.Fingerprint, new(result.Decision.Summary()))
	result.Decision.Threshold = threshold
	result.Decision.Basis = request.Basis
	result.Decision.HasFingerprint = len(request.rule.selectors) > 0
	result.Decision.ChangedByLateSpans = true
	result.Reevaluated = true
	result.ShareKey = request.ShareValue
	d.restoreWholeFingerprint(request)
}

// chargeLateSpans charges spans that follow a decision to the goal of its rule.
func (d *decider) chargeLateSpans(now time.Time, result *decision.Result) {
	set := d.rules.current()
	r := set.findByName(result.Decision.Rule())
	if result.Decision.Rule() == decision.EvictionRule {
		r = set.eviction
	}
	if r == nil || r.Sampler.Type == NeverSample {
		if result.Decision.Threshold == sampling.NeverSampleThreshold {
			return
		}
		r = set.removed
	}
	late := newSamplerTrace(r, buildFingerprintKey(result.Decision.Fingerprint()), 0, result)
	result.ShareKey = late.ShareValue
	d.limitGrowth(now, r.sampler, &late, result)
	late.Probability = ratecontrol.Probability(result.Decision.Threshold.Probability())
	r.sampler.Charge(now, late)
}

// limitGrowth raises the threshold of a trace that grows faster than max_throughput or the budget allows, whether it was kept or not.
func (d *decider) limitGrowth(now time.Time, s *ruleSampler, late *ratecontrol.Trace, result *decision.Result) {
	decidedAt, known := result.Previous.DecidedAt()
	// late_spans does not govern the spans that follow an early decision within the waits.
	if !known || !d.reevaluatesLateSpans && !result.WithinWaits {
		return
	}
	interval := max(0, now.Sub(decidedAt))
	if result.WithinWaits { // The trace gets the volume of the delay that it skipped, so that deciding early truncates no ordinary trace.
		interval = max(interval, d.waits.DecisionDelay)
	}
	growthSpans := min(int64(result.Decision.GrowthSpans)+late.Size.Spans, math.MaxUint32)
	result.Decision.GrowthSpans = uint32(growthSpans)
	growth := ratecontrol.Size{Spans: growthSpans, Bytes: growthSpans * (result.Summary.Bytes / result.Summary.Spans)}
	s.CapGrowth(late, s.overhead.toExportSize(growth), interval)
	if threshold := computeThreshold(float64(late.Cap)); sampling.ThresholdGreater(threshold, result.Decision.Threshold) {
		result.Decision.Threshold = threshold
		result.Decision.Basis = late.CapBasis
		result.Decision.ChangedByLateSpans = true
	}
}
