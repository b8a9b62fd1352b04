package delivery

import (
	"container/list"
	"slices"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

const (
	// quantum is the export time that a tenant gains in each round.
	quantum = time.Second
	// thresholdFactor is how many times the free capacity a tenant may use: at most 87.5% of the total.
	thresholdFactor = 7
	// probeInterval and probeBurst limit the rate of failing probes in each schedulingClass, however many tenants have an open breaker.
	probeInterval = 100 * time.Millisecond
	probeBurst    = 64
)

// schedulingClass partitions the tenants, as a bulkhead. Each class has its own ring and its own limit on probes, so that
// tenants that never recover do not delay the probes of tenants that were healthy before an outage.
type schedulingClass uint8

const (
	classUnverified schedulingClass = iota
	classHealthy
	// classTransientFailure has an open breaker, an earlier successful export, and no resultDenied since that export.
	classTransientFailure
	// classPersistentFailure has every other tenant with an open breaker.
	classPersistentFailure
	classCount
)

func classifyTenant(t *tenantQueue) schedulingClass {
	switch {
	case t.breaker.health == tenant.Unverified:
		return classUnverified
	case t.breaker.health == tenant.Healthy:
		return classHealthy
	case t.lastSuccess.After(t.lastDenial):
		return classTransientFailure
	default:
		return classPersistentFailure
	}
}

// scheduler shares the export capacity among tenants by deficit round robin. A tenant is charged the duration
// of its exports. Tenants that are not healthy use at most half of the capacity together.
//
// One capacity, in bytes, enforces both limits: an export costs its size, and at least minCost.
type scheduler struct {
	capacity, minCost   int
	used, unhealthyUsed int
	// rings have the tenants that can export, indexed by schedulingClass.
	rings     [classCount]list.List
	ringIndex int
	// nextProbeAt is the state of each class's token bucket (GCRA) for probes. It stays zero for a class without probes.
	nextProbeAt [classCount]time.Time
}

func newScheduler(maxRequests, maxBytes int) *scheduler {
	minCost := max(maxBytes/maxRequests, 1)
	return &scheduler{capacity: minCost * maxRequests, minCost: minCost}
}

// isEligible is false only if the tenant has no request, a pause that will end, or an export that will end.
func (s *scheduler) isEligible(t *tenantQueue, now time.Time) bool {
	return t.canExport(now) && (len(t.inFlight) == 0 || t.inFlightCost < thresholdFactor*(s.capacity-s.used))
}

// update puts an eligible tenant in the ring for its class, and any other in none.
func (s *scheduler) update(t *tenantQueue, now time.Time) {
	var ring *list.List
	if s.isEligible(t, now) {
		ring = &s.rings[classifyTenant(t)]
	}
	if ring == t.ring {
		return
	}
	if t.ring != nil {
		t.ring.Remove(t.element)
	}
	t.ring = ring
	if ring != nil {
		t.element = ring.PushBack(t)
	}
}

// selectTenant returns the tenant that exports next, or nil.
func (s *scheduler) selectTenant(now time.Time) *tenantQueue {
	for range s.rings {
		s.ringIndex = (s.ringIndex + 1) % len(s.rings)
		ring := &s.rings[s.ringIndex]
		for ring.Len() > 0 && s.hasCapacity(schedulingClass(s.ringIndex), now) {
			t := ring.Front().Value.(*tenantQueue)
			ring.MoveToBack(t.element)
			t.deficit = min(t.deficit+quantum, 0)
			s.update(t, now)
			if t.ring == ring && t.deficit == 0 {
				return t
			}
		}
	}
	return nil
}

func (s *scheduler) hasCapacity(class schedulingClass, now time.Time) bool {
	if s.used+s.minCost > s.capacity || s.nextProbeAt[class].After(now) {
		return false
	}
	return class == classHealthy || 2*s.unhealthyUsed < s.capacity
}

// isLimitingProbes reports whether the token bucket of any class is empty.
func (s *scheduler) isLimitingProbes(now time.Time) bool {
	return slices.ContainsFunc(s.nextProbeAt[:], now.Before)
}

func (s *scheduler) acquire(a *attempt) {
	s.addCost(a, max(a.request.size, s.minCost))
	if a.health != tenant.Failing {
		return
	}
	bucketFull := a.startedAt.Add(-probeBurst * probeInterval)
	s.nextProbeAt[a.class] = selectLaterTime(s.nextProbeAt[a.class], bucketFull).Add(probeInterval)
}

func (s *scheduler) release(a *attempt, now time.Time) {
	s.addCost(a, -max(a.request.size, s.minCost))
	a.queue.deficit -= now.Sub(a.startedAt)
	if a.health == tenant.Failing && !a.queue.breaker.isOpen() {
		// Two tokens for each success double the probe rate in each round trip after an outage.
		s.nextProbeAt[a.class] = s.nextProbeAt[a.class].Add(-2 * probeInterval)
	}
}

func (s *scheduler) addCost(a *attempt, cost int) {
	s.used += cost
	a.queue.inFlightCost += cost
	if a.health != tenant.Healthy {
		s.unhealthyUsed += cost
	}
}
