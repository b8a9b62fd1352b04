package delivery

import (
	"cmp"
	"time"

	"go.opentelemetry.io/collector/config/configretry"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// maxBisectionsPerSuccess bounds the calls that bisection adds while a backend fails every request.
const maxBisectionsPerSuccess = 64

// tenantState is what export results have shown about a tenant's backend. The methods in this file are all of its transitions.
type tenantState struct {
	breaker     breaker
	concurrency concurrencyLimit
	sizeLimit   sizeLimit
	// throttledUntil is from Retry-After or RetryInfo.
	throttledUntil time.Time
	// lastSuccess is the start of the latest successful export, and lastDenial that of the latest one with resultDenied.
	lastSuccess, lastDenial time.Time
	// lastFalseRejection is when the backend last accepted a record that it had rejected.
	lastFalseRejection     time.Time
	bisectionsSinceSuccess int
}

func (s *tenantState) hasBisectionsLeft() bool {
	return s.bisectionsSinceSuccess < maxBisectionsPerSuccess
}

func (s *tenantState) recordRetryAfter(r result) {
	s.throttledUntil = selectLaterTime(s.throttledUntil, r.endedAt.Add(r.retryAfter))
}

// recordSuccess closes the breaker, and raises the concurrency limit.
func (t *tenantQueue) recordSuccess(a *attempt, r result) {
	t.breaker.recordSuccess()
	saturated := !t.waiting.isEmpty() && 2*len(t.inFlight) >= int(t.concurrency.limit)
	t.concurrency.recordSuccess(r, a.concurrency, saturated)
	t.lastSuccess = selectLaterTime(t.lastSuccess, r.startedAt)
	t.bisectionsSinceSuccess = 0
	if len(t.delayed) == 0 {
		t.failingSince = time.Time{}
	}
	if r.remaining.recordCount > 0 {
		return // A canary is no evidence about the size or the other records of a.request.
	}
	if a.request.recordCount == 1 && a.request.history.rejectionCount > 0 {
		t.lastFalseRejection = r.endedAt
	}
	t.sizeLimit.recordAccepted(a.request.size)
	if parent := a.request.parent; parent != nil {
		parent.acceptedHalves++
		if parent.acceptedHalves == 2 && parent.tenantWasHealthy { // No record was invalid, so the size caused the failure.
			t.sizeLimit.recordTooLarge(max(parent.size, 2*minEstimatedSizeLimit))
		}
	}
}

// recordFailure counts a failure of the backend against the breaker and the concurrency limit, and lowers the size
// limit if the size may be the cause. The history of r.remaining must already include r.
func (t *tenantQueue) recordFailure(a *attempt, r result, cfg configretry.BackOffConfig, pipelineSuccess time.Time) {
	t.lastFailure = result{kind: r.kind, err: r.err}
	t.failingSince = cmp.Or(t.failingSince, r.startedAt)
	if r.kind == resultDenied {
		t.lastDenial = selectLaterTime(t.lastDenial, r.startedAt)
	}
	if !t.isContentFailure(a, r) {
		t.breaker.recordFailure(r, cfg, pipelineSuccess, t.waiting.countKeys())
		if a.health == tenant.Healthy && r.kind != resultRejected {
			t.concurrency.recordFailure(r)
		}
	}
	mayBeTooLarge := r.kind == resultTimedOut || r.kind == resultThrottled && t.breaker.hasWaitedForRefill()
	switch {
	case mayBeTooLarge && r.remaining.history.isSelective:
		t.sizeLimit.recordTooLarge(r.remaining.size)
	case r.kind == resultTimedOut:
		t.sizeLimit.recordTimeout(r.remaining.size)
	}
}

// isContentFailure reports whether the records are a more likely cause of a failure than the backend.
func (t *tenantQueue) isContentFailure(a *attempt, r result) bool {
	if a.health != tenant.Healthy || r.kind == resultThrottled {
		return false
	}
	// During a bisection, other requests probably have invalid records too, and the next success is a few calls away.
	isBisecting := t.waiting.hasQuarantined() && t.hasBisectionsLeft()
	return r.remaining.isQuarantined || isBisecting
}

// recordAction takes the action that was selected after a failure of the given kind.
func (s *tenantState) recordAction(selected action, kind resultKind) {
	switch selected {
	case actionExpire:
		s.breaker.allowProbe() // The requests behind this one have probably expired too.
	case actionBisect:
		s.bisectionsSinceSuccess++
		if kind == resultRejected && s.hasBisectionsLeft() {
			s.breaker.allowProbe() // The backend responds, so waiting would only delay the valid records.
		}
	}
}

// cancelPauses allows an export at once, and leaves the health unchanged.
func (s *tenantState) cancelPauses() {
	s.breaker.resetBackoff()
	s.throttledUntil = time.Time{}
}
