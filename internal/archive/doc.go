// Package archive keeps dropped records on disk, and finds them by trace ID or by time.
//
// A block of the buffer is copied once, still compressed, when the first of its traces is dropped. Each drop then adds
// an entry, which lists the trace's record sets: a block, and the index of the trace's records within it. Records that
// no entry lists, such as those of kept traces, are never read back.
//
// The decision cycle only copies into a bounded queue. One goroutine writes the queue to the newest segment file, and
// deletes the oldest segments by size and age. A second one calls fsync.
//
// # Format
//
// The directory has a lock file, and two files for each segment. ID is the segment's creation time in Unix nanoseconds.
//
//	ID.segment  a header frame, then block and entries frames
//	ID.index    a summary frame, then page frames; it is rebuilt from ID.segment if it is missing or corrupt
//
// While a restore waits for pending traces, the file "requested" has one requested frame, with a segment ID of 0.
//
// A frame has big-endian integers, with these sizes in bytes:
//
//	marker (4) | CRC-32C (4) | version (1) | kind (1) | body size (4) | trailer size (2) | body | trailer
//
// The checksum covers the segment's ID, the frame's offset, and the bytes from the version to the end of the body. After
// a corrupt frame, a reader searches for the next marker. A frame that a client embedded in a span is invalid at its offset.
//
// In a body, integers are varints, and byte strings are length-prefixed:
//
//	0 header     the salt of the tenants' credential hashes
//	1 block      stream, tenant, and the encoding of block.Block.AppendStored
//	2 entries    the time in Unix milliseconds, and for each entry: trace ID, span count, log record count, then the whole
//	             trace's span count, duration in nanoseconds and 0 or 1 for a root span, then the record set count, and for each
//	             record set: this segment's ID minus that of the block's, the block's offset, and the index within the block
//	3 summary    the Bloom filter's probe count, word count and little-endian 8-byte words, then the first hash of each page
//	4 page       up to 256 sorted 8-byte big-endian integers: a trace ID's hash (4), and the offset of its entries frame (4)
//	5 requested  16-byte trace IDs, without length prefixes
//
// Only an entries frame has a trailer, with one state byte for each entry. A restore overwrites that byte, which is the only
// write that is not an append. It needs no free disk space, and cannot be lost while the entry survives.
package archive
