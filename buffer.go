package adaptivetailsamplingprocessor

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/fleet"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant/quota"
)

// buffer holds traces until they are due, and caches their decisions.
//
// Due traces leave in batches. A take method removes their records, and commitResults ends the batch. Records that
// arrive in between stay with the trace, and are late records of the next batch. So each span is decided exactly once.
type buffer struct {
	waits *waits
	// gracePeriod is added to the waits, so that the summaries of a fleet's other members can arrive.
	gracePeriod time.Duration
	spanLimit   int64
	// earlyDecision is the early_decision setting. keepsEarly is true if traces that will be kept skip decision_delay.
	earlyDecision, keepsEarly bool
	clock                     func() time.Time
	memory                    *quota.Table

	// pendingCount counts pending traces, and spanCount all spans. They change under mu, and are read without it.
	pendingCount, spanCount atomic.Int64
	// arrivalCount is the next trace.arrivalIndex.
	arrivalCount atomic.Uint32

	// mu guards all fields below, and the traces. Requests hold it shared, and lock one shard at a time. Everything
	// else holds it exclusively. So a batch never has half of a request, and a decision moves from a trace to the
	// cache in one critical section.
	mu        sync.RWMutex
	startedAt time.Time
	// recoveredPending counts the traces that have been pending since the start.
	recoveredPending int64
	// pilot limits the first batch of recovered traces. Only the decision goroutine uses it.
	pilot pilotBatch
	// suspended is true during a shutdown that leaves traces in storage. No span can arrive, so no wait may end.
	suspended bool
	shards    [shardCount]*bufferShard
	cache     *decisionCache
	// dueTraces describes the current batch, and taken has its records.
	dueTraces []decision.DueTrace
	taken     []takenRecords
}

func newBuffer(cfg *Config, w *waits, memory *quota.Table, clock func() time.Time) *buffer {
	b := &buffer{
		waits:         w,
		spanLimit:     int64(cfg.SpanLimit),
		earlyDecision: cfg.EarlyDecision,
		keepsEarly:    cfg.DecisionDelay == nil,
		clock:         clock,
		memory:        memory,
		cache:         newDecisionCache(cfg.DecisionCache),
	}
	if cfg.sharesDecisions() {
		b.gracePeriod = fleet.GracePeriod
	}
	for i := range b.shards {
		b.shards[i] = newBufferShard()
	}
	return b
}

// flushAndUnlock adds the staged decisions to the cache, and unlocks b.mu. It must end each section that can finish a trace.
func (b *buffer) flushAndUnlock() {
	b.cache.flush()
	b.mu.Unlock()
}

// start starts the buffer's clock. The waits of recovered traces begin now.
func (b *buffer) start() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.startedAt = b.clock()
	b.recoveredPending = b.pendingCount.Load()
}

// now returns the time since start, and -1 ns before it.
func (b *buffer) now() time.Duration {
	if b.startedAt.IsZero() {
		return -1
	}
	return b.clock().Sub(b.startedAt)
}

// restoreDecisions caches the decisions of the previous run, which must be ordered oldest first.
func (b *buffer) restoreDecisions(entries []decision.Entry) {
	b.mu.Lock()
	defer b.flushAndUnlock()
	for _, entry := range entries {
		decidedAt, known := entry.DecidedAt()
		if !known {
			decidedAt = b.clock()
		}
		b.cache.stage(entry, decidedAt)
	}
}
