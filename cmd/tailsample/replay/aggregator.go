package replay

import (
	"iter"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pipeline"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/cmd/tailsample/report"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/group"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// aggregator observes one processor, and accumulates the statistics for its Outcome.
type aggregator struct {
	observe.Nop
	name              string
	settings          Settings
	bufferLimits      observe.Buffer
	budget            *observe.Budget
	formatFingerprint func(fingerprint string) string
	// now is the replay time. The driver sets it.
	now time.Duration

	rules       []*ruleStats
	rulesByName map[string]*ruleStats
	triggers    map[string]int64
	// conditionErrors is keyed by rule name and condition text.
	conditionErrors map[[2]string]ConditionError
	lateSpans       int64
	exportedBytes   int64
	roots           rootCounts
	groupBy         []string
	// ungrouped means that group_by is set, and that no trace has had a group key.
	ungrouped    bool
	errorTraces  ErrorTraces
	histories    *historyStore
	variance     varianceEstimator
	fingerprints fingerprintTable
	shares       fingerprintTable
	latencies    latencySketches
	timeline     timeline
	requirements *requirementEstimator
	archive      archiveEstimator
	warnings     warningLog
	// comparator is nil unless there is another configuration. configIndex identifies this one to it.
	comparator  *comparator
	configIndex int
}

// ruleStats accumulates the statistics of one rule.
type ruleStats struct {
	observe.Rule
	Flow
	DecisionChanges
	// tracesByBasis counts the rule's traces by the mechanism that set their probability.
	tracesByBasis map[decision.Basis]int64
	estimate      report.Estimate
	// covariance is the covariance of estimate with the estimates of other rules that decided the same traces or groups
	// earlier.
	covariance float64
	// originalTraces and originalSpans are the adjusted counts of the input, which estimate the traffic before any upstream
	// sampler.
	originalTraces, originalSpans float64
	exportedBytes                 float64
	// firstDecision and lastDecision are replay times.
	firstDecision, lastDecision time.Duration
}

func newAggregator(subject Subject, exportInterval time.Duration) *aggregator {
	a := &aggregator{
		name:            subject.Name,
		settings:        extractSettings(subject.Config),
		ungrouped:       len(subject.Config.GroupBy) > 0,
		groupBy:         subject.Config.GroupBy,
		latencies:       newLatencySketches(),
		requirements:    newRequirementEstimator(exportInterval),
		archive:         newArchiveEstimator(subject.Config),
		variance:        newVarianceEstimator(),
		rulesByName:     map[string]*ruleStats{},
		triggers:        map[string]int64{},
		conditionErrors: map[[2]string]ConditionError{},
	}
	a.histories = newHistoryStore(a.finalizeTrace)
	return a
}

// readEngineState is called at the start, and again at the end for the selector problems that the samplers have detected.
func (a *aggregator) readEngineState(engine observe.Source) {
	a.bufferLimits = engine.Buffer()
	a.budget = engine.Budget()
	a.formatFingerprint = engine.FormatFingerprint
	for _, r := range engine.Rules() {
		a.getRuleStats(r.Name).Rule = r
	}
}

// getRuleStats returns the statistics of the named rule, and creates them on first use.
func (a *aggregator) getRuleStats(name string) *ruleStats {
	r := a.rulesByName[name]
	if r == nil {
		r = &ruleStats{Rule: observe.Rule{Name: name}, tracesByBasis: map[decision.Basis]int64{}}
		a.rules = append(a.rules, r)
		a.rulesByName[name] = r
	}
	return r
}

// recordArrivals must be called before the processor receives spans.
func (a *aggregator) recordArrivals(spans []*spanRecord) {
	for _, span := range spans {
		if span.traceID.IsEmpty() {
			continue
		}
		h := a.histories.getOrCreate(span.traceID)
		if h.spanCount == 0 {
			a.requirements.countNewTrace(a.now)
			a.archive.bytes += archiveBytesPerTrace
		}
		h.addSpan(span)
	}
}

func (a *aggregator) Arrived(_ pipeline.Signal, _ int, traces iter.Seq2[pcommon.TraceID, *summary.Summary]) {
	for id, spans := range traces {
		a.archive.bytes += archiveBytesPerPart
		if !id.IsEmpty() && spans.Has(summary.HasRoot) {
			a.histories.getOrCreate(id).hasRoot = true
		}
	}
}

func (a *aggregator) Decided(_ time.Time, results []decision.Result) {
	for i := range results {
		result := &results[i]
		if result.IsFirst() {
			a.countFirstDecision(result, a.histories.markDecided(result.ID))
		} else if result.Decision.Exists() {
			a.countSubsequentDecision(result, a.histories.markDecided(result.ID))
		}
	}
}

func (a *aggregator) countFirstDecision(result *decision.Result, h *traceHistory) {
	r := a.getRuleStats(result.Decision.Rule())
	if len(r.tracesByBasis) == 0 {
		r.firstDecision = a.now
	}
	r.lastDecision = a.now
	a.triggers[result.Decision.Trigger.String()]++
	r.tracesByBasis[result.Decision.Basis]++
	if id, ok := group.LookupID(result.Decision); ok && id.Keyed {
		a.ungrouped = false
	}
	if result.WaitsShortened {
		a.requirements.peak.ShortenedTraces++
	}
	a.timeline.addFlow(h.firstEnd, a.countSpans(result, h))
}

// countSubsequentDecision counts spans of a trace that has a previous decision.
func (a *aggregator) countSubsequentDecision(result *decision.Result, h *traceHistory) {
	r := a.getRuleStats(result.Decision.Rule())
	if result.Reevaluated {
		r.ReevaluatedSpans += result.Summary.Spans
	} else {
		a.lateSpans += result.LateSpans()
	}
	if result.Reevaluated && !h.countedAsReevaluated {
		r.ReevaluatedTraces++
		h.countedAsReevaluated = true
	}
	if result.IsPartial() && !h.countedAsPartial {
		r.PartialTraces++
		h.countedAsPartial = true
	}
	a.timeline.addFlow(h.lastEnd, a.countSpans(result, h))
}

// countTrace runs once for each trace, when late spans can no longer change its rule or its outcome.
func (a *aggregator) countTrace(id pcommon.TraceID, h *traceHistory) {
	if h.traceCounts == (Flow{}) {
		return // These are late spans of a trace that was counted and whose history was evicted.
	}
	a.roots.addTrace(h)
	r := a.getRuleStats(h.rule)
	r.add(h.traceCounts)
	r.originalTraces += h.upstreamAdjustedCount
	a.timeline.addFlow(h.firstEnd, h.traceCounts)
	if a.comparator != nil {
		a.comparator.addResult(a.configIndex, id, traceResult{rule: h.rule, kept: h.traceCounts.Kept.Traces > 0, keptSpans: h.keptSpanCount})
	}
}

// finalizeTrace is called when a trace's history is evicted, or at the end of the replay.
func (a *aggregator) finalizeTrace(id pcommon.TraceID, h *traceHistory) {
	a.countTrace(id, h)
	a.requirements.addTrace(h)
	a.latencies.addTrace(h.duration(), h.kept, h.probability)
	switch {
	case !h.hasError:
	case h.keptSpanCount == h.spanCount:
		a.errorTraces.Whole++
	case h.keptSpanCount > 0:
		a.errorTraces.Partial++
	default:
		a.errorTraces.Dropped++
	}
}

func (a *aggregator) ConditionFailed(rule, condition string, err error) {
	key := [2]string{rule, condition}
	conditionError, exists := a.conditionErrors[key]
	if !exists {
		conditionError = ConditionError{Rule: rule, Condition: condition, First: abbreviateText(err.Error())}
	}
	conditionError.Count++
	a.conditionErrors[key] = conditionError
}

// countSpans adds the spans of result to the statistics, and returns their Flow, in which the trace counts are 0.
func (a *aggregator) countSpans(result *decision.Result, h *traceHistory) Flow {
	d := result.Decision
	spans := &result.Summary
	r := a.getRuleStats(d.Rule())
	// probability is conditional on the spans being in the recording, so its inverse estimates the recording's count.
	probability := computeRatio(d.Probability(spans.Upstream), spans.Upstream.Probability())
	flow := Flow{In: Volume{Spans: spans.Spans, Bytes: spans.Bytes}}
	if d.Kept() {
		flow.Kept = flow.In
		r.estimate.Count += float64(spans.Spans) / probability
	}
	h.addDecision(result, probability)
	a.variance.addSubset(d.Randomness, spanSubset{rule: r, probability: probability, spanCount: float64(spans.Spans)})
	r.add(flow)
	r.originalSpans += float64(spans.Spans) * spans.Upstream.AdjustedCount()
	share := a.countFingerprint(result, flow, probability)
	if h.rule == r.Name {
		h.share = share
	}
	return flow
}

// countFingerprint counts a trace under the fingerprint and the share_by value of each rule that decides it. It returns
// the row of the share_by value, or nil.
func (a *aggregator) countFingerprint(result *decision.Result, flow Flow, probability float64) *fingerprintRow {
	d := result.Decision
	if result.IsFirst() || result.Reevaluated {
		flow.In.Traces = 1
		if d.Kept() {
			flow.Kept.Traces = 1
		}
	}
	if d.HasFingerprint {
		a.fingerprints.addFlow(d.Rule(), d.Fingerprint(), flow, probability)
	}
	if a.getRuleStats(d.Rule()).Shares == nil {
		return nil
	}
	return a.shares.addFlow(d.Rule(), result.ShareKey, flow, probability)
}
