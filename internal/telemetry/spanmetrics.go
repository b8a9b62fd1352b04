package telemetry

import (
	"context"

	"go.uber.org/zap"
)

// SpanMetricsOverflowed counts spans that were counted in an overflow series. serviceName is that of one of them.
func (t *Telemetry) SpanMetricsOverflowed(spanCount int, serviceName string) {
	t.addCount(t.metrics.ProcessorAdaptiveTailSamplingSpanMetricsSpansOverflowed, spanCount)
	t.RateLimitedLogger.Warn("A service has too many span metrics series; further spans are counted in an overflow series",
		zap.String("service", serviceName))
}

// SpanMetricsExportFailed counts a failed export of span metrics.
func (t *Telemetry) SpanMetricsExportFailed(cause error) {
	t.addCount(t.metrics.ProcessorAdaptiveTailSamplingSpanMetricsExportErrors, 1)
	t.RateLimitedLogger.Warn("The next consumer rejected an export of span metrics", zap.Error(cause))
}

// SpanMetricsLost counts spans that the exported span metrics will never include.
func (t *Telemetry) SpanMetricsLost(spanCount int64, cause error) {
	t.metrics.ProcessorAdaptiveTailSamplingSpanMetricsSpansLost.Add(context.Background(), spanCount, t.defaultLabels)
	t.RateLimitedLogger.Error("Counts of span metrics were lost", zap.Int64("spans", spanCount), zap.Error(cause))
}
