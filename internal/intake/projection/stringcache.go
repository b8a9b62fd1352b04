package projection

import "hash/maphash"

const (
	stringCacheSize = 4096
	// maxCachedStringBytes limits a stringCache to 512 KiB of text.
	maxCachedStringBytes = 128
)

// stringCache is a direct-mapped cache of recent strings. Span names and most attribute values repeat, so it saves most
// of the allocations of copying them out of a payload.
type stringCache [stringCacheSize]string

// intern returns encoded as a string that does not point into it.
func (c *stringCache) intern(encoded []byte) string {
	if len(encoded) == 0 || len(encoded) > maxCachedStringBytes {
		return string(encoded)
	}
	entry := &c[maphash.Bytes(hashSeed, encoded)%stringCacheSize]
	*entry = reuseString(encoded, *entry)
	return *entry
}
