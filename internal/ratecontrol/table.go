package ratecontrol

import (
	"slices"
	"time"
)

// table indexes entries by hash. It keeps them in insertion order, which makes floating-point sums reproducible.
type table[Entry interface{ getHash() uint64 }] struct {
	entries []Entry
	byHash  map[uint64]Entry
}

func (t *table[Entry]) insert(entry Entry) {
	if t.byHash == nil {
		t.byHash = map[uint64]Entry{}
	}
	t.entries = append(t.entries, entry)
	t.byHash[entry.getHash()] = entry
}

func (t *table[Entry]) removeIf(isExpired func(Entry) bool) {
	t.entries = slices.DeleteFunc(t.entries, func(entry Entry) bool {
		expired := isExpired(entry)
		if expired {
			delete(t.byHash, entry.getHash())
		}
		return expired
	})
}

// sweepTimer schedules the removal of a table's idle entries.
type sweepTimer struct {
	// startedAt is the time of the table's first use.
	startedAt, sweptAt time.Time
}

// advance returns the time since the last sweep if that is a second or more, and otherwise 0.
func (s *sweepTimer) advance(now time.Time) seconds {
	if s.startedAt.IsZero() {
		*s = sweepTimer{startedAt: now, sweptAt: now}
	}
	elapsed := secondsBetween(s.sweptAt, now)
	if elapsed < 1 {
		return 0
	}
	s.sweptAt = now
	return elapsed
}
