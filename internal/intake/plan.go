package intake

import (
	"slices"
	"sync"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition/selector"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake/projection"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

// The rule labels under which errors are counted for conditions that belong to no rule.
const (
	rootLabel       = "_root_span_condition"
	alwaysKeepLabel = "_logs_always_keep"
)

// EvaluationPlan holds the predicates and selectors of the rules in use, without duplicates.
type EvaluationPlan struct {
	// RootCondition identifies root spans. AlwaysKeep identifies the log records that are kept regardless of their
	// trace.
	RootCondition *condition.Condition
	AlwaysKeep    []condition.Log
	// UsesPercentile enables the summary.Endpoint feature, and CollectsLinks enables summary.Link.
	UsesPercentile, CollectsLinks bool
	// CounterPaths lists the fields that a SpanCounter reads.
	CounterPaths projection.Paths

	perResource, perSpan    predicateSet
	transient               []*condition.Condition
	selectors               []selector.Selector
	rootPlan, candidatePlan entryPlan
	memoGroupCount          int

	pathsOnce sync.Once
	paths     projection.Paths
}

// predicateSet holds predicates that are evaluated on the same spans.
type predicateSet struct {
	direct   []*predicate
	memoized []*memoGroup
}

func (s *predicateSet) isEmpty() bool { return len(s.direct) == 0 && len(s.memoized) == 0 }

// predicate is a list of conditions that a single span must all match. Its errors are attributed to each of rules.
type predicate struct {
	key        summary.FeatureKey
	conditions []*condition.Condition
	rules      []string
}

// AddPredicate makes summaries record, under key, whether any span matched all the conditions.
func (p *EvaluationPlan) AddPredicate(rule string, key summary.FeatureKey, conditions []*condition.Condition) {
	set := &p.perResource
	if slices.ContainsFunc(conditions, func(c *condition.Condition) bool { return !c.PerResource }) {
		set = &p.perSpan
	}
	p.addPredicateTo(set, rule, key, conditions)
}

func (p *EvaluationPlan) addPredicateTo(set *predicateSet, rule string, key summary.FeatureKey, conditions []*condition.Condition) {
	for _, c := range conditions {
		p.transient = appendIfTransient(p.transient, c)
		p.paths.Add(c.Paths)
	}
	list := &set.direct
	if group := p.findMemoGroup(set, conditions); group != nil {
		list = &group.predicates
	}
	index := slices.IndexFunc(*list, func(pred *predicate) bool { return pred.key == key })
	if index < 0 {
		index = len(*list)
		*list = append(*list, &predicate{key: key, conditions: conditions})
	}
	if pred := (*list)[index]; !slices.Contains(pred.rules, rule) {
		pred.rules = append(pred.rules, rule)
	}
}

func appendIfTransient(list []*condition.Condition, c *condition.Condition) []*condition.Condition {
	if c.Transient == 0 || slices.ContainsFunc(list, func(existing *condition.Condition) bool { return existing.Transient == c.Transient }) {
		return list
	}
	return append(slices.Clip(list), c)
}

// AddSelector makes summaries record the values of s.
func (p *EvaluationPlan) AddSelector(s selector.Selector) {
	if !s.RootOnly {
		p.selectors = appendSelector(p.selectors, s)
		return
	}
	p.rootPlan.selectors = appendSelector(p.rootPlan.selectors, s)
	if s.Entry {
		s.FeatureKey = s.FeatureKey.ForCandidate()
		p.candidatePlan.selectors = appendSelector(p.candidatePlan.selectors, s)
	}
}

func appendSelector(list []selector.Selector, s selector.Selector) []selector.Selector {
	if slices.ContainsFunc(list, func(existing selector.Selector) bool { return existing.FeatureKey == s.FeatureKey }) {
		return list
	}
	return append(list, s)
}

// projectionPaths returns every field that the summarizer reads. The plan must not change after the first call.
func (p *EvaluationPlan) projectionPaths() *projection.Paths {
	p.pathsOnce.Do(func() {
		p.paths.Add(projection.Paths{
			Resource: projection.Part{Keys: []string{serviceNameKey}},
			Span:     projection.Part{Fields: p.UsesPercentile, Links: p.CollectsLinks},
		})
		p.paths.Add(p.RootCondition.Paths)
		p.paths.Add(p.CounterPaths)
		p.paths.ResourceCache = new(projection.ResourceCache)
		for _, s := range slices.Concat(p.selectors, p.rootPlan.selectors) {
			p.paths.Add(s.Paths())
		}
	})
	return &p.paths
}
