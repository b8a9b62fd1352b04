package adaptivetailsamplingprocessor

import (
	"cmp"
	"fmt"
	"iter"
	"runtime"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/archive"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/journal"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/restore"
)

const (
	// restoreBacklogDivisor gives the part of max_buffer_mib that may be undelivered before restores wait, and that
	// one step of a restore may add.
	restoreBacklogDivisor = 8
	// A scan sleeps for scanPause after each block while a request is being admitted. While requests wait for a core it
	// repeats that, up to maxScanPauses times.
	scanPause     = time.Millisecond
	maxScanPauses = 10
	// maxArrivalReordering is how far concurrent requests are assumed to put the buffer's lists out of order.
	maxArrivalReordering = 100 * time.Millisecond
)

// addRestorer connects an open archive to the engine. stored is nil without storage.
func (e *Engine) addRestorer(a *diskArchive, stored *journal.Contents) error {
	parser, err := condition.NewParser(e.settings.TelemetrySettings)
	if err != nil {
		return err
	}
	settings := restore.Settings{
		Archive:          a.files,
		Engine:           restoreTarget{e},
		Parser:           parser,
		Tenants:          e.tenants,
		Reporter:         e.telemetry,
		Logger:           e.telemetry.RateLimitedLogger,
		MaxDeliveryBytes: e.cfg.maxBufferBytes() / restoreBacklogDivisor,
	}
	if e.member != nil {
		settings.Fleet = e.member
	}
	if a.restorer, err = restore.NewService(settings); err != nil {
		return fmt.Errorf("archive: %w", err)
	}
	if stored != nil {
		a.completeRecovered(stored.Decisions)
	}
	e.archive = a
	return nil
}

// restoreTarget implements restore.Engine.
type restoreTarget struct{ engine *Engine }

func (r restoreTarget) ListPending(after, until int64, limit int) (ids []pcommon.TraceID, last int64) {
	b := r.engine.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	for t := range b.mergeLists(listWaiting) {
		arrivedAt := b.startedAt.UnixNano() + int64(t.arrivedAt)
		if arrivedAt > until+int64(maxArrivalReordering) {
			break
		}
		if arrivedAt <= after || arrivedAt > until || !t.isUndecided() {
			continue
		}
		ids = append(ids, t.id)
		last = max(last, arrivedAt)
		if len(ids) == limit {
			until = last
		}
	}
	return ids, last
}

func (r restoreTarget) DescribePending(ids []pcommon.TraceID) []archive.Trace {
	return r.visitPending(ids, func(block.Chain) {})
}

func (r restoreTarget) CopyPending(ids []pcommon.TraceID, snapshot *archive.Snapshot) []archive.Trace {
	return r.visitPending(ids, snapshot.AddChain)
}

// visitPending runs between decision cycles, when each record is either in the buffer or has been added to the archive.
func (r restoreTarget) visitPending(ids []pcommon.TraceID, visit func(block.Chain)) (pending []archive.Trace) {
	r.engine.cycleMu.Lock()
	defer r.engine.cycleMu.Unlock()
	b := r.engine.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range ids {
		if t := b.findTrace(id); t.isUndecided() {
			visit(t.records.Chain)
			totals := archive.NewTotals(&t.records.Summary)
			pending = append(pending, archive.Trace{ID: id, SpanCount: int64(t.records.Spans), LogCount: int64(t.records.Logs), Totals: totals})
		}
	}
	return pending
}

func (r restoreTarget) YieldToIntake() {
	runtime.Gosched()
	admission := r.engine.admission
	if len(admission.cores) == 0 {
		return
	}
	for range maxScanPauses {
		time.Sleep(scanPause)
		if admission.waitingRecords.Load() == 0 {
			return
		}
	}
}

// HasDeliveryBacklog ignores the backlog of failing tenants until one more step could leave the others less than a step.
func (r restoreTarget) HasDeliveryBacklog() bool {
	usage := r.engine.quotas.Usage()
	limit := r.engine.admission.limit
	stepBytes := limit / restoreBacklogDivisor
	return usage.Undelivered-usage.Unusable > stepBytes || usage.Undelivered+stepBytes > limit-stepBytes
}

func (r restoreTarget) DeliverRestored(payloads iter.Seq2[block.Origin, []byte], charge restore.Charge) (spanCount, logCount int64) {
	volume := r.engine.dispatcher.EnqueueRestored(payloads, charge.Rule)
	if charge.Rule != "" && volume.Spans > 0 {
		r.chargeRule(charge, ratecontrol.Size{Spans: volume.Spans, Bytes: volume.SpanBytes})
	}
	return volume.Spans, volume.LogRecords
}

// chargeRule counts restored spans like late spans of a trace that is kept with probability 1. size is as exported.
func (r restoreTarget) chargeRule(charge restore.Charge, size ratecontrol.Size) {
	e := r.engine
	e.cycleMu.Lock()
	defer e.cycleMu.Unlock()
	set := e.rules.current()
	sampler := cmp.Or(set.findByName(charge.Rule), set.removed).sampler
	restored := ratecontrol.Trace{ShareValue: charge.Share, Size: size, Upstream: 1, Probability: 1}
	sampler.Charge(e.clock(), restored)
	if set.budget.hasPeriod() {
		volume := size.In(set.budget.unit.toRateControl())
		set.recordRuleSpending(e.clock(), charge.Rule, map[string]ratecontrol.Volume{charge.Share: volume})
	}
}
