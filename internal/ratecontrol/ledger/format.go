package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

const formatVersion = 1

// ErrCorrupt is the error for a document that no release has written.
var ErrCorrupt = errors.New("the budget's history is corrupt")

// document is the state of a ledger, as it is stored.
type document struct {
	Version int              `json:"version"`
	Since   map[string]int64 `json:"since"`
	Totals  counters         `json:"totals"`

	Batch       batch    `json:"batch,omitzero"`
	Unsent      counters `json:"unsent,omitempty"`
	MemberCount int      `json:"member_count,omitempty"`
}

// batch is a set of increments that is added to the totals once.
type batch struct {
	Writer     string   `json:"writer"`
	Sequence   int64    `json:"sequence"`
	CreatedAt  int64    `json:"created_at"`
	Increments counters `json:"increments"`
}

func newDocument() document {
	return document{Version: formatVersion, Since: map[string]int64{}, Totals: counters{}, Unsent: counters{}}
}

// clone copies the fields that a Ledger modifies in place. It only ever replaces Totals and Batch.
func (d *document) clone() document {
	cloned := *d
	cloned.Since = maps.Clone(d.Since)
	cloned.Unsent = maps.Clone(d.Unsent)
	return cloned
}

// mergeTotals merges what another document knows of the whole fleet.
func (d *document) mergeTotals(other *document) {
	d.Totals.merge(other.Totals)
	for unit, since := range other.Since {
		d.lowerSince(unit, since)
	}
}

func (d *document) lowerSince(unit string, since int64) {
	if known, ok := d.Since[unit]; !ok || since < known {
		d.Since[unit] = since
	}
}

// applyBatch adds a batch to the totals, unless they already have it.
func (d *document) applyBatch(b batch) {
	key := series{Measure: lastBatch, Period: Day, Writer: b.Writer}.keyAt(time.Unix(b.CreatedAt, 0))
	if d.Totals[key] < float64(b.Sequence) {
		d.Totals[key] = float64(b.Sequence)
		d.Totals.add(b.Increments)
	}
}

// decodeDocument returns an empty document for empty data, and with any error.
func decodeDocument(data []byte, now time.Time) (document, error) {
	if len(data) == 0 {
		return newDocument(), nil
	}
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return newDocument(), fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	if header.Version > formatVersion {
		return newDocument(), fmt.Errorf("the budget's history has format version %d, and this release reads up to %d; "+
			"run the release that wrote it", header.Version, formatVersion)
	}
	var decoded document
	if err := json.Unmarshal(data, &decoded); err != nil {
		return newDocument(), fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	d := newDocument() // Its maps are not nil.
	d.Batch = decoded.Batch
	d.MemberCount = decoded.MemberCount
	d.Unsent.add(decoded.Unsent)
	d.Totals.add(decoded.Totals)
	d.deleteStaleHistory(now, decoded.Since)
	return d, nil
}

// deleteStaleHistory prunes the counters, and takes from since the units that have a recent one. The other units say nothing
// about the current period, and lose their monthly totals too: those must not count against a proportion of the volume.
func (d *document) deleteStaleHistory(now time.Time, since map[string]int64) {
	tables := []counters{d.Totals, d.Batch.Increments, d.Unsent}
	for _, table := range tables {
		table.prune(now)
		for key := range table {
			if start, ok := since[key.Unit]; ok && !key.isPermanent() {
				d.Since[key.Unit] = start
			}
		}
	}
	for _, table := range tables {
		maps.DeleteFunc(table, func(key counterKey, _ float64) bool {
			_, isRecent := d.Since[key.Unit]
			return key.isPermanent() && !isRecent
		})
	}
}

// storedSeries is the format of the counters of one series.
type storedSeries struct {
	series
	Values map[int64]float64 `json:"values"`
}

func (c counters) MarshalJSON() ([]byte, error) {
	bySeries := map[series]storedSeries{}
	for key, value := range c {
		if _, ok := bySeries[key.series]; !ok {
			bySeries[key.series] = storedSeries{series: key.series, Values: map[int64]float64{}}
		}
		bySeries[key.series].Values[key.start] = value
	}
	return json.Marshal(slices.Collect(maps.Values(bySeries)))
}

// maxCounter exceeds any real volume, and keeps sums of counters finite.
const maxCounter = 1e30

func (c *counters) UnmarshalJSON(data []byte) error {
	var list []storedSeries
	if err := json.Unmarshal(data, &list); err != nil {
		return err
	}
	*c = counters{}
	for _, stored := range list {
		for start, value := range stored.Values {
			if value < 0 || value > maxCounter {
				return fmt.Errorf("a counter of %q has the invalid value %v", stored.Measure, value)
			}
			(*c)[counterKey{series: stored.series, start: start}] = value
		}
	}
	return nil
}
