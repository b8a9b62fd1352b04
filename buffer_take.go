package adaptivetailsamplingprocessor

import (
	"time"

	"go.opentelemetry.io/collector/pipeline"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake"
)

// takenRecords are the records of a trace in the current batch.
type takenRecords struct {
	// trace is nil once its result is committed.
	trace *trace
	intake.RecordSet
}

// takeDue begins a batch with the urgent traces, and those whose deadline has passed.
func (b *buffer) takeDue() []decision.DueTrace {
	b.mu.Lock()
	defer b.flushAndUnlock()
	now := b.now()
	wasPilotTaken := b.pilot.isTaken
	for _, t := range b.collectTraces(listUrgent, func(*trace) bool { return true }) {
		b.takeRecords(now, t, t.forcedTrigger)
	}
	for _, list := range waitLists {
		if b.suspended && list.kind != waitEarly {
			return b.dueTraces
		}
		isDue := func(t *trace) bool { return now >= b.computeDeadline(t, list.kind) }
		for _, t := range b.pilot.selectTraces(b.collectTraces(list.listKind, isDue), list.kind) {
			switch {
			case list.kind == waitEarly:
				b.takeEarly(now, t)
			case list.kind == waitAfterRoot:
				b.endWaits(now, t, decision.RootSpan)
			case t.firstTrigger == decision.NoTrigger:
				b.endWaits(now, t, decision.TraceTimeout)
			}
		}
	}
	if b.waits.isShortened() || b.pilot.isTaken != wasPilotTaken { // Evictions may follow at once, and so does the rest of a pilot.
		b.countPendingRecovered()
	}
	return b.dueTraces
}

// takeEarly takes a trace of the early list, unless a limit has since begun to throttle its rules or it is too large.
func (b *buffer) takeEarly(now time.Duration, t *trace) {
	mode := b.findEarlyMode(now, t)
	// A trace that is already too large may grow without bound. If it waits for span_limit, its size lowers only its own probability.
	if mode == earlyNever || mode != earlyCertain && t.rules.exceedsGrowthAllowance(&t.records.Summary, b.waits.configured.DecisionDelay) {
		b.getShard(t).lists[listEarly].Remove(t.ref)
		return
	}
	trigger := decision.Early
	if t.firstTrigger == decision.RootSpan {
		trigger = decision.RootSpan
	}
	b.takeRecords(now, t, trigger)
	b.dueTraces[len(b.dueTraces)-1].Tentative = mode == earlyTentative
}

// takeRemaining begins a batch for a pipeline that is shutting down. With takeAll it has every
// trace with records of that signal, and otherwise only those that are certain to be kept.
func (b *buffer) takeRemaining(signal pipeline.Signal, takeAll bool) []decision.DueTrace {
	b.mu.Lock()
	defer b.flushAndUnlock()
	now := b.now()
	b.suspended = !takeAll
	for _, kind := range []listKind{listUrgent, listWaiting, listLogsOnly} {
		for t := range b.mergeLists(kind) {
			recordCount := t.records.Spans
			if signal == pipeline.SignalLogs {
				recordCount = t.records.Logs
			}
			if recordCount > 0 && (takeAll || t.stage == stagePending && b.findEarlyMode(now, t) == earlyCertain) {
				b.endWaits(now, t, decision.Shutdown)
			}
		}
	}
	if takeAll {
		b.countPendingByRule()
	}
	return b.dueTraces
}

// endWaits takes a trace's records, or removes a trace that was decided early and has none.
func (b *buffer) endWaits(now time.Duration, t *trace, trigger decision.Trigger) {
	t.waitsEnded = true
	if t.taken || !t.records.Chain.IsEmpty() {
		b.takeRecords(now, t, trigger)
		return
	}
	b.memory.AddOverhead(-t.footprint())
	b.finishTrace(now, t, *t.previous)
}

// takeRecords moves a trace's records into the current batch, unless it is already in it.
func (b *buffer) takeRecords(now time.Duration, t *trace, trigger decision.Trigger) {
	if t.taken {
		return
	}
	due := decision.DueTrace{
		Index:          len(b.dueTraces),
		ID:             t.id,
		SpanCount:      int64(t.records.Spans),
		LogCount:       int64(t.records.Logs),
		SpanBytes:      t.records.Summary.Bytes,
		Summary:        t.records.Summary,
		Published:      t.published,
		Trigger:        trigger,
		FirstTrigger:   b.findFirstTrigger(now, t, trigger),
		WaitsShortened: b.waits.isShortened(),
		WithinWaits:    t.stage == stageDecidedEarly,
		Age:            now - t.arrivedAt,
	}
	if t.forcedTrigger == decision.Early && t.rootArrivedAt == t.earlySince {
		due.FirstTrigger = decision.Early // A root span in the same request did not come first.
	}
	if t.previous != nil {
		due.Previous = *t.previous
	}
	if t.rules != nil {
		due.RulesVersion = t.rules.version
	}
	if t.stage == stagePending && (trigger == decision.Shutdown || t.isInRecoveredBacklog()) {
		due.Backlog = max(due.Age, 1)
	}
	b.dueTraces = append(b.dueTraces, due)
	b.taken = append(b.taken, takenRecords{trace: t, RecordSet: t.records})
	footprintBefore := t.footprint()
	t.records = intake.RecordSet{}
	t.taken = true
	b.memory.AddOverhead(t.footprint() - footprintBefore)
}
