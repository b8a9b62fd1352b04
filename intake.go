package adaptivetailsamplingprocessor

import (
	"context"
	"errors"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// admitRequest summarizes, stores and buffers a request, on the caller's goroutine.
func (e *Engine) admitRequest(ctx context.Context, stream uint8, request intake.Request) error {
	recordCount := request.Count()
	if recordCount == 0 {
		return nil
	}
	origin := block.Origin{Stream: stream, Tenant: e.tenants.FromContext(ctx)}
	counter := e.newSpanCounter()
	defer counter.Release()
	err := e.rules.withCurrentRules(func(rules *ruleSet, plan *intake.EvaluationPlan) error {
		batch, err := e.prepareBatch(ctx, origin, request, plan, counter)
		if err != nil {
			return err
		}
		defer batch.Release()
		if batch.Count() == 0 { // Every record is malformed.
			return nil
		}
		if err := e.admitBlocks(ctx, batch.Blocks); err != nil {
			block.Free(batch.Blocks...)
			return err
		}
		counter.Commit(ctx) // This precedes the decision, so that an exemplar finds its series.
		e.bufferBatch(origin, batch, rules)
		return nil
	})
	if refusal, ok := errors.AsType[observe.Refusal](err); ok {
		e.observers.Refused(e.outputs[stream].Signal, recordCount, refusal)
	}
	return err
}

// prepareBatch does the CPU-bound work of admission, unless the request must be refused.
func (e *Engine) prepareBatch(
	ctx context.Context, origin block.Origin, request intake.Request, plan *intake.EvaluationPlan, counter intake.SpanCounter,
) (*intake.Batch, error) {
	_, refusal := e.admission.checkMemory(origin, 0)
	// The backlog that causes a refusal may be waiting for this request's credential.
	if refusal != nil && !e.tenants.MayCompleteRecovered(origin.Tenant) {
		return nil, refusal
	}
	if err := e.admission.acquireCore(ctx, request.Count()); err != nil {
		return nil, err
	}
	defer e.admission.releaseCore()
	origin.Tenant = e.tenants.Seal(origin.Tenant)
	if refusal != nil {
		return nil, refusal
	}
	settings := e.newIntakeSettings(origin, plan)
	settings.Counter = counter
	return intake.Prepare(ctx, request, settings)
}

func (e *Engine) newIntakeSettings(origin block.Origin, plan *intake.EvaluationPlan) intake.Settings {
	return intake.Settings{
		Origin:          origin,
		Plan:            plan,
		OnError:         e.observers.ConditionFailed,
		Blocks:          e.admission.blocks,
		LikelyThreshold: e.thresholds.predict(),
	}
}

// admitBlocks reserves memory for blocks and writes them to storage, or does neither.
func (e *Engine) admitBlocks(ctx context.Context, blocks []*block.Block) error {
	if err := e.admission.reserveMemory(ctx, blocks); err != nil {
		return err
	}
	if err := e.journal.Admit(blocks); err != nil {
		e.admission.blocks.Remove(blocks)
		return observe.Refusal{Reason: observe.RefusedStorage, Cause: "cannot write to its storage: " + err.Error()}
	}
	return nil
}

func (e *Engine) bufferBatch(origin block.Origin, batch *intake.Batch, rules *ruleSet) {
	urgent := e.buffer.add(origin.Tenant.ID(), batch.Parts, rules)
	e.observers.Arrived(e.outputs[origin.Stream].Signal, batch.Count(), batch.Traces())
	for _, queue := range e.changeQueues {
		queue.AddArrivals(batch.Traces())
	}
	if urgent || e.admission.needsCycle() {
		e.admission.requestCycle()
	}
}
