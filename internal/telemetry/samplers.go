package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/metric"
)

// SamplerStats describes the adaptive sampler of one rule.
type SamplerStats struct {
	// Rule, Type and Algorithm are the values of the labels rule, sampler_type and sampler_algorithm.
	Rule, Type, Algorithm string
	// RequestCount is the number of probabilities computed since the sampler was created.
	RequestCount int64
	// KeyCount is the number of tracked fingerprints.
	KeyCount int64
}

// RegisterSamplerMetrics calls collect on each scrape, until stop is called.
func (t *Telemetry) RegisterSamplerMetrics(collect func() []SamplerStats) (stop func() error, _ error) {
	requests := t.metrics.ProcessorAdaptiveTailSamplingSamplerRequestCount
	keys := t.metrics.ProcessorAdaptiveTailSamplingSamplerKeyspaceSize
	registration, err := t.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		for _, stats := range collect() {
			labels := t.withLabels(newLabel("rule", stats.Rule), newLabel("sampler_type", stats.Type),
				newLabel("sampler_algorithm", stats.Algorithm))
			o.ObserveInt64(requests, stats.RequestCount, labels)
			o.ObserveInt64(keys, stats.KeyCount, labels)
		}
		return nil
	}, requests, keys)
	if err != nil {
		return nil, err
	}
	return registration.Unregister, nil
}
