package ratecontrol

import "time"

// heartbeatTimeout ends a fleet's correction, since no feedback would show when it is complete. It is three heartbeats.
const heartbeatTimeout seconds = 3

// fleetBudget corrects a budget by the spending of the whole fleet. Each member meets its own part, but the parts are
// estimates. All members see the same sum, so their corrections agree.
type fleetBudget struct {
	// own and peers are the demands, by rank, at updatedAt.
	own       []Demand
	peers     [][]Demand
	updatedAt time.Time

	// spending is an EWMA of the cost up to publishedAt, and unpublished is the cost since.
	spending    Rate
	unpublished Volume
	publishedAt time.Time

	feedback integralController
	output   float64
	// resetAt is the last time at which the fleet needed no correction.
	resetAt time.Time
}

// publishSpending returns the kept rate in Unthrottled, the wire format's only volume field. Version 0.2 also requires each
// rank's demand in Values, by rank.
func (f *fleetBudget) publishSpending(now time.Time, byRank []Demand) Demand {
	// A time constant of one heartbeat keeps the feedback prompt, and spreads an export so that missing a heartbeat matters little.
	if elapsed := secondsBetween(f.publishedAt, now); elapsed > 0 {
		f.spending += (f.unpublished.per(elapsed) - f.spending).times(1 - computeDecay(elapsed, 1))
		f.unpublished = 0
		f.publishedAt = now
	}
	spending := Demand{Unthrottled: float32(f.spending)}
	for rank, demand := range byRank {
		spending.Values = append(spending.Values, KeyDemand{Hash: uint64(rank), Size: demand.Unthrottled})
	}
	return spending
}

func (f *fleetBudget) update(now time.Time, own []Demand, peers [][]Demand, peerSpending []Demand, limit Rate) {
	elapsed := secondsBetween(f.updatedAt, now)
	f.own = own
	f.peers = peers
	f.updatedAt = now
	demand := sumUnthrottled(own)
	for _, demands := range peers {
		demand += sumUnthrottled(demands)
	}
	if len(peerSpending) == 0 || demand <= limit || elapsed > heartbeatTimeout {
		f.feedback.balance = 0
		f.output = 1
		f.resetAt = now
		return
	}
	spending := f.spending + sumUnthrottled(peerSpending)
	f.feedback.balance += (limit - spending).over(elapsed)
	if secondsBetween(f.resetAt, now) < averagingTime {
		f.feedback.discardCredit() // While the demands converge, a shortfall is no bias of the parts.
	}
	f.output = f.feedback.update(limit, exportInterval)
}

// correction returns the factor for the budget's limit.
func (f *fleetBudget) correction(now time.Time) float64 {
	if secondsBetween(f.updatedAt, now) > heartbeatTimeout {
		return 1
	}
	return f.output
}
