package block

import (
	"math"
	"slices"
	"sync"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/offheap"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
)

// targetSize is a block's size before compression. Larger blocks compress
// better, but are decompressed for more of their traces.
const targetSize = 64 << 10

// largeRecordBytes is the mean size from which the records of a block count as large.
const largeRecordBytes = 2 << 10

func areRecordsLarge(payloadSize, recordCount int) bool {
	return payloadSize >= recordCount*largeRecordBytes
}

// usesHeap reports whether s holds a payload on the heap, and not in its arena.
func (s *Store) usesHeap(payloadSize, recordCount int) bool {
	return s.HoldsLargeRecordsOnHeap && areRecordsLarge(payloadSize, recordCount)
}

// Group holds the records of one trace in one request.
type Group struct {
	// IsLikelyKept is a prediction of the trace's decision, which affects only the layout. Such records get blocks of
	// their own, so that the other blocks are seldom decompressed.
	IsLikelyKept bool
	// Pack sets Chain and Bytes.
	Chain Chain
	Bytes int64
}

// Request is the input of Pack.
type Request struct {
	Origin  Origin
	Payload []byte
	// Record i belongs to Groups[GroupIndexes[i]], or is skipped if GroupIndexes[i] is negative.
	GroupIndexes []int32
	Groups       []Group
	// Results has a row for each record, or is nil.
	Results *ConditionResults
}

// Pack returns the blocks of a request. The caller must pass them to Add or to Free.
func (s *Store) Pack(request Request) ([]*Block, error) {
	likelyKept := s.getPacker()
	defer likelyKept.release()
	others := s.getPacker()
	defer others.release()
	// Two blocks for a small request would compress worse, and save little.
	isPartitioned := len(request.Payload) >= targetSize/2
	recordIndex := -1
	err := wire.Each(request.Payload, func(r wire.Record) {
		recordIndex++
		groupIndex := request.GroupIndexes[recordIndex]
		if groupIndex < 0 {
			return
		}
		group := &request.Groups[groupIndex]
		p := others
		if isPartitioned && group.IsLikelyKept {
			p = likelyKept
		}
		b := p.addRecord(request.Origin, group, r)
		b.results = b.results.appendRow(request.Results, recordIndex)
	})
	blocks := slices.Concat(likelyKept.finish(), others.finish())
	if err != nil {
		Free(blocks...)
		return nil, err
	}
	return blocks, nil
}

// packer builds a sequence of blocks.
type packer struct {
	store *Store
	// blocks are sealed, except the last. The next three fields hold its contents.
	blocks         []*Block
	builder        wire.Builder
	segmentIndexes []uint16
	segments       []segment
	// skipCount is the number of upcoming blocks of large records to store uncompressed.
	skipCount int
	packed    wire.Packed
}

var packerPool = sync.Pool{New: func() any { return new(packer) }}

func (s *Store) getPacker() *packer {
	p := packerPool.Get().(*packer)
	p.store = s
	return p
}

// release returns an empty packer to the pool.
func (p *packer) release() {
	p.store = nil
	packerPool.Put(p)
}

// addRecord adds r to the chain of group, and returns the block that holds it.
func (p *packer) addRecord(origin Origin, group *Group, r wire.Record) *Block {
	if len(p.blocks) == 0 || p.builder.Overflows(r, targetSize) || len(p.segments) == math.MaxUint16 {
		p.sealLastBlock()
		p.blocks = append(p.blocks, &Block{Origin: origin, resourceHash: r.ResourceHash()})
	}
	current := p.blocks[len(p.blocks)-1]
	if group.Chain.block != current {
		link, index := current.addLink(group.Chain)
		p.segments = append(p.segments, segment{link: link, nextIndex: index})
		group.Chain = Chain{block: current, index: uint16(len(p.segments) - 1)}
	}
	size := max(len(r.Bytes), 1)
	group.Bytes += int64(size)
	current.liveBytes += size
	p.segments[group.Chain.index].size += uint32(size)
	p.segmentIndexes = append(p.segmentIndexes, group.Chain.index)
	p.builder.Add(r)
	return current
}

// finish empties the packer, and returns its blocks.
func (p *packer) finish() []*Block {
	p.sealLastBlock()
	blocks := p.blocks
	p.blocks = nil
	return blocks
}

// sealLastBlock moves the accumulated segments and records to the last block, if there is one.
func (p *packer) sealLastBlock() {
	if len(p.blocks) == 0 {
		return
	}
	b := p.blocks[len(p.blocks)-1]
	b.segments = slices.Clone(p.segments)
	p.segments = p.segments[:0]
	p.flushRecords(b)
}

// flushRecords replaces the data of b with the builder's records.
func (p *packer) flushRecords(b *Block) {
	payload := p.builder.Finish()
	recordCount := len(p.segmentIndexes)
	packed := p.compressPayload(payload, areRecordsLarge(len(payload), recordCount))
	b.data.Free()
	if p.store.usesHeap(len(payload), recordCount) {
		b.data = offheap.Wrap(slices.Clone(packed))
	} else {
		b.data = p.store.arena.Store(packed)
	}
	b.uncompressedBytes = b.liveBytes
	b.segmentIndexes = append([]uint16(nil), p.segmentIndexes...)
	p.segmentIndexes = p.segmentIndexes[:0]
}

// compressPayload skips compression for the next skipsAfterPoorRatio blocks of large records after one has
// shrunk by less than half. Natural language and encoded data compress that poorly, and are also the slowest to
// compress. Small records always compress well, because they share keys and values. The result is valid until the
// next call.
func (p *packer) compressPayload(payload []byte, hasLargeRecords bool) wire.Packed {
	const skipsAfterPoorRatio = 63
	if hasLargeRecords && p.skipCount > 0 {
		p.skipCount--
		p.packed = wire.PackUncompressedInto(p.packed, payload)
		return p.packed
	}
	p.packed = wire.PackInto(p.packed, payload)
	if hasLargeRecords && 2*len(p.packed) > len(payload) {
		p.skipCount = skipsAfterPoorRatio
	}
	return p.packed
}
