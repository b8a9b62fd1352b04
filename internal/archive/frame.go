package archive

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

// Version is the version of the archive's format.
const Version = 1

// The layout of a frame's header.
const (
	frameMarker       = "\xf5ats"
	checksumOffset    = 4
	versionOffset     = 8
	kindOffset        = 9
	bodySizeOffset    = 10
	trailerSizeOffset = 14
	frameHeaderSize   = 16
)

// readAheadBytes is the minimum size of a read, so that a small frame and its successors need one system call.
const readAheadBytes = 16 << 10

// frameKind is part of the format.
type frameKind uint8

const (
	kindHeader frameKind = iota
	kindBlock
	kindEntries
	kindSummary
	kindPage
	kindRequested
)

var (
	crcTable = crc32.MakeTable(crc32.Castagnoli)

	errCorrupt      = errors.New("the frame is truncated or corrupt")
	errNewerVersion = errors.New("a newer release wrote it")
)

// segmentID is a segment's creation time in Unix nanoseconds. IDs are positive, and increase strictly.
type segmentID int64

// position locates a byte in a segment's file.
type position struct {
	segment segmentID
	offset  uint32
}

func computeChecksum(at position, covered []byte) uint32 {
	var prefix [12]byte
	binary.BigEndian.PutUint64(prefix[:], uint64(at.segment))
	binary.BigEndian.PutUint32(prefix[8:], at.offset)
	return crc32.Update(crc32.Checksum(prefix[:], crcTable), crcTable, covered)
}

// frameEncoder encodes consecutive frames of one file. The caller appends a body to data between beginFrame and endFrame.
type frameEncoder struct {
	// start is the position of data[0].
	start      position
	data       []byte
	frameStart int
}

// beginFrame returns the position of the new frame.
func (e *frameEncoder) beginFrame(kind frameKind) position {
	e.frameStart = len(e.data)
	header := [frameHeaderSize]byte{versionOffset: Version, kindOffset: byte(kind)}
	copy(header[:], frameMarker)
	e.data = append(e.data, header[:]...)
	return e.locateFrame()
}

func (e *frameEncoder) locateFrame() position {
	return position{e.start.segment, e.start.offset + uint32(e.frameStart)}
}

func (e *frameEncoder) endFrame(trailer []byte) {
	encoded := e.data[e.frameStart:]
	binary.BigEndian.PutUint32(encoded[bodySizeOffset:], uint32(len(encoded)-frameHeaderSize))
	binary.BigEndian.PutUint16(encoded[trailerSizeOffset:], uint16(len(trailer)))
	binary.BigEndian.PutUint32(encoded[checksumOffset:], computeChecksum(e.locateFrame(), encoded[versionOffset:]))
	e.data = append(e.data, trailer...)
}

// frame is a decoded frame. Its slices are valid until the next read of its frameReader.
type frame struct {
	position
	kind          frameKind
	body, trailer []byte
}

func (f *frame) trailerOffset() uint32 { return f.offset + frameHeaderSize + uint32(len(f.body)) }

func (f *frame) endOffset() uint32 { return f.trailerOffset() + uint32(len(f.trailer)) }

// frameReader reads the frames in the first size bytes of a file.
type frameReader struct {
	file    io.ReaderAt
	segment segmentID
	size    uint32
	// buffer has the file's bytes from bufferOffset.
	buffer       []byte
	bufferOffset uint32
}

// readFrame returns errCorrupt unless a valid frame starts at offset.
func (r *frameReader) readFrame(offset uint32) (frame, error) {
	header, err := r.readBytes(offset, frameHeaderSize)
	if err != nil {
		return frame{}, err
	}
	if string(header[:len(frameMarker)]) != frameMarker {
		return frame{}, errCorrupt
	}
	bodyEnd := frameHeaderSize + int64(binary.BigEndian.Uint32(header[bodySizeOffset:]))
	data, err := r.readBytes(offset, bodyEnd+int64(binary.BigEndian.Uint16(header[trailerSizeOffset:])))
	if err != nil {
		return frame{}, err
	}
	at := position{r.segment, offset}
	if binary.BigEndian.Uint32(data[checksumOffset:]) != computeChecksum(at, data[versionOffset:bodyEnd]) {
		return frame{}, errCorrupt
	}
	if version := data[versionOffset]; version > Version {
		return frame{}, fmt.Errorf("%w: its format version is %d, and this release reads up to %d", errNewerVersion, version, Version)
	}
	return frame{position: at, kind: frameKind(data[kindOffset]), body: data[frameHeaderSize:bodyEnd], trailer: data[bodyEnd:]}, nil
}

// readFrameOfKind is readFrame for a frame whose kind is known.
func (r *frameReader) readFrameOfKind(offset uint32, kind frameKind) (frame, error) {
	f, err := r.readFrame(offset)
	if err == nil && f.kind != kind {
		return frame{}, errCorrupt
	}
	return f, err
}

func (r *frameReader) readBytes(offset uint32, size int64) ([]byte, error) {
	if int64(offset)+size > int64(r.size) {
		return nil, errCorrupt
	}
	if start := int64(offset) - int64(r.bufferOffset); start >= 0 && start+size <= int64(len(r.buffer)) {
		return r.buffer[start : start+size], nil
	}
	readSize := max(size, int64(min(readAheadBytes, r.size-offset)))
	r.buffer = slices.Grow(r.buffer[:0], int(readSize))
	byteCount, err := r.file.ReadAt(r.buffer[:readSize], int64(offset))
	r.buffer = r.buffer[:byteCount]
	r.bufferOffset = offset
	switch {
	case int64(byteCount) >= size:
		return r.buffer[:size], nil
	case errors.Is(err, io.EOF):
		return nil, errCorrupt
	default:
		return nil, err
	}
}

// scanFrames calls visit with each valid frame from offset, until it returns false. It returns the offset of the first
// frame that it has not visited, and the number of corrupt ranges that it has skipped.
func (r *frameReader) scanFrames(offset uint32, visit func(frame) bool) (nextOffset uint32, corruptCount int, _ error) {
	for wasValid := true; offset < r.size; {
		f, err := r.readFrame(offset)
		switch {
		case errors.Is(err, errCorrupt):
			if wasValid {
				corruptCount++
			}
			wasValid = false
			if offset, err = r.findMarker(offset + 1); err != nil {
				return offset, corruptCount, err
			}
		case err != nil:
			return offset, corruptCount, err
		default:
			wasValid = true
			offset = f.endOffset()
			if !visit(f) {
				return offset, corruptCount, nil
			}
		}
	}
	return r.size, corruptCount, nil
}

// findMarker returns the offset of the first frameMarker from offset, or r.size if there is none.
func (r *frameReader) findMarker(offset uint32) (uint32, error) {
	for int64(offset)+frameHeaderSize <= int64(r.size) {
		window, err := r.readBytes(offset, int64(min(readAheadBytes, r.size-offset)))
		if errors.Is(err, errCorrupt) { // The file was truncated after it was opened.
			break
		}
		if err != nil {
			return offset, err
		}
		if index := bytes.Index(window, []byte(frameMarker)); index >= 0 {
			return offset + uint32(index), nil
		}
		offset += uint32(len(window) - len(frameMarker) + 1)
	}
	return r.size, nil
}
