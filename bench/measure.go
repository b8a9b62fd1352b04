package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

const (
	// settlingTime is the time after the hold time at which decisions reach their steady rate.
	settlingTime   = 1500 * time.Millisecond
	exportInterval = 5 * time.Second
)

// benchmarkRun is one run of one candidate in one cell.
type benchmarkRun struct {
	options
	cell       cell
	candidate  candidate
	recording  *traffic.Recording
	sink       *collectortest.Sink
	deployment *deployment

	sentSpans, refusedRequests, requestCount atomic.Int64
	serialTime                               time.Duration
}

// snapshot is the counters at one point in time.
type snapshot struct {
	timestamp    time.Time
	sentSpans    int64
	total, store collectortest.Usage
}

// measureCandidate sends traffic until the buffer is full and decisions have started, measures one window of that
// steady state, and then validates the output.
func measureCandidate(ctx context.Context, opts options, c cell, target candidate, recording *traffic.Recording) (res result, err error) {
	r := &benchmarkRun{options: opts, cell: c, candidate: target, recording: recording}
	r.sink, err = collectortest.StartSink()
	if err != nil {
		return res, err
	}
	defer r.sink.Close()
	data := newTemplateData(c, target, recording)
	data.Sink = r.sink.Endpoint
	r.deployment, err = startDeployment(opts, c, target, data)
	defer r.deployment.close()
	if err != nil {
		return res, err
	}

	// A send error cancels the measurement.
	sending, stopSending := context.WithCancelCause(ctx)
	var sender sync.WaitGroup
	if c.load != loadIdle {
		sender.Go(func() { stopSending(r.sendTraffic(sending)) })
	}
	first, last, err := r.measureWindow(sending)
	keptInTime := r.sink.TakeRequests()
	stopSending(nil)
	sender.Wait()
	if err != nil {
		return res, err
	}

	res = r.buildResult(first, last)
	if r.serialTime > 0 {
		res.addNote("spent %.1f%% of its CPU time in serial work", 100*r.serialTime.Seconds()/(last.total.CPU-first.total.CPU).Seconds())
	}
	return res, r.validateResult(ctx, &res, keptInTime)
}

func (r *benchmarkRun) lateSpanDelay() time.Duration { return r.cell.holdTime + settlingTime }

// warmupDuration is the time until traces are decided that arrived after the first decisions, which affect the layout
// of our blocks.
func (r *benchmarkRun) warmupDuration() time.Duration {
	switch {
	case r.cell.load == loadIdle:
		return time.Second
	case r.cell.defaultWaits:
		return r.cell.holdTime + 3*exportInterval
	default:
		return 2*r.cell.holdTime + settlingTime
	}
}

func (r *benchmarkRun) sendTraffic(ctx context.Context) error {
	senders := make([]traffic.SendFunc, r.cell.senderCount)
	for i := range senders {
		collector := r.deployment.entryPoints[i%len(r.deployment.entryPoints)]
		sender := collectortest.NewHTTPSender(collector.HTTPEndpoint)
		if r.cell.grpc {
			var err error
			sender, err = collectortest.NewGRPCSender(collector.GRPCEndpoint)
			if err != nil {
				return err
			}
		}
		defer sender.Close()
		senders[i] = func(inFlight context.Context, request collectortest.Request) error {
			request.Gzip = r.cell.gzip
			if r.cell.tenantCount > 0 {
				request.Header = collectortest.Header{"X-Tenant": {strconv.Itoa(int(r.requestCount.Add(1)) % r.cell.tenantCount)}}
			}
			for {
				if err := sender.Send(inFlight, request); !collectortest.IsRetryable(err) || ctx.Err() != nil {
					return err
				}
				r.refusedRequests.Add(1)
				time.Sleep(20 * time.Millisecond)
			}
		}
	}
	playOptions := traffic.PlayOptions{FirstIteration: 1, LateSpanDelay: r.lateSpanDelay(), SentSpans: &r.sentSpans}
	if r.cell.load == loadSteady {
		playOptions.SpansPerSecond = float64(r.cell.rate)
	}
	return r.recording.Play(ctx, playOptions, senders...)
}

func (r *benchmarkRun) measureWindow(ctx context.Context) (first, last snapshot, err error) {
	first, err = r.takeSnapshotAfter(ctx, r.warmupDuration())
	if err != nil {
		return first, last, err
	}
	var profiler sync.WaitGroup
	var profileErr error
	if r.profileDir != "" {
		profiler.Go(func() { profileErr = r.saveProfiles(ctx) })
	} else if r.serial {
		profiler.Go(func() { r.serialTime, profileErr = r.measureSerialTime(ctx) })
	}
	last, err = r.takeSnapshotAfter(ctx, r.cell.window)
	profiler.Wait()
	return first, last, errors.Join(err, profileErr)
}

func (r *benchmarkRun) takeSnapshotAfter(ctx context.Context, wait time.Duration) (snapshot, error) {
	select {
	case <-ctx.Done():
		return snapshot{}, context.Cause(ctx)
	case <-time.After(wait):
	}
	total, store, err := r.deployment.readUsage()
	return snapshot{timestamp: time.Now(), sentSpans: r.sentSpans.Load(), total: total, store: store}, err
}

func (r *benchmarkRun) buildResult(first, last snapshot) result {
	seconds := last.timestamp.Sub(first.timestamp).Seconds()
	spans := float64(last.sentSpans - first.sentSpans)
	computeCost := func(first, last collectortest.Usage) resourceCost {
		c := resourceCost{Cores: (last.CPU - first.CPU).Seconds() / seconds, PeakMiB: float64(last.PeakRSS) / (1 << 20)}
		if spans > 0 {
			c.MicrosPerSpan = float64((last.CPU - first.CPU).Microseconds()) / spans
			c.BytesPerSpan = float64(last.WrittenBytes-first.WrittenBytes) / spans
		}
		return c
	}
	return result{
		Cell: r.cell.name, Candidate: r.candidate, HoldSeconds: r.cell.holdTime.Seconds(), WindowSeconds: r.cell.window.Seconds(),
		OfferedRate: r.cell.rate, Rate: spans / seconds, SpanBytes: r.recording.ByteCount / r.recording.SpanCount,
		resourceCost: computeCost(first.total, last.total), Store: computeCost(first.store, last.store),
	}
}

// validateResult sets the kept fraction in res, and adds a note for each condition that invalidates the comparison.
// keptInTime is the output up to the end of the window.
func (r *benchmarkRun) validateResult(ctx context.Context, res *result, keptInTime collectortest.Requests) error {
	if r.cell.load == loadSteady && !res.sustainedRate() {
		res.addNote("took only %.0f of %d spans a second", res.Rate, r.cell.rate)
	}
	if refused := r.refusedRequests.Load(); refused > 0 && r.cell.load == loadSteady {
		res.addNote("refused %d requests", refused)
	}
	if r.cell.load == loadIdle {
		return nil
	}
	for _, collector := range r.deployment.collectors {
		metrics, err := collector.ScrapeMetrics(ctx)
		if err != nil {
			return err
		}
		if n := metrics.Sum(collectortest.ProcessorPrefix + "traces_evicted"); n > 0 && !r.cell.evicting {
			res.addNote("evicted %.0f traces", n)
		}
		// In span-ingest mode this metric also counts the traces that were kept early.
		if n := metrics.Sum("otelcol_processor_tail_sampling_sampling_trace_dropped_too_early"); n > 0 && r.candidate != spanIngest {
			res.addNote("lost %.0f traces undecided", n)
		}
	}

	if err := r.deployment.drain(); err != nil {
		return err
	}
	inTime, inTimeErr := countSpans(keptInTime)
	drained, drainedErr := countSpans(r.sink.TakeRequests())
	res.KeptFraction = float64(inTime+drained) / float64(r.sentSpans.Load())
	if expected, tolerance := r.computeExpectedFraction(); math.Abs(res.KeptFraction-expected) > tolerance {
		res.addNote("kept %.1f%% where the policy keeps %.1f%%", 100*res.KeptFraction, 100*expected)
	}
	// Decisions that are deferred until after the window are not measured, so detect a backlog.
	expectedInTimeFraction := r.cell.window.Seconds() / (r.warmupDuration() + r.cell.window).Seconds()
	hasEnoughTraces := len(r.recording.Traces) >= 100
	if hasEnoughTraces && float64(inTime) < 0.75*expectedInTimeFraction*float64(inTime+drained) {
		res.addNote("fell behind with its decisions")
	}
	return errors.Join(inTimeErr, drainedErr)
}

// computeExpectedFraction returns the fraction of spans that the cell's policy keeps. The tolerance is four
// standard errors, plus 5% of the fraction for incomplete iterations and traces.
func (r *benchmarkRun) computeExpectedFraction() (fraction, tolerance float64) {
	if r.cell.extraSetting == dryRun {
		return 1, 0.01
	}
	p := float64(r.cell.keepPercent) / 100
	spans := float64(r.recording.SpanCount)
	var errorFraction, sumOfSquares float64
	for _, trace := range r.recording.Traces {
		if trace.HasError() && r.cell.ruleCount > 1 {
			errorFraction += float64(trace.SpanCount) / spans
		}
		sumOfSquares += float64(trace.SpanCount * trace.SpanCount)
	}
	fraction = errorFraction + p*(1-errorFraction)
	standardError := math.Sqrt(p * (1 - p) * sumOfSquares / spans / float64(r.sentSpans.Load()))
	// An error in a late span may arrive after its trace was dropped.
	return fraction, 4*standardError + fraction/20 + errorFraction*r.cell.batching.LateFraction
}

func countSpans(requests collectortest.Requests) (spans int, err error) {
	for i := range requests {
		traces, err := requests[i : i+1].DecodeTraces()
		if err != nil {
			return 0, fmt.Errorf("decoding the exported spans: %w", err)
		}
		spans += traces.SpanCount()
	}
	return spans, nil
}
