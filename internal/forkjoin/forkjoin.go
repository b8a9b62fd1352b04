// Package forkjoin runs the iterations of a loop in parallel.
package forkjoin

import (
	"context"
	"runtime"
	"runtime/trace"
	"sync"
	"sync/atomic"
)

// Run calls task once for each index below count, on up to GOMAXPROCS goroutines, and waits for all calls. One of
// those goroutines is the caller's.
func Run(count int, task func(index int)) {
	defer trace.StartRegion(context.Background(), "fork-join").End()
	var claimedCount atomic.Int64
	runTasks := func() {
		for {
			index := int(claimedCount.Add(1)) - 1
			if index >= count {
				return
			}
			task(index)
		}
	}
	var workers sync.WaitGroup
	for range min(count, runtime.GOMAXPROCS(0)) - 1 {
		workers.Go(runTasks)
	}
	runTasks()
	workers.Wait()
}
