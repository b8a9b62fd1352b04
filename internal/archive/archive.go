package archive

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/await"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/periodic"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

const (
	// retentionInterval is how often the writer checks the segments' ages while nothing is dropped.
	retentionInterval = time.Second
	// syncInterval bounds what a power failure loses.
	syncInterval = 5 * time.Second
)

// Settings configures an Archive.
type Settings struct {
	Directory string
	MaxBytes  int64
	MaxAge    time.Duration
	// MaxQueuedBytes bounds the memory of the records that wait for the disk. Further records are skipped.
	MaxQueuedBytes int64
	Tenants        tenant.Policy
	Reporter       Reporter
}

// Reporter receives an archive's events, from any goroutine.
type Reporter interface {
	Archived(spanCount, logCount int64)
	ArchiveSkipped(spanCount, logCount int64, reason observe.SkipReason)
	// ArchiveWritten is called with the result of each change to the files.
	ArchiveWritten(err error)
	// ArchiveCorrupt counts the corrupt frames or ranges that a read has skipped.
	ArchiveCorrupt(count int)
}

// segment is the state of one segment's files.
type segment struct {
	id                       segmentID
	segmentBytes, indexBytes uint32
	index                    segmentIndex
	// unsynced is true if the file has changed since its last fsync.
	unsynced bool
}

// Archive is an open archive directory. Its methods are safe for concurrent use, except where they say otherwise.
type Archive struct {
	settings  Settings
	directory directory
	lock      *flock.Flock
	queue     queue
	// stopGoroutines stops the writer and the goroutine that calls fsync. Then the caller owns writer.
	stopGoroutines func()
	writer         writer
	// lastDeleted is the ID of the newest segment that retention has deleted, or 0.
	lastDeleted atomic.Int64

	mu sync.Mutex // guards all fields below
	// segments is ordered oldest first.
	segments []segment
	// unrecordedRestores has the state bytes that MarkRestored could not write.
	unrecordedRestores map[position]bool
}

// Open creates or opens the directory, locks it, and starts the archive's goroutines.
func Open(settings Settings) (*Archive, error) {
	if err := os.MkdirAll(settings.Directory, directoryMode); err != nil {
		return nil, fmt.Errorf("%w; use a directory that the Collector's user can write", err)
	}
	a := &Archive{
		settings:           settings,
		directory:          directory(settings.Directory),
		lock:               flock.New(filepath.Join(settings.Directory, lockFileName), flock.SetPermissions(fileMode)),
		queue:              queue{wake: make(chan struct{}, 1)},
		unrecordedRestores: map[position]bool{},
	}
	switch locked, err := a.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("%w; use a directory that the Collector's user can write", err)
	case !locked:
		return nil, errors.New("another Collector or component is using it; give each its own directory")
	}
	a.writer = writer{Archive: a}
	if err := a.loadSegments(); err != nil {
		return nil, errors.Join(err, a.lock.Unlock())
	}
	stopWriter := periodic.Run(retentionInterval, a.queue.wake, func() time.Duration {
		a.writer.writeQueue()
		return retentionInterval
	})
	stopSyncs := periodic.Every(syncInterval, a.syncSegments)
	a.stopGoroutines = func() {
		stopWriter()
		stopSyncs()
	}
	return a, nil
}

// loadSegments reads the segments of previous runs. None of them is appended to again, so no position is ever reused.
func (a *Archive) loadSegments() error {
	ids, err := a.directory.listIDs(segmentExtension)
	if err != nil {
		return err
	}
	files := a.newFileCache()
	defer files.closeFile()
	for _, id := range ids {
		err := a.loadSegment(id, files)
		if errors.Is(err, errNewerVersion) {
			err = fmt.Errorf("%w; upgrade the Collector, or empty the directory", err)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", formatFileName(id, segmentExtension), err)
		}
		a.writer.lastID = id
		files.closeFile()
		a.writer.maintainFiles() // It writes each rebuilt index at once, so that only one is in memory.
	}
	return a.removeOrphanedIndexes(ids)
}

func (a *Archive) loadSegment(id segmentID, files *fileCache) error {
	file, err := files.openFile(id, segmentExtension)
	if err != nil {
		return err
	}
	loaded := segment{id: id, segmentBytes: file.size}
	switch header, err := file.readFrameOfKind(0, kindHeader); {
	case err == nil:
		a.settings.Tenants.SetSalt(string(header.body))
	case !isDataLost(err):
		return err
	}
	if file, err = files.openFile(id, indexExtension); err == nil {
		loaded.indexBytes = file.size
		loaded.index, err = readDiskIndex(file)
	}
	if isDataLost(err) {
		loaded.index, err = a.rebuildIndex(id, files)
	}
	if err == nil {
		a.addSegment(loaded)
	}
	return err
}

// removeOrphanedIndexes deletes the index files whose segment is not among ids, which must be sorted.
func (a *Archive) removeOrphanedIndexes(ids []segmentID) error {
	indexIDs, err := a.directory.listIDs(indexExtension)
	for _, id := range indexIDs {
		if _, found := slices.BinarySearch(ids, id); !found {
			err = errors.Join(err, a.directory.removeFiles(id))
		}
	}
	return err
}

func (a *Archive) rebuildIndex(id segmentID, files *fileCache) (*memoryIndex, error) {
	file, err := files.openFile(id, segmentExtension)
	if err != nil {
		return nil, err
	}
	index, corruptCount, err := buildIndex(file)
	a.settings.Reporter.ArchiveCorrupt(corruptCount)
	return index, err
}

func (a *Archive) newFileCache() *fileCache { return &fileCache{directory: a.directory} }

func (a *Archive) listSegments() []segment {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.segments)
}

func (a *Archive) addSegment(s segment) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.segments = append(a.segments, s)
}

// changeSegment calls change under a.mu, unless the segment has been deleted.
func (a *Archive) changeSegment(id segmentID, change func(*segment)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.IndexFunc(a.segments, func(s segment) bool { return s.id == id }); i >= 0 {
		change(&a.segments[i])
	}
}

func (a *Archive) syncSegments() {
	a.retryRestoreRecords()
	for _, s := range a.listSegments() {
		if !s.unsynced {
			continue
		}
		a.changeSegment(s.id, func(s *segment) { s.unsynced = false })
		if err := a.directory.updateSegment(s.id, func(*os.File) error { return nil }); err != nil {
			a.settings.Reporter.ArchiveWritten(err)
		}
	}
}

// Status returns the archive's size and reach.
func (a *Archive) Status() observe.Archive {
	status := observe.Archive{ByteLimit: a.settings.MaxBytes, MaxAgeSeconds: a.settings.MaxAge.Seconds()}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, s := range a.segments {
		status.Bytes += int64(s.segmentBytes) + int64(s.indexBytes)
	}
	if len(a.segments) > 0 {
		status.ReachSeconds = max(0, time.Since(a.segments[0].id.createdAt()).Seconds())
	}
	return status
}

// HasDeleted reports whether retention may have deleted records that were dropped at droppedAt.
func (a *Archive) HasDeleted(droppedAt time.Time) bool {
	if time.Since(droppedAt) >= a.settings.MaxAge {
		return true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.lastDeleted.Load() != 0 && (len(a.segments) == 0 || droppedAt.Before(a.segments[0].id.createdAt()))
}

func (id segmentID) createdAt() time.Time { return time.Unix(0, int64(id)) }

// Close writes the queued records and unlocks the directory. If ctx ends first, that continues in the background.
func (a *Archive) Close(ctx context.Context) error {
	var err error
	completed := await.Call(ctx, func() {
		a.stopGoroutines()
		a.writer.writeQueue()
		a.writer.closeSegment()
		a.writer.maintainFiles()
		a.syncSegments()
		err = a.lock.Unlock()
	})
	if !completed {
		return fmt.Errorf("the disk has not completed the last write: %w", ctx.Err())
	}
	return err
}
