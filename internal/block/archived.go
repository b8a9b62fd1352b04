package block

import (
	"bytes"
	"iter"
	"math"
	"sync/atomic"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/field"
)

// ArchivePosition locates the copy of a block in the archive. Only package archive uses its fields.
type ArchivePosition struct {
	FileID atomic.Int64
	Offset uint32
}

// Segments yields the block and the segment index of each segment of c, newest first.
func (c Chain) Segments() iter.Seq2[*Block, uint16] {
	return func(yield func(*Block, uint16) bool) {
		for node := c; !node.IsEmpty(); node = node.tail() {
			if !yield(node.block, node.index) {
				return
			}
		}
	}
}

// ReadSegments decodes a block from AppendStored, and returns the payload of the segments at indexes.
func ReadSegments(r *field.Reader, indexes []uint16) ([]byte, error) {
	excluded := bytes.Repeat([]byte{math.MaxUint8}, (math.MaxUint16+1)/8)
	for _, index := range indexes {
		excluded[index/8] &^= 1 << (index % 8)
	}
	payload, _, err := ReadUnreleased(r, excluded)
	return payload, err
}
