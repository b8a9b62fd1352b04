package e2e

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

var forceSamplingReceiver = flag.Bool("receiver", false, "run every test with otlp_sampling instead of otlp and the processor")

// usesSamplingReceiver reports whether the test's Collectors use otlp_sampling instead of otlp and the processor.
// The -receiver flag or the prefix of the test's name selects it.
func usesSamplingReceiver(tb testing.TB) bool {
	return *forceSamplingReceiver || strings.HasPrefix(tb.Name(), "TestReceiver") || strings.HasPrefix(tb.Name(), "BenchmarkReceiver")
}

func skipIfSamplingReceiver(tb testing.TB) {
	if usesSamplingReceiver(tb) {
		tb.Skip("the test depends on the processor's position in its pipelines")
	}
}

// The receiver and the processor share one engine, so by default only the tests of the code around it run for both.
func TestReceiver_PassesProcessorTests(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T){
		"faults":       TestFaultInjection_LosesNoAcknowledgedData,
		"crash":        TestStorage_RecoversEveryTraceStateAfterCrash,
		"backlog":      TestAdmission_RefusesRetryablyWhenBacklogIsFull,
		"tenants":      TestTenants_ExportSpansWithOriginalHeaders,
		"live rules":   TestRulesFile_ReloadsOnConfigMapUpdate,
		"dry run":      TestDryRun_DropsNoSpans,
		"logs":         TestLogs_FollowTraceDecisions,
		"span metrics": TestSpanMetrics_AreExactInPrometheusAndExemplarsReferToDeliveredSpans,
		"recordings":   TestSampling_ExportsRecordedTracesCompleteAndUnchanged,
		"archive":      TestArchive_CompletesALateErrorAfterAKill,
	} {
		t.Run(name, test)
	}
}

var keepDeclinedRules = buildOverlay(`rules: [{name: declined, sampler: {type: always_sample}, conditions: [
  'span.status.code == STATUS_CODE_ERROR and span.attributes["amount"] == 12 and scope.name == "shop"']}]`)

func TestReceiver_AcceptsSpansFromGoSDK(t *testing.T) {
	t.Parallel()
	f := startFixture(t, baseConfig, sinkOverlay, keepDeclinedRules)
	overGRPC := []otlptracegrpc.Option{otlptracegrpc.WithEndpoint(f.GRPCEndpoint), otlptracegrpc.WithInsecure()}
	overHTTP := []otlptracehttp.Option{otlptracehttp.WithEndpoint(f.HTTPEndpoint), otlptracehttp.WithInsecure()}
	var expected, actual []string
	for name, client := range map[string]otlptrace.Client{
		"grpc":      otlptracegrpc.NewClient(overGRPC...),
		"grpc gzip": otlptracegrpc.NewClient(append(overGRPC, otlptracegrpc.WithCompressor("gzip"))...),
		"http":      otlptracehttp.NewClient(overHTTP...),
		"http gzip": otlptracehttp.NewClient(append(overHTTP, otlptracehttp.WithCompression(otlptracehttp.GzipCompression))...),
	} {
		exporter, err := otlptrace.New(t.Context(), client)
		require.NoError(t, err)
		provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter))
		tracer := provider.Tracer("shop")
		for amount := range 100 {
			ctx, root := tracer.Start(t.Context(), fmt.Sprint(name, " checkout ", amount))
			_, child := tracer.Start(ctx, fmt.Sprint(name, " pay ", amount), trace.WithAttributes(attribute.Int("amount", amount)))
			child.RecordError(errUnavailable)
			child.SetStatus(codes.Error, "declined")
			child.End()
			root.End()
		}
		require.NoError(t, provider.Shutdown(t.Context()))
		expected = append(expected, name+" checkout 12", name+" pay 12")
	}
	for span := range traffic.Spans(f.stopAndCollect()) {
		actual = append(actual, span.Name())
	}
	assert.ElementsMatch(t, expected, actual)
}

func TestReceiver_AcceptsCollectorExports(t *testing.T) {
	t.Parallel()
	f := startFixture(t, baseConfig, sinkOverlay, keepAllRules)
	agent := collectortest.Run(t, collectortest.Options{Config: fmt.Sprintf(`
exporters:
  otlp_grpc: {endpoint: %[1]q, tls: {insecure: true}}
  otlp_grpc/zstd: {endpoint: %[1]q, tls: {insecure: true}, compression: zstd}
  otlp_http: {endpoint: "http://%[2]s"}
  otlp_http/json: {endpoint: "http://%[2]s", encoding: json, compression: snappy}
service:
  pipelines:
    traces: {receivers: [otlp], exporters: [otlp_grpc, otlp_grpc/zstd, otlp_http, otlp_http/json]}`, f.GRPCEndpoint, f.HTTPEndpoint)})
	const (
		exporters = 4
		spans     = 500
	)
	batch := newSpanBuilder(1).buildRootBatch("exported", spans, 1000)
	expected := spanCounts{}
	for range exporters {
		expected.add(batch)
	}
	sender := collectortest.NewHTTPSender(agent.HTTPEndpoint)
	defer sender.Close()
	f.sendWith(sender, batch, nil)
	f.waitForMetric(exporters*spans, "spans_received")
	assert.Equal(t, expected, spanCounts{}.add(f.stopAndCollect()))
}
