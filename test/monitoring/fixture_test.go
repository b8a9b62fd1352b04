package monitoring

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/servertest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

const collectorConfig = `
processors:
  adaptive_tail_sampling:
    trace_timeout: 500ms
    decision_delay: 100ms
    rules_file: rules.yaml
    fleet: {endpoints: [%q], tls: {insecure: true}}
exporters:
  otlp_grpc: {endpoint: %q, tls: {insecure: true}, sending_queue: {enabled: false}, retry_on_failure: {enabled: false}}
service:
  pipelines:
    traces: {receivers: [otlp], processors: [adaptive_tail_sampling], exporters: [otlp_grpc]}
    logs: {receivers: [otlp], processors: [adaptive_tail_sampling], exporters: [otlp_grpc]}
`

func readExample(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../../examples", name))
	require.NoError(t, err)
	return string(data)
}

// writeShortenedAlerts writes the shipped alerts with "for" durations of 1 s, and returns the file's path.
func writeShortenedAlerts(t *testing.T) string {
	t.Helper()
	alerts := regexp.MustCompile(`for: \d+m`).ReplaceAllString(readExample(t, "monitoring/alerts.yaml"), "for: 1s")
	path := filepath.Join(t.TempDir(), "alerts.yaml")
	require.NoError(t, os.WriteFile(path, []byte(alerts), 0o600))
	return path
}

// startProductionWithoutBackend runs production.yaml with nothing listening at OTLP_BACKEND, and sends it one kept span.
func startProductionWithoutBackend(t *testing.T) *collectortest.Collector {
	t.Helper()
	endpoints, err := servertest.ReserveEndpoints(1)
	require.NoError(t, err)
	collector := collectortest.Run(t, collectortest.Options{
		Config: readExample(t, "production.yaml"),
		Env:    []string{"OTLP_BACKEND=" + endpoints[0], "STORAGE_DIR=" + t.TempDir()},
	})
	traces := ptrace.NewTraces()
	span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID(pcommon.TraceID{1})
	span.Status().SetCode(ptrace.StatusCodeError)
	sender := collectortest.NewHTTPSender(collector.HTTPEndpoint)
	defer sender.Close()
	require.NoError(t, sender.SendTraces(t.Context(), traces, nil))
	return collector
}

func runQuery(t require.TestingT, prometheus *collectortest.Prometheus, expr string) model.Vector {
	series, err := prometheus.Query(expr)
	require.NoError(t, err)
	return series
}

// samplerFixture is a Collector with its own sink and fleet store.
type samplerFixture struct {
	*collectortest.Collector
	sink  *collectortest.Sink
	store *servertest.Store
}

func startSampler(t *testing.T, rules, setting string, overlays ...string) samplerFixture {
	t.Helper()
	binary := collectortest.RequireBinary(t)
	dir := t.TempDir()
	store, err := servertest.StartStore()
	if errors.Is(err, servertest.ErrNoStore) {
		t.Skip(err)
	}
	require.NoError(t, err)
	t.Cleanup(store.Kill)
	sink, err := collectortest.StartSink()
	require.NoError(t, err)
	t.Cleanup(sink.Close)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), []byte(rules), 0o600))
	return samplerFixture{collectortest.Run(t, collectortest.Options{
		Binary: binary, Dir: dir, Config: fmt.Sprintf(collectorConfig, store.Endpoint, sink.Endpoint),
		Overlays: append(overlays, "processors: {adaptive_tail_sampling: {"+setting+"}}"),
	}), sink, store}
}

// sendLateSpans sends a root span every 500 ms, and a span named "late" for the same trace 4 s later.
func (s samplerFixture) sendLateSpans(ctx context.Context, t *testing.T) {
	const delaySteps = 8
	sender := collectortest.NewHTTPSender(s.HTTPEndpoint)
	var sending sync.WaitGroup
	sending.Go(func() {
		defer sender.Close()
		for n := delaySteps + 1; ctx.Err() == nil; n++ {
			td := ptrace.NewTraces()
			spans := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
			spans.AppendEmpty().SetTraceID(pcommon.TraceID{byte(n), byte(n >> 8)})
			late := spans.AppendEmpty()
			late.SetTraceID(pcommon.TraceID{byte(n - delaySteps), byte((n - delaySteps) >> 8)})
			late.SetName("late")
			body, _ := new(ptrace.ProtoMarshaler).MarshalTraces(td)
			_ = sender.Send(ctx, collectortest.Request{Signal: collectortest.SignalTraces, Body: body}) // The test tolerates failed requests.
			time.Sleep(2 * pollInterval)
		}
	})
	t.Cleanup(sending.Wait)
}

// sendTraffic sends generated traffic until ctx is canceled.
func (s samplerFixture) sendTraffic(ctx context.Context, t *testing.T, shape traffic.Shape) {
	batching := traffic.Batching{RequestSpans: 100, LateFraction: 0.01, LogFraction: 0.05}
	recording := traffic.NewRecording(traffic.Generate(shape, 2000), batching)
	sender := collectortest.NewHTTPSender(s.HTTPEndpoint)
	var playing sync.WaitGroup
	playing.Go(func() {
		defer sender.Close()
		options := traffic.PlayOptions{SpansPerSecond: 1000, LateSpanDelay: time.Second}
		_ = recording.Play(ctx, options, func(ctx context.Context, r collectortest.Request) error {
			_ = sender.Send(ctx, r) // Some Collectors are expected to refuse requests.
			return nil
		})
	})
	t.Cleanup(playing.Wait)
}
