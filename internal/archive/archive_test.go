package archive

import (
	"encoding/binary"
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

var writeSample = flag.Bool("write-sample", false, "write the sample of the current format version")

func TestArchive_StoresABlockOnceAndReturnsOnlyDroppedTraces(t *testing.T) {
	f := openFixture(t, newSettings(t.TempDir()))
	traces := f.buildTraces(0, 4, 1000)
	f.dropTraces(traces[0])
	sizeAfterFirst := f.Status().Bytes
	f.dropTraces(traces[2])

	assert.Less(t, f.Status().Bytes-sizeAfterFirst, int64(100), "the second drop adds only an entry")
	assert.Equal(t, []string{"0", "2"}, f.readSpanNames(f.findEntries(0, 4)))
	assert.Equal(t, []string{"2"}, f.readSpanNames(f.findEntries(2, 1)))
	assert.Equal(t, 2, f.events.archivedSpans)
}

func TestArchive_KeepsEntriesAndRestoresAcrossACloseAndAKill(t *testing.T) {
	settings := newSettings(t.TempDir())
	settings.MaxBytes = 4 << 20
	f := openFixture(t, settings)
	for first := 0; first < 2000; first += 100 {
		f.dropTraces(f.buildTraces(first, 100, 50)...)
	}
	require.NoError(t, f.MarkRestored(slices.Concat(f.findEntries(0, 10), f.findEntries(1990, 10))))
	afterKill := copyDirectory(t, settings.Directory)
	f.close()
	require.Greater(t, len(listFiles(afterKill, segmentExtension)), 2)

	for _, path := range []string{settings.Directory, afterKill} {
		reopened := openFixture(t, newSettings(path))
		assert.Len(t, reopened.findEntries(0, 2100), 2000)
		assert.Len(t, reopened.readSpanNames(reopened.findEntries(0, 2000)), 1980)
		assert.Len(t, reopened.scanEntries(time.Time{}), 2000)
		assert.Equal(t, settings.Tenants.Salt(), reopened.settings.Tenants.Salt())
		assert.Zero(t, reopened.events.corruptions)
	}
}

func TestArchive_FindsATraceWithMoreEntriesThanAnIndexPage(t *testing.T) {
	path := t.TempDir()
	f := openFixture(t, newSettings(path))
	traces := f.buildTraces(0, 3, 0)
	for range keysPerPage + 10 {
		f.enqueueTraces(traces)
	}
	f.close()
	assert.Len(t, openFixture(t, newSettings(path)).findEntries(1, 1), keysPerPage+10)
}

func TestFindFrames_ReadsTheIndexFileOncePerBatch(t *testing.T) {
	const traceCount = 20 * keysPerPage
	index := newMemoryIndex()
	var hashes []traceHash
	for i := range traceCount {
		index.addKeys([]indexKey{newIndexKey(fixture.RandomID(i), uint32(i))})
		hashes = append(hashes, hashTraceID(fixture.RandomID(i)))
	}
	slices.Sort(hashes)
	encoded, onDisk := index.encodeFile(1, maxSegmentBytes)
	path := directory(t.TempDir())
	require.NoError(t, os.WriteFile(path.formatPath(1, indexExtension), encoded, fileMode))
	files := &fileCache{directory: path}
	defer files.closeFile()
	reader := fixture.Must(files.openFile(1, indexExtension))
	counter := &countingReader{ReaderAt: reader.file}
	reader.file = counter

	assert.Len(t, fixture.Must(searchIndex(onDisk, hashes, files)), traceCount)
	assert.Less(t, counter.byteCount, 2*len(encoded))
}

type countingReader struct {
	io.ReaderAt
	byteCount int
}

func (r *countingReader) ReadAt(buffer []byte, offset int64) (int, error) {
	r.byteCount += len(buffer)
	return r.ReaderAt.ReadAt(buffer, offset)
}

func TestLoadRequested_ReturnsTheLastSavedIDs(t *testing.T) {
	f := openFixture(t, newSettings(t.TempDir()))
	path := f.directory.formatRequestedPath()
	ids := []pcommon.TraceID{fixture.RandomID(1), fixture.RandomID(2)}
	require.NoError(t, f.SaveRequested(slices.Values(ids)))
	assert.Equal(t, ids, fixture.Must(f.LoadRequested()))

	require.NoError(t, os.Truncate(path, frameHeaderSize+1))
	assert.Empty(t, fixture.Must(f.LoadRequested()))
	assert.Equal(t, 1, f.events.corruptions)

	require.NoError(t, f.SaveRequested(slices.Values(ids[:0])))
	assert.NoFileExists(t, path)
	assert.Empty(t, fixture.Must(f.LoadRequested()))
}

func TestArchive_StaysWithinMaxBytes(t *testing.T) {
	settings := newSettings(t.TempDir())
	settings.MaxBytes = 1 << 20
	f := openFixture(t, settings)
	longPending := f.buildTraces(5000, 2, 100)
	f.dropTraces(longPending[0])
	for first := 0; first < 1500; first += 10 {
		f.dropTraces(f.buildTraces(first, 10, 1000)...)
		require.LessOrEqual(t, measureDirectory(settings.Directory), settings.MaxBytes)
	}
	assert.Greater(t, f.Status().Bytes, settings.MaxBytes*9/10)
	assert.Empty(t, f.findEntries(0, 100))
	assert.Len(t, f.findEntries(1400, 100), 100)

	f.dropTraces(longPending[1])
	assert.Equal(t, []string{"5001"}, f.readSpanNames(f.findEntries(5000, 2)), "a block is copied again after its copy was deleted")
}

func TestArchive_DeletesFilesAtMaxAgeWithoutTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := newSettings(t.TempDir())
		settings.MaxAge = 10 * time.Minute
		f := openFixture(t, settings)
		start := time.Now()
		f.dropTraces(f.buildTraces(0, 1, 0)...)
		fixture.AdvanceTime(5 * time.Minute)
		f.dropTraces(f.buildTraces(1, 1, 0)...)
		assert.Len(t, f.scanEntries(start), 2)
		assert.Len(t, f.scanEntries(start.Add(time.Minute)), 1)
		assert.InDelta(t, 300, f.Status().ReachSeconds, 1)
		assert.False(t, f.HasDeleted(start))

		fixture.AdvanceTime(5 * time.Minute)
		assert.Equal(t, []string{"1"}, f.readSpanNames(f.findEntries(0, 2)))
		assert.True(t, f.HasDeleted(start))
		fixture.AdvanceTime(5 * time.Minute)
		assert.Equal(t, []string{filepath.Join(settings.Directory, lockFileName)}, listFiles(settings.Directory, ""))
	})
}

func TestOpen_CreatesPrivateFilesAndLocksTheDirectory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "archive")
	f := openFixture(t, newSettings(path))
	f.dropTraces(f.buildTraces(0, 1, 0)...)
	_, err := Open(newSettings(path))
	require.ErrorContains(t, err, "give each its own directory")
	f.close()
	if runtime.GOOS != "windows" {
		for _, file := range append(listFiles(path, ""), path) {
			assert.Zero(t, fixture.Must(os.Stat(file)).Mode().Perm()&0o077, file)
		}
	}
}

func TestOpen_RejectsANewerVersion(t *testing.T) {
	settings := newSettings(t.TempDir())
	encoder := frameEncoder{start: position{segment: 1}}
	encoder.beginFrame(kindHeader)
	encoder.data[versionOffset] = Version + 1
	encoder.endFrame(nil)
	fixture.WriteFile(t, directory(settings.Directory).formatPath(1, segmentExtension), string(encoder.data))
	_, err := Open(settings)
	require.ErrorContains(t, err, "upgrade the Collector")
}

func TestArchive_CorruptionCostsOnlyUnreadableFrames(t *testing.T) {
	const requestCount, tracesPerRequest, restoredCount = 20, 10, 50
	original := t.TempDir()
	f := openFixture(t, newSettings(original))
	for i := range requestCount {
		f.dropTraces(f.buildTraces(i*tracesPerRequest, tracesPerRequest, 20)...)
	}
	restoredNames := f.readSpanNames(f.findEntries(0, restoredCount))
	require.NoError(t, f.MarkRestored(f.findEntries(0, restoredCount)))
	f.close()

	random := rand.New(rand.NewPCG(1, 1))
	for range 60 {
		path := copyDirectory(t, original)
		minExpected := requestCount*tracesPerRequest - restoredCount
		for _, extension := range []string{segmentExtension, indexExtension} {
			file := listFiles(path, extension)[0]
			data := fixture.Must(os.ReadFile(file))
			offset := random.IntN(len(data))
			var lostRequests int
			switch random.IntN(3) {
			case 0:
				data[offset] ^= 1 << random.IntN(8)
				lostRequests = 1
			case 1:
				lostRequests = (len(data)-offset)*requestCount/len(data) + 2
				data = data[:offset]
			}
			if extension == segmentExtension {
				minExpected -= lostRequests * tracesPerRequest
			}
			fixture.WriteFile(t, file, string(data))
		}
		reopened := openFixture(t, newSettings(path))
		names := reopened.readSpanNames(reopened.findEntries(0, requestCount*tracesPerRequest))
		require.GreaterOrEqual(t, len(names), minExpected)
		require.Equal(t, names, slices.Compact(slices.Clone(names)))
		require.False(t, slices.ContainsFunc(names, func(name string) bool { return slices.Contains(restoredNames, name) }))
		reopened.close()
	}
}

// startManualWriter stops the writer goroutine, as a hung disk would. The test then calls f.writer.writeQueue itself.
func startManualWriter(f *archiveFixture) {
	f.stopGoroutines()
	f.stopGoroutines = func() {}
}

func TestAdd_SkipsRecordsWhileTheDiskIsSlow(t *testing.T) {
	settings := newSettings(t.TempDir())
	settings.MaxQueuedBytes = 15_000
	f := openFixture(t, settings)
	startManualWriter(f)
	for first := 0; first < 50; first += 10 {
		f.enqueueTraces(f.buildTraces(first, 10, 1000))
	}
	f.writer.writeQueue()
	assert.Equal(t, map[observe.SkipReason]int{observe.SkippedSlowDisk: 30}, f.events.skippedSpans)
	assert.Len(t, f.findEntries(0, 50), 20)
}

func TestArchive_ContinuesAfterAWriteError(t *testing.T) {
	f := openFixture(t, newSettings(t.TempDir()))
	startManualWriter(f)
	writeTraces := func(traces ...bufferedTrace) {
		f.enqueueTraces(traces)
		f.writer.writeQueue()
	}
	writeTraces(f.buildTraces(0, 1, 0)...)
	require.NoError(t, f.writer.file.Close())
	sameBlock := f.buildTraces(1, 2, 0)
	writeTraces(sameBlock[0])
	require.Error(t, f.events.writeErr)
	writeTraces(sameBlock[1])
	require.NoError(t, f.events.writeErr)

	assert.Equal(t, []string{"0", "2"}, f.readSpanNames(f.findEntries(0, 3)))
	assert.Equal(t, map[observe.SkipReason]int{observe.SkippedWriteError: 1}, f.events.skippedSpans)
}

func TestFilter_RejectsMostAbsentKeys(t *testing.T) {
	const keyCount = 10_000
	bloom := newFilter(keyCount, maxSegmentBytes)
	random := rand.New(rand.NewPCG(1, 1))
	for range keyCount {
		hash := traceHash(random.Uint32())
		bloom.add(hash)
		require.True(t, bloom.mayContain(hash))
	}
	falsePositives := 0
	for range keyCount {
		if bloom.mayContain(traceHash(random.Uint32())) {
			falsePositives++
		}
	}
	assert.Less(t, falsePositives, keyCount/100)
}

// sampleDirectory has traces 0 to 2 of one request, of which 0 is restored and 1 was kept. Never rewrite it.
const sampleDirectory = "testdata/v1"

func TestOpen_ReadsEveryFormatVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // Virtual time always starts at the same instant, so the sample never ages out.
		if *writeSample {
			f := openFixture(t, newSettings(sampleDirectory))
			traces := f.buildTraces(0, 3, 10)
			traces[2].Totals = Totals{SpanCount: 7, Duration: time.Second, HasRoot: true}
			f.dropTraces(traces[0], traces[2])
			require.NoError(t, f.MarkRestored(f.findEntries(0, 1)))
			f.close()
			require.NoError(t, os.Remove(filepath.Join(sampleDirectory, lockFileName)))
		}
		f := openFixture(t, newSettings(copyDirectory(t, sampleDirectory)))
		require.IsType(t, &diskIndex{}, f.listSegments()[0].index)
		entries := f.findEntries(0, 3)
		require.Len(t, entries, 2)
		assert.True(t, entries[0].Restored)
		assert.Equal(t, Totals{SpanCount: 7, Duration: time.Second, HasRoot: true}, entries[1].Totals)
		assert.Equal(t, []string{"2"}, f.readSpanNames(entries))
		assert.Zero(t, f.events.corruptions)
	})
}

// repairChecksums lets mutated bodies reach the decoders.
func repairChecksums(id segmentID, data []byte) {
	for offset := 0; offset+frameHeaderSize <= len(data); {
		header := data[offset:]
		bodyEnd := frameHeaderSize + int(binary.BigEndian.Uint32(header[bodySizeOffset:]))
		if bodyEnd > len(header) {
			return
		}
		header[versionOffset] = Version
		binary.BigEndian.PutUint32(header[checksumOffset:], computeChecksum(position{id, uint32(offset)}, header[versionOffset:bodyEnd]))
		offset += bodyEnd + int(binary.BigEndian.Uint16(header[trailerSizeOffset:]))
	}
}

func FuzzSegmentReader(f *testing.F) {
	id := fixture.Must(directory(sampleDirectory).listIDs(segmentExtension))[0]
	readSample := func(extension string) []byte {
		return fixture.Must(os.ReadFile(directory(sampleDirectory).formatPath(id, extension)))
	}
	f.Add(readSample(segmentExtension), readSample(indexExtension), true)
	f.Add(readSample(segmentExtension), []byte{}, false)
	path := directory(f.TempDir())
	f.Fuzz(func(t *testing.T, segmentData, indexData []byte, repair bool) {
		for extension, data := range map[string][]byte{segmentExtension: slices.Clone(segmentData), indexExtension: slices.Clone(indexData)} {
			if repair {
				repairChecksums(id, data)
			}
			fixture.WriteFile(t, path.formatPath(id, extension), string(data))
		}
		// Without Open, there is no goroutine and no fsync.
		a := &archiveFixture{Archive: &Archive{settings: newSettings(string(path)), directory: path}, tb: t}
		files := a.newFileCache()
		defer files.closeFile()
		require.NoError(t, a.loadSegment(id, files))
		entries := slices.Concat(a.findEntries(0, 3), a.scanEntries(time.Time{}))
		require.NoError(t, a.ReadRecords(entries, func(Records) error { return nil }))
	})
}
