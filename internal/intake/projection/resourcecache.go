package projection

import (
	"hash/maphash"
	"sync"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
)

const (
	// maxCachedResourceBytes bounds the memory of a ResourceCache. It holds about 4,000 typical resources.
	maxCachedResourceBytes = 12 << 20
	// These estimate the memory of a decoded resource from its encoded size.
	decodedSizeFactor    = 3
	decodedResourceBytes = 512
)

var hashSeed = maphash.MakeSeed()

// ResourceCache memoizes the decoding of resources, since a process sends the same one in every request. It is emptied
// when it is full. The zero value is ready to use, and is safe for concurrent use. A nil cache stores nothing.
type ResourceCache struct {
	mu sync.RWMutex // guards all fields below
	// byHash is keyed by the 64-bit hash of the encoded resource. Its values are never modified.
	byHash map[uint64]ptrace.ResourceSpans
	bytes  int
}

// decode returns the decoded resource of header. valid is false if pdata cannot decode it.
func (c *ResourceCache) decode(header *wire.Header) (_ ptrace.ResourceSpans, valid bool) {
	if c == nil {
		decoded, valid := decodeView(wire.WrapHeaders(header, new(wire.Header)))
		return decoded.Resource, valid
	}
	hash := header.Hash(hashSeed)
	c.mu.RLock()
	resource, found := c.byHash[hash]
	c.mu.RUnlock()
	if found {
		return resource, true
	}
	payload := wire.WrapHeaders(header, new(wire.Header))
	decoded, valid := decodeView(payload)
	if valid {
		c.add(hash, decoded.Resource, decodedResourceBytes+decodedSizeFactor*len(payload))
	}
	return decoded.Resource, valid
}

func (c *ResourceCache) add(hash uint64, resource ptrace.ResourceSpans, size int) {
	if size > maxCachedResourceBytes {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byHash == nil || c.bytes+size > maxCachedResourceBytes {
		c.byHash = map[uint64]ptrace.ResourceSpans{}
		c.bytes = 0
	}
	c.byHash[hash] = resource
	c.bytes += size
}
