package archive

import (
	"math"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/field"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

// maxEntriesPerFrame bounds what a lookup reads, and what one corrupt byte loses.
const maxEntriesPerFrame = 64

// The values of an entry's state byte. Any other value is corruption, and counts as stateRestored to prevent a duplicate.
const (
	stateArchived = 0xa5
	stateRestored = 0x5a
)

// Trace describes the records of one trace that were dropped together.
type Trace struct {
	ID pcommon.TraceID
	// SpanCount and LogCount count those records.
	SpanCount, LogCount int64
	Totals              Totals
}

// Totals describes the whole trace as of its decision, including the spans on a fleet's other members.
type Totals struct {
	SpanCount int64
	Duration  time.Duration
	HasRoot   bool
}

// NewTotals returns the totals of the spans that s describes.
func NewTotals(s *summary.Summary) Totals {
	return Totals{SpanCount: s.Spans, Duration: s.Duration(), HasRoot: s.Has(summary.HasRoot)}
}

// Summary is the inverse of NewTotals, with an arbitrary start time.
func (t Totals) Summary() summary.Summary {
	s := summary.Summary{Spans: t.SpanCount, Start: 1, End: 1 + uint64(t.Duration)}
	if t.HasRoot {
		s.Flags = summary.HasRoot
	}
	return s
}

// Entry is one drop in the archive. A trace has several if late records were dropped too.
type Entry struct {
	Trace
	DroppedAt time.Time
	Restored  bool
	// Loss is set by ReadRecords.
	Loss Loss

	state      position
	recordSets []recordSet
}

// Loss says how many of an entry's blocks are deleted or corrupt.
type Loss uint8

// The values of Loss.
const (
	NoLoss Loss = iota
	PartialLoss
	TotalLoss
)

func (e *Entry) classifyLoss(lostBlocks map[position]bool) Loss {
	lostCount := 0
	for _, set := range e.recordSets {
		if lostBlocks[set.block] {
			lostCount++
		}
	}
	switch lostCount {
	case len(e.recordSets):
		return TotalLoss
	case 0:
		return NoLoss
	default:
		return PartialLoss
	}
}

// recordSet is the records of one trace in one block.
type recordSet struct {
	block position
	index uint16
}

// appendEntry encodes an entry of a frame in segment.
func appendEntry(dst []byte, segment segmentID, t *Trace, recordSets []recordSet) []byte {
	dst = protowire.AppendBytes(dst, t.ID[:])
	for _, value := range [...]uint64{
		uint64(t.SpanCount), uint64(t.LogCount),
		uint64(t.Totals.SpanCount), uint64(t.Totals.Duration), protowire.EncodeBool(t.Totals.HasRoot),
		uint64(len(recordSets)),
	} {
		dst = protowire.AppendVarint(dst, value)
	}
	for _, set := range recordSets {
		dst = protowire.AppendVarint(dst, uint64(segment-set.block.segment))
		dst = protowire.AppendVarint(dst, uint64(set.block.offset))
		dst = protowire.AppendVarint(dst, uint64(set.index))
	}
	return dst
}

// decodeEntries appends the entries of f to entries. It appends none if it returns errCorrupt.
func decodeEntries(entries []Entry, f frame) ([]Entry, error) {
	initialCount := len(entries)
	r := field.NewReader(f.body)
	droppedAt := time.UnixMilli(int64(r.Uint(math.MaxInt64)))
	for i, state := range f.trailer {
		e := Entry{DroppedAt: droppedAt, Restored: state != stateArchived, state: position{f.segment, f.trailerOffset() + uint32(i)}}
		r.Fill(e.ID[:])
		e.SpanCount = int64(r.Uint(math.MaxInt32))
		e.LogCount = int64(r.Uint(math.MaxInt32))
		e.Totals.SpanCount = int64(r.Uint(math.MaxInt64))
		e.Totals.Duration = time.Duration(r.Uint(math.MaxInt64))
		e.Totals.HasRoot = r.Uint(1) == 1
		e.recordSets = make([]recordSet, r.Count())
		for j := range e.recordSets {
			set := &e.recordSets[j]
			set.block.segment = f.segment - segmentID(r.Uint(uint64(f.segment)))
			set.block.offset = uint32(r.Uint(math.MaxUint32))
			set.index = uint16(r.Uint(math.MaxUint16))
		}
		entries = append(entries, e)
	}
	if r.Err() != nil {
		return entries[:initialCount], errCorrupt
	}
	return entries, nil
}
