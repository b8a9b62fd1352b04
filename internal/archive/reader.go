package archive

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/field"
)

// The limits of one call of Scan. Within them, each block is decompressed once.
const (
	maxScanEntries = 16_384
	maxScanSpans   = 100_000
)

// Find returns the entries of the traces ids, oldest first. It omits those that are still queued; see Flush.
func (a *Archive) Find(ids []pcommon.TraceID) ([]Entry, error) {
	requested := make(map[pcommon.TraceID]bool, len(ids))
	hashes := make([]traceHash, len(ids))
	for i, id := range ids {
		requested[id] = true
		hashes[i] = hashTraceID(id)
	}
	slices.Sort(hashes)
	hashes = slices.Compact(hashes)
	a.mu.Lock()
	unrecorded := maps.Clone(a.unrecordedRestores) // A retry that removes a state after this may have written it after the read below.
	a.mu.Unlock()
	files := a.newFileCache()
	defer files.closeFile()
	var found, frameEntries []Entry
	segments := a.listSegments()
	isRetained := func(set recordSet) bool { return set.block.segment >= segments[0].id }
	isExcluded := func(e Entry) bool { return !requested[e.ID] || !slices.ContainsFunc(e.recordSets, isRetained) }
	for _, s := range segments {
		offsets, err := a.findFrames(s, hashes, files)
		if err = a.skipLostData(err); err != nil {
			return nil, err
		}
		for _, offset := range offsets {
			f, err := files.readFrame(position{s.id, offset}, kindEntries)
			frameEntries = frameEntries[:0]
			if err == nil {
				frameEntries, err = decodeEntries(frameEntries, f)
			}
			if err = a.skipLostData(err); err != nil {
				return nil, err
			}
			found = append(found, slices.DeleteFunc(frameEntries, isExcluded)...)
		}
	}
	for i := range found {
		found[i].Restored = found[i].Restored || unrecorded[found[i].state]
	}
	return found, nil
}

// skipLostData returns nil if err means that data was deleted or is corrupt. It reports the latter.
func (a *Archive) skipLostData(err error) error {
	if errors.Is(err, errCorrupt) {
		a.settings.Reporter.ArchiveCorrupt(1)
	}
	if isDataLost(err) {
		return nil
	}
	return err
}

// findFrames returns the sorted offsets of the frames of s that may have one of sortedHashes. It rebuilds a corrupt index.
func (a *Archive) findFrames(s segment, sortedHashes []traceHash, files *fileCache) ([]uint32, error) {
	offsets, err := searchIndex(s.index, sortedHashes, files)
	if !isDataLost(err) {
		return offsets, err
	}
	rebuilt, err := a.rebuildIndex(s.id, files)
	if err != nil {
		return nil, err
	}
	a.changeSegment(s.id, func(s *segment) { s.index = rebuilt })
	return searchIndex(rebuilt, sortedHashes, files)
}

func searchIndex(index segmentIndex, sortedHashes []traceHash, files *fileCache) ([]uint32, error) {
	offsets, err := index.findFrames(sortedHashes, files)
	slices.Sort(offsets)
	return slices.Compact(offsets), err
}

// Cursor is the position of a scan, which visits segments newest first. The zero value is the start.
type Cursor struct {
	Segment int64  `json:"segment"`
	Offset  uint32 `json:"offset"`
	// Progress is the fraction of the bytes that have been scanned.
	Progress float64 `json:"progress"`
	Done     bool    `json:"done"`
}

// Scan returns the next entries that were dropped at or after since, and the cursor for the next call.
func (a *Archive) Scan(since time.Time, cursor Cursor) ([]Entry, Cursor, error) {
	segments := a.listSegments()
	// All entries of a segment are older than its successor.
	for len(segments) > 1 && segments[1].id.createdAt().Before(since) {
		segments = segments[1:]
	}
	var totalBytes, remainingBytes float64
	var current segment
	for _, s := range segments {
		totalBytes += float64(s.segmentBytes)
		if cursor.Segment == 0 || s.id <= segmentID(cursor.Segment) {
			remainingBytes += float64(s.segmentBytes)
			current = s
		}
	}
	if current.id == 0 {
		return nil, Cursor{Progress: 1, Done: true}, nil
	}
	if current.id != segmentID(cursor.Segment) {
		cursor.Offset = 0
	}
	entries, nextOffset, err := a.scanSegment(current, cursor.Offset, since)
	next := Cursor{Segment: int64(current.id), Offset: nextOffset, Progress: 1 - (remainingBytes-float64(nextOffset))/max(totalBytes, 1)}
	if nextOffset >= current.segmentBytes {
		next.Segment--
		next.Offset = 0
		next.Done = current.id == segments[0].id
	}
	return entries, next, err
}

func (a *Archive) scanSegment(s segment, offset uint32, since time.Time) (entries []Entry, nextOffset uint32, _ error) {
	files := a.newFileCache()
	defer files.closeFile()
	file, err := files.openFile(s.id, segmentExtension)
	if err != nil {
		return nil, s.segmentBytes, a.skipLostData(err)
	}
	file.size = min(file.size, s.segmentBytes) // A write may be in progress after that.
	var spanCount int64
	var frameEntries []Entry
	nextOffset, corruptCount, err := file.scanFrames(offset, func(f frame) bool {
		if f.kind != kindEntries {
			return true
		}
		frameEntries, _ = decodeEntries(frameEntries[:0], f) // A malformed frame has no entries to return.
		for _, e := range frameEntries {
			if !e.DroppedAt.Before(since) {
				entries = append(entries, e)
				spanCount += e.SpanCount
			}
		}
		return len(entries) < maxScanEntries && spanCount < maxScanSpans
	})
	a.settings.Reporter.ArchiveCorrupt(corruptCount)
	if nextOffset >= file.size {
		nextOffset = s.segmentBytes
	}
	return entries, nextOffset, err
}

// Records is the records that some entries have in one block.
type Records struct {
	Stream uint8
	// Tenant is an input of tenant.Policy.Restore.
	Tenant []byte
	// Payload is OTLP protobuf.
	Payload []byte
}

// ReadRecords calls visit for each block of entries, in the order of the drops. It skips deleted and corrupt blocks,
// and sets the Loss of each entry.
func (a *Archive) ReadRecords(entries []Entry, visit func(Records) error) error {
	indexesByBlock := map[position][]uint16{}
	for i := range entries {
		for _, set := range entries[i].recordSets {
			indexesByBlock[set.block] = append(indexesByBlock[set.block], set.index)
		}
	}
	files := a.newFileCache()
	defer files.closeFile()
	lostBlocks := map[position]bool{}
	for _, at := range slices.SortedFunc(maps.Keys(indexesByBlock), comparePositions) {
		f, err := files.readFrame(at, kindBlock)
		var records Records
		if err == nil {
			records, err = decodeBlock(f.body, indexesByBlock[at])
		}
		if err == nil {
			err = visit(records)
		}
		if isDataLost(err) {
			lostBlocks[at] = true
		}
		if err = a.skipLostData(err); err != nil {
			return err
		}
	}
	for i := range entries {
		entries[i].Loss = entries[i].classifyLoss(lostBlocks)
	}
	return nil
}

func comparePositions(a, b position) int {
	return cmp.Or(cmp.Compare(a.segment, b.segment), cmp.Compare(a.offset, b.offset))
}

func decodeBlock(body []byte, indexes []uint16) (Records, error) {
	r := field.NewReader(body)
	records := Records{Stream: uint8(r.Uint(math.MaxUint8)), Tenant: bytes.Clone(r.Bytes())}
	payload, err := block.ReadSegments(r, indexes)
	if err != nil {
		return Records{}, errCorrupt
	}
	records.Payload = payload
	return records, nil
}
