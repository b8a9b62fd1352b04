package archive

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"
	"sync"

	"github.com/cespare/xxhash/v2"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/field"
)

const (
	indexKeySize  = 8
	keysPerPage   = 256
	pageFrameSize = frameHeaderSize + keysPerPage*indexKeySize
)

// traceHash is the hash of a trace ID. A collision costs only a read, since an entry has the whole ID.
type traceHash uint32

func hashTraceID(id pcommon.TraceID) traceHash { return traceHash(xxhash.Sum64(id[:])) }

// indexKey is a traceHash, followed by the offset of a frame that has an entry with that hash.
type indexKey uint64

func newIndexKey(id pcommon.TraceID, frameOffset uint32) indexKey {
	return indexKey(hashTraceID(id))<<32 | indexKey(frameOffset)
}

func (k indexKey) hash() traceHash { return traceHash(k >> 32) }

func (k indexKey) frameOffset() uint32 { return uint32(k) }

// segmentIndex finds the entries frames of one segment.
type segmentIndex interface {
	// findFrames returns the offsets of the frames that may have an entry with one of sortedHashes.
	findFrames(sortedHashes []traceHash, files *fileCache) ([]uint32, error)
}

// memoryIndex is the index of a segment that has no index file yet: a hash table with separate chaining.
type memoryIndex struct {
	mu   sync.RWMutex // guards all fields below
	keys []indexKey
	// latest and previous hold 1-based indexes into keys. previous is parallel to keys, and 0 ends a chain.
	latest   map[traceHash]int32
	previous []int32
}

func newMemoryIndex() *memoryIndex { return &memoryIndex{latest: map[traceHash]int32{}} }

func (m *memoryIndex) addKeys(keys []indexKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range keys {
		m.keys = append(m.keys, key)
		m.previous = append(m.previous, m.latest[key.hash()])
		m.latest[key.hash()] = int32(len(m.keys))
	}
}

func (m *memoryIndex) countKeys() int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.keys)
}

func (m *memoryIndex) findFrames(sortedHashes []traceHash, _ *fileCache) (offsets []uint32, _ error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, hash := range sortedHashes {
		for link := m.latest[hash]; link != 0; link = m.previous[link-1] {
			offsets = append(offsets, m.keys[link-1].frameOffset())
		}
	}
	return offsets, nil
}

// encodeFile returns the contents of the index file of a segment of segmentBytes, and the index that reads it.
func (m *memoryIndex) encodeFile(segment segmentID, segmentBytes uint32) ([]byte, *diskIndex) {
	m.mu.RLock()
	keys := slices.Clone(m.keys)
	m.mu.RUnlock()
	slices.Sort(keys)

	d := &diskIndex{segment: segment, filter: newFilter(len(keys), segmentBytes)}
	for i, key := range keys {
		d.filter.add(key.hash())
		if i%keysPerPage == 0 {
			d.firstHashes = append(d.firstHashes, key.hash())
		}
	}
	encoder := frameEncoder{start: position{segment: segment}}
	encoder.beginFrame(kindSummary)
	encoder.data = d.appendSummary(encoder.data)
	encoder.endFrame(nil)
	d.pagesOffset = uint32(len(encoder.data))
	encoder.data = slices.Grow(encoder.data, len(d.firstHashes)*pageFrameSize)
	for page := range slices.Chunk(keys, keysPerPage) {
		encoder.beginFrame(kindPage)
		for _, key := range page {
			encoder.data = binary.BigEndian.AppendUint64(encoder.data, uint64(key))
		}
		encoder.endFrame(nil)
	}
	return encoder.data, d
}

// diskIndex is the part of an index file that stays in memory. It is immutable.
type diskIndex struct {
	segment segmentID
	filter  filter
	// firstHashes has the first hash of each page.
	firstHashes []traceHash
	pagesOffset uint32
}

func (d *diskIndex) appendSummary(dst []byte) []byte {
	dst = protowire.AppendVarint(dst, uint64(d.filter.probeCount))
	dst = protowire.AppendVarint(dst, uint64(len(d.filter.words)))
	for _, word := range d.filter.words {
		dst = protowire.AppendFixed64(dst, word)
	}
	for _, hash := range d.firstHashes {
		dst = protowire.AppendVarint(dst, uint64(hash))
	}
	return dst
}

func readDiskIndex(file *frameReader) (*diskIndex, error) {
	f, err := file.readFrameOfKind(0, kindSummary)
	if err != nil {
		return nil, err
	}
	r := field.NewReader(f.body)
	d := &diskIndex{segment: f.segment, pagesOffset: f.endOffset()}
	d.filter.probeCount = int(r.Uint(maxProbeCount))
	d.filter.words = make([]uint64, r.Count())
	for i := range d.filter.words {
		d.filter.words[i] = r.Fixed64()
	}
	for r.More() {
		d.firstHashes = append(d.firstHashes, traceHash(r.Uint(math.MaxUint32)))
	}
	if r.Err() != nil || len(d.filter.words) == 0 {
		return nil, errCorrupt
	}
	return d, nil
}

// findFrames is a merge join, so a batch of any size costs at most one sequential read of the index file.
func (d *diskIndex) findFrames(sortedHashes []traceHash, files *fileCache) (offsets []uint32, err error) {
	var page indexPage
	loadedIndex := -1
	for _, hash := range sortedHashes {
		if !d.filter.mayContain(hash) {
			continue
		}
		// The keys with this hash can begin in the last page that starts with a lower one.
		pageIndex, _ := slices.BinarySearch(d.firstHashes, hash)
		for pageIndex = max(pageIndex-1, 0); pageIndex < len(d.firstHashes) && d.firstHashes[pageIndex] <= hash; pageIndex++ {
			if pageIndex != loadedIndex {
				if page, err = d.readPage(pageIndex, files); err != nil {
					return nil, err
				}
				loadedIndex = pageIndex
			}
			offsets = page.appendFrameOffsets(offsets, hash)
		}
	}
	return offsets, nil
}

// readPage returns a page that is valid until the next use of files.
func (d *diskIndex) readPage(pageIndex int, files *fileCache) (indexPage, error) {
	file, err := files.openFile(d.segment, indexExtension)
	if err != nil {
		return nil, err
	}
	f, err := file.readFrameOfKind(d.pagesOffset+uint32(pageIndex)*pageFrameSize, kindPage)
	return f.body, err
}

// indexPage is the body of a page frame.
type indexPage []byte

func (p indexPage) decodeKey(index int) indexKey {
	return indexKey(binary.BigEndian.Uint64(p[index*indexKeySize:]))
}

func (p indexPage) appendFrameOffsets(offsets []uint32, hash traceHash) []uint32 {
	keyCount := len(p) / indexKeySize
	first := sort.Search(keyCount, func(i int) bool { return p.decodeKey(i).hash() >= hash })
	for i := first; i < keyCount && p.decodeKey(i).hash() == hash; i++ {
		offsets = append(offsets, p.decodeKey(i).frameOffset())
	}
	return offsets
}

// buildIndex reads a whole segment file. It also returns the number of corrupt ranges.
func buildIndex(file *frameReader) (_ *memoryIndex, corruptCount int, _ error) {
	var entries []Entry
	var keys []indexKey
	_, corruptCount, err := file.scanFrames(0, func(f frame) bool {
		if f.kind == kindEntries {
			entries, _ = decodeEntries(entries[:0], f) // A malformed frame has no entries to index.
			for i := range entries {
				keys = append(keys, newIndexKey(entries[i].ID, f.offset))
			}
		}
		return true
	})
	index := newMemoryIndex()
	index.addKeys(keys)
	return index, corruptCount, err
}
