package spanmetrics

import (
	"iter"
	"maps"
	"slices"
	"time"
)

const (
	// exemplarRetention is how long the exemplar of a cumulative series is exported again. The prometheus exporter
	// exposes only the latest flush, which a scrape would miss if flushes are more frequent than scrapes.
	exemplarRetention = 2 * time.Minute
	// maxRetainedResources is the number of resources above which idle ones expire, like the connector's cache size.
	maxRetainedResources = 1000
)

// expiryPolicy determines when a store removes resources and series that get no spans.
type expiryPolicy struct {
	// configured is metrics_expiration.
	configured time.Duration
	// idleTimeout applies to delta series, and to cumulative ones under memory pressure or while their exports fail.
	idleTimeout time.Duration
}

// collectRequests yields the metrics of o at the time now. It locks the store for one series at a time, so that intake
// does not wait for a whole request. It must not run concurrently with itself or with removeExpired for the same owner.
func (s *store) collectRequests(o *owner, now time.Time, isFinal bool) iter.Seq[*request] {
	return func(yield func(*request) bool) {
		q := newRequest(s.schema, now)
		for _, r := range s.listResources(o) {
			s.mu.Lock()
			entries := r.listSeries()
			s.mu.Unlock()
			for _, entry := range entries {
				s.collectSeries(q, r, entry, isFinal)
				if !q.isFull() {
					continue
				}
				if !yield(q) {
					return
				}
				q = newRequest(s.schema, now)
			}
		}
		if q.size > 0 {
			yield(q)
		}
	}
}

func (s *store) listResources(o *owner) []*resource {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(o.resources))
}

func (s *store) collectSeries(q *request, r *resource, entry *series, isFinal bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case entry.start.After(q.time): // The series was added during this flush.
	case s.isDelta():
		// A kept span is delivered after the interval that counted it, so an exemplar may need a data point of its own.
		if entry.count > 0 || len(entry.exemplars) > 0 {
			q.addSeries(r, entry, entry.count)
			entry.startInterval(q.time)
			r.deactivateSeries(entry)
		}
	case entry.wasCollected || isFinal:
		q.addSeries(r, entry, entry.count)
	default:
		// As in the connector, a counter starts at 0, so that PromQL's rate includes its first increment.
		q.addSeries(r, entry, 0)
		entry.wasCollected = true
	}
}

// markExported records that the next consumer has accepted q.
func (s *store) markExported(q *request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, exported := range q.counts {
		exported.series.exportedCount = exported.count
		exported.series.removeExemplarsBefore(q.time.Add(-exemplarRetention))
	}
}

// removeExpired removes the expired resources and series of o. A resource with counts that are not exported yet is
// retained for maxRetryTime, and lostCount is the number of spans in those that are removed.
func (s *store) removeExpired(o *owner, policy expiryPolicy, now time.Time) (lostCount uint64) {
	for _, r := range s.listResources(o) {
		s.mu.Lock()
		if s.isDelta() {
			s.removeIdleSeries(r, policy.idleTimeout, now)
		}
		if idleTime := now.Sub(r.lastSeen); s.isExpired(o, policy, idleTime) {
			if unexportedCount := r.countUnexported(); unexportedCount == 0 || idleTime >= maxRetryTime {
				lostCount += unexportedCount
				s.removeResource(o, r)
			}
		}
		s.mu.Unlock()
	}
	return lostCount
}

func (s *store) isExpired(o *owner, policy expiryPolicy, idleTime time.Duration) bool {
	// The exports of an owner fail forever once its credential has expired.
	evictsIdle := s.resourceCount > maxRetainedResources || s.usedBytes > s.maxBytes/4 || o.export.lastError != nil
	if s.isDelta() {
		return idleTime >= policy.idleTimeout
	}
	return policy.configured > 0 && idleTime >= policy.configured || evictsIdle && idleTime >= policy.idleTimeout
}

// removeIdleSeries removes the empty delta series that were last exported more than idleTimeout before flushTime. Others are
// retained for their exemplars and their start time. If r has more than its limit, only those of this flush are retained.
func (s *store) removeIdleSeries(r *resource, idleTimeout time.Duration, flushTime time.Time) {
	cutoff := flushTime.Add(-idleTimeout)
	if s.seriesLimit > 0 && len(r.series) > s.seriesLimit {
		cutoff = flushTime
	}
	for _, entry := range r.series {
		isEmpty := entry.count == 0 && len(entry.exemplars) == 0
		if isEmpty && entry.start.Before(cutoff) {
			s.removeSeries(r, entry)
		}
	}
}
