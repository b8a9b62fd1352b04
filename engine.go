package adaptivetailsamplingprocessor

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/processor"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition/rulesfile"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery/dispatch"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/journal"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/periodic"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/spanmetrics"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// minBytesInFlight lets a small buffer have several full requests in flight.
const minBytesInFlight = 4 << 20

// Engine buffers the records of a traces pipeline, and of the logs pipelines that follow
// it, until their traces are decided. It is exported for this repository's commands.
type Engine struct {
	*engineComponents
	admission        *admission
	thresholds       thresholdPredictor
	waitForPeersOnce sync.Once

	// cycleMu is held for a whole decision cycle. It guards the fields below, and
	// the state that the coordinator and the dispatcher keep between cycles.
	cycleMu sync.Mutex
	decider *decider
	// resultBuffer is reused by each batch of decisions.
	resultBuffer []decision.Result
}

// startEngine builds the optional components that cfg enables, builds an engine from them, and starts it.
func startEngine(
	ctx context.Context, settings processor.Settings, cfg *Config, host component.Host,
	outputs []dispatch.Output, observers observe.MultiObserver, spanMetrics *spanmetrics.Generator,
) (_ *Engine, err error) {
	c, err := newEngineComponents(settings, cfg, time.Now, outputs, observers)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.cleanup.run(ctx)
		}
	}()
	var onDisk *diskArchive
	if cfg.Archive.HasValue() {
		if onDisk, err = c.openArchive(); err != nil {
			return nil, err
		}
	}
	var stored *journal.Contents
	if cfg.Storage != nil {
		if stored, err = c.addStorage(ctx, host); err != nil {
			return nil, err
		}
	}
	if cfg.Storage != nil && cfg.RulesFile != "" {
		if err = c.addRulesBackup(ctx, host); err != nil {
			return nil, err
		}
	}
	if cfg.Fleet.HasValue() {
		if err = c.addFleet(ctx, host); err != nil {
			return nil, err
		}
	}
	if c.rules.usesPeriodBudget() || cfg.RulesFile != "" { // A rules file can add a volume later.
		if err = c.addLedgerSync(ctx, host); err != nil {
			return nil, err
		}
	}
	if cfg.FleetTracker != nil {
		if err = c.addFleetTracker(host); err != nil {
			return nil, err
		}
	}
	if spanMetrics != nil {
		c.addSpanMetrics(spanMetrics)
	}
	c.addGroups()
	var counter *statuspage.Counter
	if cfg.Debug.HasValue() {
		counter = statuspage.NewCounter(time.Now())
		c.observers = append(c.observers, counter)
	}

	e, err := newEngine(c)
	if err != nil {
		return nil, err
	}
	if onDisk != nil {
		if err = e.addRestorer(onDisk, stored); err != nil {
			return nil, err
		}
	}
	if err = e.serveEndpoints(ctx, host, counter, onDisk); err != nil {
		return nil, err
	}
	if stored != nil {
		e.recoverFromStorage(ctx, stored)
	}
	e.startLoops()
	return e, nil
}

func newEngine(c *engineComponents) (*Engine, error) {
	e := &Engine{
		engineComponents: c,
		admission:        newAdmission(c.cfg, &c.cycleMonitor, c.buffer, c.quotas),
		decider:          newDecider(c.cfg, c.rules, c.groups, c.observers.ConditionFailed, c.telemetry.Logger),
	}
	e.admission.blocks.HoldsLargeRecordsOnHeap = c.kind() == component.KindProcessor
	c.dispatcher = dispatch.New(dispatch.Settings{
		Outputs:     c.outputs,
		DryRun:      c.cfg.DryRun,
		Annotations: c.cfg.annotations(),
		BytesKept:   c.telemetry.BytesKept,
		Delivery: delivery.Settings{
			Retry:                 c.cfg.RetryOnFailure,
			Tenants:               c.tenants,
			MaxConcurrentRequests: c.cfg.MaxConcurrentRequests,
			MaxBytesInFlight:      int(max(c.cfg.maxBufferBytes()/5, minBytesInFlight)),
		},
		Blocks:            e.admission.blocks,
		Quotas:            c.quotas,
		Journal:           c.journal,
		Observer:          c.observers,
		Logger:            c.telemetry.RateLimitedLogger,
		UncompressedBytes: c.cfg.maxUncompressedBytes(),
	})
	unregisterGauges, err := c.telemetry.RegisterGauges(e)
	if err != nil {
		return nil, err
	}
	c.cleanup.add("the gauges", func(context.Context) error { return unregisterGauges() })
	unregisterSamplerMetrics, err := c.telemetry.RegisterSamplerMetrics(e.collectSamplerStats)
	if err != nil {
		return nil, err
	}
	c.cleanup.add("the samplers' metrics", func(context.Context) error { return unregisterSamplerMetrics() })
	return e, nil
}

// startLoops starts the buffer's clock, and the goroutines that run decision cycles and poll the rules file.
func (e *Engine) startLoops() {
	e.buffer.start()
	e.archive.Start()
	e.cleanup.addFunc(periodic.Run(e.cfg.cycleInterval(), e.admission.cycleRequests, func() time.Duration {
		e.runCycle()
		if e.admission.updateIdle() {
			return idleCycleInterval
		}
		return e.cfg.cycleInterval()
	}))
	if e.cfg.RulesFile != "" || e.rules.current().hasExpiringRule() {
		e.cleanup.addFunc(periodic.Every(rulesfile.PollInterval, e.rules.reload))
	}
}
