package condition

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/ottl"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/ottl/ottlfuncs"
	"go.opentelemetry.io/collector/component"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake/projection"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

// Trace is the input of a condition on trace paths.
type Trace struct {
	Summary summary.Summary
	// Percentile is trace.duration_percentile, if HasPercentile is true.
	Percentile    float64
	HasPercentile bool
}

// monotonicPattern matches the conditions that only require a root, a minimum span count or a minimum duration.
// A later span cannot make any of those false.
var monotonicPattern = regexp.MustCompile(`^(?:[\s()]|and|or|trace\.has_root\s*==\s*true|` +
	`trace\.span_count\s*>=?\s*\d+|trace\.duration\s*>=?\s*Duration\("[^"]*"\))*$`)

// pathUsage records which kinds of path a condition reads.
type pathUsage struct {
	readsTrace, readsPercentile, readsEvent bool
	// readsNonTrace is set by any operand that needs a span, including event paths, enums and IsRootSpan.
	readsNonTrace bool
	// readsNonAttribute is set by any operand that reads more than a resource or span attribute with a literal key.
	readsNonAttribute bool
	paths             projection.Paths
}

const percentilePath = "duration_percentile"

// tracePaths maps the name of each trace path to its getter. The result is any, because OTTL values are untyped
// and can be nil.
var tracePaths = map[string]func(*Trace) any{
	"duration":   func(t *Trace) any { return t.Summary.Duration() },
	"span_count": func(t *Trace) any { return t.Summary.Spans },
	"has_root":   func(t *Trace) any { return t.Summary.Has(summary.HasRoot) },
	percentilePath: func(t *Trace) any {
		if !t.HasPercentile {
			return nil
		}
		return t.Percentile
	},
}

// parseInTraceContext parses any condition to find the paths that it reads, because OTTL does not export its
// syntax tree. The parsed condition can be evaluated only if it reads trace paths alone.
func parseInTraceContext(text string, settings component.TelemetrySettings) (*ottl.Condition[*Trace], pathUsage, error) {
	var u pathUsage
	functions := ottlfuncs.StandardConverters[*Trace]()
	functions["IsRootSpan"] = ottl.NewFactory("IsRootSpan", nil, func(ottl.FunctionContext, ottl.Arguments) (ottl.ExprFunc[*Trace], error) {
		u.readsNonTrace = true
		u.readsNonAttribute = true
		return func(context.Context, *Trace) (any, error) { return nil, errUnsupportedOnTrace }, nil
	})
	parser, err := ottl.NewParser(functions, u.parsePath, settings, ottl.WithEnumParser[*Trace](u.parseEnum))
	if err != nil {
		return nil, u, err
	}
	parsed, err := parser.ParseCondition(text)
	return parsed, u, err
}

var errUnsupportedOnTrace = errors.New("the operation is not supported in the trace context")

func (u *pathUsage) parseEnum(*ottl.EnumSymbol) (*ottl.Enum, error) {
	u.readsNonTrace = true
	return new(ottl.Enum), nil
}

func (u *pathUsage) parsePath(path ottl.Path[*Trace]) (ottl.GetSetter[*Trace], error) {
	getValue := func(*Trace) any { return nil }
	if path.Name() == "trace" {
		u.readsTrace = true
		field := path.Next()
		if field == nil || tracePaths[field.Name()] == nil {
			return nil, fmt.Errorf("%s does not exist; use trace.duration, trace.duration_percentile, trace.span_count or trace.has_root", path)
		}
		getValue = tracePaths[field.Name()]
		u.readsPercentile = u.readsPercentile || field.Name() == percentilePath
	} else {
		u.readsNonTrace = true
		u.readsEvent = u.readsEvent || path.Name() == "spanevent"
		u.addPath(path)
		for ; path != nil; path = path.Next() {
			path.Keys() // OTTL returns an error if the keys of a segment are never read.
		}
	}
	return ottl.StandardGetSetter[*Trace]{
		Getter: func(_ context.Context, t *Trace) (any, error) { return getValue(t), nil },
		Setter: func(context.Context, *Trace, any) error { return errUnsupportedOnTrace },
	}, nil
}
