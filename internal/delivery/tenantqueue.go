package delivery

import (
	"container/list"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

type requestTimers map[*time.Timer]request

// tenantQueue is the delivery state of one tenant. Queue.mu guards it.
type tenantQueue struct {
	id      tenant.ID
	waiting fifo
	// delayed has the requests that wait for their backoff, and held those that wait for credentials.
	delayed, held requestTimers
	inFlight      map[*attempt]struct{}
	inFlightCost  int
	idleSince     time.Time

	tenantState
	// failingSince is zero unless records are being retried.
	failingSince time.Time
	lastFailure  result
	wakeTimer    *time.Timer

	// These fields belong to the scheduler.
	deficit time.Duration
	ring    *list.List
	element *list.Element
}

// attempt is one export of a request.
type attempt struct {
	queue   *tenantQueue
	request request
	// oversized bisects the request without an export.
	oversized bool

	// These fields are the queue's state at startedAt.
	startedAt, lastSuccess time.Time
	health                 tenant.Health
	class                  schedulingClass
	concurrency            int
}

func newTenantQueue(id tenant.ID) *tenantQueue {
	return &tenantQueue{
		id:          id,
		delayed:     requestTimers{},
		held:        requestTimers{},
		inFlight:    map[*attempt]struct{}{},
		tenantState: tenantState{concurrency: concurrencyLimit{limit: initialConcurrency}},
	}
}

// hasWork ignores requests that wait for credentials.
func (t *tenantQueue) hasWork() bool {
	return !t.waiting.isEmpty() || len(t.inFlight)+len(t.delayed) > 0
}

// computePause returns the time until the next export is allowed.
func (t *tenantQueue) computePause(now time.Time) time.Duration {
	return max(t.breaker.probeAt.Sub(now), t.throttledUntil.Sub(now))
}

func (t *tenantQueue) canExport(now time.Time) bool {
	limit := int(t.concurrency.limit)
	if t.breaker.isOpen() {
		limit = 1
	}
	return !t.waiting.isEmpty() && len(t.inFlight) < limit && t.computePause(now) <= 0
}

// needsSmallProbe reports whether the next request is a probe whose failure costs a backoff interval. Merging would make it more
// likely to have an invalid record. Under a rate limit, a small request would waste a call.
func (t *tenantQueue) needsSmallProbe() bool {
	return t.breaker.isBackingOff() && t.lastFailure.kind != resultThrottled
}

func (t *tenantQueue) startAttempt(now time.Time) *attempt {
	maxSize := t.sizeLimit.get(now)
	maxMergedSize := maxSize
	if t.needsSmallProbe() {
		maxMergedSize = 0
	}
	r := t.waiting.pop(maxMergedSize)
	a := &attempt{queue: t, request: r, startedAt: now, lastSuccess: t.lastSuccess, health: t.breaker.health, class: classifyTenant(t)}
	t.inFlight[a] = struct{}{}
	a.concurrency = len(t.inFlight)
	a.oversized = r.recordCount > 1 && maxSize < maxRequestSize && r.size > maxSize
	return a
}
