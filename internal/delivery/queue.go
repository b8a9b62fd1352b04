package delivery

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"go.opentelemetry.io/collector/config/configretry"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/await"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

const (
	// CredentialTimeout is how long recovered records wait for a request with a credential that was not stored.
	CredentialTimeout      = 5 * time.Minute
	credentialPollInterval = 500 * time.Millisecond
	// drainTimeout is how long Drain waits without progress.
	drainTimeout = 10 * time.Second
	// stopTimeout is how long Stop waits for cancelled exports.
	stopTimeout = time.Second
	// maxIdleTenants and idleTenantTTL bound the state of tenants that have nothing to export.
	maxIdleTenants = 10_000
	idleTenantTTL  = 10 * time.Minute
)

// Settings configures a Queue.
type Settings struct {
	Retry   configretry.BackOffConfig
	Tenants tenant.Policy
	// MaxConcurrentRequests and MaxBytesInFlight bound the exports in flight, and their uncompressed OTLP.
	MaxConcurrentRequests, MaxBytesInFlight int
}

// Queue delivers the batches of one pipeline. It has one goroutine for each export in flight.
type Queue struct {
	exporter Exporter
	reporter Reporter
	settings Settings

	records  atomic.Int64
	progress chan struct{}
	workers  sync.WaitGroup

	mu         sync.Mutex // guards all fields below, and every tenantQueue
	ctx        context.Context
	cancel     context.CancelFunc
	scheduler  *scheduler
	policy     policy
	active     map[tenant.ID]*tenantQueue
	idle       *simplelru.LRU[tenant.ID, *tenantQueue]
	probeTimer *time.Timer
}

// NewQueue returns a queue that accepts batches, and exports them after Start.
func NewQueue(exporter Exporter, reporter Reporter, settings Settings) *Queue {
	idle, _ := simplelru.NewLRU[tenant.ID, *tenantQueue](maxIdleTenants, nil) // It fails only for a size below 1.
	return &Queue{
		exporter:  exporter,
		reporter:  reporter,
		settings:  settings,
		progress:  make(chan struct{}, 1),
		scheduler: newScheduler(settings.MaxConcurrentRequests, settings.MaxBytesInFlight),
		policy:    policy{retry: settings.Retry, credentials: newCredentialEvidence()},
		active:    map[tenant.ID]*tenantQueue{},
		idle:      idle,
	}
}

// Start begins exporting.
func (q *Queue) Start() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ctx, q.cancel = context.WithCancel(context.Background())
	q.startAttempts()
}

// Add enqueues batches. It never blocks.
func (q *Queue) Add(batches ...*block.ExportBatch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.accountBatches(batches, 1)
	for _, b := range batches {
		b.EnqueuedAt = time.Now()
		if !q.enqueueRequest(request{}.withBatches(b)) {
			q.reporter.AwaitingCredentials()
		}
	}
	q.startAttempts()
}

// Drain cancels the backoffs, and waits until all records are delivered, drainTimeout passes without progress, or ctx ends.
// It does not wait for credentials, since no more requests will arrive. It returns the number of undelivered records.
func (q *Queue) Drain(ctx context.Context) int64 {
	q.cancelBackoffs()
	timeout := time.NewTimer(drainTimeout)
	defer timeout.Stop()
	for lowest := q.Records(); q.hasWork(); {
		select {
		case <-q.progress:
			if records := q.Records(); records < lowest {
				lowest = records
				timeout.Reset(drainTimeout)
			}
		case <-timeout.C:
			return q.Records()
		case <-ctx.Done():
			return q.Records()
		}
	}
	return q.Records()
}

// Stop ends the retries of a started queue, cancels its exports, and waits up to stopTimeout for them.
func (q *Queue) Stop() {
	q.mu.Lock()
	q.cancel()
	q.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	await.Call(ctx, q.workers.Wait)
}

func (q *Queue) cancelBackoffs() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, t := range q.active {
		requests := slices.AppendSeq(slices.Collect(maps.Values(t.delayed)), maps.Values(t.held))
		clear(t.delayed)
		clear(t.held)
		for _, r := range requests {
			q.enqueueRequest(r)
		}
		t.cancelPauses()
		q.updateTenant(t)
	}
	q.startAttempts()
}

func (q *Queue) hasWork() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(q.active)), (*tenantQueue).hasWork)
}

func (q *Queue) accountBatches(batches []*block.ExportBatch, sign int64) {
	for _, b := range batches {
		q.records.Add(sign * int64(b.Records))
	}
}

func (q *Queue) findTenant(id tenant.ID) *tenantQueue {
	if t := q.active[id]; t != nil {
		return t
	}
	t, _ := q.idle.Peek(id)
	return t
}

func (q *Queue) activateTenant(id tenant.ID) *tenantQueue {
	t := q.findTenant(id)
	if t == nil {
		t = newTenantQueue(id)
	}
	q.idle.Remove(id)
	q.active[id] = t
	return t
}

// enqueueRequest adds a request to its FIFO. It delays one that lacks a credential, and then returns false.
//
// Recovered records join the queue of their tenant's live traffic, whose successes show that their failures are selective.
func (q *Queue) enqueueRequest(r request) bool {
	_, complete := q.settings.Tenants.ResolveCredentials(r.tenant())
	t := q.activateTenant(q.settings.Tenants.ResolveID(r.tenant().ID()))
	if !complete && time.Since(r.batches[0].EnqueuedAt) < CredentialTimeout {
		q.delayRequest(t, t.held, r, credentialPollInterval)
		return false
	}
	t.waiting.pushBack(r)
	q.updateTenant(t)
	return true
}

func (q *Queue) delayRequest(t *tenantQueue, timers requestTimers, r request, delay time.Duration) {
	timer := q.runAfter(delay, func(timer *time.Timer) {
		if _, ok := timers[timer]; ok {
			delete(timers, timer)
			q.enqueueRequest(r)
			q.updateTenant(t) // The request may have moved to another queue.
		}
	})
	timers[timer] = r
}

// updateTenant must follow each change to an active tenant's state.
func (q *Queue) updateTenant(t *tenantQueue) {
	now := time.Now()
	q.scheduler.update(t, now)
	if !t.hasWork() && len(t.held) == 0 {
		q.retireTenant(t, now)
	} else if pause := t.computePause(now); pause > 0 && t.wakeTimer == nil {
		t.wakeTimer = q.runAfter(pause, func(*time.Timer) { q.scheduler.update(t, time.Now()) })
	} else if pause > 0 {
		t.wakeTimer.Reset(pause)
	}
}

func (q *Queue) retireTenant(t *tenantQueue, now time.Time) {
	delete(q.active, t.id)
	t.idleSince = now
	t.failingSince = time.Time{}
	t.waiting.lists = nil // A map does not shrink.
	q.idle.Add(t.id, t)
	for _, oldest, _ := q.idle.GetOldest(); now.Sub(oldest.idleSince) > idleTenantTTL; _, oldest, _ = q.idle.GetOldest() {
		q.idle.RemoveOldest()
	}
}

// runAfter calls callback under q.mu after delay, unless the queue has stopped. The caller must hold q.mu.
func (q *Queue) runAfter(delay time.Duration, callback func(*time.Timer)) (timer *time.Timer) {
	timer = time.AfterFunc(delay, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.ctx == nil || q.ctx.Err() == nil {
			callback(timer)
			q.startAttempts()
		}
	})
	return timer
}

// startAttempts starts every export that the scheduler allows.
func (q *Queue) startAttempts() {
	if q.ctx == nil || q.ctx.Err() != nil {
		return
	}
	ctx := q.ctx
	now := time.Now()
	for t := q.scheduler.selectTenant(now); t != nil; t = q.scheduler.selectTenant(now) {
		a := t.startAttempt(now)
		q.scheduler.acquire(a)
		q.scheduler.update(t, now)
		q.workers.Go(func() { q.runAttempt(ctx, a) })
	}
	if q.probeTimer == nil && q.scheduler.isLimitingProbes(now) {
		q.probeTimer = q.runAfter(probeInterval, func(*time.Timer) { q.probeTimer = nil })
	}
}
