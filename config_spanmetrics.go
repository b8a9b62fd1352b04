package adaptivetailsamplingprocessor

import (
	"errors"
	"slices"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/spanmetrics"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/validation"
)

// SpanMetricsConfig makes the sampler compute request counts and durations from every span.
type SpanMetricsConfig = spanmetrics.Config

// validateSpanMetrics checks span_metrics against the other settings.
func (c *Config) validateSpanMetrics() error {
	spanMetrics := c.SpanMetrics.Get()
	if spanMetrics == nil {
		return nil
	}
	var v validation.Errors
	if c.Fleet.HasValue() || c.FleetTracker != nil {
		v.Check(!slices.Contains(spanMetrics.ExcludeDimensions, spanmetrics.InstanceIDKey), "an entry of span_metrics.exclude_dimensions",
			spanmetrics.InstanceIDKey, "a list without it, since it distinguishes the series of the fleet's members")
	}
	// Spans are counted before these are written, so an exemplar would not match the series of its span.
	for _, key := range c.annotations().ListKeys() {
		v.Check(!spanMetrics.SelectsAttribute(key), "an attribute in span_metrics.dimensions", key,
			"only attributes that the sampler does not write")
	}
	return errors.Join(v...)
}
