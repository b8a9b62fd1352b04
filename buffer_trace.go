package adaptivetailsamplingprocessor

import (
	"cmp"
	"time"
	"unsafe"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/slab"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake"
)

// stage is a trace's state in the buffer.
type stage uint8

const (
	// stageLate traces have no wait: their records follow a previous decision, or have no trace ID.
	stageLate stage = iota
	// stageLogsOnly traces have only log records so far.
	stageLogsOnly
	// stagePending traces wait for their first decision.
	stagePending
	// stageDecidedEarly traces stay until their waits end, so that their remaining
	// spans find the decision even if the caches would have evicted it.
	stageDecidedEarly
)

// trace is an entry of the buffer. Its memory is reused after it is removed.
type trace struct {
	id      pcommon.TraceID
	hash    idHash
	ref     slab.Ref
	records intake.RecordSet
	// rules is set while the trace is pending, and previous once it has a decision.
	rules    *ruleSet
	previous *decision.Decision
	// published is the volume that a fleet's store has received. It belongs to the decision cycle.
	published decision.SpanVolume
	// These are the buffer's times at the first span, at the root span, and when an early decision became possible.
	arrivedAt, rootArrivedAt, earlySince time.Duration

	byAge, byRoot, byUrgency slab.Link
	byTenant, byLogs         slab.Link
	// owner has the pending traces of the tenant that sent the first span.
	owner *tenantTraces

	// arrivalIndex orders the traces that have the same arrivedAt. It wraps around.
	arrivalIndex uint32
	stage        stage
	// firstTrigger is the first event that made the trace due, and forcedTrigger one that allows no delay.
	firstTrigger, forcedTrigger decision.Trigger
	// urgent is true while the trace is in its shard's urgent list, and taken while it is in buffer.taken.
	urgent, taken bool
	waitsEnded    bool
	// deferred is true after a tentative decision was withdrawn, so that the trace waits.
	deferred bool
}

func (t *trace) footprint() int64 {
	const indexEntrySize = 24
	size := int(unsafe.Sizeof(*t)) + indexEntrySize + len(t.records.Summary.Features) + len(t.records.Summary.Source)
	if t.previous != nil {
		size += int(unsafe.Sizeof(*t.previous))
	}
	return int64(size)
}

// isUndecided accepts a nil trace.
func (t *trace) isUndecided() bool {
	return t != nil && (t.stage == stagePending || t.stage == stageLogsOnly)
}

func (t *trace) compareArrival(other *trace) int {
	if t.arrivedAt != other.arrivedAt {
		return cmp.Compare(t.arrivedAt, other.arrivedAt)
	}
	return int(int32(t.arrivalIndex - other.arrivalIndex))
}

// isRecovered reports whether the trace was in storage at the start.
func (t *trace) isRecovered() bool { return t.arrivedAt < 0 }

// isInRecoveredBacklog reports whether the trace's wait began at the start, so that it is due together with other recovered
// traces. A root span that arrives later makes it due at the rate of new traffic.
func (t *trace) isInRecoveredBacklog() bool {
	hasNewRoot := t.firstTrigger == decision.RootSpan && t.rootArrivedAt >= 0
	return t.isRecovered() && !hasNewRoot
}
