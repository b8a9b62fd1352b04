package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/servertest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

const memberConfig = `
processors:
  adaptive_tail_sampling:
    decision_delay: 1s
    fleet: {endpoints: [%q], tls: {insecure: true}, timeout: 10s}
    rules:
      - {name: errors, conditions: ['span.status.code == STATUS_CODE_ERROR'], sampler: {type: always_sample}}
      - name: rest
        sampler:
          type: adaptive_throughput
          goal_throughput: %d
          throughput_unit: traces
          fingerprint_attributes: ['root.span.attributes["http.route"]']
exporters:
  otlp_grpc: {endpoint: %q, tls: {insecure: true}}
service:
  pipelines:
    traces: {receivers: [otlp], processors: [adaptive_tail_sampling], exporters: [otlp_grpc]}
`

// This test measures throughput in real time, so only its own two subtests run concurrently.
func TestFleet_KeepsTracesCompleteAndSharesOneGoalBehindRoundRobin(t *testing.T) {
	for name, useReceiver := range map[string]bool{"processor": usesSamplingReceiver(t), "receiver": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkFleetBehindRoundRobin(t, useReceiver)
		})
	}
}

func checkFleetBehindRoundRobin(t *testing.T, useReceiver bool) {
	const (
		tracesPerSecond                  = 1000
		goal                             = 300
		warmupIterations, iterationCount = 4, 12
	)
	binary := collectortest.RequireBinary(t)
	server := servertest.NewServer(t).Start()
	sink, err := collectortest.StartSink()
	require.NoError(t, err)
	defer sink.Close()
	var members []*collectortest.Collector
	var senders []traffic.SendFunc
	for range 3 {
		config := fmt.Sprintf(memberConfig, server.Endpoint, goal, sink.Endpoint)
		c := collectortest.Run(t, collectortest.Options{Binary: binary, UseSamplingReceiver: useReceiver, Config: config})
		sender := collectortest.NewHTTPSender(c.HTTPEndpoint)
		defer sender.Close()
		members = append(members, c)
		senders = append(senders, sender.Send)
	}

	// One iteration lasts one second.
	traces := traffic.Generate(traffic.Shape{Seed: 1, TraceSpans: 4}, 4*tracesPerSecond)
	recording := traffic.NewRecording(traces, traffic.Batching{RequestSpans: 50})
	options := traffic.PlayOptions{SpansPerSecond: float64(recording.SpanCount), Iterations: warmupIterations}
	require.NoError(t, recording.Play(t.Context(), options, senders...))
	options.FirstIteration = warmupIterations
	options.Iterations = iterationCount - warmupIterations
	startTime := time.Now()
	require.NoError(t, recording.Play(t.Context(), options, senders...))
	// The goal is per second of real time, and on a busy machine an iteration takes longer than a second.
	measuredSeconds := time.Since(startTime).Seconds()
	for _, c := range members {
		require.EventuallyWithT(t, func(collect *assert.CollectT) {
			metrics, err := c.ScrapeMetrics(t.Context())
			require.NoError(collect, err)
			assert.Zero(collect, sumProcessorCount(collect, metrics, "spans_pending"))
			assert.Greater(collect, sumProcessorCount(collect, metrics, "spans_received"), iterationCount*recording.SpanCount/10)
		}, 20*time.Second, 100*time.Millisecond)
	}
	for _, c := range members {
		require.NoError(t, c.Stop())
	}

	out, err := sink.Requests().DecodeTraces()
	require.NoError(t, err)
	states := map[pcommon.TraceID][]string{}
	for span := range traffic.Spans(out) {
		states[span.TraceID()] = append(states[span.TraceID()], span.TraceState().AsRaw())
	}
	kept := 0
	for iteration := range iterationCount {
		for i, trace := range recording.Traces {
			actual := states[recording.TraceID(i, iteration)]
			if len(actual) == 0 && !trace.HasError() {
				continue
			}
			require.Len(t, actual, trace.SpanCount, "iteration %d, trace %d", iteration, i)
			for _, state := range actual {
				require.Equal(t, actual[0], state)
			}
			if !trace.HasError() && iteration >= warmupIterations {
				kept++
			}
		}
	}
	// The kept count is random, with a standard deviation below 2% of the goal.
	assert.InEpsilon(t, goal, float64(kept)/measuredSeconds, 0.1)
	t.Logf("kept %.1f traces per second for a goal of %d, in %.1f s", float64(kept)/measuredSeconds, goal, measuredSeconds)
}
