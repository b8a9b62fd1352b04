package decision

import (
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

// DueTrace is the input of a decision: the records of one trace that are ready to be removed from the buffer.
type DueTrace struct {
	// Index is the trace's index in the batch that the buffer returned.
	Index int
	ID    pcommon.TraceID
	// SpanCount and LogCount are the numbers of buffered records.
	SpanCount, LogCount int64
	// SpanBytes is the size of the buffered spans as they arrived.
	SpanBytes int64
	// Summary describes the spans that have not been evaluated yet. A fleet adds the spans on its other members, and
	// removes those that contributed to Previous.
	Summary summary.Summary
	// Published is the part of Summary that reached the fleet's store in time to contribute to the decision.
	Published SpanVolume
	// Previous is the decision that the trace already has, if any.
	Previous Decision
	// Trigger is the event that forces a decision. FirstTrigger is the first event that made the trace due.
	Trigger, FirstTrigger Trigger
	// WaitsShortened means that buffer pressure has shortened the waits.
	WaitsShortened bool
	// WithinWaits means that Previous is an early decision, and the records arrived before the waits expired.
	WithinWaits bool
	// Tentative means that the trace can still wait. It gets no Result if a limit would lower its probability.
	Tentative bool
	// RulesVersion is the version of the rules that was current when the trace arrived.
	RulesVersion int
	// Age is the time since the trace's arrival in the buffer.
	Age time.Duration
	// Backlog is Age for a trace that becomes due together with all others, at shutdown or after recovery. Otherwise
	// it is 0.
	Backlog time.Duration
	// PendingBacklog is the number of backlog traces that remain for later batches, per backlog trace of this batch.
	PendingBacklog float64
}

// SpanVolume is a number of spans and their size in bytes.
type SpanVolume struct{ Spans, Bytes int64 }

// LateSpans returns the number of spans that arrived too late to contribute to the first decision.
func (d *DueTrace) LateSpans() int64 {
	if !d.Previous.Exists() || d.WithinWaits {
		return 0
	}
	return d.Summary.Spans
}

// Lateness returns the time from the first decision to now. known is false if there are no late spans, or if the
// time of that decision was not recorded.
func (d *DueTrace) Lateness(now time.Time) (_ time.Duration, known bool) {
	if d.LateSpans() == 0 {
		return 0, false
	}
	decidedAt, known := d.Previous.DecidedAt()
	return max(0, now.Sub(decidedAt)), known
}
