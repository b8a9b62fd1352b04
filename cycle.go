package adaptivetailsamplingprocessor

import (
	"context"
	runtimetrace "runtime/trace"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
)

// idleCycleInterval replaces the cycle interval while the buffer is empty.
const idleCycleInterval = time.Second

// runCycle runs one decision cycle: at each cycle interval, and sooner if admission requests one.
func (e *Engine) runCycle() {
	e.cycleMu.Lock()
	defer e.cycleMu.Unlock()
	defer runtimetrace.StartRegion(context.Background(), "decision cycle").End()
	e.admission.beginCycle()
	defer e.admission.endCycle()
	e.groups.PropagatePendingKeeps(e.clock())
	e.decideTraces(e.buffer.takeDue())
	if e.buffer.hasForcedTraces() { // The fleet may have reported other members' decisions.
		e.decideTraces(e.buffer.takeDue())
	}
	e.freeMemory()
	e.telemetry.UpdateHealth(e.dispatcher.IsRetrying())
}

// decideTraces decides a batch that was taken from the buffer, commits the results, and dispatches the records.
func (e *Engine) decideTraces(due []decision.DueTrace) {
	e.updateSamplers()
	results := e.resultBuffer
	for claimed := e.coordinator.Claim(due); len(claimed) > 0; {
		start := len(results)
		results = e.decider.decide(e.clock(), claimed, results)
		var finalCount int
		finalCount, claimed = e.coordinator.Commit(results[start:])
		results = results[:start+finalCount]
	}
	e.dispatchResults(results, e.buffer.commitResults(results))
	if cap(results) <= maxRetainedCapacity {
		clear(results)
		e.resultBuffer = results[:0]
	}
}

// dispatchResults reports results to the observers, and exports or frees chains[i] as results[i] says.
func (e *Engine) dispatchResults(results []decision.Result, chains []block.Chain) {
	now := e.clock()
	if len(results) > 0 {
		e.archive.AddResults(now, results, chains)
		e.observers.Decided(now, results)
	}
	if e.dispatcher.IsMeasuringOverhead() { // A layout by randomness would make the overhead, and so probabilities, depend on it.
		e.thresholds.reset()
	} else {
		e.thresholds.observe(results)
	}
	e.dispatcher.Dispatch(now, results, chains)
	e.recordSpending(now, results)
	e.archive.Commit()
}

// drainPipeline decides and delivers the records of a pipeline that is shutting down. With storage it
// decides only the traces that are certain to be kept, and the others wait for the next start.
func (e *Engine) drainPipeline(ctx context.Context, stream uint8) {
	e.cycleMonitor.stopping.Store(true)
	decideAll := e.cfg.Storage == nil || e.cfg.DrainOnShutdown
	e.waitForPeersOnce.Do(func() {
		e.coordinator.WaitForPeers(func() bool { return decideAll && e.buffer.pendingCount.Load() > 0 })
	})
	e.cycleMu.Lock()
	e.groups.PropagatePendingKeeps(e.clock())
	e.decideTraces(e.buffer.takeDue())
	e.decideTraces(e.buffer.takeRemaining(e.outputs[stream].Signal, decideAll))
	e.cycleMu.Unlock()
	e.archive.Drain(ctx)
	e.dispatcher.Stop(ctx, stream)
}
