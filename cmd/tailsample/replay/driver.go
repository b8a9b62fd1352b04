package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	adaptive "github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/metadata"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// maxAdmissionAttempts bounds the decision cycles that are run to free buffer space for one batch.
const maxAdmissionAttempts = 10

// epoch is the initial time of the processor's clock. It begins a month of monthDays days, so that a budget's volume has
// the same mean rate in the replay as in a Month.
var epoch = time.Date(2004, time.April, 1, 0, 0, 0, 0, time.UTC)

// driver runs one processor engine on the replay clock. It is also the engine's next consumer.
type driver struct {
	Subject
	*aggregator
	engine *adaptive.Engine
	// unbudgeted runs the same rules without the budget. It is nil unless the budget has a volume.
	unbudgeted *driver
	// lastTick is the replay time of the most recent tick.
	lastTick time.Duration

	// delivered holds exported traces until runCycle counts and writes them. If ConsumeTraces wrote them, a slow output file would
	// cause backpressure in the processor.
	mu        sync.Mutex // guards delivered
	delivered []ptrace.Traces
}

func newDriver(subject Subject, exportInterval time.Duration) (*driver, error) {
	d := &driver{Subject: subject, aggregator: newAggregator(subject, exportInterval)}
	var err error
	d.engine, err = adaptive.NewSteppedEngine(processor.Settings{
		ID: component.NewID(metadata.Type),
		TelemetrySettings: component.TelemetrySettings{
			Logger: d.warnings.newLogger(), MeterProvider: metricnoop.NewMeterProvider(),
			TracerProvider: tracenoop.NewTracerProvider(), Resource: pcommon.NewResource(),
		},
	}, subject.Config, d.getTime, d, d.aggregator)
	if err != nil {
		return nil, err
	}
	d.readEngineState(d.engine)
	return d, nil
}

// startUnbudgeted sets d.unbudgeted if the budget has a volume.
func (d *driver) startUnbudgeted(exportInterval time.Duration) error {
	if describeMonthBudget(d.budget) == nil {
		return nil
	}
	subject, err := newUnbudgetedSubject(d.Subject, adaptive.ThroughputUnit(d.budget.Unit))
	if err != nil {
		return err
	}
	d.unbudgeted, err = newDriver(subject, exportInterval)
	return err
}

func (d *driver) shutdown(ctx context.Context) {
	d.engine.Shutdown(ctx)
	if d.unbudgeted != nil {
		d.unbudgeted.shutdown(ctx)
	}
}

func (d *driver) getTime() time.Time { return epoch.Add(d.now) }

func (d *driver) Capabilities() consumer.Capabilities {
	return consumer.Capabilities{MutatesData: true}
}

// ConsumeTraces receives the traces that the processor exports.
func (d *driver) ConsumeTraces(_ context.Context, traces ptrace.Traces) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.delivered = append(d.delivered, traces)
	return nil
}

// consumeBatch runs the ticks up to the arrival time of b, and then passes b to the engine.
func (d *driver) consumeBatch(ctx context.Context, b batch) error {
	if d.unbudgeted != nil {
		if err := d.unbudgeted.consumeBatch(ctx, b); err != nil {
			return err
		}
	}
	if err := d.tickUntil(ctx, b.arrival); err != nil {
		return err
	}
	d.now = b.arrival
	d.recordArrivals(b.spans)
	d.archive.addPayload(b.payload)
	traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(b.payload)
	if err != nil {
		return err
	}
	needsCycle, err := d.admitTraces(ctx, traces)
	if err != nil {
		return err
	}
	buffer := d.engine.Buffer()
	d.requirements.recordBufferUse(buffer.Traces, buffer.Bytes)
	if needsCycle {
		return d.runCycle(ctx)
	}
	return nil
}

// admitTraces passes traces to the engine. In a Collector, a request that finds the buffer full blocks until a concurrent
// decision cycle has evicted traces. A stepped engine has no concurrent cycle, so admitTraces runs one and retries.
// needsCycle means that the engine requires a decision cycle before the next tick.
func (d *driver) admitTraces(ctx context.Context, traces ptrace.Traces) (needsCycle bool, err error) {
	for range maxAdmissionAttempts {
		needsCycle, err = d.tryAdmitTraces(ctx, traces)
		if !isRefusal(err) {
			return needsCycle, err
		}
		if stepErr := d.runCycle(ctx); stepErr != nil {
			return false, stepErr
		}
	}
	return false, fmt.Errorf("%d spans do not fit in max_buffer_mib (%d) after eviction: %w",
		traces.SpanCount(), d.Config.MaxBufferMiB, err)
}

// tryAdmitTraces never blocks. A refused attempt has no counterpart in a Collector, so its warnings and condition errors are
// rolled back.
func (d *driver) tryAdmitTraces(ctx context.Context, traces ptrace.Traces) (needsCycle bool, err error) {
	// With a canceled context, the engine refuses the request where it would wait for buffer space.
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	conditionErrors := maps.Clone(d.conditionErrors)
	warningCount := d.warnings.count()
	needsCycle, err = d.engine.ConsumeTraces(ctx, traces)
	if isRefusal(err) {
		d.conditionErrors = conditionErrors
		d.warnings.truncate(warningCount)
	}
	return needsCycle, err
}

func isRefusal(err error) bool {
	return errors.As(err, new(observe.Refusal))
}

// drainBuffer advances the clock until every pending trace is decided, and finalizes the traces.
func (d *driver) drainBuffer(ctx context.Context) error {
	if d.unbudgeted != nil {
		if err := d.unbudgeted.drainBuffer(ctx); err != nil {
			return err
		}
	}
	err := d.tickUntil(ctx, 2*maxReplayDuration)
	d.readEngineState(d.engine)
	d.histories.close()
	return err
}

// tickUntil runs the ticks up to the replay time end. It skips ticks at which nothing is due.
func (d *driver) tickUntil(ctx context.Context, end time.Duration) error {
	for {
		next, isPending := d.engine.NextStep(epoch.Add(max(d.now, d.lastTick+1)))
		tickTime := next.Sub(epoch)
		if !isPending || tickTime > end {
			return nil
		}
		d.now = tickTime
		d.lastTick = tickTime
		if err := d.runCycle(ctx); err != nil {
			return err
		}
	}
}

// runCycle runs one decision cycle, and counts and writes the traces that it exported.
func (d *driver) runCycle(ctx context.Context) error {
	d.engine.Step(ctx)
	d.mu.Lock()
	delivered := d.delivered
	d.delivered = nil
	d.mu.Unlock()
	for _, traces := range delivered {
		d.countExport(traces)
		if d.Kept == nil {
			continue
		}
		line, err := new(ptrace.JSONMarshaler).MarshalTraces(traces)
		if err == nil {
			_, err = d.Kept.Write(append(line, '\n'))
		}
		if err != nil {
			return fmt.Errorf("cannot write the kept traces: %w", err)
		}
	}
	return nil
}
