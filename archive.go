package adaptivetailsamplingprocessor

import (
	"context"
	"fmt"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/archive"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/restore"
)

// minArchiveQueueBytes is what may wait for the archive's disk if max_buffer_mib is lower.
const minArchiveQueueBytes = 8 << 20

// dropArchive makes drops reversible.
type dropArchive interface {
	// Start begins the automatic restores, and Drain ends them.
	Start()
	// AddResults copies the records of dropped traces, and schedules the restore of traces that are kept with probability 1.
	// It runs in a decision cycle before chains are released, and sets Result.Restorable.
	AddResults(now time.Time, results []decision.Result, chains []block.Chain)
	// Commit follows AddResults, once storage has recorded the results.
	Commit()
	// Drain queues the scheduled restores for export, and refuses further requests.
	Drain(ctx context.Context)
}

// noArchive is the dropArchive of an engine whose drops are final.
type noArchive struct{}

func (noArchive) Start()                                                 {}
func (noArchive) AddResults(time.Time, []decision.Result, []block.Chain) {}
func (noArchive) Commit()                                                {}
func (noArchive) Drain(context.Context)                                  {}

// diskArchive is the dropArchive of the archive setting.
type diskArchive struct {
	files *archive.Archive
	// restorer is set by Engine.addRestorer.
	restorer *restore.Service
	cfg      *Config
	// kept is reused by AddResults.
	kept []restore.KeptTrace
}

// openArchive must precede addStorage, whose salt for credentials takes precedence over the archive's.
func (c *engineComponents) openArchive() (*diskArchive, error) {
	cfg := c.cfg.Archive.Get()
	files, err := archive.Open(archive.Settings{
		Directory:      cfg.Directory,
		MaxBytes:       int64(cfg.MaxSizeMiB) << 20,
		MaxAge:         cfg.MaxAge,
		MaxQueuedBytes: max(c.cfg.maxBufferBytes(), minArchiveQueueBytes),
		Tenants:        c.tenants,
		Reporter:       c.telemetry,
	})
	if err != nil {
		return nil, fmt.Errorf("archive.directory %s: %w", cfg.Directory, err)
	}
	c.cleanup.add("the archive", files.Close)
	unregisterGauges, err := c.telemetry.RegisterArchiveGauges(files.Status)
	if err != nil {
		return nil, err
	}
	c.cleanup.add("the archive's gauges", func(context.Context) error { return unregisterGauges() })
	return &diskArchive{files: files, cfg: c.cfg}, nil
}

func (a *diskArchive) Start() { a.restorer.Start() }

func (a *diskArchive) AddResults(now time.Time, results []decision.Result, chains []block.Chain) {
	if a.cfg.DryRun { // Every record is exported.
		return
	}
	a.kept = a.kept[:0]
	a.files.Add(now, func(yield func(archive.Trace, block.Chain) bool) {
		for i := range results {
			result := &results[i]
			if result.Kept() {
				a.addKept(result)
			} else if !result.Decision.IsNeverSampleRule() && !yield(describeDrop(result), chains[i]) {
				return
			}
		}
	})
	if len(a.kept) > 0 {
		a.restorer.CompleteTraces(a.kept)
	}
}

func describeDrop(result *decision.Result) archive.Trace {
	totals := archive.NewTotals(new(result.Decision.Summary()))
	return archive.Trace{ID: result.ID, SpanCount: result.SpanCount, LogCount: result.LogCount, Totals: totals}
}

// addKept appends a trace to a.kept if result raises its probability to 1.
func (a *diskArchive) addKept(result *decision.Result) {
	if !isAlwaysKept(result.Decision) || isAlwaysKept(result.Previous) {
		return
	}
	a.kept = append(a.kept, restore.KeptTrace{ID: result.ID, Charge: restore.Charge{Rule: result.Decision.Rule(), Share: result.ShareKey}})
	if result.ChangesOutcome() && !result.Previous.IsNeverSampleRule() {
		droppedAt, _ := result.Previous.DecidedAt()
		result.Restorable = !a.files.HasDeleted(droppedAt)
	}
}

// completeRecovered repeats the automatic restores of the previous run, since a crash may have interrupted them.
func (a *diskArchive) completeRecovered(entries []decision.Entry) {
	var kept []restore.KeptTrace
	for _, entry := range entries {
		if isAlwaysKept(entry.Decision) && !a.cfg.DryRun {
			kept = append(kept, restore.KeptTrace{ID: entry.ID, Charge: restore.Charge{Rule: entry.Rule()}})
		}
	}
	a.restorer.CompleteTraces(kept)
}

func (a *diskArchive) Commit() { a.files.Commit() }

func (a *diskArchive) Drain(ctx context.Context) { a.restorer.Drain(ctx) }

func isAlwaysKept(d decision.Decision) bool {
	return d.Exists() && d.Threshold == sampling.AlwaysSampleThreshold
}
