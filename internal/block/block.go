// Package block holds spans and log records as compressed OTLP bytes.
//
// An incoming batch is split into blocks. The records of one trace in one block form a segment, and a trace's
// segments are linked into a chain:
//
//	block 1     block 2     block 3
//	   A <-------------------- A <---- chain of trace A
//	   B <-------- B <-------- B <---- chain of trace B
//	               C <---------------- chain of trace C
//
// A chain is dropped or taken as a whole. Only blocks with taken segments are decompressed for export.
//
// Compressed bytes are held outside the Go heap.
package block

import (
	"cmp"
	"sync"
	"unsafe"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/offheap"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// TracesStream is the Stream of the traces pipeline. Logs pipelines have higher numbers.
const TracesStream uint8 = 0

// Origin identifies the pipeline and the tenant that records arrived from, and must be exported to.
type Origin struct {
	// Stream is the index of the pipeline.
	Stream uint8
	Tenant tenant.Tenant
}

// Compare orders origins. It returns 0 if their records can be exported in the same request.
func (o Origin) Compare(other Origin) int {
	if o.Stream != other.Stream || o.Tenant.Key() == other.Tenant.Key() {
		return cmp.Compare(o.Stream, other.Stream)
	}
	return cmp.Compare(o.Tenant.Key().Value(), other.Tenant.Key().Value())
}

// Block holds some of the records of one request, in their order.
type Block struct {
	Origin
	// Archived is nil until the archive has copied the block. It is accessed only during a decision cycle.
	Archived *ArchivePosition

	// data is a wire.Packed.
	data offheap.Bytes
	// segmentIndexes holds the segment index of each record in data.
	segmentIndexes []uint16
	segments       []segment
	// results holds the results of conditions that cannot be evaluated again after a restart, or is nil.
	results *ConditionResults
	// links holds the blocks that contain the successors of this block's segments. A pointer in each segment would
	// multiply the garbage collector's work.
	links []*Block
	// uncompressedBytes is the uncompressed size of the records in data. liveBytes is the part that is not released yet.
	uncompressedBytes, liveBytes int
	// resourceHash is the hash of the first resource. Blocks are sorted by it, so that equal resources are adjacent
	// in an outgoing request.
	resourceHash uint32

	// Only the Store uses these fields. tags holds 1 plus the tag of each taken segment, and 0 for other segments.
	// A segment is taken when its chain is selected for export, and its tag is the caller's identifier for that chain.
	// isModified and isSparse mean that the block is in Store.modified and Store.sparse.
	tags                 []int32
	isModified, isSparse bool
}

// segment is the records of one trace in one block.
type segment struct {
	size uint32 // 0 once released
	// link is a 1-based index into Block.links, or 0 at the end of a chain. nextIndex is the segment index in that
	// block.
	link, nextIndex uint16
}

// addLink adds the block of c to b.links if needed, and returns the link and nextIndex of a segment that
// precedes c.
func (b *Block) addLink(c Chain) (link, nextIndex uint16) {
	if c.IsEmpty() {
		return 0, 0
	}
	// A duplicate link is harmless, so only the most recent links are searched.
	const maxSearchLength = 32
	for i := len(b.links) - 1; i >= max(0, len(b.links)-maxSearchLength); i-- {
		if b.links[i] == c.block {
			return uint16(i + 1), c.index
		}
	}
	b.links = append(b.links, c.block)
	return uint16(len(b.links)), c.index
}

// IsReleased reports whether all of the block's records have been released.
func (b *Block) IsReleased() bool { return b.liveBytes == 0 }

func (b *Block) memoryBytes() int64 {
	const (
		segmentSize = int(unsafe.Sizeof(segment{}) + unsafe.Sizeof(b)) // Each segment adds at most one link.
		indexSize   = 2
	)
	metadataSize := int(unsafe.Sizeof(*b)) + indexSize*cap(b.segmentIndexes) + segmentSize*cap(b.segments)
	return int64(metadataSize + b.Tenant.Size() + b.data.Footprint() + b.results.size())
}

// Free releases the memory of blocks that are not in a Store. They must not be used afterwards.
func Free(blocks ...*Block) {
	for _, b := range blocks {
		b.data.Free()
		*b = Block{} // Other blocks may still link to it.
	}
}

// readBuffers holds the compressed and the uncompressed bytes of the block that is being read.
type readBuffers struct{ packed, payload []byte }

var readBufferPool = sync.Pool{New: func() any { return new(readBuffers) }}

// forEachRecord calls visit with each record, which is valid only during the call, and its segment index.
func (b *Block) forEachRecord(visit func(segmentIndex uint16, r wire.Record)) (err error) {
	buffers := readBufferPool.Get().(*readBuffers)
	defer readBufferPool.Put(buffers)
	buffers.payload, err = wire.Packed(b.data.View(&buffers.packed)).Unpack(buffers.payload)
	if err != nil {
		return err
	}
	return forEachIndexedRecord(buffers.payload, b.segmentIndexes, visit)
}

// forEachIndexedRecord calls visit with each record of payload, and the corresponding element of segmentIndexes.
func forEachIndexedRecord(payload []byte, segmentIndexes []uint16, visit func(segmentIndex uint16, r wire.Record)) error {
	recordCount := 0
	err := wire.Each(payload, func(r wire.Record) {
		if recordCount < len(segmentIndexes) {
			visit(segmentIndexes[recordCount], r)
		}
		recordCount++
	})
	if err == nil && recordCount != len(segmentIndexes) {
		return wire.ErrMalformed
	}
	return err
}
