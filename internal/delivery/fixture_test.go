package delivery

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

const tick = 100 * time.Millisecond

var (
	errUnavailable     = status.Error(codes.Unavailable, "down")
	errInvalidArgument = newPermanentError(codes.InvalidArgument, "no")
)

func newPermanentError(code codes.Code, text string) error {
	return consumererror.NewPermanent(status.Error(code, text))
}

// exportCall is one call to the backend.
type exportCall struct {
	ctx    context.Context
	traces ptrace.Traces
	spans  []ptrace.Span
	size   int
}

func (c exportCall) getHeader(name string) string {
	return strings.Join(client.FromContext(c.ctx).Metadata.Get(name), ",")
}

func (c exportCall) containsSpan(name string) bool {
	return slices.ContainsFunc(c.spans, func(s ptrace.Span) bool { return s.Name() == name })
}

// respondAfter returns err after latency, unless the call is cancelled first.
func (c exportCall) respondAfter(latency time.Duration, err error) error {
	select {
	case <-time.After(latency):
		return err
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
}

// fixture is a queue between a source of numbered spans and a backend. It is also the
// queue's reporter, and checks that storage would hold each undelivered span once.
type fixture struct {
	*Queue
	t        *testing.T
	settings Settings

	mu                            sync.Mutex // guards all below
	backend                       func(exportCall) error
	sendTimes                     []time.Time
	acceptedCounts                map[int]int
	maxLagByName                  map[string]time.Duration
	calls, inFlight, peakInFlight int
	bytesInFlight, peakBytes      int
	delivered                     int
	lost                          map[observe.Loss]int
	stored                        map[*block.ExportBatch]bool
}

func runFixture(t *testing.T, backend func(exportCall) error, test func(*fixture), options ...func(*Settings)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{
			t:              t,
			backend:        backend,
			acceptedCounts: map[int]int{},
			maxLagByName:   map[string]time.Duration{},
			lost:           map[observe.Loss]int{},
			stored:         map[*block.ExportBatch]bool{},
			settings: Settings{
				Retry: configretry.BackOffConfig{
					Enabled: true, InitialInterval: time.Second, MaxInterval: 5 * time.Second, Multiplier: 1.5, RandomizationFactor: 0.2,
				},
				MaxConcurrentRequests: 128,
				MaxBytesInFlight:      256 << 20 / 5, // As with the default max_buffer_mib.
			},
		}
		for _, option := range options {
			option(&f.settings)
		}
		next, err := consumer.NewTraces(f.consume)
		require.NoError(t, err)
		f.Queue = NewQueue(NewTracesExporter(next), f, f.settings)
		f.Start()
		defer f.Stop()
		test(f)

		synctest.Wait()
		var records int64
		for batch := range f.stored {
			records += int64(batch.Records)
		}
		assert.Equal(t, records, f.Records())
		assert.Equal(t, len(f.sendTimes), f.delivered+f.countLost()+int(records), "each span is delivered, lost or stored")
		for n, count := range f.acceptedCounts {
			require.Equal(t, 1, count, "span %d", n)
		}
	})
}

func withTenantSettings(settings tenant.Settings) func(*Settings) {
	return func(s *Settings) { s.Tenants = tenant.NewPolicy(settings) }
}

func withTenantKeys(keys ...string) func(*Settings) {
	return withTenantSettings(tenant.Settings{TenantKeys: keys})
}

func withoutJitter(s *Settings) { s.Retry.RandomizationFactor = 0 }

func (f *fixture) withLock(action func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	action()
}

func (f *fixture) consume(ctx context.Context, td ptrace.Traces) error {
	c := exportCall{ctx: ctx, traces: td, size: new(ptrace.ProtoMarshaler).TracesSize(td)}
	for _, resource := range td.ResourceSpans().All() {
		for _, span := range resource.ScopeSpans().At(0).Spans().All() {
			c.spans = append(c.spans, span)
		}
	}
	var backend func(exportCall) error
	f.withLock(func() {
		backend = f.backend
		f.calls++
		f.inFlight++
		f.bytesInFlight += c.size
		f.peakInFlight = max(f.peakInFlight, f.inFlight)
		f.peakBytes = max(f.peakBytes, f.bytesInFlight)
	})
	err := backend(c)
	f.withLock(func() {
		f.inFlight--
		f.bytesInFlight -= c.size
		if err != nil {
			return
		}
		for _, span := range c.spans {
			id := span.SpanID()
			n := int(binary.BigEndian.Uint64(id[:]))
			f.acceptedCounts[n]++
			f.maxLagByName[span.Name()] = max(f.maxLagByName[span.Name()], time.Since(f.sendTimes[n]))
		}
	})
	return err
}

func (f *fixture) Delivered(records int) { f.withLock(func() { f.delivered += records }) }
func (*fixture) AwaitingCredentials()    {}
func (*fixture) Retrying(error)          {}

func (f *fixture) Lost(reason observe.Loss, records int, _ error) {
	f.withLock(func() { f.lost[reason] += records })
}

func (f *fixture) Replaced(removed, added []*block.ExportBatch) {
	f.withLock(func() {
		for _, batch := range removed {
			assert.True(f.t, f.stored[batch])
			delete(f.stored, batch)
		}
		for _, batch := range added {
			f.stored[batch] = true
		}
	})
}

func (f *fixture) countLost() (lost int) {
	for records := range maps.Values(f.lost) {
		lost += records
	}
	return lost
}

func (f *fixture) setBackend(backend func(exportCall) error) {
	f.withLock(func() { f.backend = backend })
}

func (f *fixture) readStatus() (status observe.DeliveryStatus) {
	f.MergeStatus(&status)
	return status
}

// advanceTime advances the fake clock by d. The fixture's fields can be read after it.
func (f *fixture) advanceTime(d time.Duration) {
	f.withLock(func() {}) // Orders the reads so far before the writes that timers will cause.
	time.Sleep(d)
	synctest.Wait()
}

// runEachTick calls action once in each tick, for the duration d.
func (f *fixture) runEachTick(d time.Duration, action func(i int)) {
	for i := range int(d / tick) {
		action(i)
		f.advanceTime(tick)
	}
}

type subject string

func (s subject) GetAttribute(string) any   { return string(s) }
func (subject) GetAttributeNames() []string { return []string{"subject"} }

// newTenant returns the tenant of a request with pairs of headers. "subject" is its auth data.
func (f *fixture) newTenant(pairs ...any) tenant.Tenant {
	var info client.Info
	headers := map[string][]string{}
	for pair := range slices.Chunk(pairs, 2) {
		name := fmt.Sprint(pair[0])
		value := fmt.Sprint(pair[1])
		if name == "subject" {
			info.Auth = subject(value)
		} else {
			headers[name] = []string{value}
		}
	}
	info.Metadata = client.NewMetadata(headers)
	return f.settings.Tenants.FromContext(client.NewContext(context.Background(), info))
}

// recoverTenant returns sender as restored from the storage of a previous process, whose policy was previous.
func (f *fixture) recoverTenant(previous tenant.Policy, sender tenant.Tenant) tenant.Tenant {
	stored := previous.Seal(sender).Stored()
	recovered, err := f.settings.Tenants.Restore([]byte(stored))
	require.NoError(f.t, err)
	return recovered
}

// addSpans enqueues count spans of about size bytes each.
func (f *fixture) addSpans(from tenant.Tenant, name string, count, size int, edits ...func(int, ptrace.Span)) {
	td := ptrace.NewTraces()
	spans := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	padding := strings.Repeat("x", size)
	var packer Packer
	f.mu.Lock()
	for i := range count {
		span := spans.AppendEmpty()
		span.SetName(name)
		span.SetSpanID(pcommon.SpanID(binary.BigEndian.AppendUint64(nil, uint64(len(f.sendTimes)))))
		span.Status().SetMessage(padding)
		for _, edit := range edits {
			edit(i, span)
		}
		f.sendTimes = append(f.sendTimes, time.Now())
	}
	payload, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
	require.NoError(f.t, err)
	require.NoError(f.t, wire.Each(payload, func(record wire.Record) { packer.Add(block.Origin{Tenant: from}, record) }))
	batches := packer.Finish()
	for _, batch := range batches {
		f.stored[batch] = true
	}
	f.mu.Unlock()
	f.Add(batches...)
}

// markEveryNthInvalid names every nth span "invalid".
func markEveryNthInvalid(n int) func(int, ptrace.Span) {
	return func(i int, span ptrace.Span) {
		if i%n == n-1 {
			span.SetName("invalid")
		}
	}
}

func respondAfter(latency time.Duration, err error) func(exportCall) error {
	return func(c exportCall) error { return c.respondAfter(latency, err) }
}

// failIf responds after 200 ms, with err if the predicate is true.
func failIf(err error, predicate func(exportCall) bool) func(exportCall) error {
	return func(c exportCall) error {
		if predicate(c) {
			return c.respondAfter(200*time.Millisecond, err)
		}
		return c.respondAfter(200*time.Millisecond, nil)
	}
}

func containsInvalid(c exportCall) bool { return c.containsSpan("invalid") }
