package integration

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

// sentTrace is a trace that a faultRun sent. If rule is empty, no goal or decision is checked for it.
type sentTrace struct {
	id           pcommon.TraceID
	tenant, rule string
	startedAt    time.Duration
	records      []*sentRecord
	// mayBeEvicted is true if a full buffer may have forced the decision before all spans arrived.
	mayBeEvicted bool
}

// sentRecord is a span or a log record. Its span ID is number, its index in faultBackend.records.
type sentRecord struct {
	trace                          *sentTrace
	number                         uint64
	size                           int
	isLog, isRoot, failed, invalid bool

	acknowledged bool
	arrivedAt    time.Duration
	copies       []deliveredCopy
}

// backendRequest is one export request. hasResponse is false if a crash or a shutdown interrupted it.
type backendRequest struct {
	run         int
	receivedAt  time.Duration
	tenant      string
	hasResponse bool
}

// deliveredCopy is one export of a record, as the backend stored it.
type deliveredCopy struct {
	*backendRequest
	traceState, rule string
	isRestored       bool
}

func (record *sentRecord) writePayload(attributes pcommon.Map) (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], record.number)
	payload := make([]byte, record.size)
	_, _ = rand.NewChaCha8([32]byte(slices.Repeat(id[:], 4))).Read(payload)
	attributes.PutEmptyBytes("noise").FromRaw(payload)
	return id
}

func buildTraces(records []*sentRecord) ptrace.Traces {
	td := ptrace.NewTraces()
	spans := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for _, record := range records {
		span := spans.AppendEmpty()
		span.SetTraceID(record.trace.id)
		span.SetSpanID(record.writePayload(span.Attributes()))
		span.SetName(record.trace.rule)
		if !record.isRoot {
			span.SetParentSpanID(pcommon.SpanID{9})
		}
		if record.failed {
			span.Status().SetCode(ptrace.StatusCodeError)
		}
	}
	return td
}

func buildLogs(records []*sentRecord) plog.Logs {
	ld := plog.NewLogs()
	logs := ld.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
	for _, record := range records {
		logRecord := logs.AppendEmpty()
		logRecord.SetTraceID(record.trace.id)
		logRecord.SetSpanID(record.writePayload(logRecord.Attributes()))
	}
	return ld
}

// faultBackend responds as its scenario specifies. It stores a request on arrival and responds after Latency, so a crash
// between the two causes a duplicate.
type faultBackend struct {
	scenario
	startTime time.Time

	mu      sync.Mutex // guards all fields below, and sentRecord.copies
	random  *rand.Rand
	records []*sentRecord
	// run is the number of crashes and shutdowns of the processor so far.
	run          int
	tokenVersion int
	downUntil    time.Time
	throttles    bool
	requestCount int
}

func (b *faultBackend) registerRecord(record *sentRecord) *sentRecord {
	b.mu.Lock()
	defer b.mu.Unlock()
	record.number = uint64(len(b.records))
	record.trace.records = append(record.trace.records, record)
	b.records = append(b.records, record)
	return record
}

func (b *faultBackend) currentRun() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.run
}

// endRun makes the backend reject all further requests from the current processor.
func (b *faultBackend) endRun() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.run++
}

func (b *faultBackend) startOutage(duration time.Duration, throttles bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.downUntil = time.Now().Add(duration)
	b.throttles = throttles
}

func (b *faultBackend) expireTokens() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tokenVersion++
}

func (b *faultBackend) consumeSpans(ctx context.Context, run int, td ptrace.Traces) error {
	copies := map[pcommon.SpanID]deliveredCopy{}
	for _, span := range fixture.ListSpans(td) {
		copies[span.SpanID()] = deliveredCopy{
			traceState: span.TraceState().AsRaw(),
			rule:       fixture.GetAnnotation(span, "rule"),
			isRestored: fixture.GetAnnotation(span, "trigger") == "restore",
		}
	}
	return b.handleRequest(ctx, run, new(ptrace.ProtoMarshaler).TracesSize(td), copies)
}

func (b *faultBackend) consumeLogs(ctx context.Context, run int, ld plog.Logs) error {
	copies := map[pcommon.SpanID]deliveredCopy{}
	for _, resource := range ld.ResourceLogs().All() {
		for _, scope := range resource.ScopeLogs().All() {
			for _, record := range scope.LogRecords().All() {
				copies[record.SpanID()] = deliveredCopy{}
			}
		}
	}
	return b.handleRequest(ctx, run, new(plog.ProtoMarshaler).LogsSize(ld), copies)
}

func (b *faultBackend) handleRequest(ctx context.Context, run, size int, copies map[pcommon.SpanID]deliveredCopy) error {
	tenant := fixture.FormatHeader(ctx, "tenant")
	if tenant == "["+faultyTenant+"]" && time.Since(b.startTime) < trafficDuration {
		switch b.TenantFault {
		case "slow":
			return fixture.RespondAfter(ctx, 5*time.Second, context.DeadlineExceeded)
		case "rejected", "tokens":
			return fixture.RespondAfter(ctx, b.Latency, fixture.ErrBackendDown)
		}
	}
	c := &backendRequest{run: run, receivedAt: time.Since(b.startTime), tenant: tenant}
	err := b.storeRecords(c, size, fixture.FormatHeader(ctx, "authorization"), copies)
	err = fixture.RespondAfter(ctx, b.Latency, err)
	c.hasResponse = ctx.Err() == nil && run == b.currentRun()
	return err
}

func (b *faultBackend) storeRecords(request *backendRequest, size int, token string, copies map[pcommon.SpanID]deliveredCopy) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requestCount++
	tenant := request.tenant
	newPermanentError := func(code codes.Code, text string) error { return consumererror.NewPermanent(status.Error(code, text)) }
	record := func(id pcommon.SpanID) *sentRecord { return b.records[binary.BigEndian.Uint64(id[:])] }
	hasInvalidSpan := false
	for id := range copies {
		hasInvalidSpan = hasInvalidSpan || record(id).invalid
	}
	switch remainingOutage := time.Until(b.downUntil); {
	case remainingOutage > 0 && b.throttles:
		retryInfo := &errdetails.RetryInfo{RetryDelay: durationpb.New(remainingOutage)}
		return fixture.Must(status.New(codes.ResourceExhausted, "rate limited").WithDetails(retryInfo)).Err()
	case remainingOutage > 0, request.run < b.run, b.Flaky && b.random.IntN(20) == 0, hasInvalidSpan && b.InvalidSpanResponse == "retryable":
		return fixture.ErrBackendDown
	case tenant != "["+faultyTenant+"]" && token != fmt.Sprint("[secret-", tenant[1:len(tenant)-1], "-", b.tokenVersion, "]"):
		return newPermanentError(codes.Unauthenticated, "invalid token")
	case size > b.SizeLimit && b.ReportsSizeError:
		return newPermanentError(codes.ResourceExhausted, "received message larger than max")
	case size > b.SizeLimit, hasInvalidSpan:
		return newPermanentError(codes.InvalidArgument, "bad request")
	}
	for id, c := range copies {
		c.backendRequest = request
		record(id).copies = append(record(id).copies, c)
	}
	return nil
}
