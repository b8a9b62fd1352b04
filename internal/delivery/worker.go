package delivery

import (
	"context"
	"slices"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// runAttempt exports a request on its own goroutine, and applies the disposition.
func (q *Queue) runAttempt(ctx context.Context, a *attempt) {
	d := disposition{action: actionBisect, retry: a.request}
	if !a.oversized {
		r := q.exportAttempt(ctx, a)
		if r.err != nil && ctx.Err() != nil {
			return // The queue has stopped, and the request counts as undelivered.
		}
		q.mu.Lock()
		d = q.policy.evaluate(a, r)
		q.mu.Unlock()
		q.reportResult(a, r, d)
	}
	var retries []request
	if d.action == actionBisect {
		var err error
		retries, err = d.retry.bisect()
		if err != nil {
			q.reporter.Lost(observe.LossUndecodable, d.retry.recordCount, err)
		}
	} else if d.retry.recordCount > 0 {
		retries = []request{d.retry}
	}
	q.replaceBatches(a.request, retries)
	q.completeAttempt(a, d, retries)
}

func (q *Queue) exportAttempt(ctx context.Context, a *attempt) (r result) {
	client, _ := q.settings.Tenants.ResolveCredentials(a.request.tenant())
	if a.request.needsCanary() {
		r = exportCanary(ctx, q.exporter, a.request, client)
	} else {
		r = q.exporter.export(ctx, a.request, client)
	}
	r.startedAt = a.startedAt
	r.endedAt = time.Now()
	r.credentials = computeCredentialKey(a.queue.id, q.settings.Tenants.EncodeCredentials(client))
	return r
}

func (q *Queue) reportResult(a *attempt, r result, d disposition) {
	finished := max(a.request.recordCount-r.remaining.recordCount, 0)
	if r.kind == resultUndecodable {
		q.reporter.Lost(observe.LossUndecodable, finished, r.err)
		return
	}
	q.reporter.Delivered(finished)
	if len(d.discarded) > 0 {
		q.reporter.Lost(d.reason, request{}.withBatches(d.discarded...).recordCount, r.err)
	}
	if r.kind != resultAccepted && d.retry.recordCount > 0 {
		q.reporter.Retrying(r.err)
	}
}

// replaceBatches reports the difference between the batches of an attempt and those of its retries.
func (q *Queue) replaceBatches(attempted request, retries []request) {
	unchanged := map[*block.ExportBatch]bool{}
	for _, b := range attempted.batches {
		unchanged[b] = false
	}
	var added []*block.ExportBatch
	for _, retry := range retries {
		for _, b := range retry.batches {
			if _, known := unchanged[b]; !known {
				added = append(added, b)
			}
			unchanged[b] = true
		}
	}
	removed := slices.DeleteFunc(slices.Clone(attempted.batches), func(b *block.ExportBatch) bool { return unchanged[b] })
	if len(removed) > 0 {
		q.reporter.Replaced(removed, added)
		q.accountBatches(added, 1)
		q.accountBatches(removed, -1)
	}
}

func (q *Queue) completeAttempt(a *attempt, d disposition, retries []request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	t := a.queue
	delete(t.inFlight, a)
	q.scheduler.release(a, time.Now())
	for _, r := range retries {
		switch {
		case d.action == actionBisect && (a.oversized || a.request.parent != nil):
			t.waiting.pushFront(r) // Depth-first order finishes one bisection before the next.
		case d.delay > 0:
			q.delayRequest(t, t.delayed, r, d.delay)
		default:
			t.waiting.pushBack(r)
		}
	}
	q.updateTenant(t)
	q.startAttempts()
	select {
	case q.progress <- struct{}{}:
	default:
	}
}
