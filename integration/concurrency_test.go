package integration

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

// Each request has several blocks, and each trace has a span from every sender. A block that was read after it was
// freed would have the payload of another trace.
func TestProcessor_ConcurrentLargeRequestsUnderEvictionAreExportedIntactAndOnce(t *testing.T) {
	const (
		senderCount       = 8
		requestsPerSender = 8
		spansPerRequest   = 150
		traceCount        = requestsPerSender * spansPerRequest
		rules             = "rules: [{name: half, conditions: ['span.attributes[\"sender\"] != nil'], " +
			"sampler: {type: probabilistic, sampling_percentage: 50}}]"
	)
	newSpan := func(traceIndex, sender int) fixture.Span {
		return fixture.Span{
			TraceID:    fixture.RandomID(traceIndex),
			SpanID:     byte(sender),
			Root:       sender == 0,
			Attributes: map[string]string{"sender": fmt.Sprint(sender)},
			Modify:     fixture.WithPayload(600),
		}
	}
	type spanKey struct {
		traceID pcommon.TraceID
		spanID  pcommon.SpanID
	}
	indexPayloads := func(spans []ptrace.Span) map[spanKey]string {
		payloads := map[spanKey]string{}
		for _, span := range spans {
			payload, _ := span.Attributes().Get("noise")
			payloads[spanKey{span.TraceID(), span.SpanID()}] = string(payload.Bytes().AsRaw())
		}
		return payloads
	}
	var keptSpans []fixture.Span
	for traceIndex := range traceCount {
		const firstRandomByteIndex = 9
		for sender := range senderCount {
			if fixture.RandomID(traceIndex)[firstRandomByteIndex] >= 0x80 {
				keptSpans = append(keptSpans, newSpan(traceIndex, sender))
			}
		}
	}
	expectedPayloads := indexPayloads(fixture.ListSpans(fixture.NewTraces(keptSpans...)))

	for _, limit := range []string{"max_buffer_mib: 1", "num_traces: 200"} {
		t.Run(strings.Split(limit, ":")[0], func(t *testing.T) {
			f, _ := fixtures.NewWithStorage(t, limit+"\ndrain_on_shutdown: true\n"+rules, nil)
			f.Start()
			var senders sync.WaitGroup
			for sender := range senderCount {
				senders.Go(func() {
					for requestIndex := range requestsPerSender {
						spans := make([]fixture.Span, spansPerRequest)
						for i := range spans {
							spans[i] = newSpan(requestIndex*spansPerRequest+i, sender)
						}
						td := fixture.NewTraces(spans...)
						for f.Processor.ConsumeTraces(t.Context(), td) != nil { //nolint:revive // A refusal is retried, as by a client.
						}
					}
				})
			}
			senders.Wait()
			f.Shutdown()
			exported := f.ExportedSpans()
			require.Len(t, exported, len(keptSpans))
			assert.True(t, assert.ObjectsAreEqual(expectedPayloads, indexPayloads(exported)), "the exported payloads differ from those sent")
			assert.Positive(t, f.ReadCount("traces_evicted"))
		})
	}
}
