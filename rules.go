package adaptivetailsamplingprocessor

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition/selector"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

// ignoreConditionError is the error handler for auxiliary evaluations. Only the one that decides a trace reports errors.
func ignoreConditionError(string, string, error) {}

// rule sends a trace to its sampler if all of predicates and none of unless are true.
type rule struct {
	RuleConfig
	// samplerSettings is formatted once, since every metrics scrape describes the rule.
	samplerSettings map[string]string

	// index is the rule's position in its set. A built-in rule comes after all others.
	index              int
	predicates, unless []predicate
	selectors          []selector.Selector
	shareBy            shareSelectors
	// hasBudget is true if a budget can lower the sampler's probabilities.
	hasBudget bool
	// hasGroups is true if group_by or follow_links is set.
	hasGroups bool
	sampler   *ruleSampler
}

// newBuiltInRule returns a rule that is not configured, such as _unmatched. Its sampler starts no goroutine.
func newBuiltInRule(name string, cfg SamplerConfig, b *budget) *rule {
	return &rule{RuleConfig: RuleConfig{Name: name}, index: math.MaxInt32, sampler: newRuleSampler(name, &cfg, b)}
}

// predicate is one requirement of a rule: that some span matches all of onSpan, which
// the summary records under featureKey, or else that the trace matches onTrace.
type predicate struct {
	featureKey summary.FeatureKey
	onSpan     []*condition.Condition
	onTrace    *condition.Condition
	// entryOnly restricts onSpan to the entry span. The summary records a root's result under
	// featureKey, and a candidate's, which a later span can replace, under featureKey.ForCandidate. A candidate is the
	// provisional entry span of a trace without a root.
	entryOnly bool
}

// isPermanentlyTrue reports whether the predicate is true, and stays true whatever spans arrive later.
func (p *predicate) isPermanentlyTrue(traceSummary *summary.Summary) bool {
	if p.onTrace == nil {
		return traceSummary.Features.Has(p.featureKey)
	}
	if !p.onTrace.IsMonotonic {
		return false
	}
	matched, _ := p.onTrace.MatchesTrace(&condition.Trace{Summary: *traceSummary}) // The decision will report an error.
	return matched
}

// matches reports whether t meets all of predicates and none of unless. featureKeys holds the sorted keys of t's features.
func (r *rule) matches(t *condition.Trace, featureKeys []summary.FeatureKey, onError condition.ErrorHandler) bool {
	isTrue := func(p *predicate) bool {
		if p.onTrace == nil {
			key := p.featureKey
			if p.entryOnly && t.Summary.Features.HasCandidate() {
				key = key.ForCandidate()
			}
			_, found := slices.BinarySearch(featureKeys, key)
			return found
		}
		matched, err := p.onTrace.MatchesTrace(t)
		if err != nil {
			onError(r.Name, p.onTrace.Text, err)
		}
		return matched
	}
	for i := range r.predicates {
		if !isTrue(&r.predicates[i]) {
			return false
		}
	}
	for i := range r.unless {
		if isTrue(&r.unless[i]) {
			return false
		}
	}
	return true
}

func (r *rule) isCatchAll() bool { return len(r.predicates) == 0 && len(r.unless) == 0 }

// matchesPermanently reports whether a trace matches the rule, and still will whatever spans arrive later.
func (r *rule) matchesPermanently(traceSummary *summary.Summary) bool {
	canBeFalse := func(p predicate) bool { return !p.isPermanentlyTrue(traceSummary) }
	return len(r.unless) == 0 && !slices.ContainsFunc(r.predicates, canBeFalse)
}

// keepsAll reports whether the rule keeps every trace. max_throughput or a budget can lower the probability of always_sample.
func (r *rule) keepsAll() bool {
	return r.Sampler.Type == AlwaysSample && r.Sampler.MaxThroughput == nil && !r.hasBudget
}

// ruleSet is one version of the rules. A trace is decided under the version that was current at its first span.
type ruleSet struct {
	version int
	rules   []*rule
	// budgetConfig and budget are nil without a budget.
	budgetConfig *BudgetConfig
	budget       *budget
	// eviction replaces all rules for an evicted trace. It is nil if eviction.policy is evaluate.
	eviction *rule
	// removed is charged for late spans whose rule no longer exists. They cannot be dropped, so the budget serves it first.
	removed *rule
	// expiredNames has the configured rules that are not in rules, because they have expired.
	expiredNames []string
	// pendingTraces counts the traces that wait under this set.
	pendingTraces atomic.Int64
}

// findFirstMatch returns the rule for a trace, or nil.
func (s *ruleSet) findFirstMatch(t *condition.Trace, onError condition.ErrorHandler) *rule {
	featureKeys := t.Summary.Features.AppendKeys(make([]summary.FeatureKey, 0, 32))
	for _, r := range s.rules {
		if r.matches(t, featureKeys, onError) {
			return r
		}
	}
	return nil
}

func (s *ruleSet) findByName(name string) *rule {
	for _, r := range s.rules {
		if r.Name == name {
			return r
		}
	}
	return nil
}
