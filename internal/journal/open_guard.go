package journal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/await"
)

// openTimeout is long enough to compact and read a store of many gigabytes.
const openTimeout = 5 * time.Minute

// CorruptionRemedy tells the operator how to start after a storage file is corrupted.
const CorruptionRemedy = "move this component's files out of the storage extension's directory and start again, " +
	"which loses the records in them; set fsync: true on file_storage so that a power failure cannot corrupt them"

var errOpenTimeout = fmt.Errorf("it has not opened in %s; check its disk or database", openTimeout)

// corruptionMessages identify the errors of file_storage and its database, bbolt, for a corrupt file.
// They are matched as text, because the processor does not depend on either module.
var corruptionMessages = []string{"invalid database", "checksum error", "version mismatch", "file size too small", "may be corrupted"}

// lockTimeoutMessage is the whole text of bbolt's error for a file that another process has locked.
const lockTimeoutMessage = "timeout"

// OpenWithTimeout calls open, which opens and reads a store. It returns an error with a remedy if
// open panics or exceeds openTimeout. open runs on its own goroutine, because
// file_storage ignores its context.
func OpenWithTimeout(ctx context.Context, open func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, openTimeout, errOpenTimeout)
	defer cancel()
	var err error
	if !await.Call(ctx, func() { err = openWithRecover(ctx, open) }) {
		return context.Cause(ctx)
	}
	return err
}

// openWithRecover converts a panic in open, or a fault on a memory-mapped file, to an error.
// It covers only the calling goroutine. bbolt checks a file's B+tree on a goroutine of its own,
// where an invalid page still ends the process.
func openWithRecover(ctx context.Context, open func(context.Context) error) (err error) {
	previous := debug.SetPanicOnFault(true)
	defer debug.SetPanicOnFault(previous)
	defer func() {
		if cause := recover(); cause != nil {
			err = newCorruptionError(fmt.Errorf("panic: %v", cause))
		}
	}()
	return addRemedy(open(ctx))
}

// addRemedy returns other errors unchanged, since moving a valid file would lose its records.
func addRemedy(err error) error {
	if err == nil {
		return nil
	}
	message := err.Error()
	switch {
	case slices.ContainsFunc(corruptionMessages, func(part string) bool { return strings.Contains(message, part) }):
		return newCorruptionError(err)
	case message == lockTimeoutMessage:
		return fmt.Errorf("another process has locked its file (%w); stop that process, or give each Collector its own directory", err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; give the Collector's user read and write access to the directory and its files", err)
	default:
		return err
	}
}

func newCorruptionError(cause error) error {
	return fmt.Errorf("its file is corrupt (%w); %s", cause, CorruptionRemedy)
}
