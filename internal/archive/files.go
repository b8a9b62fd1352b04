package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	segmentExtension = ".segment"
	indexExtension   = ".index"
	lockFileName     = "lock"

	fileMode      = 0o600
	directoryMode = 0o700
)

// directory is the path of the archive's directory.
type directory string

func formatFileName(id segmentID, extension string) string {
	return fmt.Sprintf("%019d%s", id, extension)
}

func (d directory) formatPath(id segmentID, extension string) string {
	return filepath.Join(string(d), formatFileName(id, extension))
}

// listIDs returns the IDs of the files with extension, in ascending order. It ignores files that the archive did not name.
func (d directory) listIDs(extension string) (ids []segmentID, _ error) {
	files, err := os.ReadDir(string(d))
	for _, file := range files {
		id, _ := strconv.ParseInt(strings.TrimSuffix(file.Name(), extension), 10, 64)
		if id > 0 && file.Name() == formatFileName(segmentID(id), extension) {
			ids = append(ids, segmentID(id))
		}
	}
	return ids, err
}

// removeFiles deletes the files of a segment. The index goes first, so that a crash leaves no index without its segment.
func (d directory) removeFiles(id segmentID) error {
	for _, extension := range []string{indexExtension, segmentExtension} {
		if err := removeIfExists(d.formatPath(id, extension)); err != nil {
			return err
		}
	}
	return nil
}

func removeIfExists(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// updateSegment opens a segment's file, calls write, and flushes the file to disk. A deleted segment is not an error.
func (d directory) updateSegment(id segmentID, write func(*os.File) error) error {
	file, err := os.OpenFile(d.formatPath(id, segmentExtension), os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Sync(), file.Close())
}

// fileCache keeps the file that one operation is reading open. So the number of open files does not grow with the archive.
type fileCache struct {
	directory directory

	file      *os.File
	extension string
	reader    frameReader
}

// openFile returns a reader that is valid until the next call.
func (c *fileCache) openFile(id segmentID, extension string) (*frameReader, error) {
	if c.file != nil && c.reader.segment == id && c.extension == extension {
		return &c.reader, nil
	}
	c.closeFile()
	file, err := os.Open(c.directory.formatPath(id, extension))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	c.file = file
	c.extension = extension
	c.reader = frameReader{file: file, segment: id, size: uint32(min(info.Size(), math.MaxUint32)), buffer: c.reader.buffer[:0]}
	return &c.reader, nil
}

// readFrame reads a frame of a segment file.
func (c *fileCache) readFrame(at position, kind frameKind) (frame, error) {
	file, err := c.openFile(at.segment, segmentExtension)
	if err != nil {
		return frame{}, err
	}
	return file.readFrameOfKind(at.offset, kind)
}

func (c *fileCache) closeFile() {
	if c.file != nil {
		_ = c.file.Close() // It was only read.
		c.file = nil
	}
}

// isDataLost reports whether err means that data was deleted or is corrupt, so that a retry cannot succeed.
func isDataLost(err error) bool { return errors.Is(err, errCorrupt) || errors.Is(err, fs.ErrNotExist) }
