package adaptivetailsamplingprocessor

import (
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/fleet"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/group"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// The exported methods below implement these interfaces.
var (
	_ fleet.Buffer = (*buffer)(nil)
	_ group.Buffer = (*buffer)(nil)
)

// lookUpTrace describes an undecided trace, or else returns its decision.
func (b *buffer) lookUpTrace(id pcommon.TraceID) (*observe.Pending, decision.Decision) {
	b.mu.Lock()
	defer b.mu.Unlock()
	t := b.findTrace(id)
	if !t.isUndecided() {
		return nil, b.findDecision(id)
	}
	now := b.now()
	return &observe.Pending{
		Spans:        int64(t.records.Spans),
		LogRecords:   int64(t.records.Logs),
		HeldSeconds:  (now - t.arrivedAt).Seconds(),
		Trigger:      b.findFirstTrigger(now, t, t.forcedTrigger).String(),
		DueInSeconds: max(0, b.findDeadline(t)-now).Seconds(),
		Recovered:    t.isRecovered(),
	}, decision.Decision{}
}

func (b *buffer) findDecision(id pcommon.TraceID) decision.Decision {
	if t := b.findTrace(id); t != nil && t.previous != nil {
		return *t.previous
	}
	return b.cache.peek(id)
}

// measureCacheAges returns the age up to which each decision cache is complete.
func (b *buffer) measureCacheAges() (kept, dropped time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.cache.measureAges(b.clock())
}

func (b *buffer) ListPending() (ids []pcommon.TraceID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, kind := range []listKind{listWaiting, listLogsOnly} {
		for t := range b.mergeLists(kind) {
			if t.isUndecided() {
				ids = append(ids, t.id)
			}
		}
	}
	return ids
}

func (b *buffer) VisitSummaries(ids []pcommon.TraceID, visit func(pcommon.TraceID, *summary.Summary)) {
	b.VisitPending(ids, func(id pcommon.TraceID, spans *summary.Summary, _ *decision.SpanVolume) { visit(id, spans) })
}

func (b *buffer) VisitPending(ids []pcommon.TraceID, visit func(pcommon.TraceID, *summary.Summary, *decision.SpanVolume)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	traces := make([]*trace, len(ids))
	for i, id := range ids { // A separate loop lets the CPU cache misses overlap.
		traces[i] = b.findTrace(id)
	}
	for _, t := range traces {
		if t.isUndecided() && !t.taken {
			visit(t.id, &t.records.Summary, &t.published)
		}
	}
}

func (b *buffer) Describe(id pcommon.TraceID) (summary.Summary, decision.Decision) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t := b.findTrace(id); t.isUndecided() {
		return t.records.Summary, decision.Decision{}
	}
	return summary.Summary{}, b.findDecision(id)
}

func (b *buffer) MarkDue(id pcommon.TraceID, trigger decision.Trigger) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	t := b.findTrace(id)
	if t.isUndecided() && !t.urgent {
		b.forceDecision(t, trigger)
	}
	return t.isUndecided()
}
