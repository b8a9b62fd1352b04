package condition

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/ottl"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/ottl/contexts/ottllog"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/ottl/contexts/ottlresource"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/ottl/contexts/ottlspan"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/ottl/contexts/ottlspanevent"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/ottl/ottlfuncs"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake/projection"
)

// randomPattern matches the converters whose result differs on each call.
var randomPattern = regexp.MustCompile(`\bUUID`)

// Parser compiles OTTL text to conditions. The caller prefixes its errors with the name of the setting.
type Parser struct {
	spans     ottl.Parser[*ottlspan.TransformContext]
	events    ottl.Parser[*ottlspanevent.TransformContext]
	resources ottl.Parser[*ottlresource.TransformContext]
	logs      ottl.Parser[*ottllog.TransformContext]
	settings  component.TelemetrySettings
}

// NewParser returns a parser with OTTL's standard converters and IsRootSpan.
func NewParser(settings component.TelemetrySettings) (*Parser, error) {
	p := &Parser{settings: settings}
	var spanErr, eventErr, resourceErr, logErr error
	// Without path context names, both "span.name" and "name" are accepted.
	p.spans, spanErr = ottlspan.NewParser(newSpanFunctions[*ottlspan.TransformContext](), settings)
	p.events, eventErr = ottlspanevent.NewParser(
		newSpanFunctions[*ottlspanevent.TransformContext](), settings, ottlspanevent.EnablePathContextNames())
	p.resources, resourceErr = ottlresource.NewParser(
		ottlfuncs.StandardConverters[*ottlresource.TransformContext](), settings, ottlresource.EnablePathContextNames())
	p.logs, logErr = ottllog.NewParser(ottlfuncs.StandardConverters[*ottllog.TransformContext](), settings)
	return p, errors.Join(spanErr, eventErr, resourceErr, logErr)
}

// newSpanFunctions returns the standard converters and IsRootSpan, which OTTL provides only in the span context.
func newSpanFunctions[K interface{ GetSpan() ptrace.Span }]() map[string]ottl.Factory[K] {
	functions := ottlfuncs.StandardConverters[K]()
	functions["IsRootSpan"] = ottl.NewFactory("IsRootSpan", nil, func(ottl.FunctionContext, ottl.Arguments) (ottl.ExprFunc[K], error) {
		return func(_ context.Context, transformContext K) (any, error) {
			return transformContext.GetSpan().ParentSpanID().IsEmpty(), nil
		}, nil
	})
	return functions
}

// Parse parses text in the OTTL context that its paths require.
func (p *Parser) Parse(text string) (*Condition, error) {
	c := &Condition{Text: text, IsMonotonic: true, Transient: hashIfTransient(text)}
	traceCondition, usage, err := parseInTraceContext(text, p.settings)
	c.Paths = usage.paths
	if err != nil {
		c.Paths = projection.AllPaths() // Parsing stopped before it visited every path.
	}
	c.IsMemoizable = err == nil && !usage.readsNonAttribute && c.Transient == 0 && !randomPattern.MatchString(text)
	switch {
	case usage.readsTrace && usage.readsNonTrace:
		return nil, fmt.Errorf("`%s` mixes trace paths with span paths; list them as two conditions, such as "+
			"['trace.duration > Duration(\"2s\")', 'span.name == \"checkout\"'] for \"and\", or as two rules for \"or\"", text)
	case usage.readsTrace:
		c.trace = traceCondition
		c.UsesPercentile = usage.readsPercentile
		c.IsMonotonic = monotonicPattern.MatchString(text)
	case usage.readsEvent:
		c.event, err = p.events.ParseCondition(text)
		if err == nil {
			c.span, err = p.spans.ParseCondition(removeEventOperands(text))
		}
	default:
		c.span, err = p.spans.ParseCondition(text)
		_, resourceErr := p.resources.ParseCondition(text)
		c.PerResource = resourceErr == nil
	}
	switch {
	case err == nil:
		return c, CheckTypes(text)
	case strings.Contains(err.Error(), "expected <opcomparison>"):
		return nil, fmt.Errorf("`%s` is not a valid OTTL condition; compare each path with a value, as in trace.has_root == true: %w", text, err)
	default:
		return nil, fmt.Errorf("`%s` is not a valid OTTL condition: %w", text, err)
	}
}

// ParseLog parses a condition on log records.
func (p *Parser) ParseLog(text string) (Log, error) {
	parsed, err := p.logs.ParseCondition(text)
	if err != nil {
		return Log{}, fmt.Errorf("`%s` is not a valid OTTL log condition: %w", text, err)
	}
	return Log{text, hashIfTransient(text), parsed}, CheckTypes(text)
}
