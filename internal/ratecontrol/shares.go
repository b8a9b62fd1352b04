package ratecontrol

import (
	"cmp"
	"math"
	"strings"
	"time"
)

const (
	// MaxShares is the number of share_by values that have a share of their own. All other values have one between them.
	MaxShares = 1000
	// maxClasses bounds the memory and CPU of shares × fingerprints. Beyond it, new fingerprints count as untracked.
	maxClasses = 8192
)

// share is the traffic that has one value of share_by.
type share struct {
	value string
	hash  uint64
	// isOverflow marks the share of all values that have none of their own.
	isOverflow bool
	usage      meter
	// demand is the sum of its classes' estimates.
	demand Rate
	// planned is the level for the estimated demand.
	planned waterLevel
	// claims is the input of shareTable.allocate, and level its result.
	claims []claim
	level  waterLevel
}

// class estimates the traffic of one share and fingerprint whose probabilities are within a factor of 2. The level at
// which a trace is kept for certain depends on that probability, so a wider class would misstate the cost.
type class struct {
	hash     uint64
	share    *share
	key      *key
	lastSeen time.Time
	// recent decays with the estimator's history.
	recent traffic
}

func (s *share) getHash() uint64 { return s.hash }
func (c *class) getHash() uint64 { return c.hash }

// shareWeights has the weights that are configured, by the hash of the value.
type shareWeights map[uint64]float64

func newShareWeights(byValue map[string]float64) shareWeights {
	weights := shareWeights{}
	for value, weight := range byValue {
		weights[Hash(value)] = clampMagnitude(weight)
	}
	return weights
}

func (w shareWeights) get(hash uint64) float64 { return cmp.Or(w[hash], 1) }

// shareTable holds a controller's estimates. Without share_by, all traffic is in the overflow share.
type shareTable struct {
	enabled bool
	weights shareWeights
	// unweightedCount is the number of shares that have no entry in weights. The others always have room in the table.
	unweightedCount int
	// overflowKey replaces the fingerprints beyond maxClasses.
	overflowKey *key
	// shares starts with the overflow share, which has no index entry.
	shares  table[*share]
	classes table[*class]
	timer   sweepTimer
	// remoteDemand is the demand of the other members of a fleet, by share hash.
	remoteDemand map[uint64]Rate
	// claimants has the shares with claims for the next allocation. shareClaims is a reusable buffer.
	claimants   []*share
	shareClaims []claim
}

func newShareTable(enabled bool, weights shareWeights, overflowKey *key) shareTable {
	overflow := &share{isOverflow: true, planned: unlimited}
	return shareTable{
		enabled:     enabled,
		weights:     weights,
		overflowKey: overflowKey,
		shares:      table[*share]{entries: []*share{overflow}},
	}
}

func (t *shareTable) isFull() bool { return t.unweightedCount+len(t.weights) >= MaxShares }

// classify sets the class of each load.
func (t *shareTable) classify(now time.Time, loads []load) {
	if t.timer.advance(now) > 0 {
		t.removeIdle(now)
	}
	for i := range loads {
		l := &loads[i]
		l.class = t.findClass(t.findShare(l.shareValue), l.key, min(l.probability, l.upstream))
		l.class.lastSeen = now
	}
}

func (t *shareTable) findShare(value string) *share {
	if !t.enabled {
		return t.shares.entries[0]
	}
	hash := Hash(value)
	if s := t.shares.byHash[hash]; s != nil {
		return s
	}
	if t.weights[hash] == 0 {
		if t.isFull() {
			return t.shares.entries[0]
		}
		t.unweightedCount++
	}
	s := &share{value: strings.Clone(value), hash: hash, planned: unlimited}
	t.shares.insert(s)
	return s
}

func (t *shareTable) findClass(s *share, k *key, probability Probability) *class {
	_, exponent := math.Frexp(float64(probability))
	// The multiplication keeps a share and a fingerprint with the same text from canceling.
	hash := (3*s.hash ^ k.hash) + uint64(exponent)
	c := t.classes.byHash[hash]
	if c == nil {
		if t.enabled && len(t.classes.entries) >= maxClasses && k != t.overflowKey {
			return t.findClass(s, t.overflowKey, probability)
		}
		c = &class{hash: hash, share: s}
		t.classes.insert(c)
	}
	c.key = k // The fingerprint may have expired and returned.
	return c
}

// removeIdle removes the idle classes, and the shares that have none left.
func (t *shareTable) removeIdle(now time.Time) {
	timeout := 2 * maxInterval // Periodic jobs keep their estimates.
	if t.isFull() || len(t.classes.entries) >= maxClasses {
		timeout = 2 * averagingTime
	}
	t.classes.removeIf(func(c *class) bool { return secondsBetween(c.lastSeen, now) > timeout })
	isActive := map[*share]bool{t.shares.entries[0]: true}
	for _, c := range t.classes.entries {
		isActive[c.share] = true
	}
	t.shares.removeIf(func(s *share) bool {
		if !isActive[s] && t.weights[s.hash] == 0 {
			t.unweightedCount--
		}
		return !isActive[s]
	})
}

// updateDemands sets the shares' demands from estimates that cover history, and returns their sum.
func (t *shareTable) updateDemands(history seconds) (total Rate) {
	for _, s := range t.shares.entries {
		s.demand = 0
	}
	for _, c := range t.classes.entries {
		demand := c.recent.demand.per(history)
		c.share.demand += demand
		total += demand
	}
	return total
}

// plan sets the planned level of every share, so that the estimated traffic costs capacity.
func (t *shareTable) plan(capacity Rate, history seconds) {
	t.shares.entries[0].level = unlimited // Only the overflow share can be without classes.
	for _, c := range t.classes.entries {
		t.addClaim(c, c.recent)
	}
	t.allocate(capacity.over(history), history)
	for _, s := range t.shares.entries {
		s.planned = s.level
	}
}

// lowerToCost allocates cost to loads, which stand for the traffic of duration, and lowers their probabilities to match.
func (t *shareTable) lowerToCost(loads []load, cost Volume, duration seconds) {
	for i := range loads {
		t.addClaim(loads[i].class, loads[i].measure())
	}
	t.allocate(cost, duration)
	for i := range loads {
		loads[i].probability = loads[i].probabilityAt(loads[i].class.share.level)
	}
}

func (t *shareTable) addClaim(c *class, claimed traffic) {
	if len(c.share.claims) == 0 {
		t.claimants = append(t.claimants, c.share)
	}
	weight := float64(claimed.original) * c.key.weight
	c.share.claims = append(c.share.claims, claim{demand: claimed.demand, floor: claimed.floor, weight: weight})
}

// allocate divides capacity among the shares with claims, and each one's part among its claims, by hierarchical
// water-filling. It consumes the claims, which stand for the traffic of duration.
func (t *shareTable) allocate(capacity Volume, duration seconds) {
	t.shareClaims = t.shareClaims[:0]
	for _, s := range t.claimants {
		t.shareClaims = append(t.shareClaims, t.computeShareClaim(s, duration))
	}
	level := waterFill(t.shareClaims, capacity)
	for _, s := range t.claimants {
		s.level = waterFill(s.claims, level.grant(t.computeShareClaim(s, duration)))
		s.claims = s.claims[:0]
	}
	t.claimants = t.claimants[:0]
}

// computeShareClaim weighs a share's claims by their fraction of its fleet-wide demand, so that the weights hold for the fleet.
func (t *shareTable) computeShareClaim(s *share, duration seconds) claim {
	demand := sumDemands(s.claims)
	fleetDemand := cmp.Or(s.demand, demand.per(duration)) + t.remoteDemand[s.hash]
	return claim{demand: demand, weight: t.weights.get(s.hash) * float64(demand) / float64(clampMagnitude(fleetDemand))}
}
