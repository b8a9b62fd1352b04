package adaptivetailsamplingprocessor

import (
	"context"

	"go.opentelemetry.io/collector/pipeline"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/journal"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// recoverFromStorage restores the decisions, export batches and pending records of the previous run.
func (e *Engine) recoverFromStorage(ctx context.Context, stored *journal.Contents) {
	e.buffer.restoreDecisions(stored.Decisions)
	for _, entry := range stored.Decisions {
		// A decision that the caches no longer honour survived because of its outcome, and would bias its group.
		if _, cached := e.buffer.lookUpTrace(entry.ID); cached == entry.Decision {
			e.groups.Restore(e.clock(), entry)
		}
	}
	for _, batch := range stored.Batches {
		e.dispatcher.EnqueueRecovered(batch)
	}
	stored.Recover(func(p journal.Pending) ([]*block.Block, *block.ExportBatch, error) { return e.readmitRecords(ctx, p) })
	undelivered, _ := e.Delivery(pipeline.SignalTraces)
	e.telemetry.Recovered(stored.CorruptCount, e.buffer.spanCount.Load(), undelivered.Records)
}

// readmitRecords buffers stored records under the current rules. They were acknowledged, so no limit refuses them.
// Records of a logs pipeline that no longer exists are returned as an export batch, which stays in storage.
func (e *Engine) readmitRecords(ctx context.Context, stored journal.Pending) (blocks []*block.Block, _ *block.ExportBatch, _ error) {
	origin := stored.Origin
	signal := pipeline.SignalLogs
	if origin.Stream == block.TracesStream {
		signal = pipeline.SignalTraces
	}
	request, err := intake.NewRecoveredRequest(signal, stored.Payload, stored.ConditionResults)
	if err != nil {
		return nil, nil, err
	}
	if int(origin.Stream) >= len(e.outputs) {
		batch := block.NewExportBatch(origin, wire.Pack(stored.Payload), request.Count())
		e.dispatcher.EnqueueRecovered(batch)
		return nil, batch, nil
	}
	err = e.rules.withCurrentRules(func(rules *ruleSet, plan *intake.EvaluationPlan) error {
		batch, err := intake.Prepare(origin.Tenant.Context(ctx), request, e.newIntakeSettings(origin, plan))
		if err != nil {
			return err
		}
		defer batch.Release()
		if request.MalformedCount() > 0 {
			e.observers.Lost(signal, request.MalformedCount(), observe.LossUndecodable, delivery.ErrUndecodable)
		}
		e.admission.blocks.Add(batch.Blocks)
		e.bufferBatch(origin, batch, rules)
		blocks = batch.Blocks
		return nil
	})
	return blocks, nil, err
}
