package archive

// The limits of a filter's size. With very small traces the second applies, and lookups read more index pages.
const (
	maxFilterBitsPerKey = 16
	// segmentBytesPerFilterByte limits the filters to 8 MiB of memory for each 4 GiB of segments.
	segmentBytesPerFilterByte = 512
)

const maxProbeCount = 6

// filter is a register-blocked Bloom filter: all bits of a key are in one word. A lookup tests the filter of every
// segment, and each test costs one CPU cache miss.
type filter struct {
	words      []uint64
	probeCount int
}

func newFilter(keyCount int, segmentBytes uint32) filter {
	bitCount := min(keyCount*maxFilterBitsPerKey, int(segmentBytes/segmentBytesPerFilterByte)*8)
	bitsPerKey := bitCount / max(keyCount, 1)
	return filter{words: make([]uint64, bitCount/64+1), probeCount: min(max(bitsPerKey/2, 1), maxProbeCount)}
}

func (f filter) locateBits(hash traceHash) (word *uint64, mask uint64) {
	const fibonacciMultiplier = 0x9e3779b97f4a7c15
	probes := uint64(hash) * fibonacciMultiplier
	for range f.probeCount {
		mask |= 1 << (probes >> 58)
		probes <<= 6
	}
	return &f.words[uint64(hash)*uint64(len(f.words))>>32], mask
}

func (f filter) add(hash traceHash) {
	word, mask := f.locateBits(hash)
	*word |= mask
}

func (f filter) mayContain(hash traceHash) bool {
	word, mask := f.locateBits(hash)
	return *word&mask == mask
}
