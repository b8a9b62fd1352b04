// Package await bounds the wait for a call that cannot be cancelled, such as I/O on a disk that hangs.
package await

import "context"

// Call runs task on a new goroutine, and reports whether it returned before ctx ended.
// After a result of false, task may still be running, so the caller must not read the variables that it writes.
func Call(ctx context.Context, task func()) (completed bool) {
	done := make(chan struct{})
	go func() {
		task()
		close(done) // A deferred close would report completion while a panic in task ends the process.
	}()
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}
