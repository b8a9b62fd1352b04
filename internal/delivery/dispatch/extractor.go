package dispatch

import (
	"go.opentelemetry.io/collector/pipeline"
	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery"
)

// extractionTask is the part of a decision cycle's blocks that one goroutine extracts.
type extractionTask struct {
	blocks []*block.Block
	// results are indexed by the tags of the taken records.
	results []decision.Result
	// keptMeter measures the kept traces, and sampleMeter the sample of the overheadEstimator.
	keptMeter, sampleMeter exportMeter
	// uncompressedAllowance is how many bytes of the batches may stay uncompressed.
	uncompressedAllowance int64
	// unparseableCount counts the kept spans that had a malformed tracestate.
	unparseableCount int
}

// extractor annotates taken records, and packs them into export batches. Reusing one saves allocations.
type extractor struct {
	settings *Settings
	// A dry run uses both annotators, since it measures sizes as if it were live.
	liveAnnotator, dryRunAnnotator *annotator
	packer                         delivery.Packer
}

func newExtractor(s *Settings) *extractor {
	return &extractor{settings: s, liveAnnotator: newAnnotator(s.Annotations, false), dryRunAnnotator: newAnnotator(s.Annotations, true)}
}

func (e *extractor) extractBatches(task extractionTask) []*block.ExportBatch {
	e.packer.UncompressedAllowance = task.uncompressedAllowance
	for _, b := range task.blocks {
		hasSpans := e.settings.Outputs[b.Stream].Signal == pipeline.SignalTraces
		err := b.ExtractRecords(func(index int, record wire.Record) {
			result := &task.results[index]
			if hasSpans && result.Decision.Exists() {
				record.Bytes = e.annotateSpan(&task, b.Origin, index, record)
			}
			if e.settings.DryRun || result.Kept() {
				e.packer.Add(b.Origin, record)
			}
		})
		if err != nil {
			e.settings.Logger.Error("Cannot read a block of buffered records because it is corrupt in memory", zap.Error(err))
		}
	}
	e.liveAnnotator.reset()
	e.dryRunAnnotator.reset()
	if task.unparseableCount > 0 {
		e.settings.Observer.Unparseable(task.unparseableCount)
	}
	return e.packer.Finish()
}

// annotateSpan measures a span of the trace at index. It returns the span to export, valid until the next call.
func (e *extractor) annotateSpan(task *extractionTask, origin block.Origin, index int, record wire.Record) (span []byte) {
	result := &task.results[index]
	if task.keptMeter.sizes[index].selected || task.sampleMeter.sizes[index].selected {
		var malformed bool
		span, malformed = e.liveAnnotator.annotate(record, result)
		if malformed && result.Kept() {
			task.unparseableCount++
		}
		task.keptMeter.add(origin, index, record, len(span))
		task.sampleMeter.add(origin, index, record, len(span))
	}
	if e.settings.DryRun {
		span, _ = e.dryRunAnnotator.annotate(record, result)
	}
	return span
}
