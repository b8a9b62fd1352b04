package spanmetrics

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

const (
	// noticeTimeout is how long the status reports an overflow or a loss after its latest occurrence.
	noticeTimeout = 5 * time.Minute
	// maxOverflowServices and maxServiceNameBytes bound an overflowLog.
	maxOverflowServices = 10
	maxServiceNameBytes = 200
)

// overflowLog has the recent overflows, by truncated service name.
type overflowLog map[string]*observe.SeriesOverflow

// recordSpan adds a span to the overflow of a service. A full log replaces the entry with the fewest spans.
func (l overflowLog) recordSpan(serviceName string, isOutOfMemory bool, now time.Time) {
	serviceName = summary.Truncate(serviceName, maxServiceNameBytes)
	entry := l[serviceName]
	if entry == nil {
		if len(l) >= maxOverflowServices {
			delete(l, slices.MaxFunc(slices.Collect(maps.Values(l)), compareOverflows).Service)
		}
		entry = &observe.SeriesOverflow{Service: cloneText(serviceName), Since: now}
		l[entry.Service] = entry
	}
	entry.Spans++
	entry.IsOutOfMemory = isOutOfMemory
	entry.Latest = now
}

func (l overflowLog) removeExpired(now time.Time) {
	maps.DeleteFunc(l, func(_ string, entry *observe.SeriesOverflow) bool { return now.Sub(entry.Latest) > noticeTimeout })
}

// listEntries returns copies of the entries, the largest first.
func (l overflowLog) listEntries() (entries []observe.SeriesOverflow) {
	for _, entry := range slices.SortedFunc(maps.Values(l), compareOverflows) {
		entries = append(entries, *entry)
	}
	return entries
}

func compareOverflows(a, b *observe.SeriesOverflow) int {
	return cmp.Or(cmp.Compare(b.Spans, a.Spans), cmp.Compare(a.Service, b.Service))
}
