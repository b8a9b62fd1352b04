package adaptivetailsamplingprocessor

import (
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol"
)

// recordSpending adds the expected exported volume of results to a period budget. It must follow their Dispatch.
//
// Each span is dispatched once, by the Collector that buffers it. The samplers' costs have no such guarantee: they include
// the spans of other members and decisions that are withdrawn, and predict the export overhead from earlier batches.
func (e *Engine) recordSpending(now time.Time, results []decision.Result) {
	set := e.rules.current()
	if !set.budget.hasPeriod() {
		return
	}
	unit := set.budget.unit.toRateControl()
	byRuleAndShare := map[string]map[string]ratecontrol.Volume{}
	for i := range results {
		result := &results[i]
		if result.SpanCount == 0 {
			continue
		}
		volume := computeExpectedVolume(result, unit)
		if volume == 0 {
			continue
		}
		if unit == ratecontrol.Bytes {
			volume += ratecontrol.Volume(e.dispatcher.SampledOverhead(i))
		}
		ruleName := result.Decision.Rule()
		if byRuleAndShare[ruleName] == nil {
			byRuleAndShare[ruleName] = map[string]ratecontrol.Volume{}
		}
		byRuleAndShare[ruleName][set.findShareKey(result)] += volume
	}
	for ruleName, byShare := range byRuleAndShare {
		set.recordRuleSpending(now, ruleName, byShare)
	}
}

// computeExpectedVolume returns the part of this Collector's spans of result that is expected to be kept, without export overhead.
func computeExpectedVolume(result *decision.Result, unit ratecontrol.Unit) ratecontrol.Volume {
	upstream := result.Summary.Upstream
	keptFraction := computeKeptFraction(&result.Decision, upstream)
	if unit == ratecontrol.Traces {
		// Previous has counted its fraction of the trace. A lower probability does not undo that export.
		return max(keptFraction-computeKeptFraction(&result.Previous, upstream), 0)
	}
	size := ratecontrol.Size{Spans: result.SpanCount, Bytes: result.SpanBytes}
	return size.In(unit) * keptFraction
}

// computeKeptFraction returns the probability that d keeps a span that arrived with the threshold upstream, or 0 if d does not exist.
func computeKeptFraction(d *decision.Decision, upstream sampling.Threshold) ratecontrol.Volume {
	if !d.Exists() {
		return 0
	}
	return ratecontrol.Volume(d.Probability(upstream) / upstream.Probability())
}

// findShareKey also has the key of spans that another member has decided, for which the decider sets no ShareKey.
func (s *ruleSet) findShareKey(result *decision.Result) string {
	if result.Summary.Spans > 0 {
		return result.ShareKey
	}
	r := s.findByName(result.Decision.Rule())
	if r == nil {
		return ""
	}
	return r.shareBy.findKey(result)
}

// recordRuleSpending requires a period budget, and modifies byShare. Only the values of share_by that have
// their own share get a counter, which bounds the ledger's memory.
func (s *ruleSet) recordRuleSpending(now time.Time, ruleName string, byShare map[string]ratecontrol.Volume) {
	r := s.findByName(ruleName)
	var total ratecontrol.Volume
	for value, volume := range byShare {
		volume = max(volume, 0) // An annotation that replaces a longer one has a negative overhead.
		total += volume
		byShare[value] = volume
		if r == nil || !r.sampler.HasOwnShare(value) {
			delete(byShare, value)
		}
	}
	s.budget.period.RecordSpending(now, ruleName, total, byShare)
}
