package block

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/field"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
)

// StoredSize estimates the size of what AppendStored appends.
func (b *Block) StoredSize() int { return b.data.Len() + 2*len(b.segmentIndexes) + b.results.size() }

// AppendStored appends the block's storage encoding to dst: the segment index of each record, the compressed
// records, and the condition results.
func (b *Block) AppendStored(dst []byte) []byte {
	dst = protowire.AppendVarint(dst, uint64(len(b.segmentIndexes)))
	for _, segmentIndex := range b.segmentIndexes {
		dst = protowire.AppendVarint(dst, uint64(segmentIndex))
	}
	dst = b.data.AppendWithLength(dst)
	return b.results.appendTo(dst)
}

// ReleasedSegments returns a bitmap in which bit i is set if segment i is released.
func (b *Block) ReleasedSegments() []byte {
	bitmap := make([]byte, (len(b.segments)+7)/8)
	for i := range b.segments {
		if b.segments[i].size == 0 {
			bitmap[i/8] |= 1 << (i % 8)
		}
	}
	return bitmap
}

// ReadUnreleased decodes a stored block. It returns the payload and the condition results of the records whose
// segments are not set in released, a bitmap from ReleasedSegments.
func ReadUnreleased(r *field.Reader, released []byte) ([]byte, *ConditionResults, error) {
	segmentIndexes := make([]uint16, r.Count())
	for i := range segmentIndexes {
		segmentIndexes[i] = uint16(r.Uint(math.MaxUint16))
	}
	packed := wire.Packed(r.Bytes())
	results := readConditionResults(r, len(segmentIndexes))
	if err := r.Err(); err != nil {
		return nil, nil, err
	}
	payload, err := packed.Unpack(nil)
	if err != nil {
		return nil, nil, err
	}
	isLive := func(segmentIndex uint16) bool {
		byteIndex := int(segmentIndex / 8)
		return byteIndex >= len(released) || released[byteIndex]&(1<<(segmentIndex%8)) == 0
	}
	var builder wire.Builder
	err = forEachIndexedRecord(payload, segmentIndexes, func(segmentIndex uint16, record wire.Record) {
		if isLive(segmentIndex) {
			builder.Add(record)
		}
	})
	return builder.Finish(), results.Filter(func(record int) bool { return isLive(segmentIndexes[record]) }), err
}
