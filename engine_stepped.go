package adaptivetailsamplingprocessor

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pipeline"
	"go.opentelemetry.io/collector/processor"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery/dispatch"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// NewSteppedEngine returns an engine that reads the caller's clock, which must be monotonic, and
// decides only in Step. It ignores the storage, archive, fleet, fleet_tracker, span_metrics and debug settings.
func NewSteppedEngine(
	settings processor.Settings, cfg *Config, clock func() time.Time, next consumer.Traces, observer observe.Observer,
) (*Engine, error) {
	standalone := cfg.ForReplay()
	standalone.Storage = nil
	standalone.SpanMetrics = createDefaultConfig().(*Config).SpanMetrics
	standalone.Archive = createDefaultConfig().(*Config).Archive
	standalone.Fleet = createDefaultConfig().(*Config).Fleet
	outputs := []dispatch.Output{{Signal: pipeline.SignalTraces, Exporter: delivery.NewTracesExporter(next)}}
	c, err := newEngineComponents(settings, standalone, clock, outputs, observe.MultiObserver{observer})
	if err != nil {
		return nil, err
	}
	c.addGroups()
	e, err := newEngine(c)
	if err != nil {
		c.cleanup.run(context.Background())
		return nil, err
	}
	e.buffer.start()
	e.dispatcher.Start(block.TracesStream)
	return e, nil
}

// ConsumeTraces gives a stepped engine a request. If urgent is true, Step must run before the next tick.
func (e *Engine) ConsumeTraces(ctx context.Context, td ptrace.Traces) (urgent bool, _ error) {
	err := e.admitRequest(ctx, block.TracesStream, intake.NewTracesRequest(td))
	select {
	case <-e.admission.cycleRequests:
		return true, err
	default:
		return false, err
	}
}

// Step runs one decision cycle of a stepped engine, and waits until the kept records have reached the next consumer.
func (e *Engine) Step(ctx context.Context) {
	for r := range e.activeRules() {
		r.sampler.WaitForRates() // dynsampler-go runs on the wall clock, which the caller's clock may outrun.
	}
	e.runCycle()
	e.dispatcher.Flush(ctx, block.TracesStream)
}

// NextStep returns the first tick at or after from at which a trace is due. It returns false if the buffer is empty.
func (e *Engine) NextStep(from time.Time) (time.Time, bool) {
	deadline, ok := e.buffer.findNextDeadline()
	if deadline.Before(from) {
		deadline = from
	}
	return deadline.Add(e.Tick() - 1).Truncate(e.Tick()), ok
}

// Tick returns the interval between decision cycles.
func (e *Engine) Tick() time.Duration { return e.cfg.cycleInterval() }

// Shutdown stops a stepped engine.
func (e *Engine) Shutdown(ctx context.Context) {
	e.drainPipeline(ctx, block.TracesStream)
	e.cleanup.run(ctx)
}
