package spanmetrics

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/periodic"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// maxRetryTime is how long counts that cannot be exported are retained.
const maxRetryTime = time.Hour

var (
	errExpired = errors.New("their resource expired after its exports had failed for an hour")
	errStopped = errors.New("the metrics pipeline stopped before they were exported")
)

// Output exports the metrics to one pipeline.
type Output struct {
	settings *Settings
	next     consumer.Metrics
	store    *store
	expiry   expiryPolicy

	// exportSlots is a semaphore for the goroutines that exports waits for.
	exportSlots   chan struct{}
	exports       sync.WaitGroup
	cancelExports context.CancelFunc
	stopTicker    func()

	// mergeMu guards isStopped. Each merge holds the read lock, so that the final flush includes it.
	mergeMu   sync.RWMutex
	isStopped bool

	lossMu sync.Mutex // guards loss
	loss   observe.MetricsLoss
}

// Start starts the periodic flush.
func (o *Output) Start() {
	ctx, cancel := context.WithCancel(context.Background())
	o.cancelExports = cancel
	o.stopTicker = periodic.Every(o.settings.Config.MetricsFlushInterval, func() { o.startPeriodicExports(ctx) })
}

// Stop flushes the metrics, until ctx ends, and reports the spans that remain as lost. It must follow Start.
func (o *Output) Stop(ctx context.Context) {
	defer o.cancelExports()
	defer context.AfterFunc(ctx, o.cancelExports)()
	o.stopTicker()
	o.mergeMu.Lock()
	o.isStopped = true
	o.mergeMu.Unlock()
	for _, current := range o.store.listOwners() {
		o.exports.Go(func() {
			current.export.semaphore <- struct{}{} // This waits for a periodic export of the same owner only.
			o.flushOwner(ctx, current, true)
		})
	}
	o.exports.Wait()
	o.reportLoss(o.store.countUnexported(), errStopped)
}

// merge adds the spans of t to the metrics.
func (o *Output) merge(t *Table, key tenant.Key, client tenant.Tenant) (overflowCount int, serviceName string) {
	o.mergeMu.RLock()
	defer o.mergeMu.RUnlock()
	if o.isStopped {
		o.reportLoss(uint64(len(t.rows)), errStopped)
		return 0, ""
	}
	return o.store.merge(t, key, client, time.Now())
}

// startPeriodicExports exports each owner's metrics on its own goroutine, so that a slow tenant delays no other.
func (o *Output) startPeriodicExports(ctx context.Context) {
	for _, current := range o.store.acquireIdleOwners() {
		o.exports.Go(func() { o.flushOwner(ctx, current, false) })
	}
}

// flushOwner exports the metrics of current, removes its expired series, and releases its semaphore.
func (o *Output) flushOwner(ctx context.Context, current *owner, isFinal bool) {
	defer o.store.releaseOwner(current)
	o.exportSlots <- struct{}{}
	defer func() { <-o.exportSlots }()
	now := time.Now()
	o.store.recordResult(current, o.exportOwner(ctx, current, isFinal), now)
	o.reportLoss(o.store.removeExpired(current, o.expiry, now), errExpired)
}

// exportOwner returns the last error of an owner's requests.
func (o *Output) exportOwner(ctx context.Context, current *owner, isFinal bool) (lastError error) {
	if retry := o.store.swapRetry(current, nil); retry != nil {
		var isRetained bool
		if isRetained, lastError = o.exportRequest(ctx, current, retry); isRetained {
			return lastError
		}
	}
	for q := range o.store.collectRequests(current, time.Now(), isFinal) {
		isRetained, err := o.exportRequest(ctx, current, q)
		if err != nil {
			lastError = err
		}
		if isRetained || ctx.Err() != nil {
			break
		}
	}
	return lastError
}

// exportRequest exports q. If that fails, the next flush replaces cumulative metrics. Delta metrics are retained for a
// retry with the same timestamps, unless the backend has rejected their content or they are older than maxRetryTime.
func (o *Output) exportRequest(ctx context.Context, current *owner, q *request) (isRetained bool, _ error) {
	metrics := q.metrics
	if o.store.isDelta() { // The next consumer may modify its argument.
		metrics = pmetric.NewMetrics()
		q.metrics.CopyTo(metrics)
	}
	client := o.store.getClient(current)
	err := o.next.ConsumeMetrics(client.Context(ctx), metrics)
	if err == nil {
		o.store.markExported(q)
		return false, nil
	}
	redacted := fmt.Errorf("the next consumer returned: %s", client.Redact(err.Error()))
	o.settings.Reporter.SpanMetricsExportFailed(redacted)
	switch {
	case !o.store.isDelta():
		return false, redacted
	case o.settings.IsInvalidRequest(err) || time.Since(q.time) >= maxRetryTime:
		o.reportLoss(q.spanCount, redacted)
		return false, redacted
	default:
		o.store.swapRetry(current, q)
		return true, redacted
	}
}

func (o *Output) reportLoss(spanCount uint64, cause error) {
	if spanCount == 0 {
		return
	}
	count := int64(min(spanCount, math.MaxInt64))
	o.settings.Reporter.SpanMetricsLost(count, cause)
	o.lossMu.Lock()
	defer o.lossMu.Unlock()
	now := time.Now()
	if now.Sub(o.loss.Latest) > noticeTimeout {
		o.loss = observe.MetricsLoss{Since: now}
	}
	o.loss.Spans += count
	o.loss.Latest = now
	o.loss.Cause = cause
}

// updateStatus adds the problems of this output to status.
func (o *Output) updateStatus(status *observe.SpanMetrics) {
	o.store.updateStatus(status)
	o.lossMu.Lock()
	defer o.lossMu.Unlock()
	if time.Since(o.loss.Latest) <= noticeTimeout {
		status.Loss = o.loss
	}
}
