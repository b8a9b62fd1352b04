package adaptivetailsamplingprocessor

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/fleet"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol"
)

// Demands and Share implement fleet.DemandExchange.
func (rr *ruleRegistry) Demands(now time.Time) map[fleet.RuleKey]ratecontrol.Demand {
	set := rr.current()
	demands := map[fleet.RuleKey]ratecontrol.Demand{}
	for _, r := range set.rules {
		demands[r.computeFleetKey()] = r.sampler.Demand(now)
	}
	for _, limit := range set.budget.listLimits() {
		byRank, spending := limit.Demands(now)
		demands[set.budget.computeFleetKey(limit, spendingRank)] = spending
		for rank, demand := range byRank {
			demands[set.budget.computeFleetKey(limit, rank)] = demand
		}
	}
	return demands
}

func (rr *ruleRegistry) Share(now time.Time, getPeerDemands func(fleet.RuleKey) []ratecontrol.Demand) {
	set := rr.current()
	for _, r := range set.rules {
		r.sampler.SetPeers(now, getPeerDemands(r.computeFleetKey()))
	}
	for _, limit := range set.budget.listLimits() {
		getDemandsOfRank := func(rank int) []ratecontrol.Demand { return getPeerDemands(set.budget.computeFleetKey(limit, rank)) }
		limit.SetPeers(now, getDemandsOfRank, getDemandsOfRank(spendingRank))
	}
}

// spendingRank is not the index of any rule. Its key holds what a member has spent of the budget.
const spendingRank = -1

// computeFleetKey is equal for rules at the same index under the same kind of limit in the same unit, so that
// members continue to share the budget while new values or new rules are rolled out.
func (b *budget) computeFleetKey(limit *ratecontrol.Budget, rank int) fleet.RuleKey {
	text := fmt.Sprint(decision.ReservedPrefix, b.unit, rank)
	if limit == b.period {
		text += "period"
	}
	return fleet.RuleKey(xxhash.Sum64String(text))
}

// computeFleetKey is equal for rules with the same name and sampler settings.
func (r *rule) computeFleetKey() fleet.RuleKey {
	settings, _ := json.Marshal(r.Sampler) // Valid settings hold no NaN or infinity.
	return fleet.RuleKey(xxhash.Sum64String(r.Name + string(settings)))
}
