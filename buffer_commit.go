package adaptivetailsamplingprocessor

import (
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

// maxRetainedCapacity is the capacity up to which the slices of a batch are reused for the next batch.
const maxRetainedCapacity = 4096

// commitResults ends a batch, and returns the chain of records of each result. Traces without a result get their records back.
func (b *buffer) commitResults(results []decision.Result) []block.Chain {
	b.mu.Lock()
	defer b.flushAndUnlock()
	now := b.now()
	chains := make([]block.Chain, len(results))
	for i := range results {
		result := &results[i]
		taken := &b.taken[result.Index]
		t := taken.trace
		taken.trace = nil
		t.taken = false
		t.published = decision.SpanVolume{}
		b.memory.AddOverhead(-t.footprint())
		b.spanCount.Add(-result.SpanCount)
		b.finishTrace(now, t, result.Decision)
		chains[i] = taken.Chain
	}
	for i := range b.taken {
		if t := b.taken[i].trace; t != nil {
			b.returnRecords(now, t, &b.taken[i].RecordSet)
			if b.dueTraces[i].Tentative && !t.urgent {
				t.deferred = true
				b.getShard(t).lists[listEarly].Remove(t.ref)
			}
		}
	}
	clear(b.taken)
	b.dueTraces = b.dueTraces[:0]
	b.taken = b.taken[:0]
	if cap(b.dueTraces) > maxRetainedCapacity {
		b.dueTraces = nil
		b.taken = nil
	}
	return chains
}

// returnRecords gives taken records back to their trace. For a trace with only log records, the wait restarts.
func (b *buffer) returnRecords(now time.Duration, t *trace, taken *intake.RecordSet) {
	footprintBefore := t.footprint()
	taken.Join(&t.records)
	t.records = *taken
	t.taken = false
	b.memory.AddOverhead(t.footprint() - footprintBefore)
	if t.stage == stageLogsOnly {
		b.getShard(t).lists[listLogsOnly].Remove(t.ref)
		b.getShard(t).lists[listLogsOnly].Push(t.ref)
		t.arrivedAt = now
	}
}

// finishTrace applies d if it exists, and removes the trace unless it has newer records or was decided early.
// The caller must have subtracted the trace's footprint from the memory in use.
func (b *buffer) finishTrace(now time.Duration, t *trace, d decision.Decision) {
	if d.Exists() {
		b.applyDecision(now, t, d)
	}
	switch {
	case !t.records.Chain.IsEmpty():
		if d.Exists() {
			t.previous = new(d)
			b.markUrgent(t)
		}
	case t.stage == stageDecidedEarly:
		t.previous = new(d)
		b.clearUrgency(t)
	default:
		b.clearUrgency(t)
		b.getShard(t).removeTrace(t)
		return
	}
	b.memory.AddOverhead(t.footprint())
}

// applyDecision moves a trace to stageDecidedEarly, or to stageLate with its decision in the cache.
func (b *buffer) applyDecision(now time.Duration, t *trace, d decision.Decision) {
	previousStage := t.stage
	b.getShard(t).lists[listWithLogs].Remove(t.ref)
	t.forcedTrigger = decision.NoTrigger
	if previousStage == stagePending {
		b.getShard(t).removeFromTenant(t)
		b.pendingCount.Add(-1)
		t.rules.pendingTraces.Add(-1)
		t.rules = nil
		if t.isRecovered() {
			b.recoveredPending--
		}
	}
	// An urgent trace follows another member's decision, which may have come after the whole delay.
	isEarly := d.Trigger == decision.Early || d.Trigger == decision.RootSpan && (!t.urgent || d.Threshold == sampling.AlwaysSampleThreshold)
	if !t.waitsEnded && (previousStage == stageDecidedEarly || previousStage == stagePending && isEarly) {
		t.stage = stageDecidedEarly
		if d.Summary().Flags&summary.HasRoot != 0 {
			b.recordRoot(now, t) // In a fleet, the root span may have arrived at another member.
		}
		return
	}
	t.stage = stageLate
	if previousStage == stageLogsOnly {
		b.getShard(t).lists[listLogsOnly].Remove(t.ref)
	} else {
		b.getShard(t).lists[listWaiting].Remove(t.ref)
		b.getShard(t).lists[listWithRoot].Remove(t.ref)
	}
	b.cache.stage(decision.Entry{ID: t.id, Decision: d}, b.startedAt.Add(now))
}
