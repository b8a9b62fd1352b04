package archive

import (
	"encoding/binary"
	"flag"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

var (
	archiveMiB    = flag.Int64("archive-mib", 4096, "size of the archive that BenchmarkFullArchive writes")
	bytesPerTrace = flag.Int("trace-bytes", 1000, "incompressible bytes of each trace in BenchmarkFullArchive")
)

func newSequentialID(index uint64) (id pcommon.TraceID) {
	binary.BigEndian.PutUint64(id[:], index+1)
	return id
}

func measureLiveHeap() float64 {
	runtime.GC()
	runtime.GC() // The second collection empties sync.Pool's victim cache.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// fillArchive writes the same request under new trace IDs until the archive is nearly full, and returns the trace count.
func fillArchive(f *archiveFixture) (traceCount uint64) {
	traces := f.buildTraces(0, 2000, *bytesPerTrace)
	for f.Status().Bytes < f.settings.MaxBytes-8<<20 {
		for i := range traces {
			traces[i].ID = newSequentialID(traceCount)
			traceCount++
			for source := range traces[i].chain.Segments() {
				source.Archived = nil
			}
		}
		f.dropTraces(traces...)
	}
	return traceCount
}

// BenchmarkFullArchive reports the live heap of a full archive, and times a start, a restore by ID and a lookup that misses.
func BenchmarkFullArchive(b *testing.B) {
	settings := newSettings(b.TempDir())
	settings.MaxBytes = *archiveMiB << 20
	heapBefore := measureLiveHeap()
	f := openFixture(b, settings)
	traceCount := fillArchive(f)
	heapMiB := (measureLiveHeap() - heapBefore) / (1 << 20)
	f.close()

	b.Run("open", func(b *testing.B) {
		for b.Loop() {
			openFixture(b, settings).close()
		}
		b.ReportMetric(heapMiB, "heap-MiB")
		b.ReportMetric(float64(traceCount), "traces")
	})
	f = openFixture(b, settings)
	b.Run("restore", func(b *testing.B) {
		var slowest time.Duration
		for i := uint64(0); b.Loop(); i++ {
			start := time.Now()
			entries := fixture.Must(f.Find([]pcommon.TraceID{newSequentialID(i * 1_000_003 % traceCount)}))
			require.Len(b, entries, 1)
			require.NoError(b, f.ReadRecords(entries, func(Records) error { return nil }))
			require.NoError(b, f.MarkRestored(entries))
			slowest = max(slowest, time.Since(start))
		}
		b.ReportMetric(slowest.Seconds()*1000, "max-ms")
	})
	for _, batchSize := range []int{100, 100_000} {
		b.Run(fmt.Sprint("miss/batch=", batchSize), func(b *testing.B) {
			ids := make([]pcommon.TraceID, batchSize)
			for next := traceCount; b.Loop(); {
				for i := range ids {
					ids[i] = newSequentialID(next)
					next++
				}
				require.Empty(b, fixture.Must(f.Find(ids)))
			}
			b.ReportMetric(b.Elapsed().Seconds()*1e6/float64(b.N*len(ids)), "µs/trace")
		})
	}
}
