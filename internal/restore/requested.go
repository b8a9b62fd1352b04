package restore

import (
	"context"
	"maps"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/archive"
)

// addRequested schedules the restore of pending traces for after their decision. The caller must hold restoreLock.
func (s *Service) addRequested(pending []archive.Trace) {
	previousCount := len(s.requested)
	for _, t := range pending {
		s.requested[t.ID] = true
	}
	if len(s.requested) > previousCount {
		s.saveRequested()
	}
}

// restoreRequested restores the requested traces that have been decided, and removes them from s.requested.
func (s *Service) restoreRequested(ctx context.Context) error {
	if err := s.restoreLock.acquire(ctx); err != nil {
		return err
	}
	defer s.restoreLock.release()
	if len(s.requested) == 0 {
		return nil
	}
	decided := maps.Clone(s.requested)
	for _, t := range s.Engine.DescribePending(slices.Collect(maps.Keys(decided))) {
		delete(decided, t.ID)
	}
	if len(decided) == 0 {
		return nil
	}
	if _, err := s.restoreTraces(ctx, slices.Collect(maps.Keys(decided)), Charge{}); err != nil {
		return err
	}
	maps.DeleteFunc(s.requested, func(id pcommon.TraceID, _ bool) bool { return decided[id] })
	s.saveRequested()
	return nil
}

// saveRequested only logs an error, so that restores work on a full disk.
func (s *Service) saveRequested() {
	if err := s.Archive.SaveRequested(maps.Keys(s.requested)); err != nil {
		s.Logger.Warn("Cannot write to the archive; a restart would cancel the requested restore of pending traces", zap.Error(err))
	}
}
