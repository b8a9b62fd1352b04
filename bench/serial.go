package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/exp/trace"
)

// The runtime/trace regions of the sampler.
const (
	cycleRegion    = "decision cycle"
	parallelRegion = "fork-join"
)

// measureSerialTime returns how long the decision goroutine works alone during the measurement window. It is timed
// from an execution trace, since a sampling profiler aliases with the decision cycle.
func (r *benchmarkRun) measureSerialTime(ctx context.Context) (serialTime time.Duration, err error) {
	err = r.readProfile(ctx, fmt.Sprintf("trace?seconds=%.0f", r.cell.window.Seconds()), func(body io.Reader) error {
		serialTime, err = sumSerialTime(body)
		return err
	})
	return serialTime, err
}

// sumSerialTime returns the elapsed time in cycleRegion and outside parallelRegion. That includes any time for which
// the goroutine was blocked or preempted.
func sumSerialTime(executionTrace io.Reader) (total time.Duration, _ error) {
	reader, err := trace.NewReader(executionTrace)
	if err != nil {
		return 0, err
	}
	var serialSince trace.Time
	cycleGoroutine := trace.NoGoroutine
	for {
		event, err := reader.ReadEvent()
		if errors.Is(err, io.EOF) {
			return total, nil
		} else if err != nil {
			return 0, err
		}
		isBegin := event.Kind() == trace.EventRegionBegin
		if !isBegin && event.Kind() != trace.EventRegionEnd {
			continue
		}
		switch region := event.Region().Type; {
		case region == cycleRegion && isBegin:
			cycleGoroutine = event.Goroutine()
			serialSince = event.Time()
		case event.Goroutine() != cycleGoroutine:
		case region == parallelRegion && !isBegin:
			serialSince = event.Time()
		case region == parallelRegion, region == cycleRegion:
			total += event.Time().Sub(serialSince)
		}
	}
}
