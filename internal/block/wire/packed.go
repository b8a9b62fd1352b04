package wire

import (
	"bytes"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/minio/minlz"
)

// maxExpansion limits the ratio of decoded to encoded size, and so the memory that Unpack allocates for corrupt
// input. S2 encodes a run of up to 16 MiB in 5 bytes.
const maxExpansion = 1 << 22

// Packed is a compressed payload: a MinLZ block, or an S2 block, which MinLZ's decoder
// also reads. It holds no pointers, so the garbage collector does not scan it.
type Packed []byte

var packBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Pack compresses payload into a new allocation.
func Pack(payload []byte) Packed {
	buffer := packBuffers.Get().(*[]byte)
	defer packBuffers.Put(buffer)
	*buffer = PackInto(*buffer, payload)
	return bytes.Clone(*buffer)
}

// PackInto is like Pack, but returns the result in buffer if that is large enough.
func PackInto(buffer, payload []byte) Packed { return encodeBlock(buffer, payload, minlz.LevelFastest) }

// PackUncompressedInto is like PackUncompressed, but returns the result in buffer if that is large enough.
func PackUncompressedInto(buffer, payload []byte) Packed {
	return encodeBlock(buffer, payload, minlz.LevelUncompressed)
}

// PackUncompressed copies payload into an uncompressed block that Unpack can read.
func PackUncompressed(payload []byte) Packed {
	// Unlike make, Grow returns the capacity that was actually allocated, which is what counts against the buffer
	// limit.
	return PackUncompressedInto(slices.Grow([]byte(nil), max(minlz.MaxEncodedLen(len(payload)), 0)), payload)
}

func encodeBlock(buffer, payload []byte, level int) []byte {
	if len(payload) > minlz.MaxBlockSize {
		return s2.Encode(nil, payload) //nolint:staticcheck // MinLZ replaces S2, but cannot encode a block of this size.
	}
	packed, _ := minlz.Encode(buffer[:cap(buffer)], payload, level) // It fails only for an oversized payload or an invalid level.
	return packed
}

// Unpack returns the payload, in buffer if that is large enough.
func (p Packed) Unpack(buffer []byte) ([]byte, error) {
	if size, err := minlz.DecodedLen(p); err != nil || size > len(p)*maxExpansion {
		return nil, ErrMalformed
	}
	return minlz.Decode(buffer[:cap(buffer)], p)
}

// Size returns the uncompressed length of the payload, or 0 if the block's header is corrupt.
func (p Packed) Size() int {
	size, _ := minlz.DecodedLen(p)
	return size
}
