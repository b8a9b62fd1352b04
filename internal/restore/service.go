package restore

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/archive"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

const (
	// maxRecordsPerDelivery bounds the duplicates after a crash during a restore.
	maxRecordsPerDelivery = 5000
	// backlogTimeout is how long a restore waits for the undelivered backlog to shrink.
	backlogTimeout      = 10 * time.Second
	backlogPollInterval = 20 * time.Millisecond
)

var (
	errDeliveryTooLarge = errors.New("the records exceed MaxDeliveryBytes")
	errStopping         = errors.New("the Collector is stopping")
	errBacklog          = fmt.Errorf("the exporter's backlog has not drained within %v; repeat the request when the backend is accepting data",
		backlogTimeout)
)

// Engine is the sampler that records are restored into.
type Engine interface {
	// ListPending returns about limit pending traces that arrived after the Unix nanosecond after and no later than until,
	// oldest first. last is the arrival time of the last one.
	ListPending(after, until int64, limit int) (ids []pcommon.TraceID, last int64)
	// DescribePending returns those of ids that are pending. The drops of all others have been added to the archive.
	DescribePending(ids []pcommon.TraceID) []archive.Trace
	// CopyPending is like DescribePending, and also copies the traces' records to snapshot.
	CopyPending(ids []pcommon.TraceID, snapshot *archive.Snapshot) []archive.Trace
	// YieldToIntake pauses a scan while requests need the CPU.
	YieldToIntake()
	// HasDeliveryBacklog reports whether more undelivered records could make the engine refuse requests.
	HasDeliveryBacklog() bool
	// DeliverRestored annotates OTLP payloads, and queues them for export. It charges them to a rule unless charge is zero.
	DeliverRestored(payloads iter.Seq2[block.Origin, []byte], charge Charge) (spanCount, logCount int64)
}

// Charge names the rule and the share_by value whose limits an automatic restore counts against.
type Charge struct{ Rule, Share string }

// Reporter receives the events of a Service.
type Reporter interface {
	Restored(spanCount, logCount int64, cause observe.RestoreCause)
	// RestoresSkipped counts kept traces that were not looked up in an archive.
	RestoresSkipped(traceCount int)
}

// Settings has the dependencies of a Service.
type Settings struct {
	Archive *archive.Archive
	Engine  Engine
	// Fleet is nil without a fleet.
	Fleet    Fleet
	Parser   *condition.Parser
	Tenants  tenant.Policy
	Reporter Reporter
	// MaxDeliveryBytes bounds the uncompressed records that are queued for export at once, unless they are of one entry.
	MaxDeliveryBytes int64
	// Logger must be rate-limited.
	Logger *zap.Logger
}

// Service restores records from one archive. It is safe for concurrent use.
type Service struct {
	Settings
	// restoreLock is held from reading the state of entries until marking them, so that no entry is restored twice.
	restoreLock semaphore
	// scanLock limits scans to one core.
	scanLock semaphore
	stopping atomic.Bool
	stopLoop func()

	// failed has the kept traces whose restore must be retried, so that they do not compete for the capacity of kept.
	kept, failed, unannounced keptQueue
	// requested has the pending traces that a request has selected. restoreLock guards it.
	requested map[pcommon.TraceID]bool
}

// semaphore is a mutex whose wait can be cancelled.
type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s semaphore) release() { <-s }

// NewService returns a service that restores nothing automatically until Start.
func NewService(settings Settings) (*Service, error) {
	s := &Service{
		Settings:    settings,
		restoreLock: make(semaphore, 1),
		scanLock:    make(semaphore, 1),
		stopLoop:    func() {},
		requested:   map[pcommon.TraceID]bool{},
	}
	ids, err := s.Archive.LoadRequested()
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		s.requested[id] = true
	}
	return s, nil
}

// waitForCycle returns once a decision cycle in progress has added its drops to the archive, which DescribePending guarantees.
func (s *Service) waitForCycle() { s.Engine.DescribePending(nil) }

// findEntries is archive.Find, after the queued drops are written.
func (s *Service) findEntries(ctx context.Context, ids []pcommon.TraceID) ([]archive.Entry, error) {
	if err := s.Archive.Flush(ctx); err != nil {
		return nil, err
	}
	return s.Archive.Find(ids)
}

// restoreTraces restores the entries of ids that are not yet restored, and returns all entries, with Restored as it was before.
// The caller must hold restoreLock. A zero charge means that a user requested it.
func (s *Service) restoreTraces(ctx context.Context, ids []pcommon.TraceID, charge Charge) ([]archive.Entry, error) {
	entries, err := s.findEntries(ctx, ids)
	if err != nil {
		return nil, err
	}
	unrestored := slices.DeleteFunc(slices.Clone(entries), func(e archive.Entry) bool { return e.Restored })
	restored := slices.DeleteFunc(entries, func(e archive.Entry) bool { return !e.Restored })
	for delivery := range splitDeliveries(unrestored) {
		if err := s.deliverEntries(ctx, delivery, charge); err != nil {
			return nil, err
		}
	}
	return append(restored, unrestored...), nil
}

// splitDeliveries yields consecutive subslices of entries, with about maxRecordsPerDelivery records each.
func splitDeliveries(entries []archive.Entry) iter.Seq[[]archive.Entry] {
	return func(yield func([]archive.Entry) bool) {
		start := 0
		var recordCount int64
		for i := range entries {
			recordCount += entries[i].SpanCount + entries[i].LogCount
			if recordCount < maxRecordsPerDelivery && i < len(entries)-1 {
				continue
			}
			if !yield(entries[start : i+1]) {
				return
			}
			start = i + 1
			recordCount = 0
		}
	}
}

// waitForDelivery waits while the engine has a backlog. During a shutdown it has no requests to protect.
func (s *Service) waitForDelivery(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, backlogTimeout, errBacklog)
	defer cancel()
	for s.Engine.HasDeliveryBacklog() && !s.stopping.Load() && ctx.Err() == nil {
		select {
		case <-time.After(backlogPollInterval):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// deliverEntries reads all records before it delivers any, so that a failed read can be repeated. It bisects entries whose
// records exceed MaxDeliveryBytes, since an entry does not have their size.
func (s *Service) deliverEntries(ctx context.Context, entries []archive.Entry, charge Charge) error {
	if err := s.waitForDelivery(ctx); err != nil {
		return err
	}
	blocks, err := s.readBlocks(entries)
	if errors.Is(err, errDeliveryTooLarge) {
		middle := len(entries) / 2
		if err = s.deliverEntries(ctx, entries[:middle], charge); err != nil {
			return err
		}
		return s.deliverEntries(ctx, entries[middle:], charge)
	}
	if err == nil {
		err = s.deliverBlocks(blocks, entries, charge)
	}
	if err != nil {
		return fmt.Errorf("archive: %w", err)
	}
	return nil
}

// readBlocks returns errDeliveryTooLarge if there are several entries, and their records exceed MaxDeliveryBytes.
func (s *Service) readBlocks(entries []archive.Entry) (blocks []archive.Records, _ error) {
	var byteCount int64
	err := s.Archive.ReadRecords(entries, func(records archive.Records) error {
		byteCount += int64(len(records.Payload))
		if byteCount > s.MaxDeliveryBytes && len(entries) > 1 {
			return errDeliveryTooLarge
		}
		blocks = append(blocks, records)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return blocks, nil
}

// deliverBlocks marks the entries last, so that a crash duplicates this delivery at worst, and loses nothing.
func (s *Service) deliverBlocks(blocks []archive.Records, entries []archive.Entry, charge Charge) error {
	if err := s.Archive.CheckWritable(entries); err != nil {
		return err
	}
	spanCount, logCount := s.Engine.DeliverRestored(func(yield func(block.Origin, []byte) bool) {
		for _, records := range blocks {
			sender, err := s.Tenants.Restore(records.Tenant)
			if err == nil && !yield(block.Origin{Stream: records.Stream, Tenant: sender}, records.Payload) {
				return
			}
		}
	}, charge)
	cause := observe.RestoreAutomatic
	if charge == (Charge{}) {
		cause = observe.RestoreRequested
	}
	s.Reporter.Restored(spanCount, logCount, cause)
	return s.Archive.MarkRestored(entries)
}
