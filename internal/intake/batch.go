package intake

import (
	"iter"
	"slices"
	"sync"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake/projection"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

// RecordSet is a subset of one trace's spans and log records. Records with an empty trace ID are counted, but
// not summarized.
type RecordSet struct {
	Chain       block.Chain
	Summary     summary.Summary
	Spans, Logs int32
}

// Join moves the records of newer to r. The caller must not use newer afterwards.
func (r *RecordSet) Join(newer *RecordSet) {
	r.Chain.Join(newer.Chain)
	r.Summary.Merge(&newer.Summary)
	r.Spans += newer.Spans
	r.Logs += newer.Logs
}

// TracePart holds the records of one trace in one request.
type TracePart struct {
	ID pcommon.TraceID
	RecordSet
	// SpansBeforeRoot counts the spans that precede the first root.
	SpansBeforeRoot int64

	features  summary.FeatureBuilder
	candidate summary.Candidate
	// lastScope is the value of summarizer.scopeCount when scope features were last added.
	lastScope int
}

// Batch is a request that is ready for the buffer.
type Batch struct {
	Parts  []TracePart
	Blocks []*block.Block

	// indexByTrace and indexByRecord hold indexes into Parts. A skipped record has the index -1.
	indexByTrace  map[pcommon.TraceID]int32
	indexByRecord []int32
	skippedCount  int
	projector     *projection.Projector
	memo          memo
	counter       SpanCounter
	groups        []block.Group
	// results holds the results of transient conditions. storedResults holds those from before a restart.
	results, storedResults *block.ConditionResults
}

var batchPool = sync.Pool{New: func() any {
	return &Batch{indexByTrace: map[pcommon.TraceID]int32{}, projector: projection.New()}
}}

// Count returns the number of records, excluding skipped ones.
func (b *Batch) Count() int { return len(b.indexByRecord) - b.skippedCount }

// Traces yields each trace's ID, and the summary of its spans in the batch.
func (b *Batch) Traces() iter.Seq2[pcommon.TraceID, *summary.Summary] {
	return func(yield func(pcommon.TraceID, *summary.Summary) bool) {
		for i := range b.Parts {
			if p := &b.Parts[i]; !p.ID.IsEmpty() && !yield(p.ID, &p.Summary) {
				return
			}
		}
	}
}

// addRecord assigns the next record to the trace id. It returns that trace's part, which is valid until the next
// call.
func (b *Batch) addRecord(id pcommon.TraceID) *TracePart {
	index, found := b.indexByTrace[id]
	if !found {
		index = int32(len(b.Parts))
		b.indexByTrace[id] = index
		b.Parts = slices.Grow(b.Parts, 1)[:index+1] // Unlike append, this retains the pooled part's builders.
		b.Parts[index].ID = id
	}
	b.indexByRecord = append(b.indexByRecord, index)
	return &b.Parts[index]
}

// skipRecord excludes the next record from the batch.
func (b *Batch) skipRecord() {
	b.indexByRecord = append(b.indexByRecord, -1)
	b.skippedCount++
}

// Release returns the batch to a pool for reuse. Its blocks stay valid.
func (b *Batch) Release() {
	for i := range b.Parts {
		part := &b.Parts[i]
		part.features.Reset()
		part.candidate.Reset()
		*part = TracePart{features: part.features, candidate: part.candidate}
	}
	clear(b.indexByTrace)
	clear(b.groups)
	b.counter = nil
	b.results = nil
	b.storedResults = nil
	b.Parts = b.Parts[:0]
	b.indexByRecord = b.indexByRecord[:0]
	b.groups = b.groups[:0]
	b.Blocks = nil
	b.skippedCount = 0
	batchPool.Put(b)
}
