package adaptivetailsamplingprocessor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery/dispatch"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/spanmetrics"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

const (
	// minSpanMetricsBytes lets a small buffer have the series of several resources at their limit.
	minSpanMetricsBytes = 16 << 20
	// finalFlushTimeout limits the export of span metrics at shutdown, so that it leaves time for kept spans.
	finalFlushTimeout = 3 * time.Second
)

func newSpanMetrics(settings processor.Settings, cfg *Config) (*spanmetrics.Generator, error) {
	reporter, err := telemetry.New(settings.ID, settings.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	var wouldKeepAttribute string
	if cfg.DryRun {
		wouldKeepAttribute = dispatch.WouldKeepAttribute
	}
	return spanmetrics.New(spanmetrics.Settings{
		Config:                cfg.SpanMetrics.Get(),
		Collector:             settings.Resource,
		Tenants:               tenant.NewPolicy(cfg.TenantSettings()),
		MaxBytes:              max(cfg.maxBufferBytes()/2, minSpanMetricsBytes),
		MaxConcurrentRequests: cfg.MaxConcurrentRequests,
		MaxHold:               cfg.waits().MaxHold(),
		WouldKeepAttribute:    wouldKeepAttribute,
		IsInvalidRequest:      delivery.IsInvalidRequest,
		Reporter:              reporter,
	}), nil
}

// addSpanMetrics makes the engine count each accepted span in generator.
func (c *engineComponents) addSpanMetrics(generator *spanmetrics.Generator) {
	c.newSpanCounter = func() intake.SpanCounter { return generator.NewTable() }
	c.getSpanMetricsStatus = generator.Status
}

// createMetrics returns a processor that forwards metrics unchanged, and adds span metrics if they are configured.
func (f *factory) createMetrics(
	_ context.Context, settings processor.Settings, config component.Config, next consumer.Metrics,
) (processor.Metrics, error) {
	cfg := config.(*Config)
	if !cfg.SpanMetrics.HasValue() {
		return metricsForwarder{Metrics: next}, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	pipelines, err := f.findPipelines(settings, cfg)
	if err != nil {
		return nil, err
	}
	pipelines.metricsCount++
	return &spanMetricsProcessor{
		metricsForwarder: metricsForwarder{Metrics: next},
		output:           pipelines.spanMetrics.AddOutput(next),
		pipelines:        pipelines,
		sealPipelines:    func() error { return f.sealPipelines(settings.ID, cfg, pipelines) },
	}, nil
}

// checkSpanMetrics returns an error if span metrics lack their input or their output.
func (s *pipelineSet) checkSpanMetrics(id component.ID) error {
	switch {
	case s.spanMetrics == nil:
		return nil
	case s.metricsCount == 0:
		return fmt.Errorf("%s has span_metrics, but is in no metrics pipeline; add it to one, or remove span_metrics", id)
	case len(s.traces) == 0:
		return fmt.Errorf("%s has span_metrics, but is in no traces pipeline; add it to one, or remove span_metrics", id)
	default:
		return nil
	}
}

// metricsForwarder is the component in a metrics pipeline. It passes its input to the next consumer.
type metricsForwarder struct {
	component.StartFunc
	component.ShutdownFunc
	consumer.Metrics
}

func (metricsForwarder) Capabilities() consumer.Capabilities {
	return consumer.Capabilities{MutatesData: false}
}

// spanMetricsProcessor is a metricsForwarder that also exports span metrics.
type spanMetricsProcessor struct {
	metricsForwarder
	output        *spanmetrics.Output
	pipelines     *pipelineSet
	sealPipelines func() error

	mu        sync.Mutex // guards isRunning
	isRunning bool
}

func (p *spanMetricsProcessor) Start(context.Context, component.Host) error {
	if err := p.sealPipelines(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isRunning = true
	p.pipelines.shutdownTimeout.AddPipeline()
	p.output.Start()
	return nil
}

// Shutdown exports the metrics once more. The traces pipeline may stop later, and the spans that it accepted in the
// meantime would be in no export, so it refuses them from now on.
func (p *spanMetricsProcessor) Shutdown(ctx context.Context) error {
	_ = p.sealPipelines() // If this fails, Start has failed too.
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isRunning {
		return nil
	}
	p.isRunning = false
	p.pipelines.tracesProcessor.refuseClients()
	p.pipelines.shutdownTimeout.StopPipeline(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, finalFlushTimeout)
		defer cancel()
		p.output.Stop(ctx)
	}, func(context.Context) {})
	return nil
}
