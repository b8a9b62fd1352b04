package archive

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

const (
	// retentionDivisor gives a segment's part of max_size_mib and of max_age. Retention deletes whole segments.
	retentionDivisor = 64
	maxSegmentBytes  = 64 << 20
	// maxSegmentEntries bounds the memory of the newest segment's index.
	maxSegmentEntries = 1 << 17
)

// archivedStates is the trailer of a full entries frame.
var archivedStates = bytes.Repeat([]byte{stateArchived}, maxEntriesPerFrame)

// writer creates, appends to and deletes the archive's files. One goroutine uses it.
type writer struct {
	*Archive
	lastID segmentID
	// file is that of the segment lastID while it is appended to, and otherwise nil. size and index belong to it.
	file  *os.File
	size  uint32
	index *memoryIndex
	// retryAt is when maintainFiles may run again after an error.
	retryAt time.Time

	// These are reused for each batch.
	encoder    frameEncoder
	keys       []indexKey
	recordSets []recordSet
}

func (a *Archive) computeSegmentLimit() int64 {
	return min(a.settings.MaxBytes/retentionDivisor, maxSegmentBytes)
}

// writeQueue writes all queued batches, and applies the retention limits.
func (w *writer) writeQueue() {
	w.maintainFiles()
	for b := w.queue.popBatch(); b != nil; b = w.queue.popBatch() {
		w.writeBatch(b)
		w.maintainFiles()
		close(b.written)
		b.release()
	}
}

func (w *writer) writeBatch(b *batch) {
	var total Trace
	for i := range b.traces {
		total.addCounts(&b.traces[i].Trace)
	}
	written, err := w.appendBatch(b)
	if err != nil {
		for _, queued := range b.blocks {
			queued.position.FileID.Store(copyFailed)
		}
	}
	reporter := w.settings.Reporter
	reporter.ArchiveWritten(err)
	reporter.Archived(written.SpanCount, written.LogCount)
	if written != total {
		reporter.ArchiveSkipped(total.SpanCount-written.SpanCount, total.LogCount-written.LogCount, observe.SkippedWriteError)
	}
}

func (t *Trace) addCounts(other *Trace) {
	t.SpanCount += other.SpanCount
	t.LogCount += other.LogCount
}

// appendBatch appends b to the newest segment in one write, and returns the record counts of the entries that it wrote.
func (w *writer) appendBatch(b *batch) (written Trace, _ error) {
	if size := b.measureMemory(); size > min(w.settings.MaxBytes, math.MaxInt32) {
		return Trace{}, fmt.Errorf("a trace needs %d bytes, which is more than archive.max_size_mib or 2 GiB", size)
	}
	if w.file == nil {
		if err := w.createSegment(b.droppedAt); err != nil {
			return Trace{}, err
		}
	}
	w.encoder = frameEncoder{start: position{w.lastID, w.size}, data: w.encoder.data[:0]}
	if w.size == 0 {
		w.encoder.beginFrame(kindHeader)
		w.encoder.data = append(w.encoder.data, w.settings.Tenants.Salt()...)
		w.encoder.endFrame(nil)
	}
	w.encodeBlocks(b)
	written = w.encodeEntries(b)
	if _, err := w.file.WriteAt(w.encoder.data, int64(w.size)); err != nil {
		// Entries of a partial write must not remain, since the next write reuses the positions that they refer to.
		if w.file.Truncate(int64(w.size)) != nil {
			w.closeSegment()
		}
		return Trace{}, err
	}
	w.size += uint32(len(w.encoder.data))
	w.index.addKeys(w.keys)
	w.changeSegment(w.lastID, func(s *segment) {
		s.segmentBytes = w.size
		s.unsynced = true
	})
	if cap(w.encoder.data) > 4*maxBatchBytes {
		w.encoder.data = nil
	}
	return written, nil
}

func (w *writer) encodeBlocks(b *batch) {
	remaining := b.blockData
	for _, queued := range b.blocks {
		at := w.encoder.beginFrame(kindBlock)
		w.encoder.data = protowire.AppendVarint(w.encoder.data, uint64(queued.origin.Stream))
		w.encoder.data = protowire.AppendString(w.encoder.data, w.settings.Tenants.EncodeWithoutCredentials(queued.origin.Tenant))
		w.encoder.data = append(w.encoder.data, remaining[:queued.size]...)
		w.encoder.endFrame(nil)
		remaining = remaining[queued.size:]
		queued.position.Offset = at.offset
		queued.position.FileID.Store(int64(at.segment))
	}
}

// encodeEntries sets w.keys, and returns the record counts of the entries that have all of their blocks.
func (w *writer) encodeEntries(b *batch) (complete Trace) {
	w.keys = w.keys[:0]
	remaining := b.recordSets
	for traces := range slices.Chunk(b.traces, maxEntriesPerFrame) {
		at := w.encoder.beginFrame(kindEntries)
		w.encoder.data = protowire.AppendVarint(w.encoder.data, uint64(b.droppedAt.UnixMilli()))
		for i := range traces {
			t := &traces[i]
			w.resolveRecordSets(remaining[:t.recordSetCount])
			remaining = remaining[t.recordSetCount:]
			if len(w.recordSets) == t.recordSetCount {
				complete.addCounts(&t.Trace)
			}
			w.encoder.data = appendEntry(w.encoder.data, at.segment, &t.Trace, w.recordSets)
			w.keys = append(w.keys, newIndexKey(t.ID, at.offset))
		}
		w.encoder.endFrame(archivedStates[:len(traces)])
	}
	return complete
}

// resolveRecordSets sets w.recordSets. It omits those whose block was in an earlier batch that failed.
func (w *writer) resolveRecordSets(queued []queuedRecordSet) {
	w.recordSets = w.recordSets[:0]
	for _, set := range queued {
		if id := set.block.FileID.Load(); id != copyFailed {
			w.recordSets = append(w.recordSets, recordSet{block: position{segmentID(id), set.block.Offset}, index: set.index})
		}
	}
}

func (w *writer) createSegment(now time.Time) error {
	id := max(segmentID(now.UnixNano()), w.lastID+1)
	file, err := os.OpenFile(w.directory.formatPath(id, segmentExtension), os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	w.lastID = id
	w.file = file
	w.size = 0
	w.index = newMemoryIndex()
	w.addSegment(segment{id: id, index: w.index})
	return nil
}

// closeSegment ends the appends to the newest segment. The next call of maintainFiles writes its index.
func (w *writer) closeSegment() {
	if w.file == nil {
		return
	}
	if err := w.file.Close(); err != nil {
		w.settings.Reporter.ArchiveWritten(err)
	}
	w.file = nil
	w.index = nil
}

func (w *writer) isSegmentComplete() bool {
	return int64(w.size) >= w.computeSegmentLimit() || w.index.countKeys() >= maxSegmentEntries ||
		time.Since(w.lastID.createdAt()) >= w.settings.MaxAge/retentionDivisor
}

// maintainFiles closes a complete segment, writes the missing indexes, and deletes the segments past a limit.
func (w *writer) maintainFiles() {
	if w.file != nil && w.isSegmentComplete() {
		w.closeSegment()
	}
	if time.Now().Before(w.retryAt) {
		return
	}
	if err := errors.Join(w.writeIndexes(), w.deleteOldSegments()); err != nil {
		w.retryAt = time.Now().Add(retentionInterval)
		w.settings.Reporter.ArchiveWritten(err)
	}
}

func (w *writer) writeIndexes() error {
	for _, s := range w.listSegments() {
		inMemory, ok := s.index.(*memoryIndex)
		if !ok || inMemory == w.index {
			continue
		}
		encoded, onDisk := inMemory.encodeFile(s.id, s.segmentBytes)
		if err := os.WriteFile(w.directory.formatPath(s.id, indexExtension), encoded, fileMode); err != nil {
			return err
		}
		w.changeSegment(s.id, func(s *segment) {
			s.index = onDisk
			s.indexBytes = uint32(len(encoded))
		})
	}
	return nil
}

// deleteOldSegments deletes a segment when its oldest record reaches MaxAge, so that no record outlives that.
func (w *writer) deleteOldSegments() error {
	for {
		status := w.Status()
		oldest, found := w.findOldestSegment()
		if !found || status.Bytes <= status.ByteLimit && time.Since(oldest.createdAt()) < w.settings.MaxAge {
			return nil
		}
		if oldest == w.lastID {
			w.closeSegment()
		}
		if err := w.directory.removeFiles(oldest); err != nil {
			return err
		}
		w.lastDeleted.Store(int64(oldest))
		w.removeOldestSegment()
	}
}

func (a *Archive) findOldestSegment() (_ segmentID, found bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.segments) == 0 {
		return 0, false
	}
	return a.segments[0].id, true
}

func (a *Archive) removeOldestSegment() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.segments = slices.Delete(a.segments, 0, 1)
}
