package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// LocalStore holds one Collector's document.
type LocalStore interface {
	Save(ctx context.Context, data []byte) error
}

// SharedStore holds a fleet's document.
type SharedStore interface {
	// LoadLedger returns no data if there is no document.
	LoadLedger(ctx context.Context) ([]byte, error)
	// SwapLedger replaces the document if it still equals previous.
	SwapLedger(ctx context.Context, previous, next []byte) (swapped bool, _ error)
}

// Restore merges what a LocalStore has saved. It must precede Sync, RecordDemand and RecordSpending.
// After an error, the ledger is unchanged.
func (l *Ledger) Restore(now time.Time, data []byte) error {
	stored, err := decodeDocument(data, now)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	stored.mergeTotals(&l.state)
	l.state = stored
	l.revision++
	return nil
}

// Sync saves the ledger to local, and exchanges it with shared. Either may be nil. Calls must not overlap.
func (l *Ledger) Sync(ctx context.Context, now time.Time, local LocalStore, shared SharedStore) error {
	var saveErr error
	// A batch from a failed call is sent first, and then the increments since.
	for isResent := true; isResent; {
		var snapshot document
		snapshot, isResent = l.takeBatch(now)
		if local != nil {
			saveErr = saveDocument(ctx, local, &snapshot)
		}
		merged, err := mergeWithStore(ctx, now, shared, &snapshot)
		if err != nil {
			return errors.Join(saveErr, err)
		}
		l.acknowledgeBatch(&merged, shared != nil)
	}
	return saveErr
}

// takeBatch makes a batch of the unsent increments, unless one is unacknowledged. It returns a copy of the state.
func (l *Ledger) takeBatch(now time.Time) (_ document, isResent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	isResent = l.state.Batch.Sequence > 0
	if !isResent && len(l.state.Unsent) > 0 {
		l.batchCount++
		l.state.Batch = batch{Writer: l.writer, Sequence: l.batchCount, CreatedAt: now.Unix(), Increments: l.state.Unsent}
		l.state.Unsent = counters{}
	}
	return l.state.clone(), isResent
}

func (l *Ledger) acknowledgeBatch(merged *document, isShared bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !isShared { // The stored count may be from a fleet that this Collector has left.
		l.state.MemberCount = 0
	}
	l.state.Totals = merged.Totals
	for unit, since := range merged.Since {
		l.state.lowerSince(unit, since)
	}
	l.state.Batch = batch{}
	l.revision++
}

func saveDocument(ctx context.Context, local LocalStore, d *document) error {
	data, err := json.Marshal(d)
	if err != nil {
		return err
	}
	return local.Save(ctx, data)
}

// mergeWithStore returns the fleet's totals with own's batch, once shared has them. It retries a conflict until ctx ends.
func mergeWithStore(ctx context.Context, now time.Time, shared SharedStore, own *document) (document, error) {
	if shared == nil {
		return mergeDocument(now, nil, own)
	}
	for {
		previous, err := shared.LoadLedger(ctx)
		if err != nil {
			return document{}, err
		}
		merged, err := mergeDocument(now, previous, own)
		if err != nil {
			return document{}, err
		}
		next, err := json.Marshal(merged)
		if err != nil {
			return document{}, err
		}
		if swapped, err := shared.SwapLedger(ctx, previous, next); swapped || err != nil {
			return merged, err
		}
	}
}

// mergeDocument treats corrupt data as lost, so that the members rebuild it.
func mergeDocument(now time.Time, data []byte, own *document) (document, error) {
	merged, err := decodeDocument(data, now)
	if err != nil && !errors.Is(err, ErrCorrupt) {
		return document{}, err
	}
	merged.mergeTotals(own)
	merged.applyBatch(own.Batch)
	merged.Totals.prune(now)
	return merged, nil
}
