package adaptivetailsamplingprocessor

import (
	"hash/maphash"
	"iter"
	"slices"
	"sync"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/slab"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

const (
	shardBits = 4
	// shardCount is the number of requests that can add to the buffer at the same time.
	shardCount = 1 << shardBits
)

// traceList is a FIFO list of one shard's traces.
type traceList = slab.List[trace]

// listKind is an index into bufferShard.lists. All traces in a list have the same wait, so each list is ordered by deadline.
type listKind uint8

const (
	// listWaiting has the traces in stagePending and stageDecidedEarly.
	listWaiting listKind = iota
	// listWithRoot has the traces of listWaiting that have a root span.
	listWithRoot
	// listLogsOnly has the traces in stageLogsOnly.
	listLogsOnly
	// listEarly has the traces that wait for earlyDecisionDelay.
	listEarly
	// listUrgent has the traces that are due in the next batch.
	listUrgent
	// listWithLogs has the undecided traces with log records. It has no wait, and is an index for eviction.
	listWithLogs
	listKindCount
)

// bufferShard holds the traces whose IDs hash to its index. Its fields and traces are guarded either by an exclusive
// lock on buffer.mu, or by a shared one together with mu.
type bufferShard struct {
	mu    sync.Mutex
	slab  slab.Slab[trace]
	byID  slab.Index
	lists [listKindCount]traceList
	// tenants indexes the pending traces for eviction.
	tenants map[tenant.ID]*tenantTraces
	// lookups is reused by lookUpParts.
	lookups []traceLookup
}

func newBufferShard() *bufferShard {
	s := &bufferShard{tenants: map[tenant.ID]*tenantTraces{}}
	// Lists that share a link never hold the same trace.
	s.lists[listWaiting] = slab.NewList(&s.slab, func(t *trace) *slab.Link { return &t.byAge })
	s.lists[listLogsOnly] = s.lists[listWaiting]
	s.lists[listEarly] = slab.NewList(&s.slab, func(t *trace) *slab.Link { return &t.byUrgency })
	s.lists[listUrgent] = s.lists[listEarly]
	s.lists[listWithRoot] = slab.NewList(&s.slab, func(t *trace) *slab.Link { return &t.byRoot })
	s.lists[listWithLogs] = slab.NewList(&s.slab, func(t *trace) *slab.Link { return &t.byLogs })
	return s
}

// idHash is the hash of a trace ID. Its low bits select a slot in a shard's index, and its high bits the shard.
type idHash uint32

// idHashSeed is random, so that a client cannot choose IDs that collide.
var idHashSeed = maphash.MakeSeed()

func hashID(id pcommon.TraceID) idHash { return idHash(maphash.Comparable(idHashSeed, id)) }

func (h idHash) shardIndex() int { return int(h >> (32 - shardBits)) }

func (b *buffer) getShard(t *trace) *bufferShard { return b.shards[t.hash.shardIndex()] }

func (b *buffer) findTrace(id pcommon.TraceID) *trace {
	hash := hashID(id)
	return b.shards[hash.shardIndex()].findTrace(id, hash)
}

func (s *bufferShard) findTrace(id pcommon.TraceID, hash idHash) *trace {
	return s.slab.At(s.byID.Find(uint32(hash), func(ref slab.Ref) bool { return s.slab.At(ref).id == id }))
}

// collectTraces returns the longest prefix of each shard's list that satisfies match. The result is sorted by arrival,
// since the order of a batch can affect its thresholds, and so must not depend on trace IDs.
func (b *buffer) collectTraces(kind listKind, match func(*trace) bool) (traces []*trace) {
	for _, shard := range b.shards {
		for t := range shard.lists[kind].All() {
			if !match(t) {
				break
			}
			traces = append(traces, t)
		}
	}
	slices.SortFunc(traces, (*trace).compareArrival)
	return traces
}

// mergeLists yields the traces of one kind of list in all shards, by arrival.
func (b *buffer) mergeLists(kind listKind) iter.Seq[*trace] {
	return b.mergeShards(func(s *bufferShard) *traceList { return &s.lists[kind] })
}

// mergeShards is a k-way merge, by arrival, of one list of each shard. The caller may remove the trace that was
// just yielded.
func (b *buffer) mergeShards(getList func(*bufferShard) *traceList) iter.Seq[*trace] {
	return func(yield func(*trace) bool) {
		var lists [shardCount]*traceList
		var heads [shardCount]*trace
		for i, shard := range b.shards {
			lists[i] = getList(shard)
			heads[i] = lists[i].First()
		}
		for {
			var oldest *trace
			for _, head := range heads {
				if head != nil && (oldest == nil || head.compareArrival(oldest) < 0) {
					oldest = head
				}
			}
			if oldest == nil {
				return
			}
			shardIndex := oldest.hash.shardIndex()
			heads[shardIndex] = lists[shardIndex].Next(oldest)
			if !yield(oldest) {
				return
			}
		}
	}
}

// removeTrace frees a trace that is neither waiting nor urgent.
func (s *bufferShard) removeTrace(t *trace) {
	s.lists[listLogsOnly].Remove(t.ref)
	s.lists[listWithLogs].Remove(t.ref)
	s.byID.Delete(uint32(t.hash), t.ref)
	s.slab.Free(t.ref)
}
