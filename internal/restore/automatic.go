package restore

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.uber.org/zap"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/await"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/field"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/periodic"
)

const (
	// loopInterval is how often kept and requested traces are looked up.
	loopInterval = 250 * time.Millisecond
	// drainTimeout leaves most of a shutdown to delivery, even if the archive's disk hangs.
	drainTimeout = 5 * time.Second
	// maxQueuedTraces bounds a keptQueue while the disk, the backend or the fleet's store is failing.
	maxQueuedTraces = 1 << 17
	// tracesPerAnnouncement keeps a message at a few KiB.
	tracesPerAnnouncement = 128
)

// KeptTrace is a trace that was kept with probability 1.
type KeptTrace struct {
	ID pcommon.TraceID
	Charge
}

// keptQueue is a bounded list of kept traces. The zero value is empty.
type keptQueue struct {
	mu     sync.Mutex // guards traces
	traces []KeptTrace
}

// pushTraces returns the number of traces that did not fit.
func (q *keptQueue) pushTraces(traces []KeptTrace) (skippedCount int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	fittingCount := min(len(traces), maxQueuedTraces-len(q.traces))
	q.traces = append(q.traces, traces[:fittingCount]...)
	return len(traces) - fittingCount
}

func (q *keptQueue) takeTraces() []KeptTrace {
	q.mu.Lock()
	defer q.mu.Unlock()
	traces := q.traces
	q.traces = nil
	return traces
}

func (s *Service) enqueueTraces(queue *keptQueue, traces []KeptTrace) {
	if skippedCount := queue.pushTraces(traces); skippedCount > 0 {
		s.Reporter.RestoresSkipped(skippedCount)
	}
}

// CompleteTraces schedules the restore of any archived records of traces, on all members. It does not retain traces.
func (s *Service) CompleteTraces(traces []KeptTrace) {
	s.enqueueTraces(&s.kept, traces)
	if s.Fleet != nil {
		s.enqueueTraces(&s.unannounced, traces)
	}
}

// Start starts the goroutines that restore kept and requested traces, and that exchange kept traces with the fleet.
func (s *Service) Start() {
	ctx, cancel := context.WithCancel(context.Background())
	stopRestores := periodic.Every(loopInterval, func() { s.restoreScheduled(ctx) })
	stopExchanges := func() {}
	if s.Fleet != nil {
		stopExchanges = periodic.Every(loopInterval, func() {
			s.announceKept(ctx)
			s.readAnnouncements(ctx)
		})
	}
	s.stopLoop = sync.OnceFunc(func() {
		cancel()
		stopRestores()
		stopExchanges()
	})
}

// Drain refuses further requests, stops the goroutines, and runs the scheduled restores. It can be called more than once.
func (s *Service) Drain(ctx context.Context) {
	s.stopping.Store(true)
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	await.Call(ctx, func() { // A read from a hung disk cannot be cancelled.
		s.stopLoop()
		if s.Fleet != nil {
			s.announceKept(ctx)
		}
		s.restoreScheduled(ctx)
	})
}

func (s *Service) restoreScheduled(ctx context.Context) {
	for _, err := range []error{s.restoreKept(ctx, &s.failed), s.restoreKept(ctx, &s.kept), s.restoreRequested(ctx)} {
		if err != nil && ctx.Err() == nil {
			s.Logger.Warn("Cannot restore archived records; the restore will be retried", zap.Error(err))
		}
	}
}

// restoreKept restores the traces of queue, and queues those that fail again.
func (s *Service) restoreKept(ctx context.Context, queue *keptQueue) error {
	kept := queue.takeTraces()
	if len(kept) == 0 {
		return nil
	}
	idsByCharge, err := s.findRestorable(ctx, kept)
	if err != nil {
		s.enqueueTraces(queue, kept)
		return err
	}
	for charge, ids := range idsByCharge {
		if err == nil {
			err = s.restoreWithLock(ctx, ids, charge)
		}
		if err != nil {
			for _, id := range ids {
				s.enqueueTraces(&s.failed, []KeptTrace{{id, charge}})
			}
		}
	}
	return err
}

// findRestorable returns the few of kept that have an entry to restore.
func (s *Service) findRestorable(ctx context.Context, kept []KeptTrace) (map[Charge][]pcommon.TraceID, error) {
	charges := make(map[pcommon.TraceID]Charge, len(kept))
	for _, t := range kept {
		charges[t.ID] = t.Charge
	}
	entries, err := s.findEntries(ctx, slices.Collect(maps.Keys(charges)))
	idsByCharge := map[Charge][]pcommon.TraceID{}
	for _, e := range entries {
		if charge, ok := charges[e.ID]; ok && !e.Restored {
			idsByCharge[charge] = append(idsByCharge[charge], e.ID)
			delete(charges, e.ID)
		}
	}
	return idsByCharge, err
}

func (s *Service) restoreWithLock(ctx context.Context, ids []pcommon.TraceID, charge Charge) error {
	if err := s.restoreLock.acquire(ctx); err != nil {
		return err
	}
	defer s.restoreLock.release()
	_, err := s.restoreTraces(ctx, ids, charge)
	return err
}

// announceKept publishes messages that have the ID, the rule and the share_by value of each trace, as byte strings.
func (s *Service) announceKept(ctx context.Context) {
	for remaining := s.unannounced.takeTraces(); len(remaining) > 0; {
		count := min(len(remaining), tracesPerAnnouncement)
		var message []byte
		for _, t := range remaining[:count] {
			message = protowire.AppendBytes(message, t.ID[:])
			message = protowire.AppendString(message, t.Rule)
			message = protowire.AppendString(message, t.Share)
		}
		if err := s.Fleet.Announce(ctx, message); err != nil {
			s.logExchangeError(ctx, err)
			s.enqueueTraces(&s.unannounced, remaining)
			return
		}
		remaining = remaining[count:]
	}
}

func (s *Service) readAnnouncements(ctx context.Context) {
	messages, err := s.Fleet.ReadAnnouncements(ctx)
	if err != nil {
		s.logExchangeError(ctx, err)
	}
	var kept []KeptTrace
	for _, message := range messages {
		for r := field.NewReader(message); r.More(); {
			var t KeptTrace
			r.Fill(t.ID[:])
			t.Rule = r.Text()
			t.Share = r.Text()
			if t.Rule != "" { // It is empty after a malformed field.
				kept = append(kept, t)
			}
		}
	}
	if len(kept) > 0 {
		s.waitForCycle() // It may be dropping spans under the previous decision.
		s.enqueueTraces(&s.kept, kept)
	}
}

func (s *Service) logExchangeError(ctx context.Context, err error) {
	if ctx.Err() == nil {
		s.Logger.Warn("Cannot exchange kept trace IDs with the fleet; late errors are completed once that succeeds", zap.Error(err))
	}
}
