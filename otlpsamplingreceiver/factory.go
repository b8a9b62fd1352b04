package otlpsamplingreceiver

import (
	"context"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pipeline"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/otlpsamplingreceiver/internal/metadata"
)

// NewFactory returns the factory of the otlp_sampling receiver.
func NewFactory() receiver.Factory {
	f := &factory{
		samplerFactory: adaptivetailsamplingprocessor.NewReceiverPartFactory(metadata.Type),
		servers:        map[*Config]*server{},
	}
	return receiver.NewFactory(metadata.Type, f.createDefaultConfig,
		receiver.WithTraces(f.createTraces, metadata.TracesStability),
		receiver.WithMetrics(f.createMetrics, metadata.MetricsStability),
		receiver.WithLogs(f.createLogs, metadata.LogsStability))
}

type factory struct {
	samplerFactory processor.Factory

	mu sync.Mutex // guards servers, and their lists of signals
	// servers holds the servers that have been neither started nor stopped. The Collector creates all signals of a
	// receiver from the same *Config, before it starts any of them.
	servers map[*Config]*server
}

func (f *factory) createDefaultConfig() component.Config {
	protocols := otlpreceiver.NewFactory().CreateDefaultConfig().(*otlpreceiver.Config).Protocols
	// Admission does not count the read buffer of each connection, so reduce it from the otlp receiver's 512 KiB.
	grpc := protocols.GRPC.GetOrInsertDefault()
	grpc.ReadBufferSize = streamWindowBytes
	protocols.GRPC = configoptional.Default(*grpc)
	return &Config{
		Protocols: protocols,
		Sampling:  *f.samplerFactory.CreateDefaultConfig().(*adaptivetailsamplingprocessor.Config),
	}
}

func (f *factory) createTraces(
	ctx context.Context, set receiver.Settings, cfg component.Config, next consumer.Traces,
) (receiver.Traces, error) {
	traces, err := f.samplerFactory.CreateTraces(ctx, newSamplerSettings(set), &cfg.(*Config).Sampling, next)
	if err != nil {
		return nil, err
	}
	return f.createInstance(set, cfg, pipeline.SignalTraces, traces, func(s *signalHandler) { s.serveTraces(traces.(sampler)) })
}

func (f *factory) createMetrics(
	ctx context.Context, set receiver.Settings, cfg component.Config, next consumer.Metrics,
) (receiver.Metrics, error) {
	spanMetrics, err := f.samplerFactory.CreateMetrics(ctx, newSamplerSettings(set), &cfg.(*Config).Sampling, next)
	if err != nil {
		return nil, err
	}
	return f.createInstance(set, cfg, pipeline.SignalMetrics, spanMetrics, func(s *signalHandler) { s.serveMetrics(next) })
}

func (f *factory) createLogs(ctx context.Context, set receiver.Settings, cfg component.Config, next consumer.Logs) (receiver.Logs, error) {
	if !cfg.(*Config).SampleLogs {
		return f.createInstance(set, cfg, pipeline.SignalLogs, nopSampler{}, func(s *signalHandler) { s.serveLogs(next) })
	}
	logs, err := f.samplerFactory.CreateLogs(ctx, newSamplerSettings(set), &cfg.(*Config).Sampling, next)
	if err != nil {
		return nil, err
	}
	return f.createInstance(set, cfg, pipeline.SignalLogs, logs, func(s *signalHandler) { s.serveLogs(logs) })
}

func newSamplerSettings(set receiver.Settings) processor.Settings {
	return processor.Settings{ID: set.ID, TelemetrySettings: set.TelemetrySettings, BuildInfo: set.BuildInfo}
}

// createInstance adds a handler for one signal to the server of cfg. connect sets the handler's consumer.
func (f *factory) createInstance(
	set receiver.Settings, cfg component.Config, name pipeline.Signal, sampler component.Component, connect func(*signalHandler),
) (component.Component, error) {
	s, err := newSignalHandler(set, name)
	if err != nil {
		return nil, err
	}
	sampling := &cfg.(*Config).Sampling
	s.limiter.Tenants = tenant.NewPolicy(sampling.TenantSettings())
	f.mu.Lock()
	defer f.mu.Unlock()
	shared := f.servers[cfg.(*Config)]
	if shared == nil {
		shared = &server{cfg: cfg.(*Config), set: set, observer: func() observe.Observer { return observe.Nop{} }}
		f.servers[shared.cfg] = shared
	}
	s.server = shared
	shared.signals = append(shared.signals, s)
	connect(s)
	return &instance{factory: f, server: shared, signal: s, sampler: sampler}, nil
}

// unregisterServer removes s from f.servers, so that a later receiver with the same *Config gets a new server.
func (f *factory) unregisterServer(s *server) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.servers[s.cfg] == s {
		delete(f.servers, s.cfg)
	}
}
