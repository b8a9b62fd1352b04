package spanmetrics

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision/tracestate"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// exemplarCandidate is a kept span that is being exported.
type exemplarCandidate struct {
	exemplar
	resourceKey resourceKey
	// overflowKey is the resource that counted the span if there was no memory for resourceKey.
	overflowKey resourceKey
	seriesKey   seriesKey
}

// exemplarCollector is a consumer that takes exemplars from the spans that its next consumer accepts.
type exemplarCollector struct {
	consumer.Traces
	generator *Generator
}

// CollectExemplars returns a consumer of the sampler's output, which forwards to next.
func (g *Generator) CollectExemplars(next consumer.Traces) consumer.Traces {
	if g.schema.maxExemplars == 0 {
		return next
	}
	return exemplarCollector{Traces: next, generator: g}
}

func (c exemplarCollector) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	candidates := c.generator.listCandidates(td) // The next consumer may modify td.
	if err := c.Traces.ConsumeTraces(ctx, td); err != nil {
		return err
	}
	key, _ := c.generator.settings.Tenants.FindOwner(ctx)
	for _, output := range c.generator.outputs {
		output.store.addExemplars(key, candidates)
	}
	return nil
}

func (g *Generator) listCandidates(td ptrace.Traces) []exemplarCandidate {
	candidates := make([]exemplarCandidate, 0, td.SpanCount())
	identifier := seriesIdentifier{schema: g.schema}
	for _, resource := range td.ResourceSpans().All() {
		identifier.setResource(resource.Resource().Attributes())
		overflowKey := g.schema.hashOverflowResource(identifier.resource.serviceName)
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				if !g.isKept(span) {
					continue
				}
				nanoseconds := measureNanoseconds(span)
				candidates = append(candidates, exemplarCandidate{
					exemplar: exemplar{
						traceID:  span.TraceID(),
						spanID:   span.SpanID(),
						duration: g.schema.convertToUnit(nanoseconds),
						bucket:   g.schema.findBucket(nanoseconds),
					},
					resourceKey: identifier.resource.key,
					overflowKey: overflowKey,
					seriesKey:   identifier.identifySpan(span),
				})
			}
		}
	}
	return candidates
}

// isKept reports whether an exported span was kept by a decision. Spans without a trace ID, restored spans, and the
// dropped spans of a dry run are exported too. A restored span has no threshold.
func (g *Generator) isKept(span ptrace.Span) bool {
	if span.TraceID().IsEmpty() {
		return false
	}
	if key := g.settings.WouldKeepAttribute; key != "" {
		wouldKeep, ok := span.Attributes().Get(key)
		return ok && wouldKeep.Bool()
	}
	return tracestate.HasEncodedThreshold(span.TraceState().AsRaw())
}

// addExemplars attaches each candidate to the series that counted its span. It never adds a series, so that spans from
// before a restart add none.
func (s *store) addExemplars(key tenant.Key, candidates []exemplarCandidate) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.owners[key]
	if o == nil {
		return
	}
	now := pcommon.NewTimestampFromTime(time.Now())
	for i := range candidates {
		c := &candidates[i]
		if target := o.findSeries(c); target != nil {
			c.deliveredAt = now
			target.addExemplar(c.exemplar, s.maxExemplars)
		}
	}
}

func (o *owner) findSeries(c *exemplarCandidate) *series {
	r := o.resources[c.resourceKey]
	if r == nil {
		r = o.resources[c.overflowKey]
	}
	if r == nil {
		return nil
	}
	if found := r.series[c.seriesKey]; found != nil {
		return found
	}
	return r.overflow
}
