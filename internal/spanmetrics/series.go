package spanmetrics

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"
	"unsafe"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/expohisto/structure"
	"go.opentelemetry.io/collector/pdata/pcommon"
)

// series is the state of one data point of the calls metric and one of the duration metric. The mutex of its store guards
// all fields other than the immutable ones.
type series struct {
	// These are first, so that counting a span touches one cache line of the struct.
	count        uint64
	sum          float64
	bucketCounts []uint64
	exponential  *structure.Histogram[float64]
	// isActive is true if the series counts against aggregation_cardinality_limit. A delta series does so for one interval.
	isActive bool

	// These are immutable. The key of an overflow series is 0. size is the approximate memory in bytes.
	key        seriesKey
	attributes attributeList
	size       int64

	start time.Time
	// exemplars has at most one entry for a bucket, and is sorted by bucket.
	exemplars []exemplar
	// remainder is the fraction of adjusted counts that count does not include yet.
	remainder float64
	// exportedCount is the part of a cumulative count that the next consumer has accepted.
	exportedCount uint64
	// wasCollected is true after the first attempt to export the series.
	wasCollected bool
}

// exemplar is a kept span.
type exemplar struct {
	traceID pcommon.TraceID
	spanID  pcommon.SpanID
	// deliveredAt is used instead of the span's end, because Prometheus discards exemplars that are out of order.
	deliveredAt pcommon.Timestamp
	duration    float64
	bucket      int
}

// estimateSeriesSize returns the memory of a series in bytes, without its attributes. It assumes that half of the
// buckets have an exemplar, and doubles the size of the struct for the maps and slices that refer to it.
func (s *schema) estimateSeriesSize() int64 {
	const countSize = 8
	return int64(2*unsafe.Sizeof(series{})) + int64(s.maxBuckets*countSize) + int64(s.maxExemplars)*int64(unsafe.Sizeof(exemplar{}))/2
}

func (s *schema) newSeries(key seriesKey, attributes attributeList, size int64, now time.Time) *series {
	result := &series{key: key, attributes: attributes, size: size, start: now, remainder: rand.Float64()}
	switch s.histogram {
	case histogramExplicit:
		result.bucketCounts = make([]uint64, s.maxBuckets)
	case histogramExponential:
		result.exponential = new(structure.Histogram[float64])
		result.exponential.Init(s.exponential)
	}
	return result
}

func (s *series) addRow(span *row) {
	count := uint64(1)
	if span.adjustedCount != 1 {
		count = s.roundAdjustedCount(span.adjustedCount)
	}
	count = min(count, math.MaxInt64-s.count) // OTLP's counters are signed.
	s.count += count
	switch {
	case s.bucketCounts != nil:
		s.bucketCounts[span.bucket] += count
		s.sum += span.duration * float64(count)
	case s.exponential != nil && count > 0:
		s.exponential.UpdateByIncr(span.duration, count)
	}
}

// roundAdjustedCount rounds with error diffusion from a random initial remainder. The sum of the results is unbiased,
// and differs from the sum of the adjusted counts by less than 1.
func (s *series) roundAdjustedCount(adjustedCount float64) uint64 {
	whole, fraction := math.Modf(adjustedCount)
	carry, remainder := math.Modf(s.remainder + fraction)
	s.remainder = remainder
	return uint64(whole + carry)
}

// addExemplar replaces the exemplar of a bucket. Above limit, it removes that of the fastest bucket.
func (s *series) addExemplar(e exemplar, limit int) {
	index, found := slices.BinarySearchFunc(s.exemplars, e.bucket, func(other exemplar, bucket int) int {
		return cmp.Compare(other.bucket, bucket)
	})
	if found {
		s.exemplars[index] = e
		return
	}
	s.exemplars = slices.Insert(s.exemplars, index, e)
	if len(s.exemplars) > limit {
		s.exemplars = slices.Delete(s.exemplars, 0, 1)
	}
}

// removeExemplarsBefore removes the exemplars that were delivered before cutoff.
func (s *series) removeExemplarsBefore(cutoff time.Time) {
	s.exemplars = slices.DeleteFunc(s.exemplars, func(e exemplar) bool { return e.deliveredAt.AsTime().Before(cutoff) })
}

// startInterval resets a delta series.
func (s *series) startInterval(now time.Time) {
	s.start = now
	s.count = 0
	s.sum = 0
	s.exemplars = nil
	clear(s.bucketCounts)
	if s.exponential != nil {
		s.exponential.Clear()
	}
}

func (s *series) countUnexported() uint64 { return s.count - s.exportedCount }
