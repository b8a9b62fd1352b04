package statuspage

import (
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
)

// maxLateChanges bounds lateChanges to about 1.5 MB.
const maxLateChanges = 10_000

// lateChange is the effect of the late spans that changed a trace's threshold.
type lateChange uint8

const (
	// unknownChange is for a change that was evicted, or made before a restart or by another fleet member.
	unknownChange lateChange = iota
	// thresholdChanged means that the trace was kept throughout, or dropped throughout.
	thresholdChanged
	// outcomeChanged means that some of its spans were kept and others dropped.
	outcomeChanged
)

// lateChanges is an LRU cache of the effect of late spans on each trace. A decision.Decision
// holds only its current threshold, which does not show whether the outcome changed.
type lateChanges struct {
	cache *simplelru.LRU[pcommon.TraceID, lateChange]
}

func newLateChanges() lateChanges {
	cache, _ := simplelru.NewLRU[pcommon.TraceID, lateChange](maxLateChanges, nil) // It fails only for a size below 1.
	return lateChanges{cache}
}

// record stores the effect of result. A change of outcome is permanent, so only a trace's
// first change can be recorded as thresholdChanged.
func (l lateChanges) record(result *decision.Result) {
	switch {
	case result.ChangesOutcome():
		l.cache.Add(result.ID, outcomeChanged)
	case result.Previous.Exists() && !result.Previous.ChangedByLateSpans && result.Decision.ChangedByLateSpans:
		l.cache.Add(result.ID, thresholdChanged)
	}
}

func (l lateChanges) lookup(id pcommon.TraceID) lateChange {
	if change, found := l.cache.Peek(id); found {
		return change
	}
	return unknownChange
}
