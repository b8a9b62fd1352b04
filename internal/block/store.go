package block

import (
	"cmp"
	"slices"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/offheap"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/forkjoin"
)

// compactionDelay is how long a sparse block waits to be compacted. Its remaining segments are usually released
// within that time, which avoids the work.
const compactionDelay = 2 * time.Second

// Store tracks the memory of blocks and releases their segments. Pack, Add, Remove and AdoptBatch are safe for concurrent use.
// All other methods must be called from one goroutine.
type Store struct {
	// OnUsageChange, if set, is called with each change in the number of bytes that an origin uses. Calls can be concurrent.
	OnUsageChange func(origin Origin, bytes int64)
	// HoldsLargeRecordsOnHeap keeps payloads on the Go heap, instead of in the arena, if their mean record size is at
	// least largeRecordBytes. Set it if every incoming record is decoded, which allocates at a high rate.
	//
	// The garbage collector runs more often when the live heap is small. A buffer of large records has few trace
	// entries, so with its payloads in the arena the heap is small, and garbage collection doubles the CPU time.
	HoldsLargeRecordsOnHeap bool

	arena offheap.Arena
	// modified holds the blocks with segments released since the last Sweep. tags backs their Block.tags.
	modified []*Block
	tags     []int32
	// sparse is a FIFO queue of the blocks whose bytes are at least half released.
	sparse []sparseBlock
}

type sparseBlock struct {
	*Block
	since time.Time
}

// Footprint returns the memory that blocks use, in bytes.
func Footprint(blocks []*Block) (bytes int64) {
	for _, b := range blocks {
		bytes += b.memoryBytes()
	}
	return bytes
}

// Add reports the memory of new blocks to OnUsageChange.
func (s *Store) Add(blocks []*Block) {
	for _, b := range blocks {
		s.reportUsage(b, b.memoryBytes())
	}
}

// Remove undoes Add for blocks whose chains were never used.
func (s *Store) Remove(blocks []*Block) {
	for _, b := range blocks {
		s.reportUsage(b, -b.memoryBytes())
	}
}

func (s *Store) reportUsage(b *Block, bytes int64) {
	if s.OnUsageChange != nil {
		s.OnUsageChange(b.Origin, bytes)
	}
}

// Drop releases a chain and discards its records.
func (s *Store) Drop(c Chain) {
	for !c.IsEmpty() {
		c = s.releaseHead(c)
	}
}

// Take releases a chain. Until the next Sweep, Block.ExtractRecords yields its records with tag.
func (s *Store) Take(c Chain, tag int) {
	for !c.IsEmpty() {
		if b := c.block; b.tags == nil {
			start := len(s.tags)
			s.tags = append(s.tags, make([]int32, len(b.segments))...)
			b.tags = s.tags[start:]
		}
		c.block.tags[c.index] = int32(tag) + 1
		c = s.releaseHead(c)
	}
}

// releaseHead releases the first segment of c, and returns the remaining chain.
func (s *Store) releaseHead(c Chain) Chain {
	rest := c.tail()
	c.block.liveBytes -= int(c.head().size)
	*c.head() = segment{}
	if !c.block.isModified {
		c.block.isModified = true
		s.modified = append(s.modified, c.block)
	}
	return rest
}

// ListModified returns the blocks with segments dropped or taken since the last Sweep, sorted by origin and resource.
func (s *Store) ListModified() []*Block {
	slices.SortStableFunc(s.modified, func(a, b *Block) int {
		return cmp.Or(a.Compare(b.Origin), cmp.Compare(a.resourceHash, b.resourceHash))
	})
	return s.modified
}

// ExtractRecords yields each taken record, which is valid only during the call of yield. It decompresses the block
// only if there is one. It is safe for concurrent use until Sweep.
func (b *Block) ExtractRecords(yield func(tag int, r wire.Record)) error {
	if b.tags == nil {
		return nil
	}
	return b.forEachRecord(func(segmentIndex uint16, r wire.Record) {
		if tag := b.tags[segmentIndex]; tag != 0 {
			yield(int(tag-1), r)
		}
	})
}

// Sweep discards the records that were dropped or taken since the previous call, and returns their blocks. It frees
// the blocks that have no other records.
func (s *Store) Sweep(now time.Time) []*Block {
	modified := s.modified
	s.modified = nil
	s.tags = s.tags[:0]
	for _, b := range modified {
		b.tags = nil
		b.isModified = false
		switch {
		case b.IsReleased():
			s.reportUsage(b, -b.memoryBytes())
			Free(b)
		case b.liveBytes <= b.uncompressedBytes/2 && !b.isSparse:
			b.isSparse = true
			s.sparse = append(s.sparse, sparseBlock{b, now})
		}
	}
	s.arena.Trim()
	return modified
}

// Compact rewrites sparse blocks without their released records, so that a long-pending trace does not retain
// the memory of others. It returns the rewritten blocks. If urgent is true, it ignores compactionDelay. Call it
// only after Sweep.
func (s *Store) Compact(now time.Time, urgent bool) (rewritten []*Block) {
	for len(s.sparse) > 0 && (urgent || now.Sub(s.sparse[0].since) >= compactionDelay) {
		b := s.sparse[0].Block
		s.sparse[0] = sparseBlock{}
		s.sparse = s.sparse[1:]
		b.isSparse = false
		if !b.IsReleased() {
			rewritten = append(rewritten, b)
		}
	}
	forkjoin.Run(len(rewritten), func(i int) { s.compactBlock(rewritten[i]) })
	return rewritten
}

// compactBlock leaves a corrupt block unchanged. ExtractRecords reports the error when it reads that block.
func (s *Store) compactBlock(b *Block) {
	p := s.getPacker()
	err := b.forEachRecord(func(segmentIndex uint16, r wire.Record) {
		if b.segments[segmentIndex].size != 0 {
			p.builder.Add(r)
			p.segmentIndexes = append(p.segmentIndexes, segmentIndex)
		}
	})
	if err != nil {
		return
	}
	defer p.release()
	before := b.memoryBytes()
	b.results = b.results.Filter(func(recordIndex int) bool { return b.segments[b.segmentIndexes[recordIndex]].size != 0 })
	p.flushRecords(b)
	s.reportUsage(b, b.memoryBytes()-before)
}
