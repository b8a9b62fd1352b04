package delivery

import (
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// Reporter receives delivery events, from many goroutines. Errors contain no tenant metadata.
type Reporter interface {
	Delivered(records int)
	Lost(reason observe.Loss, records int, cause error)
	// Retrying reports a failed export whose records will be sent again.
	Retrying(cause error)
	// AwaitingCredentials must not call the Queue.
	AwaitingCredentials()
	// Replaced is called before the added batches are exported. Storage must apply it atomically. It may free the removed batches.
	Replaced(removed, added []*block.ExportBatch)
}

// MergeStatus adds the queue's status to that of other queues.
func (q *Queue) MergeStatus(s *observe.DeliveryStatus) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, t := range q.active {
		s.AwaitsCredentials = s.AwaitsCredentials || len(t.held) > 0
		if !t.failingSince.IsZero() && (s.LastError == nil || t.failingSince.Before(s.FailingSince)) {
			s.LastError = t.lastFailure.err
			s.TimedOut = t.lastFailure.kind == resultTimedOut
			s.FailingSince = t.failingSince
		}
		for a := range t.inFlight {
			if s.OldestExport.IsZero() || a.startedAt.Before(s.OldestExport) {
				s.OldestExport = a.startedAt
			}
		}
	}
}

// GetHealth returns the state of a tenant's circuit breaker.
func (q *Queue) GetHealth(id tenant.ID) tenant.Health {
	id = q.settings.Tenants.ResolveID(id)
	q.mu.Lock()
	defer q.mu.Unlock()
	if t := q.findTenant(id); t != nil {
		return t.breaker.health
	}
	return tenant.Unverified
}

// Records returns the number of undelivered records.
func (q *Queue) Records() int64 { return q.records.Load() }
