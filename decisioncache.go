package adaptivetailsamplingprocessor

import (
	"cmp"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/forkjoin"
)

// minCacheShardSize keeps the age that each shard reaches within a few percent of the others.
const minCacheShardSize = 4096

// decisionCache holds decisions for late spans. A large one is sharded, so that all cores can insert a batch.
// peek and measureAges may run concurrently with each other.
type decisionCache struct {
	shards      []*cacheShard
	stagedCount int
}

type stagedEntry struct {
	decision.Entry
	now time.Time
}

func newDecisionCache(cfg DecisionCacheConfig) *decisionCache {
	keptSize := cfg.SampledCacheSize
	droppedSize := cfg.NonSampledCacheSize
	smallestEnabledSize := cmp.Or(min(keptSize, droppedSize), max(keptSize, droppedSize))
	count := min(max(smallestEnabledSize/minCacheShardSize, 1), shardCount)
	c := &decisionCache{}
	for i := range count { // The shards' sizes add up to the configured ones.
		c.shards = append(c.shards, newCacheShard((keptSize+i)/count, (droppedSize+i)/count))
	}
	return c
}

// findShard uses a hash without a seed, so that a restart and a replay remember the same decisions.
func (c *decisionCache) findShard(id pcommon.TraceID) *cacheShard {
	return c.shards[xxhash.Sum64(id[:])%uint64(len(c.shards))]
}

// stage makes the next flush add a decision.
func (c *decisionCache) stage(e decision.Entry, now time.Time) {
	shard := c.findShard(e.ID)
	shard.staged = append(shard.staged, stagedEntry{e, now})
	c.stagedCount++
}

// flush adds the staged decisions, in their order.
func (c *decisionCache) flush() {
	if c.stagedCount == 0 {
		return
	}
	c.stagedCount = 0
	forkjoin.Run(len(c.shards), func(i int) {
		shard := c.shards[i]
		for _, staged := range shard.staged {
			shard.add(staged.Entry, staged.now)
		}
		shard.staged = shard.staged[:0]
		if cap(shard.staged) > minCacheShardSize {
			shard.staged = nil
		}
	})
}

// peek returns the decision that a trace's spans would follow, if there is one.
func (c *decisionCache) peek(id pcommon.TraceID) decision.Decision { return c.findShard(id).peek(id) }

// measureAges returns the age up to which each cache holds all of its decisions. The shards differ by little, but
// some may be empty, so it is the maximum among them.
func (c *decisionCache) measureAges(now time.Time) (kept, dropped time.Duration) {
	for _, shard := range c.shards {
		shardKept, shardDropped := shard.measureAges(now)
		kept = max(kept, shardKept)
		dropped = max(dropped, shardDropped)
	}
	return kept, dropped
}
