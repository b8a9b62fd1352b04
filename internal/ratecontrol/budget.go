package ratecontrol

import (
	"slices"
	"sync"
	"time"
)

const (
	// reserveFraction is the fraction of a budget that each rule may keep whatever earlier rules demand.
	reserveFraction = 0.01
	// maxReservedFraction bounds the sum of those reserves, so that priority still holds with many rules.
	maxReservedFraction = 0.2
)

// Budget is one limit for several samplers, which it serves in the order of their ranks. It is safe for concurrent use.
//
// Each sampler has a controller for the budget. Under a throughput, its limit covers the ranks up to its own, and what earlier ranks spend
// is taken from it. So the last controller holds the total, and an earlier one is never cut for a later one.
type Budget struct {
	unit Unit
	// next, if set, is a second budget that applies to what this one keeps. They have the same mu.
	next *Budget

	// mu guards the fields below and every sampler of the budget.
	mu *sync.Mutex
	// total is for the whole fleet. With a period it is the mean rate.
	total Rate
	// period is nil for a throughput.
	period *periodPlanner
	// memberCount is the number of Collectors that exchange no demands.
	memberCount int
	// accounts is sorted by rank.
	accounts  []*account
	dividedAt time.Time
	fleet     fleetBudget
}

// account is one sampler's use of a budget.
type account struct {
	budget     *Budget
	controller *controller
	rank       int
}

// NewBudget returns a budget of total, which is positive.
func NewBudget(total Rate, unit Unit) *Budget {
	return &Budget{unit: unit, mu: &sync.Mutex{}, total: clampMagnitude(total), memberCount: 1}
}

// SetThroughput changes the total of a budget without a period.
func (b *Budget) SetThroughput(total Rate) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total = clampMagnitude(total)
	b.dividedAt = time.Time{}
}

// SetMemberCount divides the budget equally among count Collectors that exchange no demands.
func (b *Budget) SetMemberCount(count int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if count != b.memberCount {
		b.memberCount = count
		b.dividedAt = time.Time{}
	}
}

// Demands returns what this member publishes to a fleet: the demand of each rank, and the spending of all ranks.
func (b *Budget) Demands(now time.Time) (byRank []Demand, spending Demand) {
	b.mu.Lock()
	defer b.mu.Unlock()
	byRank = b.collectDemands(now)
	return byRank, b.fleet.publishSpending(now, byRank)
}

// SetPeers sets this member's part from what the other live members have published. It holds until the next call.
func (b *Budget) SetPeers(now time.Time, demandsOfRank func(rank int) []Demand, spending []Demand) {
	b.mu.Lock()
	defer b.mu.Unlock()
	own := b.collectDemands(now)
	var peers [][]Demand
	// Another member may have more rules.
	for rank := 0; rank < len(own) || len(demandsOfRank(rank)) > 0; rank++ {
		peers = append(peers, demandsOfRank(rank))
	}
	b.fleet.update(now, own, peers, spending, b.limit())
	if b.period != nil {
		b.period.view.SetMemberCount(len(spending) + 1)
	}
	b.divide(now)
}

func (b *Budget) limit() Rate { return divideEqually(b.total, b.memberCount) }

// setRank adds the account, or moves it, behind all others of that rank or lower.
func (b *Budget) setRank(a *account, rank int) {
	b.remove(a)
	a.rank = rank
	index, _ := slices.BinarySearchFunc(b.accounts, rank+1, func(other *account, rank int) int { return other.rank - rank })
	b.accounts = slices.Insert(b.accounts, index, a)
	b.dividedAt = time.Time{}
}

func (b *Budget) remove(a *account) {
	b.accounts = slices.DeleteFunc(b.accounts, func(other *account) bool { return other == a })
}

// spend takes an account's cost from all later accounts of a throughput. After its removal, every account is later.
func (b *Budget) spend(a *account, spent *batch, cost Volume) {
	if b.period != nil {
		return
	}
	if spent.backlog.Held == 0 {
		b.fleet.unpublished += cost
	}
	for _, later := range b.accounts[slices.Index(b.accounts, a)+1:] {
		later.controller.preempt(spent, cost)
	}
}

func (b *Budget) collectDemands(now time.Time) (byRank []Demand) {
	for _, a := range b.accounts {
		byRank = append(byRank, make([]Demand, a.rank+1-len(byRank))...)
		demand := a.controller.estimate.shares.publishDemand(now)
		demand.Unthrottled += byRank[a.rank].Unthrottled
		byRank[a.rank] = demand
	}
	return byRank
}

// refresh divides the budget again if the last division is a second old.
func (b *Budget) refresh(now time.Time) {
	if secondsBetween(b.dividedAt, now) >= 1 {
		b.divide(now)
	}
}

// rankDemands has the recent demands by rank. The lists have the same length, which covers every account and rule.
type rankDemands struct {
	own   []Demand
	peers [][]Demand
}

func (b *Budget) gatherDemands(now time.Time) rankDemands {
	// A fleet's demands are those of the last heartbeat, so that the parts stay as they are while the store is down.
	own := b.fleet.own
	peers := b.fleet.peers
	if b.fleet.updatedAt.IsZero() {
		own = b.collectDemands(now)
	}
	rankCount := max(len(own), len(peers))
	if len(b.accounts) > 0 {
		rankCount = max(rankCount, b.accounts[len(b.accounts)-1].rank+1)
	}
	if b.period != nil {
		rankCount = max(rankCount, len(b.period.RuleNames))
	}
	return rankDemands{
		own:   slices.Concat(own, make([]Demand, rankCount-len(own))),
		peers: slices.Concat(peers, make([][]Demand, rankCount-len(peers))),
	}
}

// sumByRank returns the sum of each rank's demands, multiplied by factor.
func (d rankDemands) sumByRank(factor int) []Rate {
	sums := make([]Rate, len(d.own))
	for rank := range sums {
		sums[rank] = (Rate(d.own[rank].Unthrottled) + sumUnthrottled(d.peers[rank])) * Rate(factor)
	}
	return sums
}

// computeReserve returns the part of capacity that each demand may use whatever the earlier ones are.
func computeReserve(demands []Rate, capacity Rate) Rate {
	activeCount := 0
	for _, demand := range demands {
		if demand > 0 {
			activeCount++
		}
	}
	return capacity.times(min(reserveFraction, maxReservedFraction/float64(activeCount)))
}

// GrantByPriority returns what steady demands, in the order of their ranks, keep under a budget of capacity.
func GrantByPriority(demands []Rate, capacity Rate) []Rate {
	granted := allocateByPriority(demands, capacity, computeReserve(demands, capacity))
	for rank, demand := range demands {
		granted[rank] = min(granted[rank], demand)
	}
	return granted
}

// divide sets the limit of every account.
func (b *Budget) divide(now time.Time) {
	b.dividedAt = now
	if b.period != nil {
		b.dividePeriod(now, b.gatherDemands(now))
	} else {
		b.divideThroughput(now, b.gatherDemands(now))
	}
}

func (b *Budget) divideThroughput(now time.Time, demands rankDemands) {
	sums := demands.sumByRank(1)
	reserve := computeReserve(sums, b.limit())
	available := allocateByPriority(sums, b.limit().times(b.fleet.correction(now)), reserve)

	var earlier Rate
	accounts := b.accounts
	for rank, own := range demands.own {
		peers := demands.peers[rank]
		var part Rate
		for ; len(accounts) > 0 && accounts[0].rank == rank; accounts = accounts[1:] {
			c := accounts[0].controller
			part = limitPart(available[rank], own, peers, c.estimate.shares.weights)
			c.total.store(b.total)
			c.setFleetLimit(now, earlier+part, peers)
			c.reserve = limitPart(reserve, own, peers, c.estimate.shares.weights)
		}
		earlier += min(part, Rate(own.Unthrottled))
	}
}
