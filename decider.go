package adaptivetailsamplingprocessor

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"
	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition/latency"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision/uniformity"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/group"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// grouper gives traces that belong together the same randomness and threshold. See package group.
type grouper interface {
	Restore(now time.Time, e decision.Entry)
	PropagatePendingKeeps(now time.Time)
	Join(now time.Time, members []group.Member)
	AssignThresholds(now time.Time, members []group.Member, late []*decision.Result)
	Size() int64
}

// decider turns summaries into decisions: rule, fingerprint, probability, threshold.
type decider struct {
	rules                *ruleRegistry
	groups               grouper
	onConditionError     condition.ErrorHandler
	unmatchedRule        *rule
	latencies            *latency.Table
	randomness           randomnessSelector
	reevaluatesLateSpans bool
	// waits are the configured ones. A rule counts as throttled for their maximum hold.
	waits observe.Waits
	// recordsWholeFingerprint reports whether a decision's spans get the untruncated fingerprint as an attribute.
	recordsWholeFingerprint func(decision.Decision) bool

	// subject is reused by buildSubject.
	subject condition.Trace
}

func newDecider(cfg *Config, rules *ruleRegistry, groups grouper, onConditionError condition.ErrorHandler, logger *zap.Logger) *decider {
	return &decider{
		rules:                rules,
		groups:               groups,
		onConditionError:     onConditionError,
		unmatchedRule:        newBuiltInRule(decision.UnmatchedRule, SamplerConfig{Type: NeverSample}, nil),
		latencies:            latency.NewTable(),
		randomness:           randomnessSelector{source: cfg.Randomness, sources: uniformity.NewTable(), logger: logger},
		reevaluatesLateSpans: cfg.LateSpans != LateFollow,
		waits:                cfg.waits(),
		recordsWholeFingerprint: func(d decision.Decision) bool {
			return cfg.RecordFingerprint == RecordValue && (d.Kept() || cfg.DryRun)
		},
	}
}

// decide appends a result for each due trace, except a tentative one that has to wait.
func (d *decider) decide(now time.Time, due []decision.DueTrace, results []decision.Result) []decision.Result {
	// members and requests are parallel, and have the traces that get their first decision.
	members := make([]group.Member, 0, len(due))
	requests := make([]samplingRequest, 0, len(due))
	var late []*decision.Result
	firstIndex := len(results)
	results = slices.Grow(results, len(due)) // Pointers to the new elements must stay valid.
	for i := range due {
		results = append(results, decision.Result{DueTrace: &due[i], Decision: due[i].Previous})
		result := &results[len(results)-1]
		if result.Previous.Exists() {
			// The best of the late spans is the entry span only if it outranks the earlier ones.
			result.Summary.Features = result.Summary.FeaturesBeside(new(result.Previous.Summary()))
			late = append(late, result)
		} else if result.Summary.Spans > 0 {
			r := d.selectRule(now, result.DueTrace)
			members = append(members, group.Member{Due: result.DueTrace, Rule: r.Name})
			requests = append(requests, samplingRequest{result: result, rule: r})
		}
	}
	d.groups.Join(now, members)

	needProbability := make([]*samplingRequest, 0, len(due))
	for i := range members {
		d.beginDecision(now, &members[i], &requests[i])
		if !members[i].Inherits {
			needProbability = append(needProbability, &requests[i])
		}
	}
	backlog := sumBacklogSpans(requests)
	for _, result := range late {
		if r := d.reevaluateRules(now, result); r != nil {
			needProbability = append(needProbability, new(newSamplingRequest(now, result, r)))
		}
	}
	callSamplers(now, needProbability, backlog, (*ratecontrol.Sampler).Assign)
	for _, request := range needProbability {
		if request.result.Previous.Exists() {
			d.applyReevaluation(request)
		}
	}
	d.assignThresholds(now, members, requests, late, backlog)
	for _, result := range late {
		if result.Summary.Spans > 0 && !result.Reevaluated {
			d.chargeLateSpans(now, result)
		}
	}
	decided := slices.DeleteFunc(results[firstIndex:], func(r decision.Result) bool { return r.Tentative && !r.Decision.Exists() })
	return results[:firstIndex+len(decided)]
}

// selectRule returns the rule for a trace that has no previous decision.
func (d *decider) selectRule(now time.Time, due *decision.DueTrace) *rule {
	subject := d.buildSubject(now, &due.Summary, true)
	set := d.rules.findVersion(due.RulesVersion)
	if due.Trigger == decision.Eviction && set.eviction != nil {
		return set.eviction
	}
	return d.matchRule(set, subject, d.onConditionError)
}

// buildSubject returns the input of trace-level conditions, which is valid until the next call.
// With recordDuration, the trace's duration is added to the history of its endpoint.
func (d *decider) buildSubject(now time.Time, spans *summary.Summary, recordDuration bool) *condition.Trace {
	t := &d.subject
	*t = condition.Trace{Summary: *spans}
	for endpoint := range spans.Features.Values(summary.Endpoint) {
		if recordDuration {
			t.Percentile, t.HasPercentile = d.latencies.Observe(now, endpoint, spans.Duration())
		} else {
			t.Percentile, t.HasPercentile = d.latencies.Rank(endpoint, spans.Duration())
		}
		break // Of several root spans, use the endpoint that sorts first.
	}
	return t
}

func (d *decider) matchRule(rules *ruleSet, t *condition.Trace, onError condition.ErrorHandler) *rule {
	return cmp.Or(rules.findFirstMatch(t, onError), d.unmatchedRule)
}

// beginDecision sets every field of a first decision except the threshold.
func (d *decider) beginDecision(now time.Time, member *group.Member, request *samplingRequest) {
	result := request.result
	spans := result.Summary
	if request.rule.Name == decision.EvictionRule {
		// The eviction policy evaluated no rules. Clear the matched conditions, so that a match by a late span triggers re-evaluation.
		spans.Features = ""
	}
	r := request.rule
	if member.Rule != r.Name {
		r = cmp.Or(d.rules.current().findByName(member.Rule), r)
	}
	*request = newSamplingRequest(now, result, r)
	spans.Features = spans.Features.Union(member.Features.Union(r.shareBy.encodeKey(request.ShareValue)))
	result.ShareKey = request.ShareValue
	result.Decision = decision.New(r.Name, request.Fingerprint, result.Trigger, now, &spans)
	result.Decision.HasFingerprint = len(r.selectors) > 0
	result.Decision.WaitsShortened = result.WaitsShortened
	d.assignRandomness(member, result)
	if result.Trigger == decision.SpanLimit { // The trace is still growing.
		result.Decision.GrowthSpans = uint32(min(request.Size.Spans, math.MaxUint32))
		growth := ratecontrol.Size{Spans: request.Size.Spans, Bytes: request.Size.Bytes}
		r.sampler.CapGrowth(&request.Trace, growth, result.Age)
	}
}

func (d *decider) assignRandomness(member *group.Member, result *decision.Result) {
	randomness, inconsistent := remapInconsistentRandomness(result.ID, &result.Summary)
	explicit := true
	switch {
	case inconsistent:
		result.InconsistentThreshold = true
	case member.HasRandomness:
		randomness = member.Randomness
	default:
		randomness, explicit = d.randomness.selectRandomness(result.ID, &result.Summary)
	}
	result.Decision.Randomness = randomness
	result.Decision.HasExplicitRandomness = explicit
}

// assignThresholds sets the thresholds of first decisions. A trace that inherits its group's threshold is
// charged to its rule's goal, and keeps that threshold unless max_throughput or the budget lowers its probability.
func (d *decider) assignThresholds(
	now time.Time, members []group.Member, requests []samplingRequest, late []*decision.Result, backlog backlogSpans,
) {
	for i := range members {
		if member := &members[i]; !member.Inherits {
			member.Threshold = computeThreshold(float64(requests[i].Probability))
			member.FingerprintHash = ratecontrol.Hash(requests[i].Fingerprint)
		}
	}
	d.groups.AssignThresholds(now, members, late)
	var inherited []*samplingRequest
	for i := range members {
		if member := &members[i]; member.Inherits {
			requests[i].Probability = ratecontrol.Probability(member.Threshold.Probability())
			requests[i].GroupKey = member.FingerprintHash
			inherited = append(inherited, &requests[i])
		}
	}
	callSamplers(now, inherited, backlog, (*ratecontrol.Sampler).Inherit)
	for i := range members {
		d.finishDecision(now, &members[i], &requests[i])
	}
}

func (d *decider) finishDecision(now time.Time, member *group.Member, request *samplingRequest) {
	outcome := &request.result.Decision
	outcome.Threshold = member.Threshold
	outcome.Basis = request.Basis
	switch {
	case member.Inherits && float64(request.Probability) < member.Threshold.Probability():
		outcome.Threshold = computeThreshold(float64(request.Probability))
	case member.Promoted || member.Inherits && !outcome.IsCertain():
		outcome.Basis = decision.ByGroup
	}
	d.restoreWholeFingerprint(request)
	if request.rule.Sampler.Type == AlwaysSample && sampling.ThresholdGreater(outcome.Threshold, member.Due.Summary.Upstream) {
		d.recordThrottling(now, request)
	}
}

// recordThrottling marks an always_sample rule as throttled, and withdraws the decision if it is
// tentative. That depends on the threshold only, never on the outcome.
func (d *decider) recordThrottling(now time.Time, request *samplingRequest) {
	request.rule.sampler.throttledUntil.Store(now.Add(d.waits.MaxHold()).UnixNano())
	if request.result.Tentative {
		request.result.Decision = decision.Decision{}
	}
}

// restoreWholeFingerprint replaces a truncated key with the whole fingerprint, if spans get that as an attribute.
func (d *decider) restoreWholeFingerprint(request *samplingRequest) {
	if result := request.result; isTruncated(request.Fingerprint) && d.recordsWholeFingerprint(result.Decision) {
		result.Decision.SetFingerprint(buildFingerprint(request.rule.selectors, result.Summary.Features))
	}
}
