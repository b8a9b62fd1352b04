package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/servertest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

// maxRandomness is a tracestate with the highest randomness, which passes every sampling threshold.
const maxRandomness = "ot=rv:ffffffffffffff"

func TestExamples_LoseNoDataInOutageAndRestart(t *testing.T) {
	t.Parallel()
	collectortest.RequireBinary(t)
	configs := readExampleConfigs(t)
	require.Contains(t, configs, "kubernetes/manifests/fleet.yaml")
	// The subtests mostly sleep through the default waits. Use goroutines instead of t.Parallel, so that they all run
	// concurrently and count as one test against the -parallel limit.
	var wg sync.WaitGroup
	for path, config := range configs {
		wg.Go(func() {
			t.Run(path, func(t *testing.T) {
				if path == "quickstart.yaml" {
					checkLogsAllSpansAtShutdown(t, config)
				} else {
					checkOutageAndRestart(t, config)
				}
			})
		})
	}
	wg.Wait()
}

// startOnLoopback runs an example configuration with only its addresses overridden.
func startOnLoopback(t *testing.T, config string) *fixture {
	f := newFixture(t)
	documents := []string{config}
	rules, err := filepath.Abs(filepath.Join(repositoryDir, "examples", "rules", "live.yaml"))
	require.NoError(t, err)
	f.env = append(f.env, "RULES_FILE="+rules, "SAMPLERS=127.0.0.1")
	if strings.Contains(config, " load_balancing:") {
		documents = append(documents, fmt.Sprintf(`exporters: {load_balancing: {resolver: {dns: {port: %q}}}}`, servertest.Port(f.sink.Endpoint)))
	} else {
		documents = append(documents, `exporters: {otlp_grpc: {tls: {insecure: true}}}`)
	}
	if strings.Contains(config, " fleet:") {
		documents = append(documents, buildOverlay(fmt.Sprintf(`fleet: {endpoints: [%q]}`, servertest.NewServer(t).Start().Endpoint)))
	}
	if strings.Contains(config, " health_check:") {
		documents = append(documents, `extensions: {health_check: {endpoint: "127.0.0.1:0"}}`)
	}
	if strings.Contains(config, "\n  prometheus:") {
		documents = append(documents, `exporters: {prometheus: {endpoint: "127.0.0.1:0"}}`)
	}
	if strings.Contains(config, " debug:") {
		documents = append(documents, buildOverlay(`debug: {endpoint: "127.0.0.1:0"}`))
	}
	return f.start(documents...)
}

// addAlwaysKeptTraces adds traces that every example keeps: error traces, successful traces that wait for
// decision_delay, and traces without a root span. The returned function adds the missing root spans.
func (b *spanBuilder) addAlwaysKeptTraces() (addRoots func()) {
	var adders []func()
	for range 10 {
		markError(b.addRoot("failed")).TraceState().FromRaw(maxRandomness)
		b.addRoot("successful").TraceState().FromRaw(maxRandomness)
		id := b.generateTraceID()
		b.addChild(id, "child").TraceState().FromRaw(maxRandomness)
		adders = append(adders, func() { markError(b.addRootWithID(id, "delayed root")).TraceState().FromRaw(maxRandomness) })
	}
	return func() {
		for _, add := range adders {
			add()
		}
	}
}

func checkOutageAndRestart(t *testing.T, config string) {
	f := startOnLoopback(t, config)
	builder := newSpanBuilder(1)
	var rejections atomic.Int64
	f.sink.FailIf(func(request collectortest.Request) error {
		if request.Signal == collectortest.SignalTraces {
			rejections.Add(1)
		}
		return errUnavailable
	})
	spans := spanCounts{}
	records := spanCounts{}
	sendBatch := func() {
		batch := builder.takeBatch()
		spans.add(batch)
		f.sendWith(f.grpc, batch, newTenantHeader("a"))
		if !strings.Contains(config, " logs:") {
			return
		}
		logs, list := newLogs()
		for span := range traffic.Spans(batch) {
			record := list.AppendEmpty()
			record.SetTraceID(span.TraceID())
			record.SetSpanID(span.SpanID())
		}
		records.add(batch)
		require.NoError(t, f.grpc.SendLogs(t.Context(), logs, newTenantHeader("a")))
	}

	addFirstRoots := builder.addAlwaysKeptTraces()
	sendBatch()
	f.waitUntil("the backend to reject an export", func() bool { return rejections.Load() > 0 })
	addLastRoots := builder.addAlwaysKeptTraces()
	sendBatch()
	require.NoError(t, f.Stop())
	require.Empty(t, f.sink.Requests())

	require.NoError(t, f.Restart())
	f.sink.Recover()
	addFirstRoots()
	addLastRoots()
	sendBatch()
	countDeliveredRecords := func() spanCounts {
		logs, err := f.sink.Requests().DecodeLogs()
		require.NoError(t, err)
		delivered := spanCounts{}
		for _, record := range listLogRecords(logs) {
			delivered[record.SpanID()]++
		}
		return delivered
	}
	f.pollUntil("delivery of all spans and log records", func() bool {
		return len(spanCounts{}.add(f.decodeDelivered())) >= len(spans) && len(countDeliveredRecords()) >= len(records)
	})
	assert.Equal(t, spans, spanCounts{}.add(f.stopAndCollect()))
	assert.Equal(t, records, countDeliveredRecords())
	if strings.Contains(config, " headers_setter:") {
		for _, request := range f.sink.Requests() {
			assert.Equal(t, newTenantHeader("a")["Authorization"], request.Header["authorization"])
		}
	}
}

// In this recipe a full exporter queue blocks the processor. Shutdown must unblock it without losing spans.
func TestSpanMetricsConnector_LosesNoSpansAtShutdownWithFullQueue(t *testing.T) {
	t.Parallel()
	f := startFixture(t, append(readSpanMetricsRecipe(t), keepAllRules, shortDelays)...)
	f.sink.Fail(codes.Unavailable)
	sent := f.fillExporterQueue()
	require.Positive(t, f.readMetric("spans_undelivered"), "the exporter's queue must be full")
	require.NoError(t, f.Stop())

	f.sink.Recover()
	require.NoError(t, f.Restart())
	f.pollUntil("delivery of all spans", func() bool { return f.decodeDelivered().SpanCount() >= len(sent) })
	assert.Equal(t, sent, spanCounts{}.add(f.stopAndCollect()))
}

// checkLogsAllSpansAtShutdown checks an example whose only exporter writes to the Collector's log.
func checkLogsAllSpansAtShutdown(t *testing.T, config string) {
	f := startFixture(t, config)
	builder := newSpanBuilder(1)
	builder.addAlwaysKeptTraces()
	batch := builder.takeBatch()
	f.send(batch)
	require.NoError(t, f.Stop())
	for span := range traffic.Spans(batch) {
		assert.Equal(t, 1, strings.Count(f.Log(), span.SpanID().String()), span.Name())
	}
}
