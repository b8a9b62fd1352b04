package adaptivetailsamplingprocessor

import (
	"context"
	"errors"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

var bufferSeeds = flag.Uint64("bufferseeds", 20, "number of random scenarios in the buffer test")

// bufferScenario sends random traffic with random restarts under a random configuration, and records the results.
type bufferScenario struct {
	t      *testing.T
	random *rand.Rand
	config string

	tracesPipeline *fixture.Fixture
	logsPipeline   *fixture.LogsPipeline
	storage        *fixture.Storage

	// mu guards the fields up to predecessors, since faultInjector also sends records from within a decision cycle.
	mu             sync.Mutex
	recordRandom   *rand.Rand
	nameCount      int
	spans          []fixture.Span
	logRecordCount int
	// predecessors maps a span's name to the names of the spans of its trace that were admitted before it.
	predecessors map[string][]string

	// exportCounts has the number of exports of each record name, over all runs of the processor.
	exportCounts                              map[string]int
	finishedSpanCount, finishedLogRecordCount int
	hasLostDecisions                          bool
}

func drawConfig(random *rand.Rand) (config string) {
	const pingRule = "  - {name: ping, conditions: ['span.attributes[\"ping\"] != nil'], sampler: {type: never_sample}}\n"
	for _, choices := range [][]string{
		{"", "", "decision_delay: 0s\n", "decision_delay: 3s\n"},
		{"", "trace_timeout: 5s\n"},
		{"", "early_decision: true\n"},
		{"", "span_limit: 4\n"},
		{"", "", "num_traces: 3\n", "max_buffer_mib: 1\n"},
		{"", "", "", "eviction: {policy: probabilistic, sampling_percentage: 50}\n"},
		{
			"", "", "decision_cache: {sampled_cache_size: 2, non_sampled_cache_size: 3}\n",
			"decision_cache: {sampled_cache_size: 0, non_sampled_cache_size: 0}\n",
		},
		{"", "", "", "late_spans: follow\n"},
		{"", "", "", "", "dry_run: true\n"},
		{"", "drain_on_shutdown: true\n"},
		{
			"rules:\n" + fixture.ErrorsRule,
			"rules:\n" + fixture.ErrorsRule + pingRule + fixture.SlowRule,
			"rules:\n" + pingRule + fixture.ErrorsRule,
		},
	} {
		config += fixture.PickOne(random, choices...)
	}
	return config + "  - {name: half, sampler: {type: probabilistic, sampling_percentage: 50}}\n"
}

func (b *bufferScenario) hasSetting(settings ...string) bool {
	return slices.ContainsFunc(settings, func(setting string) bool { return strings.Contains(b.config, setting) })
}

// startProcessor starts a new processor, with storage if stored is not nil. Its backend takes 200 ms and rejects every
// fifth request.
func (b *bufferScenario) startProcessor(stored map[string][]byte) {
	if stored == nil {
		b.tracesPipeline = fixtures.New(b.t, b.config)
	} else {
		b.tracesPipeline, b.storage = fixtures.NewWithStorage(b.t, b.config, stored)
	}
	b.logsPipeline = b.tracesPipeline.AddLogsPipeline()
	var requests atomic.Int64
	b.tracesPipeline.SetBackend(func(context.Context, ptrace.Traces) error {
		time.Sleep(200 * time.Millisecond)
		if requests.Add(1)%5 == 0 {
			return errors.New("busy")
		}
		return nil
	})
	require.NoError(b.t, b.logsPipeline.Processor.Start(b.t.Context(), b.tracesPipeline.Host))
	e := getEngine(b.tracesPipeline.Start())
	e.cycleMu.Lock()
	e.coordinator = &faultInjector{scenario: b}
	e.cycleMu.Unlock()
}

// stopProcessor shuts the processor down, or simulates a crash, and returns the contents of its storage.
func (b *bufferScenario) stopProcessor(crash bool) (stored map[string][]byte) {
	e := getEngine(b.tracesPipeline)
	e.cycleMu.Lock()
	e.coordinator = localCoordinator{}
	e.cycleMu.Unlock()
	shutdowns := []func(){b.tracesPipeline.Shutdown, b.logsPipeline.Shutdown}
	b.random.Shuffle(len(shutdowns), func(i, j int) { shutdowns[i], shutdowns[j] = shutdowns[j], shutdowns[i] })
	for _, shutdown := range shutdowns {
		if crash {
			defer shutdown() // After a crash, the shutdown's exports and writes are not counted.
		} else {
			shutdown()
		}
	}
	spans := b.tracesPipeline.ExportedNames()
	records := b.logsPipeline.ExportedBodies()
	for _, name := range slices.Concat(spans, records) {
		b.exportCounts[name]++
	}
	b.finishedSpanCount += len(spans)
	b.finishedLogRecordCount += len(records)
	if !b.hasSetting("dry_run") {
		b.finishedSpanCount += b.tracesPipeline.ReadCount("spans_dropped")
		b.finishedLogRecordCount += b.tracesPipeline.ReadCount("log_records_dropped")
	}
	if b.storage == nil {
		b.hasLostDecisions = true
		return nil
	}
	return b.storage.Snapshot()
}

// sendRecords sends a request of 1 to 5 spans or log records, with trace IDs drawn from ids.
func (b *bufferScenario) sendRecords(ctx context.Context, ids ...pcommon.TraceID) {
	b.mu.Lock()
	var spans []fixture.Span
	random := b.recordRandom
	ld := plog.NewLogs()
	asLogs := random.IntN(4) == 0
	for range 1 + random.IntN(5) {
		b.nameCount++
		s := fixture.Span{
			TraceID: fixture.PickOne(random, ids...), Name: strconv.Itoa(b.nameCount), Root: random.IntN(4) == 0, Failed: random.IntN(12) == 0,
		}
		switch random.IntN(20) {
		case 0:
			s.Attributes = map[string]string{"ping": "yes"}
		case 1:
			s.Modify = fixture.WithTimes(0, 10)
		case 2:
			s.TraceID = pcommon.TraceID{}
		case 3, 4, 5, 6:
			if b.hasSetting("max_buffer_mib") {
				s.Modify = fixture.WithPayload(60_000 + b.nameCount)
			}
		}
		if asLogs {
			record := ld.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
			record.SetTraceID(s.TraceID)
			record.Body().SetStr(s.Name)
		} else {
			spans = append(spans, s)
		}
	}
	// A request can start the decision cycle in which faultInjector sends, so the two may return in either order. Only a
	// request that returned before this one began is known to precede it.
	for i, s := range spans {
		for _, before := range [][]fixture.Span{b.spans, spans[:i]} {
			for _, other := range before {
				if other.TraceID == s.TraceID {
					b.predecessors[s.Name] = append(b.predecessors[s.Name], other.Name)
				}
			}
		}
	}
	b.mu.Unlock()
	logsErr := b.logsPipeline.Processor.ConsumeLogs(ctx, ld)
	tracesErr := b.tracesPipeline.Processor.ConsumeTraces(ctx, fixture.NewTraces(spans...))
	if logsErr == nil && tracesErr == nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.spans = append(b.spans, spans...)
		b.logRecordCount += ld.LogRecordCount()
	}
}

// faultInjector is a coordinator that causes two rare events: records arrive for traces that are being decided, and due
// traces are not claimed, as in a fleet.
type faultInjector struct {
	localCoordinator
	scenario   *bufferScenario
	batchCount int
}

func (f *faultInjector) Claim(due []decision.DueTrace) []decision.DueTrace {
	if len(due) == 0 {
		return nil
	}
	f.batchCount++
	if f.batchCount%4 == 0 {
		ctx, cancel := context.WithCancel(context.Background())
		cancel() // The request must not wait for the decision cycle that sends it.
		f.scenario.sendRecords(ctx, due[0].ID, due[len(due)-1].ID)
	}
	if f.batchCount%3 == 0 && due[0].Trigger != decision.Eviction {
		due = due[1:]
	}
	return due
}

func (b *bufferScenario) runSteps() {
	b.startProcessor(fixture.PickOne(b.random, nil, map[string][]byte{}))
	restarts := fixture.PickOne(b.random, false, true, true)
	for step := range 200 {
		// Most records are of recent traces.
		pickRecentID := func(maxAge int) pcommon.TraceID { return fixture.RandomID(step/2 - b.random.IntN(maxAge)) }
		b.sendRecords(b.t.Context(), pickRecentID(2), pickRecentID(8), pickRecentID(60))
		synctest.Wait()
		fixture.AdvanceTime(fixture.PickOne[time.Duration](b.random, 0, 0, 30, 100, 100, 700, 5000) * time.Millisecond)
		if restarts && b.random.IntN(50) == 0 {
			b.startProcessor(b.stopProcessor(b.storage != nil && b.random.IntN(2) == 0))
		}
	}
	for range 5 { // Records from faultInjector can start new traces during each wait.
		fixture.AdvanceTime(fixture.AfterTimeout + 20*time.Second)
		if b.tracesPipeline.ReadCount("buffer_bytes") == 0 {
			break
		}
	}
}

func TestBuffer_ExportsOrDropsEachRecordExactlyOnce(t *testing.T) {
	for seed := range *bufferSeeds {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				b := &bufferScenario{
					t: t, random: rand.New(rand.NewPCG(seed, 1)), recordRandom: rand.New(rand.NewPCG(seed, 2)), exportCounts: map[string]int{},
					predecessors: map[string][]string{},
				}
				b.config = drawConfig(b.random)
				t.Log(b.config)
				b.runSteps()
				for _, gauge := range []string{"buffer_bytes", "buffer_undelivered_bytes", "traces_active", "spans_pending", "spans_undelivered"} {
					assert.Zero(t, b.tracesPipeline.ReadCount(gauge), gauge)
				}
				_, hasTraces := getEngine(b.tracesPipeline).buffer.findNextDeadline()
				assert.False(t, hasTraces)
				assert.Zero(t, getEngine(b.tracesPipeline).rules.current().pendingTraces.Load())
				retainsDecisions := !b.hasLostDecisions && !b.hasSetting("decision_cache")
				b.startProcessor(b.stopProcessor(false))
				fixture.AdvanceTime(fixture.AfterTimeout)
				b.stopProcessor(false) // The storage must have no records left to export.

				assert.Equal(t, len(b.spans), b.finishedSpanCount, "spans")
				assert.Equal(t, b.logRecordCount, b.finishedLogRecordCount, "log records")
				assert.Equal(t, 1, slices.Max(slices.Collect(maps.Values(b.exportCounts))), "the maximum number of exports of a record")
				keepsErrors := b.hasSetting("rules:\n"+fixture.ErrorsRule) && !b.hasSetting("follow", "eviction")
				wasExported := func(name string) bool { return b.exportCounts[name] > 0 }
				for _, span := range b.spans {
					isExported := wasExported(span.Name)
					hasExportedPredecessor := slices.ContainsFunc(b.predecessors[span.Name], wasExported)
					assert.False(t, !isExported && span.Failed && keepsErrors, "failed span %s is lost", span.Name)
					assert.False(t, !isExported && hasExportedPredecessor && retainsDecisions,
						"span %s is lost, although an earlier span of its trace was exported", span.Name)
				}
			})
		})
	}
}
