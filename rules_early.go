package adaptivetailsamplingprocessor

import (
	"slices"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

// earlyMode says whether a trace can be decided before its waits end. A limit is a rule's
// max_throughput or the budget.
type earlyMode uint8

const (
	// earlyNever means that the trace must wait.
	earlyNever earlyMode = iota
	// earlyTentative means that only a limit could drop the trace, but later spans could change which
	// limit, share or group applies. It is decided early if that keeps it for certain, and otherwise waits.
	earlyTentative
	// earlyFinal means that only a limit could drop the trace, and no later span can change which.
	earlyFinal
	// earlyCertain means that nothing can drop the trace.
	earlyCertain
)

// findEarlyMode returns the mode of a trace with the given spans so far.
func (s *ruleSet) findEarlyMode(now time.Time, spans *summary.Summary) earlyMode {
	var limited, throttled bool
	ruleIsFinal := true
	for _, r := range s.rules {
		if slices.ContainsFunc(r.unless, func(t predicate) bool { return t.isPermanentlyTrue(spans) }) {
			continue // The rule can never match.
		}
		if r.Sampler.Type != AlwaysSample {
			return earlyNever
		}
		if !r.keepsAll() {
			limited = true
			throttled = throttled || r.sampler.isThrottled(now)
		}
		switch {
		case !r.matchesPermanently(spans):
			ruleIsFinal = false
		case !limited:
			return earlyCertain
		case r.isCatchAll(): // The limit would admit all traffic without knowing any trace's size.
			return earlyNever
		case ruleIsFinal && !r.needsSelectorValues():
			return earlyFinal
		case throttled:
			return earlyNever
		default:
			return earlyTentative
		}
	}
	return earlyNever
}

// findFirstRuleMode is findEarlyMode for early_decision, which applies only to the first rule and also drops.
func (s *ruleSet) findFirstRuleMode(spans *summary.Summary) earlyMode {
	first := s.rules[0]
	hasTraceCondition := slices.ContainsFunc(first.predicates, func(p predicate) bool { return p.onTrace != nil })
	switch {
	case hasTraceCondition || !first.matchesPermanently(spans):
		return earlyNever
	case first.keepsAll() || first.Sampler.Type == NeverSample:
		return earlyCertain
	case first.isKeepRule() && !first.needsSelectorValues():
		return earlyFinal
	default:
		return earlyNever
	}
}

// exceedsGrowthAllowance reports whether a trace is larger than its rule's limits let a trace grow in duration.
func (s *ruleSet) exceedsGrowthAllowance(spans *summary.Summary, duration time.Duration) bool {
	r := s.findFirstMatch(&condition.Trace{Summary: *spans}, ignoreConditionError)
	if r == nil {
		return false
	}
	trace := ratecontrol.Trace{Upstream: 1}
	r.sampler.CapGrowth(&trace, r.sampler.overhead.toExportSize(ratecontrol.Size{Spans: spans.Spans, Bytes: spans.Bytes}), duration)
	return trace.Cap < 1
}

// needsSelectorValues reports whether a limit's decision depends on a share or a group, which a later span can supply.
func (r *rule) needsSelectorValues() bool { return r.hasGroups || len(r.shareBy.selectors) > 0 }

// describeThrottling returns nil unless r is an always_sample rule with conditions. A catch-all is meant to fill its limit.
func (r *rule) describeThrottling(now time.Time) *bool {
	if !r.isKeepRule() {
		return nil
	}
	return new(r.sampler.isThrottled(now))
}

// isThrottled reports whether a limit has recently lowered a probability of this sampler.
func (s *ruleSampler) isThrottled(now time.Time) bool {
	return now.UnixNano() < s.throttledUntil.Load()
}
