package archive

import (
	"context"
	"fmt"
	"iter"
	"math"
	"sync"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

const (
	// maxBatchBytes is the size at which a decision cycle begins another batch.
	maxBatchBytes = 256 << 10
	// maxQueueDelay is how far the writer can fall behind before drops are skipped.
	maxQueueDelay = 5 * time.Second
)

// The values of block.ArchivePosition.FileID that are not a segment's ID. A copy exists while its value is above lastDeleted.
const (
	copyFailed = 0
	copyQueued = math.MaxInt64
)

// batch is a set of drops on their way to the writer.
type batch struct {
	droppedAt time.Time
	// blockData has the encodings of blocks, in order.
	blockData  []byte
	blocks     []queuedBlock
	traces     []queuedTrace
	recordSets []queuedRecordSet
	// written is closed when the writer has finished with the batch.
	written chan struct{}
}

type queuedBlock struct {
	origin   block.Origin
	position *block.ArchivePosition
	size     int
}

type queuedTrace struct {
	Trace
	recordSetCount int
}

type queuedRecordSet struct {
	block *block.ArchivePosition
	index uint16
}

var batchPool = sync.Pool{New: func() any { return new(batch) }}

// measureMemory returns the approximate size of the batch in bytes.
func (b *batch) measureMemory() int64 {
	const traceBytes, recordSetBytes = 64, 16
	return int64(len(b.blockData) + traceBytes*len(b.traces) + recordSetBytes*len(b.recordSets))
}

func (b *batch) release() {
	clear(b.blocks)
	clear(b.recordSets)
	*b = batch{blockData: b.blockData[:0], blocks: b.blocks[:0], traces: b.traces[:0], recordSets: b.recordSets[:0]}
	batchPool.Put(b)
}

// queue passes batches to the writer.
type queue struct {
	wake chan struct{}

	mu sync.Mutex // guards all fields below
	// staged has the batches that are not yet committed. bytes covers those and batches.
	staged, batches []*batch
	bytes           int64
	// lastWritten is the channel of the newest committed batch, or nil before the first.
	lastWritten chan struct{}
}

// isFull tests the delay as well as the size, so that it admits a burst, and yet holds little while the disk hangs.
func (q *queue) isFull(now time.Time, maxBytes int64) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.bytes >= maxBytes || len(q.batches) > 0 && now.Sub(q.batches[0].droppedAt) > maxQueueDelay
}

func (q *queue) stageBatch(b *batch) {
	b.written = make(chan struct{})
	q.mu.Lock()
	defer q.mu.Unlock()
	q.staged = append(q.staged, b)
	q.bytes += b.measureMemory()
}

// Commit passes the drops of Add to the writer. Call it once storage has recorded them: if a crash left a trace both
// archived and pending, it could be exported twice.
func (a *Archive) Commit() {
	q := &a.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.staged) == 0 {
		return
	}
	q.lastWritten = q.staged[len(q.staged)-1].written
	q.batches = append(q.batches, q.staged...)
	q.staged = nil
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// popBatch returns nil if the queue is empty.
func (q *queue) popBatch() *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.batches) == 0 {
		return nil
	}
	b := q.batches[0]
	q.batches[0] = nil
	q.batches = q.batches[1:]
	q.bytes -= b.measureMemory()
	return b
}

// Add copies the records of dropped traces to the queue, or skips them if that is full. It never waits for the disk.
// The caller must have exclusive use of the chains and their blocks.
func (a *Archive) Add(now time.Time, dropped iter.Seq2[Trace, block.Chain]) {
	var current *batch
	var skippedSpans, skippedLogs int64
	batchBytes := min(maxBatchBytes, a.computeSegmentLimit())
	for t, chain := range dropped {
		if current == nil && a.queue.isFull(now, a.settings.MaxQueuedBytes) {
			skippedSpans += t.SpanCount
			skippedLogs += t.LogCount
			continue
		}
		if current == nil {
			current = batchPool.Get().(*batch)
			current.droppedAt = now
		}
		current.addTrace(t, chain, a.lastDeleted.Load())
		if current.measureMemory() >= batchBytes {
			a.queue.stageBatch(current)
			current = nil
		}
	}
	if current != nil {
		a.queue.stageBatch(current)
	}
	if skippedSpans+skippedLogs > 0 {
		a.settings.Reporter.ArchiveSkipped(skippedSpans, skippedLogs, observe.SkippedSlowDisk)
	}
}

// addTrace adds an entry, and a copy of each of its blocks that has none in a segment newer than lastDeleted.
func (b *batch) addTrace(t Trace, chain block.Chain, lastDeleted int64) {
	firstRecordSet := len(b.recordSets)
	for source, index := range chain.Segments() {
		if source.Archived == nil || source.Archived.FileID.Load() <= lastDeleted {
			source.Archived = new(block.ArchivePosition)
			source.Archived.FileID.Store(copyQueued)
			start := len(b.blockData)
			b.blockData = source.AppendStored(b.blockData)
			b.blocks = append(b.blocks, queuedBlock{origin: source.Origin, position: source.Archived, size: len(b.blockData) - start})
		}
		b.recordSets = append(b.recordSets, queuedRecordSet{block: source.Archived, index: index})
	}
	b.traces = append(b.traces, queuedTrace{Trace: t, recordSetCount: len(b.recordSets) - firstRecordSet})
}

// Flush waits until all committed drops can be read, or have been skipped.
func (a *Archive) Flush(ctx context.Context) error {
	a.queue.mu.Lock()
	written := a.queue.lastWritten
	a.queue.mu.Unlock()
	if written == nil {
		return nil
	}
	select {
	case <-written:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("the archive's disk has not completed its queued writes: %w", ctx.Err())
	}
}
