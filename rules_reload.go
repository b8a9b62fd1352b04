package adaptivetailsamplingprocessor

import (
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake"
)

// ruleGeneration is what a request uses from its summary until it is in the buffer.
type ruleGeneration struct {
	// rules apply to the traces that the request begins.
	rules *ruleSet
	// plan covers every rule set that has pending traces.
	plan     *intake.EvaluationPlan
	requests sync.WaitGroup
}

// withCurrentRules calls take with the current generation.
func (rr *ruleRegistry) withCurrentRules(take func(*ruleSet, *intake.EvaluationPlan) error) error {
	rr.mu.RLock()
	generation := rr.generation
	generation.requests.Add(1)
	rr.mu.RUnlock()
	defer generation.requests.Done()
	return take(generation.rules, generation.plan)
}

// publishGeneration gives new requests another generation, and waits for the requests of the previous one.
// This is read-copy-update: a request that waits for memory delays the reload, and no other request.
func (rr *ruleRegistry) publishGeneration(rules *ruleSet, sets []*ruleSet) {
	next := &ruleGeneration{rules: rules, plan: rr.compiler.buildPlan(sets)}
	rr.mu.Lock()
	previous := rr.generation
	rr.generation = next
	rr.mu.Unlock()
	previous.requests.Wait()
}

// install makes a set the current one, and removes the sets that have no pending traces.
func (rr *ruleRegistry) install(current *ruleSet) {
	sets := *rr.sets.Load()
	if current != sets[0] {
		sets = slices.Concat([]*ruleSet{current}, sets)
		// Every request must evaluate the new conditions before any trace begins under the new rules.
		rr.publishGeneration(sets[1], sets)
		rr.sets.Store(new(sets))
		rr.publishGeneration(current, sets)
	}
	inUse := slices.DeleteFunc(slices.Clone(sets), func(s *ruleSet) bool { return s != current && s.isUnused() })
	rr.sets.Store(&inUse)
	rr.publishGeneration(current, inUse)
	stopSamplers(sets, inUse)
}

// reload removes expired rules, and applies a changed rules file. An invalid one leaves the rules as they are.
func (rr *ruleRegistry) reload() {
	if slices.ContainsFunc((*rr.sets.Load())[1:], (*ruleSet).isUnused) {
		rr.install(rr.current())
	}
	rr.removeExpired()
	if file := rr.compiler.file; file != nil && file.Changed() {
		set, err := rr.compiler.compileFile()
		if err == nil {
			rr.replace(set)
			rr.saveBackup(file.Text())
		}
		rr.telemetry.RulesFileChanged(file.Path, err)
	}
}

// replace makes the unexpired rules of set the current rules. A sampler whose rule has the same name and
// sampler settings as before keeps its state, unless the budget is replaced.
func (rr *ruleRegistry) replace(set *ruleSet) {
	set = set.excludeExpired(time.Now(), rr.telemetry.Logger)
	old := rr.current()
	set.version = old.version + 1
	rr.assignBudget(set, old)
	for _, earlier := range *rr.sets.Load() {
		if earlier.budget == set.budget {
			earlier.assignRanks(set)
		}
	}
	for _, r := range set.rules {
		if same := old.findByName(r.Name); same != nil && set.budget == old.budget && reflect.DeepEqual(same.Sampler, r.Sampler) {
			r.sampler = same.sampler
		} else {
			r.sampler = newRuleSampler(r.Name, &r.Sampler, set.budget)
		}
		r.sampler.SetRank(r.index)
	}
	if set.eviction != nil {
		set.eviction.sampler.SetRank(len(set.rules))
	}
	set.logWarnings(rr.telemetry.Logger)
	rr.install(set)
}

// assignBudget gives set its budget and the built-in rules that use it. They are those of old if only values have changed.
func (rr *ruleRegistry) assignBudget(set, old *ruleSet) {
	isReload := old.version > 0
	if isReload && old.budget.hasLimitsOf(set.budgetConfig) {
		set.budget = old.budget
		set.removed = old.removed
		set.eviction = old.eviction
	} else {
		set.budget = newBudget(rr.clock(), set.budgetConfig, rr.ledger)
		set.removed = newBuiltInRule(decision.RemovedRule, SamplerConfig{Type: AlwaysSample}, set.budget)
		if eviction := rr.compiler.cfg.Eviction; eviction.Policy == EvictProbabilistic {
			samplerConfig := SamplerConfig{Type: Probabilistic, SamplingPercentage: &eviction.SamplingPercentage}
			set.eviction = newBuiltInRule(decision.EvictionRule, samplerConfig, set.budget)
		}
	}
	set.configureBudget(rr.clock())
}

func (s *ruleSet) isUnused() bool { return s.pendingTraces.Load() == 0 }

// assignRanks sets the budget priority of the samplers that pending traces still use, relative to the current rules.
// At its old index, a replaced catch-all could be served before a rule that has moved down.
func (s *ruleSet) assignRanks(current *ruleSet) {
	rank := 0
	for _, r := range s.rules {
		if same := current.findByName(r.Name); same != nil {
			rank = same.index
		} else if r.isCatchAll() {
			rank = len(current.rules)
		}
		r.sampler.SetRank(rank)
		rank++
	}
}
