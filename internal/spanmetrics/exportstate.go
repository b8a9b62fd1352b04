package spanmetrics

import (
	"maps"
	"slices"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// exportState is the state of an owner's exports. The store's mutex guards it.
type exportState struct {
	// semaphore has capacity 1, and is held during an export. It is used without the store's mutex.
	semaphore chan struct{}
	// retry is a request of delta metrics whose export failed. Later spans accumulate in the store until it succeeds.
	retry *request
	// lastError is nil if the latest flush succeeded.
	lastError    error
	failingSince time.Time
}

// acquireIdleOwners acquires the semaphore of each owner that has no export in progress, and returns those owners.
func (s *store) acquireIdleOwners() (idleOwners []*owner) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.overflows.removeExpired(time.Now())
	for _, o := range s.owners {
		select {
		case o.export.semaphore <- struct{}{}:
			idleOwners = append(idleOwners, o)
		default:
		}
	}
	return idleOwners
}

func (s *store) listOwners() []*owner {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.owners))
}

func (s *store) recordResult(o *owner, err error, startedAt time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if o.export.lastError == nil {
		o.export.failingSince = startedAt
	}
	o.export.lastError = err
}

// releaseOwner releases the semaphore of o, and removes o if it has nothing more to export.
func (s *store) releaseOwner(o *owner) {
	s.mu.Lock()
	defer s.mu.Unlock()
	<-o.export.semaphore
	if len(o.resources) == 0 && o.export.retry == nil {
		delete(s.owners, o.key)
	}
}

// swapRetry sets the request to retry, and accounts for its memory.
func (s *store) swapRetry(o *owner, retry *request) (previous *request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous = o.export.retry
	o.export.retry = retry
	if previous != nil {
		s.usedBytes -= previous.size
	}
	if retry != nil {
		s.usedBytes += retry.size
	}
	return previous
}

func (s *store) getClient(o *owner) tenant.Tenant {
	s.mu.Lock()
	defer s.mu.Unlock()
	return o.client
}

func (s *store) countUnexported() (spanCount uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.owners {
		if o.export.retry != nil {
			spanCount += o.export.retry.spanCount
		}
		for _, r := range o.resources {
			spanCount += r.countUnexported()
		}
	}
	return spanCount
}

// updateStatus adds the overflows and the longest-lasting export failure to status.
func (s *store) updateStatus(status *observe.SpanMetrics) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.overflows.removeExpired(time.Now())
	if len(status.Overflows) == 0 {
		status.Overflows = s.overflows.listEntries()
	}
	for _, o := range s.owners {
		if o.export.lastError != nil && (status.LastError == nil || o.export.failingSince.Before(status.FailingSince)) {
			status.LastError = o.export.lastError
			status.FailingSince = o.export.failingSince
		}
	}
}
