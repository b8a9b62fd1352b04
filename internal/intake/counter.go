package intake

import (
	"context"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// SpanCounter receives each well-formed span of one request. It may read only the fields in EvaluationPlan.CounterPaths,
// and those that projection.Paths does not list.
type SpanCounter interface {
	// SetResource sets the resource of the following spans. If CounterPaths has Resource.NeedsDecode, the resource stays
	// valid as long as the request does.
	SetResource(pcommon.Resource)
	// AddSpan counts a span, which is valid only during the call.
	AddSpan(ptrace.Span)
	// Commit makes the counts take effect. It is called only if the request is accepted.
	Commit(context.Context)
	// Release ends the use of the counter.
	Release()
}

// NopCounter counts nothing.
type NopCounter struct{}

func (NopCounter) SetResource(pcommon.Resource) {}
func (NopCounter) AddSpan(ptrace.Span)          {}
func (NopCounter) Commit(context.Context)       {}
func (NopCounter) Release()                     {}
