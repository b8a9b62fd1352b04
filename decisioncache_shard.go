package adaptivetailsamplingprocessor

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
)

// cacheShard holds decisions for late spans, in one LRU cache for kept traces and one for dropped traces.
//
// If one outcome were cached for longer, only the late spans of the other would be sampled again, which would bias
// adjusted counts. So a decision with a probability between 0 and 1 applies only as far back as both caches reach.
type cacheShard struct {
	kept, dropped decisionLRU
	// lastAdded is the time of the last addition, and horizon that of the newest evicted probabilistic decision.
	lastAdded, horizon int64
	// staged holds the entries for the next decisionCache.flush.
	staged []stagedEntry
}

// decisionLRU is disabled if its size is 0.
type decisionLRU struct {
	*simplelru.LRU[pcommon.TraceID, cachedDecision]
	size int
}

type cachedDecision struct {
	decision.Decision
	// added is in Unix nanoseconds. No two are equal, so that it also gives their order.
	added int64
}

func newCacheShard(keptSize, droppedSize int) *cacheShard {
	newLRU := func(size int) decisionLRU {
		lru, _ := simplelru.NewLRU[pcommon.TraceID, cachedDecision](max(size, 1), nil) // It fails only below 1.
		return decisionLRU{lru, size}
	}
	return &cacheShard{kept: newLRU(keptSize), dropped: newLRU(droppedSize)}
}

// add makes a decision the newest, in place of any earlier one for its trace.
func (c *cacheShard) add(e decision.Entry, now time.Time) {
	cache := c.dropped
	other := c.kept
	if e.Kept() {
		cache, other = other, cache
	}
	other.Remove(e.ID)
	if cache.size == 0 {
		return
	}
	_, oldest, _ := cache.GetOldest()
	c.lastAdded = max(c.lastAdded+1, now.UnixNano())
	if evicted := cache.Add(e.ID, cachedDecision{e.Decision, c.lastAdded}); evicted && !oldest.IsCertain() {
		c.horizon = max(c.horizon, oldest.added)
	}
}

// peek returns the decision that a trace's spans would follow, if there is one.
func (c *cacheShard) peek(id pcommon.TraceID) decision.Decision {
	cached, ok := c.dropped.Peek(id)
	if !ok {
		cached, _ = c.kept.Peek(id)
	}
	if cached.added <= c.horizon && !cached.IsCertain() {
		return decision.Decision{}
	}
	return cached.Decision
}

// measureAges returns the age up to which each cache holds all of its decisions.
func (c *cacheShard) measureAges(now time.Time) (kept, dropped time.Duration) {
	measureAge := func(cache decisionLRU) time.Duration {
		_, oldest, ok := cache.GetOldest()
		if !ok {
			return 0
		}
		return max(0, now.Sub(time.Unix(0, max(oldest.added, c.horizon))))
	}
	return measureAge(c.kept), measureAge(c.dropped)
}
