// Package offheap stores bytes outside the Go heap.
//
// The garbage collector lets the heap grow to twice its live size, so buffered bytes on the heap would cost twice
// their size. An Arena is a pool allocator of fixed-size pages in anonymous memory mappings. Any free page can serve any
// allocation, so the mapped size never exceeds the peak usage by more than one chunk.
package offheap

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/edsrzf/mmap-go"
)

const (
	pageSize      = 1 << 10
	pagesPerChunk = 1 << 10
	// spareDivisor is the used pages ÷ the free pages that may stay mapped. Without those, steady traffic would cause
	// a page fault for each 4 KiB that it stores.
	spareDivisor = 8
)

// Arena allocates Bytes. It is safe for concurrent use, and the zero value is empty. The mappings of an unreachable
// Arena are released after a garbage collection.
type Arena struct {
	mu sync.Mutex // guards the fields below, and chunk.freePages
	// chunks is in order of creation. Allocation is first fit, so that the last chunks empty when usage falls.
	chunks []*chunk
	// firstFreeIndex is a lower bound on the index of the first chunk that has a free page.
	firstFreeIndex int
	usedPageCount  int
}

// chunk is one mapping.
type chunk struct {
	arena     *Arena
	memory    mmap.MMap
	freePages []uint16
	// cleanup unmaps memory. It is nil if memory is on the heap.
	cleanup *runtime.Cleanup
}

// page is a reference to pageSize bytes.
type page struct {
	chunk *chunk
	index uint16
}

func (p page) bytes() []byte { return p.chunk.memory[int(p.index)*pageSize:][:pageSize] }

// Bytes is an immutable byte string. Its owner must call Free, and must not copy it. The zero value is empty.
type Bytes struct {
	pages []page
	// tail holds the bytes after pages, on the heap.
	tail []byte
}

// Store returns a copy of data.
func (a *Arena) Store(data []byte) Bytes {
	pages := a.allocatePages(len(data) / pageSize)
	for _, p := range pages {
		copy(p.bytes(), data)
		data = data[pageSize:]
	}
	return Bytes{pages: pages, tail: bytes.Clone(data)}
}

// Wrap returns a string that takes ownership of data, and uses no Arena.
func Wrap(data []byte) Bytes { return Bytes{tail: data} }

// Len returns the length of the string.
func (b *Bytes) Len() int { return len(b.pages)*pageSize + len(b.tail) }

// Footprint returns the memory that b uses, on and off the heap.
func (b *Bytes) Footprint() int {
	return len(b.pages)*(pageSize+int(unsafe.Sizeof(page{}))) + cap(b.tail)
}

// AppendTo appends the string to dst.
func (b *Bytes) AppendTo(dst []byte) []byte {
	dst = slices.Grow(dst, b.Len())
	for _, p := range b.pages {
		dst = append(dst, p.bytes()...)
	}
	return append(dst, b.tail...)
}

// AppendWithLength appends the length of the string to dst as a varint, and then the string.
func (b *Bytes) AppendWithLength(dst []byte) []byte {
	return b.AppendTo(binary.AppendUvarint(dst, uint64(b.Len())))
}

// View returns the string as one slice, which the caller must not modify. If the string has pages, View copies it to *buffer.
func (b *Bytes) View(buffer *[]byte) []byte {
	if len(b.pages) == 0 {
		return b.tail
	}
	*buffer = b.AppendTo((*buffer)[:0])
	return *buffer
}

// Free returns the memory of b to its Arena, and empties b.
func (b *Bytes) Free() {
	if len(b.pages) > 0 {
		b.pages[0].chunk.arena.freePages(b.pages)
	}
	*b = Bytes{}
}

func (a *Arena) allocatePages(count int) []page {
	if count == 0 {
		return nil
	}
	pages := make([]page, 0, count)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.usedPageCount += count
	for len(pages) < count {
		if a.firstFreeIndex == len(a.chunks) {
			a.chunks = append(a.chunks, a.newChunk())
		}
		c := a.chunks[a.firstFreeIndex]
		if len(c.freePages) == 0 {
			a.firstFreeIndex++
			continue
		}
		last := len(c.freePages) - 1
		pages = append(pages, page{c, c.freePages[last]})
		c.freePages = c.freePages[:last]
	}
	return pages
}

func (a *Arena) freePages(pages []page) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.usedPageCount -= len(pages)
	a.firstFreeIndex = 0
	for _, p := range slices.Backward(pages) { // The next allocation then gets them in their present order.
		p.chunk.freePages = append(p.chunk.freePages, p.index)
	}
}

// Trim returns empty chunks to the operating system, apart from the free pages that spareDivisor allows.
func (a *Arena) Trim() {
	a.mu.Lock()
	defer a.mu.Unlock()
	maxChunkCount := (a.usedPageCount+a.usedPageCount/spareDivisor)/pagesPerChunk + 1
	for i := len(a.chunks) - 1; i >= 0 && len(a.chunks) > maxChunkCount; i-- {
		if c := a.chunks[i]; len(c.freePages) == pagesPerChunk {
			c.release()
			a.chunks = slices.Delete(a.chunks, i, i+1)
			a.firstFreeIndex = 0
		}
	}
}

// newChunk uses the heap if the operating system refuses a mapping.
func (a *Arena) newChunk() *chunk {
	c := &chunk{arena: a, freePages: make([]uint16, pagesPerChunk)}
	for i := range c.freePages {
		c.freePages[i] = uint16(pagesPerChunk - 1 - i)
	}
	memory, err := mmap.MapRegion(nil, pagesPerChunk*pageSize, mmap.COPY, mmap.ANON, 0)
	if err != nil {
		c.memory = make([]byte, pagesPerChunk*pageSize)
		return c
	}
	c.memory = memory
	c.cleanup = new(runtime.AddCleanup(c, unmapMemory, memory))
	return c
}

func (c *chunk) release() {
	if c.cleanup != nil {
		c.cleanup.Stop()
		unmapMemory(c.memory)
	}
	c.memory = nil
}

func unmapMemory(memory mmap.MMap) {
	_ = memory.Unmap() // It fails only for an address range that is not a mapping.
}
