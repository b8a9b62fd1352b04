package adaptivetailsamplingprocessor

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor/processortest"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/metadata"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

var recordingsDirectory = flag.String("recordings", "../shared/traces", "directory of recorded traces, as gzipped OTLP JSON Lines")

// generateRequests returns requests from 8 services with large resources. One trace in 10 has an error.
// Half of a trace's spans are in its root's request, and the others in the next.
func generateRequests(requestCount int) []ptrace.Traces {
	const (
		tracesPerRequest = 20
		serviceCount     = 8
	)
	random := rand.New(rand.NewPCG(1, 2))
	requests := make([]ptrace.Traces, requestCount)
	for i := range requests {
		requests[i] = ptrace.NewTraces()
		for service := range serviceCount {
			resource := requests[i].ResourceSpans().AppendEmpty()
			resource.Resource().Attributes().PutStr("service.name", fmt.Sprint("service-", service))
			resource.Resource().Attributes().PutStr("process.command_line", strings.Repeat("x", 100*(service+1)))
			resource.ScopeSpans().AppendEmpty().Scope().SetName("library")
		}
	}
	for trace := range requestCount * tracesPerRequest {
		for i := range 1 + random.IntN(9) {
			request := requests[min(trace/tracesPerRequest+i%2, requestCount-1)]
			span := request.ResourceSpans().At(random.IntN(serviceCount)).ScopeSpans().At(0).Spans().AppendEmpty()
			span.SetTraceID(fixture.RandomID(trace))
			span.SetSpanID(pcommon.SpanID{1, byte(i)})
			span.SetName(fmt.Sprint("operation-", random.IntN(5)))
			span.Attributes().PutStr("payload", strings.Repeat("y", random.IntN(200)))
			if i > 0 {
				span.SetParentSpanID(pcommon.SpanID{1})
			} else if trace%10 == 0 {
				span.Status().SetCode(ptrace.StatusCodeError)
			}
		}
	}
	return requests
}

func loadRecording(t *testing.T, name string) (requests []ptrace.Traces) {
	file, err := os.Open(filepath.Join(*recordingsDirectory, name+".otlp.jsonl.gz"))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the recording is absent; set -recordings")
	}
	require.NoError(t, err)
	defer file.Close()
	lines := bufio.NewScanner(fixture.Must(gzip.NewReader(file)))
	lines.Buffer(nil, 64<<20)
	for lines.Scan() {
		requests = append(requests, fixture.Must(new(ptrace.JSONUnmarshaler).UnmarshalTraces(lines.Bytes())))
	}
	require.NoError(t, lines.Err())
	return requests
}

// rehashTraceIDs turns every trace of a request into a new one, with independent randomness.
func rehashTraceIDs(td ptrace.Traces) {
	for _, span := range fixture.ListSpans(td) {
		id := span.TraceID()
		binary.BigEndian.PutUint64(id[8:], xxhash.Sum64(id[:])+*fixture.TrafficSeed)
		span.SetTraceID(id)
	}
}

// byteWorkload repeats requests at a constant rate.
type byteWorkload struct {
	requests []ptrace.Traces
	// period is the duration of one repetition. warmUp and window are multiples of it.
	period, warmUp, window time.Duration
}

// computeInputRate returns the incoming bytes per second.
func (w byteWorkload) computeInputRate() (rate float64) {
	for _, request := range w.requests {
		rate += float64(fixture.MeasureSize(request)) / w.period.Seconds()
	}
	return rate
}

// samplingErrorObserver measures the sampling error in a time window: the kept and the expected size of incoming spans.
type samplingErrorObserver struct {
	observe.Nop
	start, end               time.Time
	keptBytes, expectedBytes float64
}

func (o *samplingErrorObserver) Decided(now time.Time, results []decision.Result) {
	if now.Before(o.start) || now.After(o.end) {
		return
	}
	for i := range results {
		bytes := float64(results[i].Summary.Bytes)
		o.expectedBytes += bytes * results[i].Decision.Threshold.Probability()
		if results[i].Kept() {
			o.keptBytes += bytes
		}
	}
}

// assertExportRate checks that the sink receives limit bytes a second within 3%, and that bytes_kept agrees within 0.1%.
// The sampling error, which no sampler controls, is divided out as a control variate.
func (w byteWorkload) assertExportRate(t *testing.T, config string, limit float64) {
	synctest.Test(t, func(t *testing.T) {
		samplingError := &samplingErrorObserver{start: time.Now().Add(w.warmUp), end: time.Now().Add(w.warmUp + w.window)}
		f := newObservedFixture(t, strings.ReplaceAll(config, "LIMIT", fmt.Sprint(limit)), samplingError).Start()
		var received atomic.Int64
		f.SetBackend(func(_ context.Context, td ptrace.Traces) error {
			received.Add(int64(fixture.MeasureSize(td)))
			return nil
		})
		var receivedInWarmUp int64
		for elapsed := time.Duration(0); elapsed < w.warmUp+w.window; elapsed += w.period {
			if elapsed == w.warmUp {
				receivedInWarmUp = received.Load()
			}
			for _, request := range w.requests {
				rehashTraceIDs(request)
				require.NoError(t, f.Processor.ConsumeTraces(t.Context(), request))
				fixture.AdvanceTime(w.period / time.Duration(len(w.requests)))
			}
			f.Sink.Reset()
		}
		rate := float64(received.Load()-receivedInWarmUp) / w.window.Seconds()
		assert.InEpsilon(t, received.Load(), f.ReadMetric("bytes_kept"), 0.001)
		f.Shutdown()
		corrected := rate * samplingError.expectedBytes / samplingError.keptBytes
		t.Logf("sink ÷ limit: %.3f, or %.3f without sampling error", rate/limit, corrected/limit)
		assert.InEpsilon(t, limit, corrected, 0.03)
	})
}

const (
	byteBudgetConfig = "budget: {throughput: LIMIT, unit: bytes}\n" + fixture.KeepAll
	byteGoalConfig   = "rules: [{name: all, sampler: {type: adaptive_throughput, goal_throughput: LIMIT, throughput_unit: bytes, " +
		"fingerprint_attributes: [root.name]}}]\n"
)

func TestByteLimitsSimulation_MatchSinkOnGeneratedTraces(t *testing.T) {
	if testing.Short() {
		t.Skip("measures accuracy only")
	}
	const rule = "rules: [{name: all, sampler: {throughput_unit: bytes, "
	for name, config := range map[string]string{
		"goal":          byteGoalConfig,
		"ceiling":       rule + "type: always_sample, max_throughput: LIMIT}}]",
		"floor":         rule + "type: probabilistic, sampling_percentage: 1, min_throughput: LIMIT}}]",
		"shares":        rule + "type: always_sample, max_throughput: LIMIT, share_by: [root.name]}}]",
		"no attributes": byteBudgetConfig + "record_attributes: []",
		"late spans":    byteBudgetConfig + "decision_delay: 0s\ntrace_timeout: 1s",
		"all attributes": byteGoalConfig + "record_fingerprint: hash\nrandomness: trace_id\n" +
			"adjusted_count_attribute: count\nprobability_attribute: ratio",
		"budget of two rules": "budget: {throughput: LIMIT, unit: bytes}\nrules: [" +
			"{name: errors, conditions: ['span.status.code == STATUS_CODE_ERROR'], sampler: {type: always_sample}}, " +
			"{name: rest, sampler: {type: always_sample}}]",
	} {
		t.Run(name, func(t *testing.T) {
			w := byteWorkload{requests: generateRequests(10), period: 2 * time.Second, warmUp: 30 * time.Second, window: 2 * time.Minute}
			w.assertExportRate(t, config, w.computeInputRate()/2)
		})
	}
}

func TestByteLimitsSimulation_MatchSinkOnRecordedTraces(t *testing.T) {
	if testing.Short() {
		t.Skip("measures accuracy only")
	}
	for name, w := range map[string]byteWorkload{
		"otel-demo":      {period: 30 * time.Second, warmUp: 90 * time.Second, window: 2 * time.Minute},
		"trainticket":    {period: 30 * time.Second, warmUp: 90 * time.Second, window: 4 * time.Minute},
		"zipkin-samples": {period: time.Second, warmUp: 90 * time.Second, window: 4 * time.Minute},
		"kagent-genai":   {period: time.Second, warmUp: 90 * time.Second, window: 4 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			w.requests = loadRecording(t, name)
			t.Run("budget", func(t *testing.T) { w.assertExportRate(t, byteBudgetConfig, w.computeInputRate()/2) })
			t.Run("goal", func(t *testing.T) { w.assertExportRate(t, byteGoalConfig, w.computeInputRate()/2) })
		})
	}
}

type thresholdRecorder struct {
	observe.Nop
	thresholds []sampling.Threshold
	keptSpans  int64
}

func (o *thresholdRecorder) Decided(_ time.Time, results []decision.Result) {
	for i := range results {
		o.thresholds = append(o.thresholds, results[i].Decision.Threshold)
		if results[i].Kept() {
			o.keptSpans += results[i].SpanCount
		}
	}
}

// The same traffic gets the same thresholds, whichever traces are kept, and in a dry run too.
func TestByteLimitsSimulation_ThresholdsAreIndependentOfRandomness(t *testing.T) {
	config := strings.ReplaceAll(byteBudgetConfig, "LIMIT", "50000") + "decision_delay: 0s\nrandomness: trace_id\n"
	run := func(settings string, randomness byte) []sampling.Threshold {
		recorder := &thresholdRecorder{}
		cfg := fixture.Must(loadConfig(config + settings))
		now := time.Unix(1e9, 0)
		var sink consumertest.TracesSink
		// A stepped engine has the same decision cycles in every run.
		clock := func() time.Time { return now }
		engine := fixture.Must(NewSteppedEngine(processortest.NewNopSettings(metadata.Type), cfg, clock, &sink, recorder))
		defer engine.Shutdown(t.Context())
		for _, request := range generateRequests(50) {
			for _, span := range fixture.ListSpans(request) {
				id := span.TraceID()
				id[9] ^= randomness
				span.SetTraceID(id)
			}
			fixture.Must(engine.ConsumeTraces(t.Context(), request))
			now = now.Add(fixture.Tick)
			engine.Step(t.Context())
		}
		if !cfg.DryRun {
			assert.EqualValues(t, recorder.keptSpans, sink.SpanCount(), "only kept spans are exported")
		}
		return recorder.thresholds
	}
	expected := run("", 0)
	assert.Less(t, expected[len(expected)/2].Probability(), 0.5, "the budget applies")
	assert.True(t, slices.Equal(expected, run("", 0xff)), "other randomness")
	assert.True(t, slices.Equal(expected, run("dry_run: true", 0x80)), "dry run")
}

// After a restart, the recovered traces and the first new ones are due after the default delay of 20 s.
func TestByteLimits_HoldAfterRestartWithStorage(t *testing.T) {
	const delay = 20 * time.Second
	synctest.Test(t, func(t *testing.T) {
		w := byteWorkload{requests: generateRequests(20), period: 2 * time.Second}
		limit := w.computeInputRate() / 2
		config := strings.ReplaceAll(byteBudgetConfig, "LIMIT", fmt.Sprint(limit))
		// sendTraffic returns the bytes that were exported meanwhile, in seconds of the limit.
		sendTraffic := func(f *fixture.Fixture, duration time.Duration) (exported float64) {
			f.Sink.Reset()
			for i := range int(duration/w.period) * len(w.requests) {
				request := w.requests[i%len(w.requests)]
				rehashTraceIDs(request)
				require.NoError(t, f.Processor.ConsumeTraces(t.Context(), request))
				fixture.AdvanceTime(w.period / time.Duration(len(w.requests)))
			}
			for _, td := range f.Sink.AllTraces() {
				exported += float64(fixture.MeasureSize(td)) / limit
			}
			return exported
		}
		f, store := fixtures.NewWithStorage(t, config, nil)
		sendTraffic(f.Start(), delay)
		restarted, _ := fixtures.NewWithStorage(t, config, store.Snapshot())
		backlog := sendTraffic(restarted.Start(), delay+w.period)
		following := sendTraffic(restarted, delay)
		t.Logf("seconds of the limit: %.1f with the backlog, then %.1f", backlog, following)
		// The sampling error of about 1,500 kept traces is 3%.
		assert.InEpsilon(t, (delay + w.period + time.Second).Seconds(), backlog, 0.1, "the backlog, new traces and the startup allowance")
		assert.InEpsilon(t, delay.Seconds(), following, 0.1)
	})
}
