package ratecontrol

import "time"

const (
	// minPartFraction is the fraction of an equal part that every member gets, so that an idle one can keep some new traffic.
	minPartFraction = 0.02
	// partHeadroom multiplies the part of a member that is to keep all its traffic. Held to its mean, it would be cut
	// whenever it is above that.
	partHeadroom = 1.25
)

// SetMemberCount divides the rule's throughputs equally among count Collectors that exchange no demands.
func (s *Sampler) SetMemberCount(now time.Time, count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if count == s.memberCount {
		return
	}
	s.memberCount = count
	for _, c := range []*controller{s.minimum, s.ceiling} {
		if c != nil {
			c.setLimit(now, divideEqually(c.total.load(), count))
		}
	}
}

// Demand returns what this member publishes to a fleet.
func (s *Sampler) Demand(now time.Time) Demand {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.published = Demand{}
	if s.ceiling != nil {
		s.published = s.ceiling.estimate.shares.publishDemand(now)
	}
	s.published.Keys = s.keys.publishDemand(now)
	return s.published
}

// SetPeers sets this member's part of the rule's throughputs, from its last Demand and those of the other live members.
// It holds until the next call. A percentage goal needs no division: it holds for the fleet if it holds on each member.
func (s *Sampler) SetPeers(now time.Time, peers []Demand) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys.setPeers(now, peers)
	s.updateKeys(now)
	if c := s.minimum; c != nil {
		c.setFleetLimit(now, goalPart(c.total.load(), s.published, peers), peers)
	}
	if c := s.ceiling; c != nil {
		c.setFleetLimit(now, limitPart(c.total.load(), s.published, peers, c.estimate.shares.weights), peers)
	}
}

func (t *shareTable) publishDemand(now time.Time) (demand Demand) {
	for _, s := range t.shares.entries {
		unthrottled := float32(s.usage.readPerSecond(t.timer.startedAt, now).demand)
		demand.Unthrottled += unthrottled
		if t.enabled && unthrottled > 0 {
			demand.Values = append(demand.Values, KeyDemand{Hash: s.hash, Size: unthrottled})
		}
	}
	return demand
}

// divideEqually returns one member's part of total. The division takes it no lower than 1 per second.
func divideEqually(total Rate, memberCount int) Rate {
	return max(total/Rate(memberCount), min(total, 1))
}

// goalPart returns this member's part of a throughput goal, which fingerprints share by their weights.
func goalPart(goal Rate, own Demand, peers []Demand) Rate {
	return dividePart(goal, own, peers, func(claims []claim, d Demand) []claim {
		for _, k := range d.Keys {
			claims = append(claims, claim{demand: Volume(k.Size), weight: float64(k.Size) * float64(k.Weight) / float64(k.Upstream)})
		}
		return claims
	})
}

// limitPart returns this member's part of a limit, which the values of share_by share by their weights.
func limitPart(limit Rate, own Demand, peers []Demand, weights shareWeights) Rate {
	totals := sumValues(append([]Demand{own}, peers...))
	total := Rate(own.Unthrottled) + sumUnthrottled(peers)
	return dividePart(limit, own, peers, func(claims []claim, d Demand) []claim {
		if len(own.Values) == 0 || len(d.Values) == 0 {
			return append(claims, claim{demand: Volume(d.Unthrottled), weight: divideOrZero(Rate(d.Unthrottled), total)})
		}
		for _, v := range d.Values {
			weight := weights.get(v.Hash) * divideOrZero(Rate(v.Size), totals[v.Hash])
			claims = append(claims, claim{demand: Volume(v.Size), weight: weight})
		}
		return claims
	})
}

// dividePart returns what own is granted when the claims of all members share total, plus an equal part of any remainder.
// Members that see the same demands compute parts that add up to total, apart from headroom that stays unused.
func dividePart(total Rate, own Demand, peers []Demand, appendClaims func([]claim, Demand) []claim) Rate {
	if len(peers) == 0 {
		return total
	}
	ownClaims := appendClaims(nil, own)
	claims := appendClaims(nil, own)
	for _, peer := range peers {
		claims = appendClaims(claims, peer)
	}
	level := waterFill(claims, total.over(1))
	var granted Volume
	for _, c := range ownClaims {
		granted += level.grant(c)
	}
	memberCount := Rate(len(peers) + 1)
	part := Rate(granted) + max(total-Rate(sumDemands(claims)), 0)/memberCount
	if level != unlimited && granted >= sumDemands(ownClaims) {
		part = part.times(partHeadroom)
	}
	return max(part, total.times(minPartFraction)/memberCount)
}

// setFleetLimit sets the limit to this member's part of total. A member without new traces so far has published
// almost no demand, so it takes at least an equal part. Otherwise it would drop nearly all that it recovers from storage.
func (c *controller) setFleetLimit(now time.Time, part Rate, peers []Demand) {
	if !c.hasObservedTraces && len(peers) > 0 {
		part = max(part, c.total.load()/Rate(len(peers)+1))
	}
	c.setLimit(now, part)
	c.estimate.shares.remoteDemand = sumValues(peers)
}

func sumUnthrottled(demands []Demand) (total Rate) {
	for _, d := range demands {
		total += Rate(d.Unthrottled)
	}
	return total
}

func sumValues(demands []Demand) map[uint64]Rate {
	totals := map[uint64]Rate{}
	for _, d := range demands {
		for _, v := range d.Values {
			totals[v.Hash] += Rate(v.Size)
		}
	}
	return totals
}
