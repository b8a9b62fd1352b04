package adaptivetailsamplingprocessor

import (
	"math"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
)

// earlyDecisionDelay is how long a trace that can be decided early waits for more
// of its spans. With the tick that follows, it is exported within 2 s.
const earlyDecisionDelay = 1800 * time.Millisecond

// waitKind is one of the waits whose end makes a trace due.
type waitKind uint8

const (
	waitEarly waitKind = iota
	waitAfterRoot
	waitMaxHold
)

// waitList is a list of traces that is ordered by the deadline of one kind of wait.
type waitList struct {
	listKind listKind
	kind     waitKind
}

var waitLists = [...]waitList{
	{listEarly, waitEarly}, {listWithRoot, waitAfterRoot}, {listWaiting, waitMaxHold}, {listLogsOnly, waitMaxHold},
}

// computeDeadline returns when one of a trace's waits ends. No other function computes a deadline.
func (b *buffer) computeDeadline(t *trace, kind waitKind) time.Duration {
	switch kind {
	case waitEarly:
		return t.earlySince + earlyDecisionDelay
	case waitAfterRoot:
		return t.rootArrivedAt + b.waits.current().DecisionDelay + b.gracePeriod
	default:
		return t.arrivedAt + b.waits.current().MaxHold() + b.gracePeriod
	}
}

// findDeadline returns when an undecided trace is due if no more of its spans arrive.
func (b *buffer) findDeadline(t *trace) time.Duration {
	if t.urgent {
		return 0
	}
	deadline := b.computeDeadline(t, waitMaxHold)
	if t.firstTrigger == decision.RootSpan {
		deadline = b.computeDeadline(t, waitAfterRoot)
	}
	if b.getShard(t).lists[listEarly].Has(t.ref) {
		return min(deadline, b.computeDeadline(t, waitEarly))
	}
	return deadline
}

// findNextDeadline returns when takeDue will next find a trace, and false if the buffer is empty.
func (b *buffer) findNextDeadline() (time.Time, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	deadline := time.Duration(math.MaxInt64)
	traceCount := 0
	for _, shard := range b.shards {
		traceCount += shard.byID.Len()
		if shard.lists[listUrgent].First() != nil {
			deadline = 0
		}
		for _, list := range waitLists {
			if t := shard.lists[list.listKind].First(); t != nil {
				deadline = min(deadline, b.computeDeadline(t, list.kind))
			}
		}
	}
	return b.startedAt.Add(deadline), traceCount > 0
}

func (b *buffer) reachesSpanLimit(spanCount int64) bool {
	return b.spanLimit > 0 && spanCount >= b.spanLimit
}

// recordRoot starts decision_delay, unless another trigger came first.
func (b *buffer) recordRoot(now time.Duration, t *trace) {
	if t.stage != stageLate && b.findFirstTrigger(now, t, decision.NoTrigger) == decision.NoTrigger {
		t.firstTrigger = decision.RootSpan
		t.rootArrivedAt = now
		b.getShard(t).lists[listWithRoot].Push(t.ref)
	}
}

// findFirstTrigger returns the first event that made a trace due, or fallback if there was none.
func (b *buffer) findFirstTrigger(now time.Duration, t *trace, fallback decision.Trigger) decision.Trigger {
	switch {
	case t.firstTrigger != decision.NoTrigger:
		return t.firstTrigger
	case now-t.arrivedAt >= b.waits.current().TraceTimeout:
		return decision.TraceTimeout
	default:
		return fallback
	}
}

// updateUrgency shortens a pending trace's wait if it has reached span_limit, or can be decided early.
func (b *buffer) updateUrgency(now time.Duration, t *trace) {
	switch spans := &t.records.Summary; {
	case t.urgent:
	case b.reachesSpanLimit(spans.Spans):
		b.forceDecision(t, decision.SpanLimit)
	case b.earlyDecision && t.allowsEarly(t.rules.findFirstRuleMode(spans)):
		t.earlySince = now
		b.forceDecision(t, decision.Early)
	case b.keepsEarly && !b.getShard(t).lists[listEarly].Has(t.ref) && t.allowsEarly(b.findEarlyMode(now, t)):
		t.earlySince = now
		b.getShard(t).lists[listEarly].Push(t.ref)
	}
}

func (b *buffer) findEarlyMode(now time.Duration, t *trace) earlyMode {
	return t.rules.findEarlyMode(b.startedAt.Add(now), &t.records.Summary)
}

// allowsEarly reports whether a pending trace in the given mode is decided early. A limit gives
// recovered traces the volume of the time that they were held, so those wait if one applies.
func (t *trace) allowsEarly(mode earlyMode) bool {
	return mode == earlyCertain || mode != earlyNever && !t.isRecovered() && !t.deferred
}

func (b *buffer) forceDecision(t *trace, trigger decision.Trigger) {
	t.forcedTrigger = trigger
	b.markUrgent(t)
}

// markUrgent makes a trace due in the next batch.
func (b *buffer) markUrgent(t *trace) {
	if !t.urgent {
		b.getShard(t).lists[listEarly].Remove(t.ref)
		b.getShard(t).lists[listUrgent].Push(t.ref)
		t.urgent = true
	}
}

func (b *buffer) clearUrgency(t *trace) {
	if t.urgent {
		b.getShard(t).lists[listUrgent].Remove(t.ref)
	} else {
		b.getShard(t).lists[listEarly].Remove(t.ref)
	}
	t.urgent = false
}

// hasForcedTraces reports whether a decision has been forced since the last batch.
func (b *buffer) hasForcedTraces() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, shard := range b.shards {
		for t := range shard.lists[listUrgent].All() {
			if t.forcedTrigger != decision.NoTrigger {
				return true
			}
		}
	}
	return false
}
