package block

import (
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/offheap"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
)

// exportBatchOverhead is the size in bytes of an ExportBatch plus, in the worst case, a tenant queue that holds
// only that batch.
const exportBatchOverhead = 1024

// ExportBatch is an OTLP payload of kept records from one origin.
type ExportBatch struct {
	Origin
	Records int
	// EnqueuedAt is set by the delivery queue, and is not stored.
	EnqueuedAt time.Time

	// data is a wire.Packed.
	data        offheap.Bytes
	payloadSize int
}

// NewExportBatch returns a batch on the heap. It takes ownership of packed.
func NewExportBatch(origin Origin, packed wire.Packed, recordCount int) *ExportBatch {
	return &ExportBatch{Origin: origin, Records: recordCount, data: offheap.Wrap(packed), payloadSize: packed.Size()}
}

// PayloadSize returns the uncompressed size of the payload.
func (b *ExportBatch) PayloadSize() int { return b.payloadSize }

// Unpack returns the payload, in buffer if that is large enough.
func (b *ExportBatch) Unpack(buffer []byte) ([]byte, error) {
	buffers := readBufferPool.Get().(*readBuffers)
	defer readBufferPool.Put(buffers)
	return wire.Packed(b.data.View(&buffers.packed)).Unpack(buffer)
}

// StoredSize estimates the size of what AppendStored appends.
func (b *ExportBatch) StoredSize() int { return b.data.Len() }

// AppendStored appends the batch's storage encoding to dst: the number of records, and the compressed payload.
func (b *ExportBatch) AppendStored(dst []byte) []byte {
	dst = protowire.AppendVarint(dst, uint64(b.Records))
	return b.data.AppendWithLength(dst)
}

// Free releases the payload, which must not be read afterwards.
func (b *ExportBatch) Free() { b.data.Free() }

// AdoptBatch moves the payload of b to the memory in which s would hold a block of its records, which changes the
// footprint of b. The caller must later call b.Free.
func (s *Store) AdoptBatch(b *ExportBatch) {
	if !s.usesHeap(b.payloadSize, b.Records) {
		b.data = s.arena.Store(b.data.View(new([]byte)))
	}
}

// SumExportFootprints returns the memory that batches use.
func SumExportFootprints(batches ...*ExportBatch) (bytes int64) {
	for _, b := range batches {
		bytes += int64(b.data.Footprint() + b.Tenant.Size() + exportBatchOverhead)
	}
	return bytes
}
