package telemetry

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// RegisterArchiveGauges reads the archive's gauges from getStatus on each scrape, until stop is called.
func (t *Telemetry) RegisterArchiveGauges(getStatus func() observe.Archive) (stop func() error, _ error) {
	m := t.metrics
	for _, reason := range []observe.SkipReason{observe.SkippedSlowDisk, observe.SkippedWriteError} {
		t.addCount(m.ProcessorAdaptiveTailSamplingArchiveRecordsSkipped, 0, newLabel("reason", reason)) // An alert uses it.
	}
	registration, err := t.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		status := getStatus()
		o.ObserveInt64(m.ProcessorAdaptiveTailSamplingArchiveBytes, status.Bytes, t.defaultLabels)
		o.ObserveFloat64(m.ProcessorAdaptiveTailSamplingArchiveReach, status.ReachSeconds, t.defaultLabels)
		return nil
	}, m.ProcessorAdaptiveTailSamplingArchiveBytes, m.ProcessorAdaptiveTailSamplingArchiveReach)
	if err != nil {
		return nil, err
	}
	return registration.Unregister, nil
}

// Archived counts dropped records that were written to the archive.
func (t *Telemetry) Archived(spanCount, logCount int64) {
	t.addCount(t.metrics.ProcessorAdaptiveTailSamplingSpansArchived, int(spanCount))
	if logCount > 0 {
		t.addCount(t.metrics.ProcessorAdaptiveTailSamplingLogRecordsArchived, int(logCount))
	}
}

// ArchiveSkipped counts dropped records that were not written to the archive.
func (t *Telemetry) ArchiveSkipped(spanCount, logCount int64, reason observe.SkipReason) {
	t.addCount(t.metrics.ProcessorAdaptiveTailSamplingArchiveRecordsSkipped, int(spanCount+logCount), newLabel("reason", reason))
	t.RateLimitedLogger.Warn("Dropped records were not archived, and cannot be restored",
		zap.String("reason", string(reason)), zap.Int64("spans", spanCount), zap.Int64("log_records", logCount))
}

// ArchiveWritten records the result of a change to the archive's files.
func (t *Telemetry) ArchiveWritten(err error) {
	if err != nil {
		err = fmt.Errorf("cannot write to the archive: %w", err)
		t.RateLimitedLogger.Error("Cannot write to the archive; sampling continues", zap.Error(err))
	}
	t.Health.setProblem(observe.SubsystemArchive, err)
}

// ArchiveCorrupt counts the corrupt parts of the archive that a read has skipped.
func (t *Telemetry) ArchiveCorrupt(count int) {
	if count > 0 {
		t.addCount(t.metrics.ProcessorAdaptiveTailSamplingArchiveCorruptReads, count)
		t.RateLimitedLogger.Warn("Truncated or corrupt parts of the archive were skipped", zap.Int("count", count))
	}
}

// Restored counts records that were read from the archive and queued for export.
func (t *Telemetry) Restored(spanCount, logCount int64, cause observe.RestoreCause) {
	t.addCount(t.metrics.ProcessorAdaptiveTailSamplingSpansRestored, int(spanCount), newLabel("cause", cause))
	if logCount > 0 {
		t.addCount(t.metrics.ProcessorAdaptiveTailSamplingLogRecordsRestored, int(logCount), newLabel("cause", cause))
	}
}

// RestoresSkipped counts kept traces that were not looked up in an archive.
func (t *Telemetry) RestoresSkipped(traceCount int) {
	t.addCount(t.metrics.ProcessorAdaptiveTailSamplingArchiveLookupsSkipped, traceCount)
	t.RateLimitedLogger.Warn("The queue of automatic restores is full, so late errors may stay partial", zap.Int("traces", traceCount))
}
