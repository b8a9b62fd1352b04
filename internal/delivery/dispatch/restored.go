package dispatch

import (
	"iter"
	"slices"

	"go.opentelemetry.io/collector/pipeline"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision/tracestate"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/journal"
)

// restoreTrigger is the trigger attribute of a restored span.
const restoreTrigger = "restore"

// RestoredVolume counts restored records. SpanBytes is the size of the spans' exports, with resources and annotations.
type RestoredVolume struct{ Spans, SpanBytes, LogRecords int64 }

// EnqueueRestored annotates and exports OTLP payloads from the archive. rule is empty unless a rule caused the restore.
// It skips the records of a pipeline that is no longer configured.
func (d *Dispatcher) EnqueueRestored(payloads iter.Seq2[block.Origin, []byte], rule string) (volume RestoredVolume) {
	annotator := newRestoreAnnotator(d.settings.Annotations, rule)
	var packer delivery.Packer
	for origin, payload := range payloads {
		if int(origin.Stream) >= len(d.queues) {
			continue
		}
		// The payload was rebuilt from valid records, so Each cannot fail.
		_ = wire.Each(payload, func(record wire.Record) {
			if d.queues[origin.Stream].signal == pipeline.SignalTraces {
				volume.Spans++
				record.Bytes = annotator.annotate(record.Bytes)
			} else {
				volume.LogRecords++
			}
			packer.Add(origin, record)
		})
	}
	batches := packer.Finish()
	for _, batch := range batches {
		if d.queues[batch.Stream].signal == pipeline.SignalTraces {
			volume.SpanBytes += int64(batch.PayloadSize())
		}
		d.addToBacklog(batch)
	}
	d.settings.Journal.StageCycle(journal.Cycle{Batches: batches})
	_ = d.settings.Journal.Write() // The journal reports and retries a failed write.
	for _, batch := range batches {
		d.queues[batch.Stream].Add(batch)
	}
	return volume
}

// restoreAnnotator marks restored spans. It removes their ot=th and count attributes, since the kept traces account for them.
type restoreAnnotator struct {
	removedKeys []string
	attributes  []byte
	filter      wire.SpanFilter
	buffer      []byte
}

func newRestoreAnnotator(annotations Annotations, rule string) *restoreAnnotator {
	a := &restoreAnnotator{
		removedKeys: slices.Concat(newAnnotator(annotations, false).keys, []string{triggerAttribute}),
		// The trigger is written regardless of annotations, since nothing else distinguishes these spans from unsampled ones.
		attributes: wire.AppendStringAttribute(nil, triggerAttribute, restoreTrigger),
	}
	if annotations.Rule && rule != "" {
		a.attributes = wire.AppendStringAttribute(a.attributes, ruleAttribute, rule)
	}
	return a
}

// annotate returns an annotated copy of span, valid until the next call.
func (a *restoreAnnotator) annotate(span []byte) []byte {
	a.buffer = a.filter.Append(a.buffer[:0], span, a.removedKeys)
	if len(a.filter.TraceState) > 0 {
		state := tracestate.Parse(string(a.filter.TraceState))
		state.OTel.ClearTValue()
		a.buffer = wire.AppendTraceState(a.buffer, state.String())
	}
	a.buffer = append(a.buffer, a.attributes...)
	return a.buffer
}
