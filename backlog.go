package adaptivetailsamplingprocessor

import (
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol"
)

// A backlog is the traces that become due all at once, at shutdown or after recovery. It may be decided in several
// batches, and each gets a portion of its limit. Otherwise a sampler without history would spend everything on the
// first batch. The buffer counts what is still pending, and takePortion computes the portion.

// backlogSpans is the number of spans of each sampler's backlog that have no probability yet.
type backlogSpans map[*ruleSampler]float64

// sumBacklogSpans counts the backlog among requests, and the pending traces that those stand for.
func sumBacklogSpans(requests []samplingRequest) backlogSpans {
	spans := backlogSpans{}
	for i := range requests {
		if request := &requests[i]; request.result.Backlog > 0 {
			spans[request.rule.sampler] += float64(request.Size.Spans) * (1 + request.result.PendingBacklog)
		}
	}
	return spans
}

// takePortion describes the backlog in one sampler's batch, and removes it from s.
func (s backlogSpans) takePortion(batch []*samplingRequest) (backlog ratecontrol.Backlog) {
	var batchSpans float64
	for _, request := range batch {
		if request.result.Backlog > 0 {
			backlog.Held = max(backlog.Held, request.result.Backlog)
			batchSpans += float64(request.Size.Spans)
		}
	}
	if sampler := batch[0].rule.sampler; s[sampler] > batchSpans {
		backlog.Deferred = 1 - batchSpans/s[sampler]
		s[sampler] -= batchSpans
	}
	return backlog
}

// pilotDivisor is the recovered backlog ÷ its pilot batch. Only that part can exceed a limit in bytes.
const pilotDivisor = 16

// pilotBatch is the first part of a recovered backlog, which is decided a cycle before the rest. A limit in bytes needs
// the overhead of an export, which is unknown until there has been one.
type pilotBatch struct {
	isNeeded, isTaken bool
}

// selectTraces returns those of the due traces of a wait list, oldest first, that are decided in this cycle.
func (p *pilotBatch) selectTraces(due []*trace, kind waitKind) []*trace {
	if !p.isNeeded || p.isTaken || kind == waitEarly || len(due) == 0 || !due[0].isRecovered() {
		return due
	}
	p.isTaken = true
	return due[:1+len(due)/pilotDivisor]
}

// countPendingRecovered sets PendingBacklog for a batch of recovered traces, which is a uniform sample of them.
func (b *buffer) countPendingRecovered() {
	pendingCount := b.recoveredPending
	for i := range b.dueTraces {
		if b.dueTraces[i].Backlog > 0 {
			pendingCount--
		}
	}
	b.setPendingBacklog(map[string]int64{"": pendingCount}, func(int) string { return "" })
}

// countPendingByRule sets PendingBacklog for the batch of a pipeline that is shutting down. That is not a uniform
// sample: the traces with log records may be all the errors.
func (b *buffer) countPendingByRule() {
	pendingCounts := map[string]int64{}
	for t := range b.mergeLists(listWaiting) {
		if t.stage == stagePending && !t.taken {
			pendingCounts[t.rules.predictRule(&condition.Trace{Summary: t.records.Summary})]++
		}
	}
	if len(pendingCounts) > 0 {
		b.setPendingBacklog(pendingCounts, func(index int) string {
			return b.taken[index].trace.rules.predictRule(&condition.Trace{Summary: b.dueTraces[index].Summary})
		})
	}
}

// setPendingBacklog divides the pending traces of each class among the batch's backlog traces of that class.
func (b *buffer) setPendingBacklog(pendingCounts map[string]int64, classify func(index int) string) {
	dueByClass := map[string][]*decision.DueTrace{}
	for i := range b.dueTraces {
		if b.dueTraces[i].Backlog > 0 {
			class := classify(i)
			dueByClass[class] = append(dueByClass[class], &b.dueTraces[i])
		}
	}
	for class, dueTraces := range dueByClass {
		for _, due := range dueTraces {
			due.PendingBacklog = float64(pendingCounts[class]) / float64(len(dueTraces))
		}
	}
}

// predictRule returns the name of the rule that a trace matches without its latency percentile.
func (s *ruleSet) predictRule(t *condition.Trace) string {
	if r := s.findFirstMatch(t, ignoreConditionError); r != nil {
		return r.Name
	}
	return decision.UnmatchedRule
}
