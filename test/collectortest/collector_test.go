package collectortest

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/testdata"
	"google.golang.org/grpc/codes"
)

// passThroughConfig disables the queue and retries, so a sender receives the sink's response.
const passThroughConfig = `
exporters:
  otlp_grpc:
    endpoint: ${env:SINK}
    tls: {insecure: true}
    sending_queue: {enabled: false}
    retry_on_failure: {enabled: false}
service:
  pipelines:
    traces: {receivers: [otlp], exporters: [otlp_grpc]}
    logs: {receivers: [otlp], exporters: [otlp_grpc]}
`

func TestSender_ReachesSinkThroughCollector(t *testing.T) {
	sink := startSink(t)
	c := Run(t, Options{Config: passThroughConfig, Env: []string{"SINK=" + sink.Endpoint}})
	for name, sender := range map[string]*Sender{"grpc": newTestGRPCSender(t, c.GRPCEndpoint), "http": NewHTTPSender(c.HTTPEndpoint)} {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, sender.SendTraces(t.Context(), testdata.GenerateTraces(3), nil))
			require.NoError(t, sender.SendLogs(t.Context(), testdata.GenerateLogs(2), nil))
			sink.Fail(codes.Unavailable)
			assert.True(t, IsRetryable(sender.SendLogs(t.Context(), testdata.GenerateLogs(1), nil)))
			sink.Fail(codes.InvalidArgument)
			err := sender.SendLogs(t.Context(), testdata.GenerateLogs(1), nil)
			require.ErrorContains(t, err, "injected failure")
			assert.False(t, IsRetryable(err))
			sink.Recover()

			accepted := sink.TakeRequests()
			traces, err := accepted.DecodeTraces()
			require.NoError(t, err)
			assert.Equal(t, 3, traces.SpanCount())
			logs, err := accepted.DecodeLogs()
			require.NoError(t, err)
			assert.Equal(t, 2, logs.LogRecordCount())

			metrics, err := c.ScrapeMetrics(t.Context())
			require.NoError(t, err)
			assert.InDelta(t, 3, metrics.Sum("otelcol_receiver_accepted_spans", "transport", name), 0)
			assert.InDelta(t, 3, metrics.SumBy("otelcol_receiver_accepted_spans", "transport")[name], 0)
		})
	}
}

func TestCollector_KeepsEndpointsAcrossReloadAndRestart(t *testing.T) {
	c := Run(t, Options{Config: passThroughConfig, Env: []string{"SINK=" + startSink(t).Endpoint}})
	for _, restart := range []func() error{c.Reload, c.Restart} {
		require.NoError(t, restart())
		require.NoError(t, NewHTTPSender(c.HTTPEndpoint).SendTraces(t.Context(), testdata.GenerateTraces(1), nil))
	}
	if runtime.GOOS == "linux" {
		usage, err := ReadUsage(c.Process)
		require.NoError(t, err)
		assert.Positive(t, usage.PeakRSS)
	}
	require.NoError(t, c.Stop())
}

func TestStart_ReturnsAfterSignalHandlersAreInstalled(t *testing.T) {
	c := Run(t, Options{Config: passThroughConfig, Env: []string{"SINK=" + startSink(t).Endpoint}})
	require.NoError(t, c.Reload())
	require.NoError(t, c.Restart())
	require.NoError(t, c.Stop())
}

func TestStart_IncludesLogInError(t *testing.T) {
	_, err := Start(Options{Binary: RequireBinary(t), Config: "exporters: {no_such_exporter: {}}"})
	require.ErrorContains(t, err, "no_such_exporter")
}
