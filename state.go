package adaptivetailsamplingprocessor

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pipeline"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// An Engine is the observe.Source of its metrics, its status page and a replay.
var _ observe.Source = (*Engine)(nil)

// newStatusSource returns the source of the engine's status page.
func (e *Engine) newStatusSource(counter *statuspage.Counter) statuspage.Engine {
	source := statuspage.Engine{State: e, Counter: counter, GetSpanMetrics: e.getSpanMetricsStatus, BaseStatus: statuspage.Status{
		Processor: e.settings.ID.String(),
		Started:   e.clock(),
		DryRun:    e.cfg.DryRun,
		Storage:   e.cfg.Storage != nil,
		RulesFile: e.cfg.RulesFile,
		Groups:    statuspage.Groups{GroupBy: e.cfg.GroupBy, FollowLinks: e.cfg.FollowLinks},
	}}
	source.ListExpiredRules = func() []string { return e.rules.current().expiredNames }
	return source
}

func (e *Engine) Buffer() observe.Buffer {
	b := observe.Buffer{
		Traces:     e.buffer.pendingCount.Load(),
		Spans:      e.buffer.spanCount.Load(),
		Bytes:      e.admission.usedBytes(),
		TraceLimit: int64(valueOrDefault(e.cfg.NumTraces, 0)),
		ByteLimit:  e.admission.limit,
		SpanLimit:  int64(e.cfg.SpanLimit),
		Groups:     e.groups.Size(),
		Configured: e.waits.configured,
		Current:    e.waits.current(),
	}
	b.KeptReach, b.DroppedReach = e.buffer.measureCacheAges()
	return b
}

func (e *Engine) Delivery(signal pipeline.Signal) (observe.Backlog, bool) {
	return e.dispatcher.Backlog(signal)
}

func (e *Engine) Lookup(id pcommon.TraceID) (*observe.Pending, decision.Decision) {
	return e.buffer.lookUpTrace(id)
}

func (e *Engine) Fleet() *observe.Fleet { return e.getFleetStatus() }

func (e *Engine) Advice() []observe.Advice { return e.advisor.Advice(e.clock(), e.Buffer()) }

func (e *Engine) Problems() []observe.Problem { return e.telemetry.Health.Problems() }

func (e *Engine) FormatFingerprint(fingerprint string) string {
	return e.cfg.RecordFingerprint.format(fingerprint)
}
