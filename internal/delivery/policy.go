package delivery

import (
	"time"

	"go.opentelemetry.io/collector/config/configretry"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

const (
	// maxDelayedRequests bounds the memory that bisection adds.
	maxDelayedRequests = 16_384
	// rejectionsBeforeDiscard takes about 5 s of backoff, in which a backend that rejects at random is detected.
	rejectionsBeforeDiscard = 4
	// falseRejectionTTL is how long rejections are no evidence after the backend has accepted records that it had rejected.
	falseRejectionTTL = 10 * time.Minute
)

// action is the transition of a request after an attempt.
type action uint8

const (
	// actionRetry enqueues the undelivered records again, if there are any.
	actionRetry action = iota
	// actionBisect replaces the request by its halves.
	actionBisect
	// actionDiscard discards the whole request.
	actionDiscard
	// actionExpire discards the batches whose retries have run out, and enqueues the others again.
	actionExpire
)

// disposition specifies what happens to the undelivered records of an attempt.
type disposition struct {
	action action
	// retry is enqueued after delay.
	retry request
	delay time.Duration

	discarded []*block.ExportBatch
	reason    observe.Loss
}

// policy runs the state machine in the package comment.
type policy struct {
	retry configretry.BackOffConfig
	// lastSuccess is the start of the latest successful export of any tenant.
	lastSuccess time.Time
	credentials credentialEvidence
}

// evaluate applies the result r of the attempt a. It is the only method of policy that changes state.
func (p *policy) evaluate(a *attempt, r result) disposition {
	t := a.queue
	t.recordRetryAfter(r)
	switch {
	case r.kind == resultUndecodable:
		return disposition{action: actionRetry, retry: r.remaining}
	case r.kind == resultAccepted:
		p.lastSuccess = selectLaterTime(p.lastSuccess, r.startedAt)
		t.recordSuccess(a, r)
		p.credentials.recordSuccess(r)
		return disposition{action: actionRetry, retry: r.remaining}
	case !p.retry.Enabled && r.retryable:
		return discardRequest(r.remaining, observe.LossExhausted)
	case !p.retry.Enabled:
		return discardRequest(r.remaining, observe.LossPermanent)
	}
	r.remaining = r.remaining.withFailure(r, a.lastSuccess, p.lastSuccess)
	if r.kind == resultDenied && r.remaining.recordCount > 1 && p.credentials.allowsBisection(r) {
		// The credentials are valid now, so the denials so far are no evidence against the records that bisection can deliver.
		r.remaining.history.permanentFor = 0
	}
	t.recordFailure(a, r, p.retry, p.lastSuccess)
	d := p.selectDisposition(a, r)
	t.recordAction(d.action, r.kind)
	if r.kind == resultDenied {
		p.credentials.recordDenial(r, d.action)
	}
	return d
}

// selectDisposition returns the first transition that applies to the failed request r.remaining.
func (p *policy) selectDisposition(a *attempt, r result) disposition {
	failed := r.remaining
	expiry := p.expireBatches(a.queue, failed, r.endedAt)
	switch {
	case len(expiry.discarded) > 0:
		return expiry
	case r.kind == resultRejected && p.isInvalidRecord(a, failed):
		return discardRequest(failed, observe.LossPermanent)
	case p.shouldBisect(a, r):
		return disposition{action: actionBisect, retry: failed.withBisection(r.kind, a.health == tenant.Healthy)}
	case a.queue.breaker.isOpen(): // The breaker delays the next probe.
		return disposition{action: actionRetry, retry: failed}
	case failed.isQuarantined:
		return disposition{action: actionRetry, retry: failed, delay: failed.history.computeBackoff(p.retry, maxBackoff)}
	default:
		return disposition{action: actionRetry, retry: failed, delay: failed.history.computeBackoff(p.retry, p.retry.MaxInterval)}
	}
}

func discardRequest(r request, reason observe.Loss) disposition {
	return disposition{action: actionDiscard, discarded: r.batches, reason: reason}
}

// expireBatches separates the batches whose retries have run out from the others. Behind an open breaker a
// request is seldom attempted, so the tenant's history applies to it too.
func (p *policy) expireBatches(t *tenantQueue, failed request, now time.Time) disposition {
	reason, minAge, expired := t.breaker.history.findExpiry(p.retry)
	if !expired {
		reason, minAge, expired = failed.history.findExpiry(p.retry)
	}
	var kept, discarded []*block.ExportBatch
	for _, b := range failed.batches {
		if expired && now.Sub(b.EnqueuedAt) >= minAge {
			discarded = append(discarded, b)
		} else {
			kept = append(kept, b)
		}
	}
	return disposition{action: actionExpire, retry: failed.withBatches(kept...), discarded: discarded, reason: reason}
}

// isInvalidRecord reports whether failed is one record that the backend rejects every time, while it accepts others.
func (p *policy) isInvalidRecord(a *attempt, failed request) bool {
	h := failed.history
	if failed.recordCount > 1 || h.rejectionCount < rejectionsBeforeDiscard {
		return false
	}
	siblingAccepted := failed.parent.isolatesRejection()
	// A success before the first rejection is no evidence: the backend may have rejected everything since.
	othersAccepted := !a.lastSuccess.Before(h.firstRejectionAt) && a.startedAt.Sub(a.lastSuccess) < 2*p.retry.MaxInterval
	return (siblingAccepted || othersAccepted) && h.lastAt.Sub(a.queue.lastFalseRejection) > falseRejectionTTL
}

// shouldBisect reports whether a part of the failed request r.remaining may succeed.
func (p *policy) shouldBisect(a *attempt, r result) bool {
	t := a.queue
	failed := r.remaining
	kind := r.kind
	h := failed.history
	switch {
	case failed.recordCount <= 1 || len(t.delayed) >= maxDelayedRequests:
		return false
	case kind == resultDenied && !p.credentials.allowsBisection(r):
		// Invalid credentials would fail every part. The retry tests them with a canary.
		return false
	case h.isSelective && h.lastAt.Sub(h.firstAt) > maxBackoff:
		// Only this request has failed for minutes, so its content is the cause in any state of the breaker.
		return true
	case a.health == tenant.Failing:
		// Probes shrink until one avoids the invalid records and the size limit. Small requests would waste a limit on calls.
		return kind != resultThrottled || t.breaker.hasWaitedForRefill()
	case t.breaker.isOpen() || !t.hasBisectionsLeft():
		return false
	default:
		return kind == resultRejected || failed.isQuarantined
	}
}

func selectLaterTime(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
