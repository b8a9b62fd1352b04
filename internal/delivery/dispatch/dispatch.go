// Package dispatch applies decisions to the buffered records. It frees the records of dropped traces,
// and annotates and packs the others into export batches for delivery.
package dispatch

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pipeline"
	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/forkjoin"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/journal"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant/quota"
)

// blocksPerTask is the number of blocks that one goroutine extracts into the same export batches. It counts dropped
// blocks too, so that the measured overhead depends on neither the number of cores nor the traces' randomness.
const blocksPerTask = 128

// maxHeapBacklogBytes is more than is undelivered while the backend keeps up, so that such batches are not copied.
const maxHeapBacklogBytes = 8 << 20

// Journal persists decisions and export batches. Use journal.None if storage is not configured.
type Journal interface {
	StageCycle(journal.Cycle)
	ReplaceBatches(removed, added []*block.ExportBatch)
	Write() error
	// IsDurable reports whether all undelivered records survive a restart.
	IsDurable() bool
}

// Output is a pipeline that kept records are exported to.
type Output struct {
	Signal   pipeline.Signal
	Exporter delivery.Exporter
}

// Settings configures a Dispatcher.
type Settings struct {
	// Outputs are indexed by block.Origin's Stream.
	Outputs  []Output
	Delivery delivery.Settings
	// DryRun forwards every record, and annotates each span with its decision.
	DryRun      bool
	Annotations Annotations
	// BytesKept is called once in a decision cycle for each rule, with the OTLP size of the spans that it kept.
	BytesKept func(rule string, bytes int64)
	Blocks    *block.Store
	// Quotas accounts for the undelivered bytes.
	Quotas   *quota.Table
	Journal  Journal
	Observer observe.Observer
	// UncompressedBytes is the size of the undelivered backlog above which new batches are compressed.
	UncompressedBytes int64
	// Logger must be rate-limited, since its messages can repeat in every decision cycle.
	Logger *zap.Logger
}

// Dispatcher owns a delivery queue for each output. Dispatch, Compact and the methods for the
// overhead must not be called concurrently. The other methods are safe for concurrent use.
type Dispatcher struct {
	settings Settings
	queues   []*outputQueue
	// extractors is a pool of *extractor.
	extractors sync.Pool

	keptSizes       exportSizes
	keptBytesByRule map[string]int64
	overhead        overheadEstimator
}

// New returns a dispatcher whose outputs are not yet started.
func New(s Settings) *Dispatcher {
	d := &Dispatcher{
		settings:        s,
		keptBytesByRule: map[string]int64{},
		overhead:        newOverheadEstimator(),
	}
	d.extractors.New = func() any { return newExtractor(&d.settings) }
	for _, output := range s.Outputs {
		queue := &outputQueue{signal: output.Signal, journal: s.Journal, quotas: s.Quotas, observer: s.Observer, logger: s.Logger}
		queue.Queue = delivery.NewQueue(output.Exporter, queue, s.Delivery)
		d.queues = append(d.queues, queue)
	}
	return d
}

// Dispatch exports or frees the records of one decision cycle. chains[i] has the records of results[i].
func (d *Dispatcher) Dispatch(now time.Time, results []decision.Result, chains []block.Chain) {
	s := &d.settings
	d.keptSizes.reset(len(results))
	d.overhead.drawSample(results)
	for i := range results {
		d.keptSizes[i].selected = results[i].Kept()
		if s.DryRun || d.keptSizes[i].selected || d.overhead.sizes[i].selected {
			s.Blocks.Take(chains[i], i)
		} else {
			s.Blocks.Drop(chains[i])
		}
	}
	batches := d.extractBatches(results)
	changed := s.Blocks.Sweep(now)
	d.reportBytesKept(results)
	d.overhead.update(now, results)

	for _, batch := range batches {
		d.addToBacklog(batch) // This precedes the write, since the memory of the batch's blocks is already released.
	}
	s.Journal.StageCycle(journal.Cycle{
		Decisions: iterateDecisions(results),
		Changed:   changed,
		Rewritten: s.Blocks.Compact(now, false),
		Batches:   batches,
	})
	// Export the batches even if the write fails, since only delivery frees space on a full disk.
	_ = s.Journal.Write()
	for _, batch := range batches {
		d.queues[batch.Stream].Add(batch)
	}
}

// addToBacklog accounts for the memory of a new batch. Beyond maxHeapBacklogBytes, the batch shares the memory of the
// blocks. Otherwise the blocks would fill the buffer again after an outage, while the heap is still twice that size.
func (d *Dispatcher) addToBacklog(batch *block.ExportBatch) {
	s := &d.settings
	if s.Quotas.Usage().Undelivered > maxHeapBacklogBytes {
		s.Blocks.AdoptBatch(batch)
	}
	s.Quotas.AddUndelivered(batch.Origin, block.SumExportFootprints(batch))
}

// extractBatches packs the taken records into export batches, on all cores.
func (d *Dispatcher) extractBatches(results []decision.Result) []*block.ExportBatch {
	s := &d.settings
	blocksByTask := slices.Collect(slices.Chunk(s.Blocks.ListModified(), blocksPerTask))
	uncompressedAllowance := s.UncompressedBytes - s.Quotas.Usage().Undelivered
	batchesByTask := make([][]*block.ExportBatch, len(blocksByTask))
	forkjoin.Run(len(blocksByTask), func(i int) {
		e := d.extractors.Get().(*extractor)
		defer d.extractors.Put(e)
		batchesByTask[i] = e.extractBatches(extractionTask{
			blocks:                blocksByTask[i],
			results:               results,
			keptMeter:             exportMeter{sizes: d.keptSizes},
			sampleMeter:           exportMeter{sizes: d.overhead.sizes},
			uncompressedAllowance: uncompressedAllowance / int64(len(blocksByTask)),
		})
	})
	return slices.Concat(batchesByTask...)
}

func (d *Dispatcher) reportBytesKept(results []decision.Result) {
	for i := range d.keptSizes {
		if size := &d.keptSizes[i]; size.spans.Load() > 0 {
			d.keptBytesByRule[results[i].Decision.Rule()] += size.spanBytes.Load() + size.groupBytes.Load()
		}
	}
	for rule, bytes := range d.keptBytesByRule {
		d.settings.BytesKept(rule, bytes)
	}
	clear(d.keptBytesByRule)
}

// SetOverheadMeasurement starts or stops the measurements for EstimateOverhead. They are off at first.
func (d *Dispatcher) SetOverheadMeasurement(enabled bool) { d.overhead.enabled = enabled }

// IsMeasuringOverhead reports whether those measurements are on.
func (d *Dispatcher) IsMeasuringOverhead() bool { return d.overhead.enabled }

// EstimateOverhead returns the recent overhead of a rule's exports. It is independent of every trace's randomness.
func (d *Dispatcher) EstimateOverhead(rule string) Overhead {
	return d.overhead.estimate(rule, d.settings.Annotations.estimateSize(rule))
}

// SampledOverhead returns the bytes that an export added to results[index] of the last Dispatch, if the overhead's sample
// has that trace, and otherwise 0. Its expected value is that of the trace's actual export, whatever the trace's randomness.
func (d *Dispatcher) SampledOverhead(index int) int64 {
	size := &d.overhead.sizes[index]
	return size.spanBytes.Load() + size.groupBytes.Load() - size.incomingBytes.Load()
}

// iterateDecisions yields the decision of each of results. It includes unchanged decisions that were applied
// to late records, so that their position in the eviction order is refreshed in storage as in the cache.
func iterateDecisions(results []decision.Result) iter.Seq[decision.Entry] {
	return func(yield func(decision.Entry) bool) {
		for i := range results {
			if result := &results[i]; result.Decision.Exists() && !yield(decision.Entry{ID: result.ID, Decision: result.Decision}) {
				return
			}
		}
	}
}

// Compact immediately frees the released segments of blocks. It affects no pending trace.
func (d *Dispatcher) Compact(now time.Time) {
	d.settings.Journal.StageCycle(journal.Cycle{Rewritten: d.settings.Blocks.Compact(now, true)})
}

// EnqueueRecovered enqueues a batch from storage. If its pipeline is no longer configured, the batch stays in storage.
func (d *Dispatcher) EnqueueRecovered(batch *block.ExportBatch) {
	if int(batch.Stream) < len(d.queues) {
		d.addToBacklog(batch)
		d.queues[batch.Stream].Add(batch)
	} else {
		d.settings.Logger.Warn("Stored log records remain undelivered until the processor is added to a logs pipeline again")
	}
}

// Start begins delivery to one output.
func (d *Dispatcher) Start(stream uint8) { d.queues[stream].Start() }

// Flush waits until one output has delivered its records, delivery makes no more progress, or ctx ends.
func (d *Dispatcher) Flush(ctx context.Context, stream uint8) { d.queues[stream].Drain(ctx) }

// Stop flushes and stops one output. Undelivered records stay in storage, or are lost if there is none.
func (d *Dispatcher) Stop(ctx context.Context, stream uint8) {
	d.queues[stream].drainAndStop(ctx)
}

// Backlog returns the total backlog of the outputs for signal. ok is false if there is no such output.
func (d *Dispatcher) Backlog(signal pipeline.Signal) (total observe.Backlog, ok bool) {
	for stream, queue := range d.queues {
		if queue.signal == signal {
			ok = true
			total.Records += queue.Records()
			total.Bytes += d.settings.Quotas.GetUndelivered(uint8(stream))
			queue.MergeStatus(&total.DeliveryStatus)
		}
	}
	return total, ok
}

// IsRetrying reports whether any output is retrying records.
func (d *Dispatcher) IsRetrying() bool {
	var status observe.DeliveryStatus
	for _, queue := range d.queues {
		queue.MergeStatus(&status)
	}
	return status.LastError != nil
}

// GetHealth returns the state of a tenant's circuit breaker for one output.
func (d *Dispatcher) GetHealth(stream uint8, id tenant.ID) tenant.Health {
	return d.queues[stream].GetHealth(id)
}
