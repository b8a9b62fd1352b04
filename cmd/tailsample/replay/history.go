package replay

import (
	"cmp"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

// maxDecidedTraces is the maximum number of decided traces whose histories are retained.
const maxDecidedTraces = 200_000

// traceHistory accumulates the spans and decisions of one trace.
type traceHistory struct {
	// firstEnd, rootEnd and lastEnd are the end times of the first, root and last spans, on the replay clock.
	firstEnd, rootEnd, lastEnd time.Duration
	spanCount, keptSpanCount   int64
	// hasRoot means that a span met root_span_condition. isRootEndParentless means that rootEnd is the end of a span without a
	// parent.
	hasRoot, isRootEndParentless bool
	hasError                     bool
	hasParentlessSpan            bool
	// countedAsReevaluated and countedAsPartial prevent counting the trace twice in DecisionChanges.
	countedAsReevaluated, countedAsPartial bool
	// startTimestamp and endTimestamp bound all decided spans. kept and probability are those of the latest decision.
	startTimestamp, endTimestamp uint64
	kept                         bool
	probability                  float64

	// rule is the last one that kept spans or, if none did, the last one that decided.
	rule string
	// share is the trace's row among the values of share_by of rule. It is nil if there is none.
	share *fingerprintRow
	// traceCounts is this trace's contribution to the trace counts: 0 or 1 in, and 0 or 1 kept.
	traceCounts           Flow
	upstreamAdjustedCount float64
}

// historyStore has the history of each trace, from its first span until maxDecidedTraces more recent traces have decisions.
type historyStore struct {
	// pending has the undecided traces. The processor's buffer limits bound its size.
	pending map[pcommon.TraceID]*traceHistory
	decided *simplelru.LRU[pcommon.TraceID, *traceHistory]
}

// newHistoryStore returns a store that calls onEvict for each history that it removes.
func newHistoryStore(onEvict func(pcommon.TraceID, *traceHistory)) *historyStore {
	decided, _ := simplelru.NewLRU(maxDecidedTraces, onEvict) // Fails only for a size of 0.
	return &historyStore{pending: map[pcommon.TraceID]*traceHistory{}, decided: decided}
}

// getOrCreate returns the history of a trace, which is empty if the trace is new.
func (s *historyStore) getOrCreate(id pcommon.TraceID) *traceHistory {
	h, exists := s.pending[id]
	if !exists {
		h, exists = s.decided.Get(id)
	}
	if !exists {
		h = &traceHistory{}
		s.pending[id] = h
	}
	return h
}

// findDecided returns the history of a decided trace, or nil.
func (s *historyStore) findDecided(id pcommon.TraceID) *traceHistory {
	h, _ := s.decided.Peek(id)
	return h
}

// markDecided moves the history of a trace to the decided traces, and returns it.
func (s *historyStore) markDecided(id pcommon.TraceID) *traceHistory {
	h := s.getOrCreate(id)
	delete(s.pending, id)
	s.decided.Add(id, h)
	return h
}

// close evicts all histories. Every trace must have a decision.
func (s *historyStore) close() { s.decided.Purge() }

// duration is the trace's duration, including late spans.
func (h *traceHistory) duration() time.Duration {
	bounds := summary.Summary{Start: h.startTimestamp, End: h.endTimestamp}
	return bounds.Duration()
}

// addDecision records the decision on some of the trace's spans, which were kept with the given probability.
func (h *traceHistory) addDecision(result *decision.Result, probability float64) {
	spans := &result.Summary
	// A start timestamp of 0 is unset, and must not become the minimum.
	h.startTimestamp = min(cmp.Or(h.startTimestamp, spans.Start), cmp.Or(spans.Start, h.startTimestamp))
	h.endTimestamp = max(h.endTimestamp, spans.End)
	h.kept = result.Kept()
	h.probability = probability
	if h.kept || h.keptSpanCount == 0 {
		h.rule = result.Decision.Rule()
	}
	if h.kept {
		h.keptSpanCount += spans.Spans
	}
	if result.IsFirst() {
		h.traceCounts.In.Traces = 1
		h.upstreamAdjustedCount = spans.Upstream.AdjustedCount()
	}
	if h.kept && (result.IsFirst() || result.IsPartial()) {
		h.traceCounts.Kept.Traces = 1
	}
}

func (h *traceHistory) addSpan(span *spanRecord) {
	if h.spanCount == 0 {
		h.firstEnd = span.replayEnd
	}
	h.spanCount++
	h.hasParentlessSpan = h.hasParentlessSpan || span.isParentless
	h.firstEnd = min(h.firstEnd, span.replayEnd)
	h.lastEnd = max(h.lastEnd, span.replayEnd)
	h.hasError = h.hasError || span.hasError
	if !h.hasRoot && !h.isRootEndParentless {
		// Only the processor knows which span meets root_span_condition. Assume the first span without a parent, or else the last
		// span that arrived before the processor reported a root.
		h.rootEnd = h.lastEnd
		h.isRootEndParentless = span.isParentless
		if span.isParentless {
			h.rootEnd = span.replayEnd
		}
	}
}
