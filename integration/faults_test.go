package integration

import (
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pipeline"
	"go.opentelemetry.io/collector/processor"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

var faultSeeds = flag.Int("faultseeds", 8, "number of random scenarios in the fault tests")

// raceSeedCount is the number of scenarios that run with the race detector.
const raceSeedCount = 2

const (
	stepDuration    = 100 * time.Millisecond
	trafficDuration = 100 * time.Second
	// exportSteps is the export interval of an SDK, in steps.
	exportSteps = 50
	// Each step starts 4 traces of 4 spans, which is 160 spans per second.
	tracesPerStep = 4
	spansPerTrace = 4
	// errorCeiling and restThroughput are in spans per second.
	errorCeiling   = 40
	restThroughput = 30
	restPercentage = 20
	// faultyTenant is the tenant that sends excess traffic, and whose backend may fail.
	faultyTenant = "faulty"
)

// unboundedTraceID identifies the trace of the tenant fault "unbounded trace".
var unboundedTraceID = fixture.HighID(0xff)

// scenario is a random combination of features and faults. It has no fleet, which requires a real server and real time;
// test/e2e covers that.
type scenario struct {
	// Encoded sends protobuf payloads, as otlpsamplingreceiver does.
	Encoded, Storage, Logs bool
	// Archive also adds jobs that fail after their first records were dropped, unless Ceiling is set.
	Archive             bool
	TenantCount         int
	TenantKeys          string
	BufferMiB           int
	Ceiling, Throughput bool
	// On average, one trace in ErrorInterval fails.
	ErrorInterval int
	Latency       time.Duration
	// SizeLimit is the largest request that the backend accepts, in bytes. Its error names the limit as the cause if
	// ReportsSizeError is set.
	SizeLimit        int
	ReportsSizeError bool
	// InvalidSpanResponse is the backend's response to a request with an invalid span (1 span in 400): accepted, permanent or
	// retryable.
	InvalidSpanResponse string
	// Flaky makes the backend reject 1 request in 20.
	Flaky bool
	// TenantFault is the behaviour of faultyTenant. Events affect all tenants.
	TenantFault string
	Events      []string
}

// drawScenario cycles through the tenant faults by seed, so that six seeds cover all of them.
func drawScenario(seed int, random *rand.Rand) scenario {
	tenantFaults := []string{"none", "rejected", "slow", "tokens", "logs", "unbounded trace"}
	drawBool := func() bool { return random.IntN(2) == 0 }
	s := scenario{
		Encoded:             drawBool(),
		Storage:             random.IntN(4) > 0,
		Logs:                drawBool(),
		Ceiling:             drawBool(),
		Throughput:          drawBool(),
		ReportsSizeError:    drawBool(),
		Flaky:               drawBool(),
		TenantCount:         fixture.PickOne(random, 1, 3, 20),
		TenantKeys:          fixture.PickOne(random, "", "tenant", "auth.subject"),
		BufferMiB:           fixture.PickOne(random, 8, 8, 256),
		ErrorInterval:       fixture.PickOne(random, 2, 25),
		Latency:             fixture.PickOne(random, 5*time.Millisecond, 200*time.Millisecond, 500*time.Millisecond, time.Second),
		SizeLimit:           fixture.PickOne(random, 24<<10, 256<<10, 4<<20),
		InvalidSpanResponse: fixture.PickOne(random, "accepted", "permanent", "retryable"),
		Archive:             seed%4 != 0,
		TenantFault:         tenantFaults[seed%len(tenantFaults)],
	}
	s.Logs = s.Logs || s.TenantFault == "logs"
	s.Ceiling = s.Ceiling || s.TenantFault == "unbounded trace"
	events := []string{"none", "outage", "throttle"}
	if s.Storage {
		events = append(events, "crash", "crash", "restart", "full disk", "hung disk")
	}
	if s.TenantKeys == "auth.subject" {
		events = append(events, "new tokens")
	}
	for range 3 {
		s.Events = append(s.Events, fixture.PickOne(random, events...))
	}
	return s
}

// formatConfig leaves decision_delay, trace_timeout and retry_on_failure at their defaults.
func (s scenario) formatConfig() string {
	ceiling := ""
	restSampler := fmt.Sprintf("type: adaptive_percentage, goal_percentage: %d", restPercentage)
	if s.Ceiling {
		ceiling = fmt.Sprint(", max_throughput: ", errorCeiling)
	}
	if s.Throughput {
		restSampler = fmt.Sprint("type: adaptive_throughput, goal_throughput: ", restThroughput)
	}
	return fmt.Sprintf(`
max_buffer_mib: %d
tenant_keys: [%s]
rules:
  - {name: errors, conditions: ['span.status.code == STATUS_CODE_ERROR'], sampler: {type: always_sample%s}}
  - {name: bulk, conditions: ['span.name == "bulk"'], sampler: {type: probabilistic, sampling_percentage: 50}}
  - {name: rest, sampler: {%s}}
`, s.BufferMiB, s.TenantKeys, ceiling, restSampler)
}

func TestFaults_GuaranteesHoldTogether(t *testing.T) {
	runFaultScenarios(t, 1, raceSeedCount)
}

// To repeat one scenario, add its seed to -run, with -faultseeds at least as large.
func TestFaultSimulation_GuaranteesHoldTogether(t *testing.T) {
	runFaultScenarios(t, raceSeedCount+1, *faultSeeds)
}

func runFaultScenarios(t *testing.T, firstSeed, lastSeed int) {
	for seed := firstSeed; seed <= lastSeed; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				r := &faultRun{t: t, scenario: drawScenario(seed, random), random: random, startTime: time.Now()}
				t.Logf("%+v", r.scenario)
				r.backend = &faultBackend{scenario: r.scenario, random: rand.New(rand.NewPCG(uint64(seed), 1)), startTime: r.startTime}
				r.runScenario()
				r.assertGuarantees()
			})
		})
	}
}

// faultRun is the state of one run of a scenario.
type faultRun struct {
	t *testing.T
	scenario
	random    *rand.Rand
	startTime time.Time
	backend   *faultBackend

	tracesPipeline   *fixture.Fixture
	storage          *fixture.Storage
	archiveDirectory string
	logsProcessor    processor.Logs

	sdks   []*faultSDK
	traces []*sentTrace
	jobs   []*sentTrace
	// traceCountByRule indexes each rule's sequence of randomness values.
	traceCountByRule map[string]uint64
	// tokenVersion increases each time that all tenants renew their tokens.
	tokenVersion int
	// Refusals are expected until storageFailsUntil, and because of a full buffer until backlogUntil. unexpectedRefusals
	// counts the others.
	storageFailsUntil, backlogUntil time.Duration
	unexpectedRefusals              map[string]int
	// processorStartedAt is the time of the latest start. idleTime is the total time without traces to decide, during which a
	// throughput limit goes unused.
	processorStartedAt, idleTime time.Duration
	// pauses are the intervals in which delivery is expected to lag.
	pauses []pause
}

// faultSDK buffers one service's records until the processor acknowledges them.
type faultSDK struct {
	tenant      string
	phase       int
	spans, logs []*sentRecord
	retrying    bool
}

func (r *faultRun) measureElapsed() time.Duration { return time.Since(r.startTime) }

func (r *faultRun) runScenario() {
	for n := range r.TenantCount * spansPerTrace {
		r.sdks = append(r.sdks, &faultSDK{tenant: fmt.Sprint("tenant-", n/spansPerTrace), phase: r.random.IntN(exportSteps)})
	}
	r.unexpectedRefusals = map[string]int{}
	r.traceCountByRule = map[string]uint64{}
	r.archiveDirectory = r.t.TempDir()
	r.startProcessor(nil)
	if r.InvalidSpanResponse == "retryable" {
		r.expectBacklog(2 * trafficDuration)
	}
	actionsByStep := map[int]func(){}
	for i, event := range r.Events {
		eventStep := 150 + 250*i + r.random.IntN(100)
		actionsByStep[eventStep] = func() { actionsByStep[eventStep+100] = r.injectEvent(event) }
	}
	// After the traffic ends, each SDK still sends one span per export. That supplies its credentials again, and lets the
	// processor distinguish an invalid span from an outage.
	for step := 0; r.measureElapsed() < trafficDuration+90*time.Second; step++ {
		if action := actionsByStep[step]; action != nil {
			action()
		}
		if time.Duration(step)*stepDuration < trafficDuration {
			for range tracesPerStep {
				r.beginTrace()
			}
			r.sendFaultyTenantTraffic(step)
			r.advanceJobs(step)
		}
		for _, sdk := range r.sdks {
			if sdk.retrying && step%10 == sdk.phase%10 || step%exportSteps == sdk.phase {
				r.exportRecords(sdk)
			}
		}
		require.LessOrEqual(r.t, r.tracesPipeline.ReadCount("buffer_bytes"), r.BufferMiB<<20)
		fixture.AdvanceTime(time.Duration(step+1)*stepDuration - r.measureElapsed())
	}
	r.stopProcessor()
}

func (r *faultRun) startProcessor(stored map[string][]byte) {
	config := r.formatConfig()
	if r.Archive {
		config += formatArchive(r.archiveDirectory)
	}
	if r.Storage {
		r.tracesPipeline, r.storage = fixtures.NewWithStorage(r.t, config, stored)
	} else {
		r.tracesPipeline = fixtures.New(r.t, config)
	}
	run := r.backend.currentRun()
	r.tracesPipeline.SetBackend(func(ctx context.Context, td ptrace.Traces) error { return r.backend.consumeSpans(ctx, run, td) })
	if r.Logs {
		next := fixture.Must(consumer.NewLogs(func(ctx context.Context, ld plog.Logs) error { return r.backend.consumeLogs(ctx, run, ld) }))
		f := r.tracesPipeline
		r.logsProcessor = fixture.Must(f.Factory.CreateLogs(r.t.Context(), f.Settings, f.Config, next))
		require.NoError(r.t, r.logsProcessor.Start(r.t.Context(), r.tracesPipeline.Host))
	}
	r.tracesPipeline.Start()
	r.processorStartedAt = r.measureElapsed()
}

func (r *faultRun) stopProcessor() {
	startTime := time.Now()
	r.shutDownPipelines(r.t.Context())
	assert.LessOrEqual(r.t, time.Since(startTime), 25*time.Second, "the shutdown duration")
	r.backend.endRun()
}

func (r *faultRun) shutDownPipelines(ctx context.Context) {
	require.NoError(r.t, r.tracesPipeline.Processor.Shutdown(ctx))
	if r.Logs {
		require.NoError(r.t, r.logsProcessor.Shutdown(ctx))
	}
}

// injectEvent starts an event. If end is not nil, the caller must call it 10 s later.
func (r *faultRun) injectEvent(event string) (end func()) {
	eventStart := r.measureElapsed()
	r.t.Log(eventStart, event)
	// A retry occurs within 6 s, and a recovered trace waits for decision_delay again.
	const (
		retryDelay    = 6 * time.Second
		recoveryDelay = adaptivetailsamplingprocessor.DefaultDecisionDelay
	)
	allowLag := func(lag time.Duration) { r.pauses = append(r.pauses, pause{eventStart, r.measureElapsed() + lag}) }
	restart := func(stored map[string][]byte) {
		r.idleTime += r.measureElapsed() - eventStart
		if r.processorStartedAt > 0 && eventStart-r.processorStartedAt < recoveryDelay {
			r.idleTime += eventStart - r.processorStartedAt
		}
		r.startProcessor(stored)
		allowLag(recoveryDelay)
		r.expectBacklog(2 * retryDelay)
	}
	switch event {
	case "outage", "throttle":
		r.backend.startOutage(10*time.Second, event == "throttle")
		allowLag(10*time.Second + retryDelay)
		r.expectBacklog(10*time.Second + 2*retryDelay)
	case "new tokens":
		r.tokenVersion++
		r.backend.expireTokens()
		allowLag(exportSteps*stepDuration + time.Second)
	case "crash":
		r.backend.endRun()
		stored := r.storage.Snapshot()
		r.switchToArchiveCopy()
		cancelled, cancel := context.WithCancel(r.t.Context())
		cancel()
		r.shutDownPipelines(cancelled)
		restart(stored)
	case "restart":
		r.stopProcessor()
		restart(r.storage.Snapshot())
	case "full disk":
		r.storageFailsUntil = math.MaxInt64
		r.idleTime += 11 * time.Second
		r.storage.SetFull(true)
		return func() {
			r.storage.SetFull(false)
			r.storageFailsUntil = r.measureElapsed() + time.Second
		}
	case "hung disk":
		r.storageFailsUntil = math.MaxInt64
		r.idleTime += 11 * time.Second
		unblock := r.storage.BlockOperations()
		allowLag(2 * time.Second)
		return func() {
			unblock()
			r.storageFailsUntil = r.measureElapsed() + time.Second
		}
	}
	return nil
}

// expectBacklog records that the healthy tenants' deliveries may be delayed for duration. They then share the quota of
// faultyTenant, which is too small for them in an 8 MiB buffer.
func (r *faultRun) expectBacklog(duration time.Duration) {
	if r.BufferMiB == 8 && r.TenantFault != "none" && r.TenantFault != "unbounded trace" {
		r.backlogUntil = max(r.backlogUntil, r.measureElapsed()+duration)
		r.idleTime += min(duration, 10*time.Second)
	}
}

// newTrace takes the randomness from a low-discrepancy (golden ratio) sequence per rule, so that the kept volume is close
// to its expected value.
func (r *faultRun) newTrace(tenant, rule string) *sentTrace {
	trace := &sentTrace{tenant: tenant, rule: rule, startedAt: r.measureElapsed()}
	r.traces = append(r.traces, trace)
	r.traceCountByRule[rule]++
	binary.BigEndian.PutUint64(trace.id[:], uint64(len(r.traces)))
	binary.BigEndian.PutUint64(trace.id[8:], r.traceCountByRule[rule]*0x9e3779b97f4a7c15>>8)
	return trace
}

// beginTrace starts a trace with one span in each of a tenant's SDKs.
func (r *faultRun) beginTrace() {
	rule := "rest"
	sdks := r.sdks[r.random.IntN(r.TenantCount)*spansPerTrace:][:spansPerTrace]
	if r.random.IntN(r.ErrorInterval) == 0 {
		rule = "errors"
	}
	trace := r.newTrace(sdks[0].tenant, rule)
	failedIndex := r.random.IntN(spansPerTrace)
	for i, sdk := range sdks {
		sdk.spans = append(sdk.spans, r.backend.registerRecord(&sentRecord{
			trace: trace, size: 200, isRoot: i == 0, failed: rule == "errors" && i == failedIndex,
			invalid: r.InvalidSpanResponse != "accepted" && r.random.IntN(400) == 0,
		}))
		if r.Logs && i == failedIndex {
			sdk.logs = append(sdk.logs, r.backend.registerRecord(&sentRecord{trace: trace, isLog: true, size: 100}))
		}
	}
}

// sendFaultyTenantTraffic sends the records of faultyTenant for one step. Refused requests are not retried.
func (r *faultRun) sendFaultyTenantTraffic(step int) {
	var records []*sentRecord
	token := r.tokenVersion
	switch r.TenantFault {
	case "tokens":
		token = step / 4
		fallthrough
	case "rejected", "slow":
		records = append(records, &sentRecord{trace: r.newTrace(faultyTenant, "bulk"), isRoot: true, size: 20_000})
	case "logs":
		for range 3 {
			records = append(records, &sentRecord{trace: &sentTrace{tenant: faultyTenant, id: fixture.LowID(0xff)}, isLog: true, size: 20_000})
		}
	case "unbounded trace":
		for i := 0; i < 80 && step >= 300 && step < 450; i++ {
			records = append(records,
				&sentRecord{trace: &sentTrace{tenant: faultyTenant, id: unboundedTraceID}, isRoot: step == 300, failed: true})
		}
	}
	for _, record := range records {
		r.backend.registerRecord(record)
	}
	ctx, cancel := context.WithTimeout(newTenantContext(faultyTenant, token), stepDuration/2)
	defer cancel()
	_ = r.sendRecords(ctx, records)
}

func newTenantContext(tenant string, token int) context.Context {
	info := client.FromContext(fixture.NewClientContext("tenant", tenant, "authorization", fmt.Sprint("secret-", tenant, "-", token)))
	info.Auth = fixture.AuthSubject(tenant)
	return client.NewContext(context.Background(), info)
}

func (r *faultRun) exportRecords(sdk *faultSDK) {
	if len(sdk.spans) == 0 && r.measureElapsed() > trafficDuration {
		trace := &sentTrace{tenant: sdk.tenant, id: newSenderTraceID(0xfe, int(r.measureElapsed()/time.Second))}
		sdk.spans = append(sdk.spans, r.backend.registerRecord(&sentRecord{trace: trace, isRoot: true}))
	}
	sdk.retrying = false
	for _, records := range []*[]*sentRecord{&sdk.spans, &sdk.logs} {
		for _, record := range *records {
			record.trace.mayBeEvicted = record.trace.mayBeEvicted || r.measureElapsed() <= r.backlogUntil
		}
		err := r.sendRecords(newTenantContext(sdk.tenant, r.tokenVersion), *records)
		if err == nil {
			*records = nil
			continue
		}
		require.False(r.t, consumererror.IsPermanent(err))
		sdk.retrying = true
		if r.measureElapsed() > max(r.storageFailsUntil, r.backlogUntil) {
			r.unexpectedRefusals[fmt.Sprint(r.measureElapsed().Truncate(5*time.Second), ": ", err)]++
		}
	}
}

// sendRecords sends spans or log records in one request.
func (r *faultRun) sendRecords(ctx context.Context, records []*sentRecord) (err error) {
	switch {
	case len(records) == 0:
	case records[0].isLog && r.Encoded:
		err = sendEncoded(ctx, r.logsProcessor, pipeline.SignalLogs, fixture.Must(new(plog.ProtoMarshaler).MarshalLogs(buildLogs(records))))
	case records[0].isLog:
		err = r.logsProcessor.ConsumeLogs(ctx, buildLogs(records))
	case r.Encoded:
		err = sendEncoded(ctx, r.tracesPipeline.Processor, pipeline.SignalTraces,
			fixture.Must(new(ptrace.ProtoMarshaler).MarshalTraces(buildTraces(records))))
	default:
		err = r.tracesPipeline.Processor.ConsumeTraces(ctx, buildTraces(records))
	}
	if err == nil {
		for _, record := range records {
			record.acknowledged = true
			record.arrivedAt = r.measureElapsed()
		}
	}
	return err
}
