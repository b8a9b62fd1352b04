package traffic

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

const (
	// An async child span fails between minAsyncDelay and maxAsyncDelay after its root span ends.
	minAsyncDelay = 5 * time.Second
	maxAsyncDelay = 10 * time.Second
	jobDuration   = 45 * time.Second
	// retryDelay exceeds the default decision_delay by more than two export intervals.
	retryDelay = 35 * time.Second
)

// Failure classifies a trace by its first failed span, which determines how long a sampler must wait to see the
// error.
type Failure int

// The kinds of failure.
const (
	NoFailure Failure = iota
	// RequestFailure is a root span that fails within 5 s, or any failure in a trace without a root span.
	RequestFailure
	// DownstreamFailure is a failed span under a successful root span.
	DownstreamFailure
	// AsyncFailure is a span that fails more than 1 s after the root span ends.
	AsyncFailure
	// JobFailure is a root span that fails after more than 5 s.
	JobFailure
	// RetryFailure is a span that fails at least 35 s after the root span ends, when its trace already has a decision.
	RetryFailure
)

// classifyFailure returns the Failure of trace, whose spans must be sorted by end time.
func classifyFailure(trace []sourceSpan) Failure {
	first := slices.IndexFunc(trace, sourceSpan.HasError)
	root := slices.IndexFunc(trace, sourceSpan.isRoot)
	switch {
	case first < 0:
		return NoFailure
	case root < 0:
		return RequestFailure
	case trace[first].EndTimestamp() >= addDuration(trace[root].EndTimestamp(), retryDelay):
		return RetryFailure
	case trace[first].EndTimestamp() > addDuration(trace[root].EndTimestamp(), time.Second):
		return AsyncFailure
	case !trace[root].HasError():
		return DownstreamFailure
	case trace[root].EndTimestamp() > addDuration(trace[root].StartTimestamp(), sdkExportInterval):
		return JobFailure
	default:
		return RequestFailure
	}
}

// LateFailures gives the fractions of error-free traces to which AddLateFailures adds a failed span.
type LateFailures struct {
	// AsyncFraction of the traces get a child span that fails 5 to 10 s after the root span ends.
	AsyncFraction float64
	// JobFraction of the traces get a new root span, a job that fails after 45 s.
	JobFraction float64
	// RetryFraction of the traces get a child span that fails 35 s after the root span ends.
	RetryFraction float64
}

// AddLateFailures modifies generated or loaded traces in place. Each selected trace gets one more span, whose
// resource is one of a few worker processes.
func AddLateFailures(traces ptrace.Traces, fractions LateFailures) {
	groups := groupByTrace(traces)
	random := rand.New(rand.NewPCG(0, 1))
	workers := make([]ptrace.SpanSlice, podsPerService)
	for i := range workers {
		resource := traces.ResourceSpans().AppendEmpty()
		resource.Resource().Attributes().PutStr("service.name", "worker")
		resource.Resource().Attributes().PutStr("service.instance.id", fmt.Sprint("worker-", i))
		workers[i] = resource.ScopeSpans().AppendEmpty().Spans()
	}
	for _, group := range groups {
		randomValue := random.Float64()
		index := slices.IndexFunc(group, sourceSpan.isRoot)
		isSelected := randomValue < fractions.AsyncFraction+fractions.JobFraction+fractions.RetryFraction
		if !isSelected || index < 0 || group[0].TraceID().IsEmpty() || classifyFailure(group) != NoFailure {
			continue
		}
		root := group[index]
		span := workers[random.IntN(len(workers))].AppendEmpty()
		span.SetTraceID(root.TraceID())
		span.SetSpanID(pcommon.SpanID(binary.BigEndian.AppendUint64(nil, random.Uint64())))
		root.TraceState().CopyTo(span.TraceState())
		span.SetKind(ptrace.SpanKindConsumer)
		span.Status().SetCode(ptrace.StatusCodeError)
		switch {
		case randomValue < fractions.AsyncFraction:
			span.SetName("process message")
			span.SetParentSpanID(root.SpanID())
			span.SetStartTimestamp(root.EndTimestamp())
			span.SetEndTimestamp(addDuration(root.EndTimestamp(), minAsyncDelay+time.Duration(random.Int64N(int64(maxAsyncDelay-minAsyncDelay)))))
		case randomValue >= fractions.AsyncFraction+fractions.JobFraction:
			span.SetName("retry message")
			span.SetParentSpanID(root.SpanID())
			span.SetStartTimestamp(root.EndTimestamp())
			span.SetEndTimestamp(addDuration(root.EndTimestamp(), retryDelay))
		default:
			span.SetName("run job")
			root.SetParentSpanID(span.SpanID())
			span.SetStartTimestamp(root.StartTimestamp())
			span.SetEndTimestamp(addDuration(root.StartTimestamp(), jobDuration))
		}
	}
}

func addDuration(t pcommon.Timestamp, duration time.Duration) pcommon.Timestamp {
	return t + pcommon.Timestamp(duration)
}
