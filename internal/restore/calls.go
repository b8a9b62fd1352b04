package restore

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/archive"
)

// pendingTracesPerCopy bounds how long a scan holds the buffer's lock.
const pendingTracesPerCopy = 4096

// call is an operation on one member. It has exactly one of Search, Match and Restore.
// Members exchange call and reply as JSON, so fields can be added but not changed.
type call struct {
	// Search returns the next traces that match firstCondition.
	Search *searchCursor `json:"search,omitempty"`
	// Match returns the conditions that each of these traces matches.
	Match []pcommon.TraceID `json:"match,omitempty"`
	// Restore restores these traces, and returns the counts of each.
	Restore []pcommon.TraceID `json:"restore,omitempty"`

	Conditions []string `json:"conditions,omitempty"`
	DryRun     bool     `json:"dry_run,omitempty"`
}

// searchCursor is the position of a search. The pending traces come first, since they move to the archive.
type searchCursor struct {
	Since time.Time `json:"since"`
	// PendingAfter and PendingUntil are arrival times in Unix nanoseconds, or 0 at the start.
	PendingAfter int64          `json:"pending_after"`
	PendingUntil int64          `json:"pending_until"`
	PendingDone  bool           `json:"pending_done"`
	Archive      archive.Cursor `json:"archive"`
}

type reply struct {
	// Found and Next are the result of a search.
	Found []pcommon.TraceID `json:"found,omitempty"`
	Next  searchCursor      `json:"next,omitzero"`
	// Matched is parallel to Found, or to call.Match. Counts is parallel to call.Restore.
	Matched         []conditionSet `json:"matched,omitempty"`
	Counts          []traceCounts  `json:"counts,omitempty"`
	ConditionErrors int64          `json:"condition_errors,omitempty"`
}

// isValidFor reports whether the lengths of r's slices match those of c.
func (r *reply) isValidFor(c *call) bool {
	return len(r.Matched) == len(r.Found)+len(c.Match) && len(r.Counts) == len(c.Restore)
}

// HandlePeerCall executes the encoded call of another member.
func (s *Service) HandlePeerCall(ctx context.Context, encoded []byte) ([]byte, error) {
	var c call
	if err := json.Unmarshal(encoded, &c); err != nil {
		return nil, err
	}
	r, err := s.executeCall(ctx, &c)
	if err != nil {
		return nil, err
	}
	return json.Marshal(r)
}

func (s *Service) executeCall(ctx context.Context, c *call) (reply, error) {
	if len(c.Restore) > 0 {
		counts, err := s.executeRestore(ctx, c.Restore, c.DryRun)
		return reply{Counts: counts}, err
	}
	m, err := newMatcher(s.Parser, c.Conditions)
	if err != nil {
		return reply{}, err
	}
	if err := s.scanLock.acquire(ctx); err != nil {
		return reply{}, err
	}
	defer s.scanLock.release()
	if c.Search != nil {
		return s.executeSearch(ctx, m, *c.Search)
	}
	return s.executeMatch(ctx, m, c.Match)
}

func (s *Service) executeRestore(ctx context.Context, ids []pcommon.TraceID, dryRun bool) ([]traceCounts, error) {
	if err := s.restoreLock.acquire(ctx); err != nil {
		return nil, err
	}
	defer s.restoreLock.release()
	if s.stopping.Load() {
		return nil, errStopping
	}
	pending := s.Engine.DescribePending(ids)
	var entries []archive.Entry
	var err error
	if dryRun {
		entries, err = s.findEntries(ctx, ids)
	} else {
		s.addRequested(pending)
		entries, err = s.restoreTraces(ctx, ids, Charge{})
	}
	return countTraces(ids, pending, entries), err
}

// countTraces returns the counts of each of ids.
func countTraces(ids []pcommon.TraceID, pending []archive.Trace, entries []archive.Entry) []traceCounts {
	counts := make([]traceCounts, len(ids))
	byID := make(map[pcommon.TraceID]*traceCounts, len(ids))
	for i, id := range ids {
		byID[id] = &counts[i]
	}
	for _, t := range pending {
		byID[t.ID].add(traceCounts{Pending: true, PendingSpans: t.SpanCount})
	}
	for _, e := range entries {
		switch {
		case e.Restored:
			byID[e.ID].AlreadyRestored = true
		case e.Loss == archive.TotalLoss:
			byID[e.ID].Incomplete = true
		default:
			byID[e.ID].add(traceCounts{Spans: e.SpanCount, LogRecords: e.LogCount, Incomplete: e.Loss == archive.PartialLoss})
		}
	}
	return counts
}

func (s *Service) executeSearch(ctx context.Context, m *matcher, cursor searchCursor) (r reply, err error) {
	var visited []pcommon.TraceID
	if cursor.PendingDone {
		visited, err = s.searchArchive(ctx, m, &cursor)
	} else {
		visited, err = s.searchPending(ctx, m, &cursor)
	}
	for _, id := range visited {
		if matched := m.matched[id]; matched&firstCondition != 0 {
			r.Found = append(r.Found, id)
			r.Matched = append(r.Matched, matched)
			delete(m.matched, id) // A trace can have several entries.
		}
	}
	r.Next = cursor
	r.ConditionErrors = m.errorCount
	return r, err
}

// searchPending evaluates the next pending traces, and advances cursor.
func (s *Service) searchPending(ctx context.Context, m *matcher, cursor *searchCursor) (ids []pcommon.TraceID, _ error) {
	if cursor.PendingUntil == 0 {
		cursor.PendingAfter = math.MinInt64
		cursor.PendingUntil = time.Now().UnixNano()
	}
	ids, cursor.PendingAfter = s.Engine.ListPending(cursor.PendingAfter, cursor.PendingUntil, pendingTracesPerCopy)
	cursor.PendingDone = len(ids) < pendingTracesPerCopy
	return ids, s.evaluatePending(ctx, m, ids)
}

// searchArchive evaluates the next entries, and advances cursor.
func (s *Service) searchArchive(ctx context.Context, m *matcher, cursor *searchCursor) (ids []pcommon.TraceID, _ error) {
	if cursor.Archive == (archive.Cursor{}) {
		s.waitForCycle() // It may have taken traces from the buffer, and not yet archived them.
		if err := s.Archive.Flush(ctx); err != nil {
			return nil, err
		}
	}
	entries, next, err := s.Archive.Scan(cursor.Since, cursor.Archive)
	if err != nil {
		return nil, err
	}
	cursor.Archive = next
	for i := range entries {
		m.evaluateTotals(&entries[i].Trace)
		ids = append(ids, entries[i].ID)
	}
	return ids, s.evaluateEntries(ctx, m, m.excludeByTotals(entries))
}

func (s *Service) executeMatch(ctx context.Context, m *matcher, ids []pcommon.TraceID) (reply, error) {
	pendingErr := s.evaluatePending(ctx, m, ids)
	entries, findErr := s.findEntries(ctx, ids)
	for i := range entries {
		m.evaluateTotals(&entries[i].Trace)
	}
	if err := errors.Join(pendingErr, findErr, s.evaluateEntries(ctx, m, entries)); err != nil {
		return reply{}, err
	}
	r := reply{Matched: make([]conditionSet, len(ids))}
	for i, id := range ids {
		r.Matched[i] = m.matched[id]
	}
	return r, nil
}

func (s *Service) evaluatePending(ctx context.Context, m *matcher, ids []pcommon.TraceID) error {
	for chunk := range slices.Chunk(ids, pendingTracesPerCopy) {
		var snapshot archive.Snapshot
		for _, t := range s.Engine.CopyPending(chunk, &snapshot) {
			m.evaluateTotals(&t)
		}
		if err := snapshot.ReadRecords(s.Tenants, s.newScanVisitor(ctx, m)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) evaluateEntries(ctx context.Context, m *matcher, entries []archive.Entry) error {
	if len(m.onSpan) == 0 {
		return nil
	}
	return s.Archive.ReadRecords(entries, s.newScanVisitor(ctx, m))
}

func (s *Service) newScanVisitor(ctx context.Context, m *matcher) func(archive.Records) error {
	return func(records archive.Records) error {
		s.Engine.YieldToIntake()
		m.evaluateRecords(ctx, records)
		return ctx.Err()
	}
}
