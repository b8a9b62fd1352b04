package archive

import (
	"bytes"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

const (
	requestedFileName = "requested"
	temporarySuffix   = ".tmp"
)

func (d directory) formatRequestedPath() string { return filepath.Join(string(d), requestedFileName) }

// SaveRequested atomically replaces the list of pending traces that a request has selected. It must not be called concurrently.
func (a *Archive) SaveRequested(ids iter.Seq[pcommon.TraceID]) error {
	path := a.directory.formatRequestedPath()
	var encoder frameEncoder
	encoder.beginFrame(kindRequested)
	for id := range ids {
		encoder.data = append(encoder.data, id[:]...)
	}
	encoder.endFrame(nil)
	if len(encoder.data) == frameHeaderSize {
		return removeIfExists(path)
	}
	if err := os.WriteFile(path+temporarySuffix, encoder.data, fileMode); err != nil {
		return errors.Join(err, removeIfExists(path+temporarySuffix))
	}
	return os.Rename(path+temporarySuffix, path)
}

// LoadRequested returns the IDs of the last call of SaveRequested, or none if their file is corrupt.
func (a *Archive) LoadRequested() (ids []pcommon.TraceID, _ error) {
	data, err := os.ReadFile(a.directory.formatRequestedPath())
	if err != nil {
		return nil, a.skipLostData(err)
	}
	reader := frameReader{file: bytes.NewReader(data), size: uint32(len(data))}
	f, err := reader.readFrameOfKind(0, kindRequested)
	for encoded := range slices.Chunk(f.body, len(pcommon.TraceID{})) {
		var id pcommon.TraceID
		copy(id[:], encoded)
		ids = append(ids, id)
	}
	return ids, a.skipLostData(err)
}
