package dispatch

import (
	"context"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pipeline"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/journal"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant/quota"
)

func measureLiveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestDispatcher_HoldsLargeBacklogOutsideHeapUntilDelivered(t *testing.T) {
	const (
		spanBytes  = 256 << 10
		batchCount = 3 * maxHeapBacklogBytes / spanBytes
	)
	expected := make([]byte, spanBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(expected)
	td := ptrace.NewTraces()
	span := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.Attributes().PutEmptyBytes("payload").FromRaw(expected)
	payload, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
	require.NoError(t, err)

	var sink consumertest.TracesSink
	quotas := quota.NewTable(1<<30, func(uint8, tenant.ID) tenant.Health { return tenant.Healthy })
	d := New(Settings{
		Outputs:  []Output{{Signal: pipeline.SignalTraces, Exporter: delivery.NewTracesExporter(&sink)}},
		Delivery: delivery.Settings{MaxConcurrentRequests: 4, MaxBytesInFlight: 4 << 20},
		Blocks:   new(block.Store),
		Quotas:   quotas,
		Journal:  journal.None{},
		Observer: observe.Nop{},
	})
	origin := block.Origin{Tenant: tenant.Policy{}.FromContext(context.Background())}
	heapBefore := measureLiveHeap()
	batches := make([]*block.ExportBatch, batchCount)
	for i := range batches {
		batches[i] = block.NewExportBatch(origin, wire.Pack(payload), 1)
		d.EnqueueRecovered(batches[i])
	}
	assert.Less(t, measureLiveHeap()-heapBefore, int64(maxHeapBacklogBytes*3/2))
	assert.Greater(t, quotas.Usage().Undelivered, int64(batchCount*spanBytes))

	d.Start(block.TracesStream)
	d.Stop(t.Context(), block.TracesStream)
	require.Equal(t, batchCount, sink.SpanCount())
	for _, delivered := range sink.AllTraces() {
		for _, resource := range delivered.ResourceSpans().All() {
			require.Equal(t, td.ResourceSpans().At(0), resource)
		}
	}
	assert.Zero(t, quotas.Usage().Undelivered)
	for _, batch := range batches {
		require.Zero(t, batch.StoredSize(), "a delivered batch must be freed")
	}
}
