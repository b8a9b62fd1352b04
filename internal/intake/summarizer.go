package intake

import (
	"context"
	"encoding/binary"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition/selector"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision/tracestate"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake/projection"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

const serviceNameKey = "service.name"

// summarizer evaluates the plan on the spans of one request. Predicates and selectors that depend only on the
// resource or the scope are evaluated on its first span only.
type summarizer struct {
	*EvaluationPlan
	batch   *Batch
	onError condition.ErrorHandler
	span    condition.Span

	resourceEvaluated, scopeEvaluated bool
	service                           string
	// scopeFeatures includes resourceFeatures. scopeCount is the number of scopes evaluated so far.
	resourceFeatures, scopeFeatures summary.FeatureBuilder
	scopeCount                      int
	// transients includes the root condition, if that is transient. lastResults holds their results for the previous
	// span.
	transients  []*condition.Condition
	lastResults []bool

	// These cache the last parsed tracestate, because consecutive spans often have the same one.
	stateText string
	state     tracestate.State
}

func newSummarizer(b *Batch, plan *EvaluationPlan, onError condition.ErrorHandler, recordCount int) *summarizer {
	s := &summarizer{EvaluationPlan: plan, batch: b, onError: onError, transients: appendIfTransient(plan.transient, plan.RootCondition)}
	b.memo.usePlan(plan)
	var conditionHashes []uint64
	for _, c := range s.transients {
		conditionHashes = append(conditionHashes, uint64(c.Transient))
	}
	b.allocateResults(recordCount, conditionHashes)
	return s
}

// addSpan summarizes the next span. It must read only the fields in projectionPaths.
func (s *summarizer) addSpan(ctx context.Context, v *projection.View) {
	s.resourceEvaluated = s.resourceEvaluated && !v.NewResource
	s.scopeEvaluated = s.scopeEvaluated && !v.NewScope
	if v.NewResource {
		s.batch.counter.SetResource(v.Resource.Resource())
	}
	s.batch.counter.AddSpan(v.Span)
	part := s.batch.addRecord(v.Span.TraceID())
	part.Spans++
	if part.ID.IsEmpty() {
		return
	}
	s.span = condition.NewSpan(v.Resource, v.Scope, v.Span)
	s.summarizeSpan(ctx, part)
	s.span.Close()
}

func (s *summarizer) summarizeSpan(ctx context.Context, part *TracePart) {
	if len(s.transients) > 0 {
		s.recordTransientResults(ctx)
	}
	if !s.scopeEvaluated {
		s.evaluateScope(ctx)
	}
	if part.lastScope != s.scopeCount {
		part.lastScope = s.scopeCount
		part.features.AddAll(&s.scopeFeatures)
	}
	s.evaluatePredicates(ctx, &s.perSpan, &part.features)
	selector.CollectSpan(s.selectors, &part.features, s.span.Span)
	if s.CollectsLinks {
		s.collectLinks(part)
	}
	spanSummary := s.newSpanSummary()
	isRoot, err := s.evaluateCondition(ctx, s.RootCondition)
	if err != nil {
		s.onError(rootLabel, s.RootCondition.Text, err)
	}
	if isRoot {
		spanSummary.Flags |= summary.HasRoot
		s.collectRootFeatures(ctx, &part.features)
		if !part.Summary.Has(summary.HasRoot) {
			part.SpansBeforeRoot = part.Summary.Spans
			part.candidate.Reset()
		}
	} else if !s.candidatePlan.isEmpty() && !part.Summary.Has(summary.HasRoot) {
		s.offerCandidate(ctx, part, &spanSummary)
	}
	part.Summary.Merge(&spanSummary)
}

// recordTransientResults evaluates each transient condition on the current span, for storage with its block.
func (s *summarizer) recordTransientResults(ctx context.Context) {
	row := s.batch.results.Row(len(s.batch.indexByRecord) - 1)
	for i, c := range s.transients {
		if c.PerResource && s.resourceEvaluated {
			row[i] = s.lastResults[i]
		} else {
			row[i], _ = s.evaluateCondition(ctx, c) // An error is reported only when a rule evaluates c.
		}
	}
	s.lastResults = row
}

// evaluateCondition evaluates c on the current span, unless a result from before a restart is stored.
func (s *summarizer) evaluateCondition(ctx context.Context, c *condition.Condition) (bool, error) {
	if matched, found := s.batch.getStoredResult(len(s.batch.indexByRecord)-1, c.Transient); found {
		return matched, nil
	}
	return c.MatchesSpan(ctx, &s.span)
}

// evaluateScope computes scopeFeatures, and resourceFeatures too if the resource has changed.
func (s *summarizer) evaluateScope(ctx context.Context) {
	if !s.resourceEvaluated {
		attributes := s.span.Resource.Resource().Attributes()
		s.resourceEvaluated = true
		s.service = ""
		if name, ok := attributes.Get(serviceNameKey); ok {
			s.service = summary.Truncate(name.AsString(), summary.MaxValueBytes/2)
		}
		s.resourceFeatures.Reset()
		s.evaluatePredicates(ctx, &s.perResource, &s.resourceFeatures)
		selector.CollectResource(ctx, s.selectors, &s.resourceFeatures, s.span.Resource.Resource())
	}
	s.scopeEvaluated = true
	s.scopeCount++
	s.scopeFeatures.Reset()
	s.scopeFeatures.AddAll(&s.resourceFeatures)
	selector.CollectScope(s.selectors, &s.scopeFeatures, s.span.Scope.Scope())
}

// evaluatePredicates adds the predicates that the current span matches to features. It skips those already present.
func (s *summarizer) evaluatePredicates(ctx context.Context, predicates *predicateSet, features *summary.FeatureBuilder) {
	for _, p := range predicates.direct {
		if !features.Has(p.key) {
			s.applyResult(s.evaluatePredicate(ctx, p), features)
		}
	}
	for _, group := range predicates.memoized {
		for _, result := range s.findResults(ctx, group) {
			if !features.Has(result.predicate.key) {
				s.applyResult(result, features)
			}
		}
	}
}

// predicateResult is the result of a predicate on one span.
type predicateResult struct {
	predicate *predicate
	matched   bool
	failures  []conditionFailure
}

type conditionFailure struct {
	text string
	err  error
}

func (s *summarizer) evaluatePredicate(ctx context.Context, p *predicate) predicateResult {
	result := predicateResult{predicate: p}
	for _, c := range p.conditions {
		matched, err := s.evaluateCondition(ctx, c)
		if err != nil {
			result.failures = append(result.failures, conditionFailure{c.Text, err})
		}
		if !matched {
			return result
		}
	}
	result.matched = true
	return result
}

func (s *summarizer) applyResult(result predicateResult, features *summary.FeatureBuilder) {
	for _, failure := range result.failures {
		for _, rule := range result.predicate.rules {
			s.onError(rule, failure.text, failure.err)
		}
	}
	if result.matched {
		features.Add(result.predicate.key, "")
	}
}

func (s *summarizer) collectRootFeatures(ctx context.Context, features *summary.FeatureBuilder) {
	s.evaluateEntryPlan(ctx, &s.rootPlan, features)
	if s.UsesPercentile {
		features.Add(summary.Endpoint, summary.Digest(s.service+"\x00"+s.span.Name()))
	}
}

func (s *summarizer) collectLinks(part *TracePart) {
	for _, link := range s.span.Links().All() {
		if id := link.TraceID(); !id.IsEmpty() && id != part.ID {
			part.features.Add(summary.Link, string(id[:]))
		}
	}
}

// newSpanSummary returns the summary of the current span alone, without features or HasRoot.
func (s *summarizer) newSpanSummary() summary.Summary {
	result := summary.Summary{Spans: 1, Source: s.service, Start: uint64(s.span.StartTimestamp()), End: uint64(s.span.EndTimestamp())}
	if s.span.ParentSpanID().IsEmpty() {
		result.Flags |= summary.HasParentless
	}
	if text := s.span.TraceState().AsRaw(); text != s.stateText {
		s.stateText = text
		s.state = tracestate.Parse(text)
	}
	if threshold, ok := s.state.OTel.TValueThreshold(); ok {
		result.Upstream = threshold
		result.Flags |= summary.HasThreshold
	}
	if randomness, ok := s.state.OTel.RValueRandomness(); ok {
		id := s.span.SpanID()
		result.RValue = randomness
		result.RValueSpan = binary.BigEndian.Uint64(id[:])
		result.Flags |= summary.HasRValue
	}
	return result
}
