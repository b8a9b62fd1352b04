// Package condition parses and evaluates the OTTL conditions of rules.
//
// A condition's paths determine what it is evaluated on: each span on arrival, each event of a span, or a whole
// trace. Trace paths are read from the summary, so a trace condition decodes no span.
package condition

import (
	"context"
	"fmt"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/ottl"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/ottl/contexts/ottlspan"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/ottl/contexts/ottlspanevent"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake/projection"
)

// Condition is a condition on spans, or on a whole trace.
type Condition struct {
	Text string
	// PerResource means that the result is the same for all spans of a resource.
	PerResource bool
	// UsesPercentile means that it reads trace.duration_percentile.
	UsesPercentile bool
	// IsMonotonic means that once a trace matches, it still matches after any later span.
	IsMonotonic bool
	// IsMemoizable means that the result is a function of the resource and span attributes in Paths.
	IsMemoizable bool
	// Paths lists the fields that it reads from a span, its events, its scope and its resource.
	Paths     projection.Paths
	Transient Transient

	// Exactly one of trace and span is set. If the condition reads events, event is set too, and span is the part of
	// the condition that reads none.
	trace *ottl.Condition[*Trace]
	span  *ottl.Condition[*ottlspan.TransformContext]
	event *ottl.Condition[*ottlspanevent.TransformContext]
}

// ErrorHandler is called when the evaluation of a rule's condition fails.
type ErrorHandler func(rule, condition string, err error)

// IsTraceLevel reports whether the condition is evaluated with MatchesTrace instead of MatchesSpan.
func (c *Condition) IsTraceLevel() bool { return c.trace != nil }

// MatchesTrace evaluates a condition on a whole trace.
func (c *Condition) MatchesTrace(t *Trace) (bool, error) {
	return evaluateCondition(context.Background(), c.trace, t)
}

// Span is a span with its resource and scope.
type Span struct {
	Resource ptrace.ResourceSpans
	Scope    ptrace.ScopeSpans
	ptrace.Span
	ottl *ottlspan.TransformContext
}

// NewSpan returns a span that must be closed after use.
func NewSpan(resource ptrace.ResourceSpans, scope ptrace.ScopeSpans, span ptrace.Span) Span {
	return Span{resource, scope, span, ottlspan.NewTransformContext(resource, scope, span)}
}

// Close returns OTTL's context to its pool.
func (s *Span) Close() { s.ottl.Close() }

// MatchesSpan evaluates a span or event condition. It can return true with an error, when one event matches and
// the evaluation of another fails.
func (c *Condition) MatchesSpan(ctx context.Context, s *Span) (matched bool, lastErr error) {
	matched, lastErr = evaluateCondition(ctx, c.span, s.ottl)
	if c.event == nil {
		return matched, lastErr
	}
	events := s.Events()
	for i := 0; i < events.Len() && !matched; i++ {
		event := ottlspanevent.NewTransformContext(s.Resource, s.Scope, s.Span, events.At(i), ottlspanevent.WithEventIndex(int64(i)))
		var err error
		matched, err = evaluateCondition(ctx, c.event, event)
		if err != nil {
			lastErr = err
		}
		event.Close()
	}
	return matched, lastErr
}

// evaluateCondition returns false on any failure. OTTL returns true with the error when "not" encloses a failing
// call, and a converter can panic on unexpected input.
func evaluateCondition[K any](ctx context.Context, c *ottl.Condition[K], transformContext K) (matched bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			matched = false
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	matched, err = c.Eval(ctx, transformContext)
	return matched && err == nil, err
}
