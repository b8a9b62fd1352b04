package archive

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
)

// CheckWritable returns an error if MarkRestored could not open the files of entries.
func (a *Archive) CheckWritable(entries []Entry) error {
	for id := range groupBySegment(listStates(entries)) {
		file, err := os.OpenFile(a.directory.formatPath(id, segmentExtension), os.O_WRONLY, 0)
		if err == nil {
			err = file.Close()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// MarkRestored durably records that entries were restored, except for those with TotalLoss. If the write fails, Find
// reports them as restored nevertheless, and the write is retried.
func (a *Archive) MarkRestored(entries []Entry) error {
	states := listStates(entries)
	err := a.writeStates(states)
	if err != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, state := range states {
			a.unrecordedRestores[state] = true
		}
	}
	return err
}

// retryRestoreRecords repeats the failed writes of MarkRestored.
func (a *Archive) retryRestoreRecords() {
	a.mu.Lock()
	states := slices.Collect(maps.Keys(a.unrecordedRestores))
	a.mu.Unlock()
	if a.writeStates(states) != nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, state := range states {
		delete(a.unrecordedRestores, state)
	}
}

func (a *Archive) writeStates(states []position) (errs error) {
	for id, offsets := range groupBySegment(states) {
		errs = errors.Join(errs, a.directory.updateSegment(id, func(file *os.File) error {
			for _, offset := range offsets {
				if _, err := file.WriteAt([]byte{stateRestored}, int64(offset)); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	if errs != nil {
		a.settings.Reporter.ArchiveWritten(errs)
	}
	return errs
}

func listStates(entries []Entry) (states []position) {
	for i := range entries {
		if entries[i].Loss != TotalLoss {
			states = append(states, entries[i].state)
		}
	}
	return states
}

func groupBySegment(positions []position) map[segmentID][]uint32 {
	offsets := map[segmentID][]uint32{}
	for _, at := range positions {
		offsets[at.segment] = append(offsets[at.segment], at.offset)
	}
	return offsets
}
