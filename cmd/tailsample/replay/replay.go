// Package replay runs recorded traces through the real processor on a simulated clock, and reports the decisions.
//
// Spans pass through these stages, in order:
//
//	splitter         encodes each span of a request separately
//	skewCorrector    subtracts each process's clock offset
//	reorderWindow    sorts spans by end time
//	clockMapper      maps end times to the replay clock
//	exportSimulator  delays spans as the SDKs' batch span processor does
//	batcher          joins the spans that arrive within one tick
//	driver           runs the processor; there is one for each configuration, and another without its budget.volume
//	aggregator       observes the processor, and builds its part of the Report
//
// Every stage has a memory limit, so memory use does not depend on the length of the recording.
//
// Irregular input is scheduled as follows:
//   - A span that is too far out of order for the window arrives immediately.
//   - If the spans that await export exceed the window, the next process exports immediately.
//   - If the clock goes back by over a minute and by more than the window, the rest is replayed after the earlier spans.
//   - A gap of over five minutes is shortened to the export interval plus both waits plus 1 s. If under 256 spans, and
//     under a tenth of all, are on one side of it, their clock is assumed to be wrong and the gap is removed.
//   - A span without an end time uses its start time. With neither, it ends 100 µs after the previous span.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	adaptive "github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor"
)

// Options configure a replay.
type Options struct {
	// Subjects are one configuration, or two to compare.
	Subjects []Subject
	// ExportInterval is the time between two exports of a process. If it is 0, each span arrives at its end time.
	ExportInterval time.Duration
	// WindowBytes is the memory limit for sorting spans. The spans that await export have a second limit of the same size.
	WindowBytes int64
	// TrustClocks disables the correction of clock skew.
	TrustClocks bool
	// Top is the number of most frequent and of least frequent fingerprints to report.
	Top int
}

// Subject is a configuration under test.
type Subject struct {
	Name   string
	Config *adaptive.Config
	// Converted is true if Config was converted from another sampler's.
	Converted       bool
	ConversionNotes []ConversionNote
	// Kept, if not nil, receives the kept spans as OTLP JSON Lines.
	Kept io.Writer
}

// Run replays recording until every trace has a decision.
func Run(ctx context.Context, options Options, recording iter.Seq2[ptrace.Traces, error]) (*Report, error) {
	var (
		result     Report
		drivers    []*driver
		comparator *comparator
	)
	if len(options.Subjects) == 2 {
		comparator = newComparator()
	}
	// The loop below lowers tick to the shortest of any configuration.
	batcher := &batcher{tick: time.Hour}
	simulator := &exportSimulator{
		interval:   options.ExportInterval,
		limitBytes: options.WindowBytes,
		input:      &result.Input,
		next:       batcher,
		queues:     map[processID]*exportQueue{},
	}
	clock := &clockMapper{input: &result.Input, next: simulator}
	for index, subject := range options.Subjects {
		d, err := newDriver(subject, options.ExportInterval)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", subject.Name, err)
		}
		defer d.shutdown(ctx)
		if err := d.startUnbudgeted(options.ExportInterval); err != nil {
			return nil, fmt.Errorf("%s: %w", subject.Name, err)
		}
		d.comparator = comparator
		d.configIndex = index
		drivers = append(drivers, d)
		batcher.tick = min(batcher.tick, d.engine.Tick())
		clock.drainDuration = max(clock.drainDuration, options.ExportInterval+d.bufferLimits.Configured.MaxHold()+time.Second)
	}
	batcher.send = func(b batch) error {
		for _, d := range drivers {
			if err := d.consumeBatch(ctx, b); err != nil {
				return fmt.Errorf("%s: %w", d.Name, err)
			}
		}
		return context.Cause(ctx)
	}

	window := &reorderWindow{limitBytes: options.WindowBytes, input: &result.Input, next: clock}
	if err := scheduleRecording(ctx, options, recording, window); err != nil {
		return nil, err
	}
	if err := simulator.close(); err != nil {
		return nil, err
	}

	result.Input.Seconds = clock.now.Seconds()
	if 2*result.Input.UntimedSpans < result.Input.Spans {
		result.Input.TrafficSeconds = clock.traffic.measureDuration().Seconds()
	}
	result.Input.WindowBytes = options.WindowBytes
	result.Input.ExportIntervalSeconds = options.ExportInterval.Seconds()
	for _, d := range drivers {
		if err := d.drainBuffer(ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", d.Name, err)
		}
		outcome := d.buildOutcome(clock.now, options.Top)
		outcome.Month = d.buildMonth(result.Input, options.Top)
		outcome.Converted = d.Converted
		outcome.ConversionNotes = d.ConversionNotes
		result.Configs = append(result.Configs, outcome)
	}
	if comparator != nil {
		result.Comparison = comparator.buildComparison(result.Configs[0], result.Configs[1])
	}
	return &result, nil
}

// scheduleRecording splits the requests of recording, corrects clock skew, adds the spans to window, and closes window.
func scheduleRecording(ctx context.Context, options Options, recording iter.Seq2[ptrace.Traces, error], window *reorderWindow) error {
	lookaheadBytes := options.WindowBytes / 4
	if options.TrustClocks {
		lookaheadBytes = 0
	}
	splitter := &splitter{input: window.input}
	corrector := newSkewCorrector(lookaheadBytes, options.ExportInterval, window.input, window)
	for traces, err := range recording {
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return err
		}
		spans, err := splitter.splitRequest(traces)
		if err != nil {
			return err
		}
		if err := corrector.addRequest(spans); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	if err := corrector.flush(); err != nil {
		return err
	}
	return window.close()
}
