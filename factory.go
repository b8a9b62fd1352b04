package adaptivetailsamplingprocessor

import (
	"context"
	"fmt"
	"math"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pipeline"
	"go.opentelemetry.io/collector/processor"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery/dispatch"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/metadata"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/spanmetrics"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// NewFactory returns the factory of the adaptive_tail_sampling processor.
func NewFactory() processor.Factory { return newFactory(metadata.Type) }

// NewReceiverPartFactory returns the factory of a processor that runs inside a receiver, and
// reports under that receiver's type and ID. It is exported for otlpsamplingreceiver.
func NewReceiverPartFactory(receiver component.Type) processor.Factory { return newFactory(receiver) }

func newFactory(componentType component.Type, observers ...observe.Observer) processor.Factory {
	f := &factory{observers: observers, unstarted: map[*Config]*pipelineSet{}}
	return processor.NewFactory(componentType, createDefaultConfig,
		processor.WithTraces(f.createTraces, metadata.TracesStability),
		processor.WithMetrics(f.createMetrics, metadata.MetricsStability),
		processor.WithLogs(f.createLogs, metadata.LogsStability))
}

// factory groups the pipelines that name one processor. The Collector creates all of them
// from the same *Config before it starts any.
type factory struct {
	observers []observe.Observer

	mu sync.Mutex // guards unstarted, and the slices of each pipelineSet
	// unstarted has the processors of which no pipeline has been started or shut down.
	unstarted map[*Config]*pipelineSet
}

// pipelineSet is the pipelines that name one processor. Each traces pipeline has an engine.
// Logs pipelines and span metrics require that there is exactly one, and share it.
type pipelineSet struct {
	traces          []*sharedEngine
	logs            []dispatch.Output
	shutdownTimeout dispatch.ShutdownTimeout

	// spanMetrics is nil unless span_metrics is set. It counts the spans of tracesProcessor, and exports to metricsCount pipelines.
	spanMetrics     *spanmetrics.Generator
	tracesProcessor *tailProcessor
	metricsCount    int
}

func (f *factory) createTraces(
	_ context.Context, settings processor.Settings, config component.Config, next consumer.Traces,
) (processor.Traces, error) {
	cfg := config.(*Config)
	// Compiling here reads the rules file, so that the validate command reports its errors.
	_, _, err := compileConfig(cfg, settings.TelemetrySettings)
	if err != nil && (isValidateCommand(settings.Logger) || !mayUseRulesBackup(cfg, err)) {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	pipelines, err := f.findPipelines(settings, cfg)
	if err != nil {
		return nil, err
	}
	if pipelines.spanMetrics != nil {
		next = pipelines.spanMetrics.CollectExemplars(next)
	}
	output := dispatch.Output{Signal: pipeline.SignalTraces, Exporter: delivery.NewTracesExporter(next)}
	shared := &sharedEngine{start: func(ctx context.Context, host component.Host) (*Engine, error) {
		outputs := append([]dispatch.Output{output}, pipelines.logs...)
		return startEngine(ctx, settings, cfg, host, outputs, f.observers, pipelines.spanMetrics)
	}}
	pipelines.traces = append(pipelines.traces, shared)
	pipelines.tracesProcessor = &tailProcessor{
		id:              settings.ID,
		stream:          block.TracesStream,
		shutdownTimeout: &pipelines.shutdownTimeout,
		findEngine:      func() (*sharedEngine, error) { return shared, f.sealPipelines(settings.ID, cfg, pipelines) },
	}
	return pipelines.tracesProcessor, nil
}

func (f *factory) createLogs(
	_ context.Context, settings processor.Settings, config component.Config, next consumer.Logs,
) (processor.Logs, error) {
	cfg := config.(*Config)
	f.mu.Lock()
	defer f.mu.Unlock()
	pipelines, err := f.findPipelines(settings, cfg)
	if err != nil {
		return nil, err
	}
	pipelines.logs = append(pipelines.logs, dispatch.Output{Signal: pipeline.SignalLogs, Exporter: delivery.NewLogsExporter(next)})
	return &tailProcessor{
		id:              settings.ID,
		stream:          uint8(len(pipelines.logs)),
		shutdownTimeout: &pipelines.shutdownTimeout,
		findEngine: func() (*sharedEngine, error) {
			if err := f.sealPipelines(settings.ID, cfg, pipelines); err != nil {
				return nil, err
			}
			return pipelines.traces[0], nil
		},
	}, nil
}

func (f *factory) findPipelines(settings processor.Settings, cfg *Config) (_ *pipelineSet, err error) {
	if pipelines := f.unstarted[cfg]; pipelines != nil {
		return pipelines, nil
	}
	pipelines := &pipelineSet{}
	if cfg.SpanMetrics.HasValue() {
		if pipelines.spanMetrics, err = newSpanMetrics(settings, cfg); err != nil {
			return nil, err
		}
	}
	f.unstarted[cfg] = pipelines
	return pipelines, nil
}

// sealPipelines ends the creation of a processor's pipelines, and checks that they can work together.
func (f *factory) sealPipelines(id component.ID, cfg *Config, pipelines *pipelineSet) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.unstarted[cfg] == pipelines {
		delete(f.unstarted, cfg)
	}
	if err := pipelines.checkSpanMetrics(id); err != nil {
		return err
	}
	logsCount := len(pipelines.logs)
	var sharedFeature string
	switch {
	case len(pipelines.traces) == 0:
		return fmt.Errorf("%s is in a logs pipeline, but logs follow the decisions on their traces; add it to a traces pipeline too", id)
	case logsCount > 1 && cfg.Storage != nil, logsCount > math.MaxUint8:
		return fmt.Errorf("%s is in %d logs pipelines, which its storage cannot distinguish; put it in one, and fan out after it", id, logsCount)
	case logsCount > 1 && cfg.Archive.HasValue():
		return fmt.Errorf("%s is in %d logs pipelines, which its archive cannot distinguish; put it in one, and fan out after it", id, logsCount)
	case logsCount > 0:
		sharedFeature = "a logs pipeline that follows it"
	case cfg.SpanMetrics.HasValue():
		sharedFeature = "its span metrics"
	case cfg.Storage != nil:
		sharedFeature = "its storage"
	case cfg.Archive.HasValue():
		sharedFeature = "its archive"
	case cfg.Fleet.HasValue():
		sharedFeature = "its fleet"
	case cfg.Debug.HasValue():
		sharedFeature = "its status page"
	}
	if sharedFeature != "" && len(pipelines.traces) > 1 {
		return fmt.Errorf("%s is in %d traces pipelines, and %s cannot distinguish them; "+
			"give each its own ID, such as adaptive_tail_sampling/name", id, len(pipelines.traces), sharedFeature)
	}
	return nil
}
