package statuspage

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/archive"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage/figure"
)

// ArchiveState says whether the dropped records of a trace can be restored.
type ArchiveState string

// The values of ArchiveState.
const (
	// ArchiveExcluded means that a never_sample rule dropped the trace.
	ArchiveExcluded ArchiveState = "excluded"
	// ArchiveMissing means that the records were skipped, are unreadable, or were dropped before the archive was enabled.
	ArchiveMissing  ArchiveState = "missing"
	ArchiveAgedOut  ArchiveState = "aged_out"
	ArchiveRestored ArchiveState = "restored"
	// ArchiveArchived means that some records are not yet restored.
	ArchiveArchived ArchiveState = "archived"
)

var archiveStatePrecedence = map[ArchiveState]int{ArchiveMissing: 1, ArchiveAgedOut: 2, ArchiveRestored: 3, ArchiveArchived: 4}

// ArchivedTrace is what the archive has of one trace.
type ArchivedTrace struct {
	State ArchiveState `json:"state"`
	// Spans and LogRecords count the records that are not yet restored.
	Spans         int64 `json:"spans"`
	LogRecords    int64 `json:"log_records"`
	RestoredSpans int64 `json:"restored_spans"`
}

// lookupInArchive returns nil for a trace that has no entries, unless d dropped it.
func lookupInArchive(ctx context.Context, files *archive.Archive, id pcommon.TraceID, d decision.Decision) (found *ArchivedTrace) {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	// After either error, the records cannot be restored at present, which ArchiveMissing says.
	_ = files.Flush(ctx)
	entries, _ := files.Find([]pcommon.TraceID{id})
	for _, e := range entries {
		part := ArchivedTrace{State: ArchiveArchived, Spans: e.SpanCount, LogRecords: e.LogCount}
		if e.Restored {
			part = ArchivedTrace{State: ArchiveRestored, RestoredSpans: e.SpanCount}
		}
		found = mergeArchiveRecords(found, &part)
	}
	droppedAt, _ := d.DecidedAt()
	switch {
	case found != nil || !d.Exists() || d.Kept():
		return found
	case d.IsNeverSampleRule():
		return &ArchivedTrace{State: ArchiveExcluded}
	case files.HasDeleted(droppedAt):
		return &ArchivedTrace{State: ArchiveAgedOut}
	default:
		return &ArchivedTrace{State: ArchiveMissing}
	}
}

// mergeArchiveRecords returns the sum of a and b, either of which may be nil.
func mergeArchiveRecords(a, b *ArchivedTrace) *ArchivedTrace {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	sum := ArchivedTrace{
		State:         a.State,
		Spans:         a.Spans + b.Spans,
		LogRecords:    a.LogRecords + b.LogRecords,
		RestoredSpans: a.RestoredSpans + b.RestoredSpans,
	}
	if archiveStatePrecedence[b.State] > archiveStatePrecedence[a.State] {
		sum.State = b.State
	}
	return &sum
}

// hasEntries accepts a nil receiver.
func (a *ArchivedTrace) hasEntries() bool {
	return a != nil && (a.State == ArchiveArchived || a.State == ArchiveRestored)
}

// explainState accepts a nil receiver.
func (a *ArchivedTrace) explainState() string {
	if a == nil {
		return ""
	}
	switch a.State {
	case ArchiveArchived:
		records := figure.Plural(a.Spans, "dropped span") + textIf(a.LogRecords > 0, " and "+figure.Plural(a.LogRecords, "log record"))
		return "The archive has " + records + " of it to restore."
	case ArchiveRestored:
		return "It was restored from the archive, with " + figure.Plural(a.RestoredSpans, "dropped span") + "."
	case ArchiveAgedOut:
		return "It has aged out of the archive."
	case ArchiveExcluded:
		return "Such traces are not archived."
	default:
		return "The archive does not have it: it was not written, or cannot be read."
	}
}

func (e Engine) explainArchiveReach() string {
	if e.Archive == nil {
		return ""
	}
	reach := time.Duration(e.Archive.Status().ReachSeconds * float64(time.Second))
	return "It is not in the archive, which reaches back " + figure.Duration(reach) + "; an earlier drop has aged out."
}
