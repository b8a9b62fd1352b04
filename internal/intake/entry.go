package intake

import (
	"context"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition/selector"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

// entryPlan holds the predicates and selectors that are evaluated only for a root, or only for a candidate for
// entry span.
type entryPlan struct {
	predicates predicateSet
	selectors  []selector.Selector
}

func (p *entryPlan) isEmpty() bool { return p.predicates.isEmpty() && len(p.selectors) == 0 }

// AddEntryPredicate makes summaries record whether the entry span matched all the conditions: under key for a
// root, and under key.ForCandidate for a candidate.
func (p *EvaluationPlan) AddEntryPredicate(rule string, key summary.FeatureKey, conditions []*condition.Condition) {
	p.addPredicateTo(&p.rootPlan.predicates, rule, key, conditions)
	p.addPredicateTo(&p.candidatePlan.predicates, rule, key.ForCandidate(), conditions)
}

// evaluateEntryPlan adds the results of entry for the current span to features.
func (s *summarizer) evaluateEntryPlan(ctx context.Context, entry *entryPlan, features *summary.FeatureBuilder) {
	s.evaluatePredicates(ctx, &entry.predicates, features)
	selector.CollectResource(ctx, entry.selectors, features, s.span.Resource.Resource())
	selector.CollectScope(entry.selectors, features, s.span.Scope.Scope())
	selector.CollectSpan(entry.selectors, features, s.span.Span)
}

// offerCandidate evaluates the current span as the entry span, unless part has a higher-ranked candidate.
func (s *summarizer) offerCandidate(ctx context.Context, part *TracePart, span *summary.Summary) {
	rank := summary.NewEntryRank(s.span.Kind(), span.Start, span.End)
	if features := part.candidate.Offer(rank); features != nil {
		s.evaluateEntryPlan(ctx, &s.candidatePlan, features)
	}
}
