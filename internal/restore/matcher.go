package restore

import (
	"context"
	"fmt"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/archive"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake/projection"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// conditionSet is a bit set of the conditions that a trace matches, by their index in a matcher.
type conditionSet uint32

// firstCondition is the condition that a search looks for.
const firstCondition conditionSet = 1

// matcher evaluates the conditions of a request, and accumulates the results of each trace.
type matcher struct {
	// onTrace come before onSpan in a conditionSet, so that a search decodes no spans that they exclude.
	onTrace, onSpan []*condition.Condition
	paths           projection.Paths
	projector       *projection.Projector

	matched    map[pcommon.TraceID]conditionSet
	errorCount int64
}

func newMatcher(parser *condition.Parser, conditions []string) (*matcher, error) {
	if len(conditions) == 0 || len(conditions) > MaxConditions {
		return nil, InvalidRequestError{fmt.Errorf("conditions has %d entries; use from 1 to %d", len(conditions), MaxConditions)}
	}
	m := &matcher{projector: projection.New(), matched: map[pcommon.TraceID]conditionSet{}}
	for i, text := range conditions {
		switch parsed, err := parser.Parse(text); {
		case err != nil:
			return nil, InvalidRequestError{fmt.Errorf("conditions[%d] %w", i, err)}
		case parsed.UsesPercentile:
			return nil, InvalidRequestError{fmt.Errorf(
				"conditions[%d] reads trace.duration_percentile, which is not archived; use trace.duration", i)}
		case parsed.IsTraceLevel():
			m.onTrace = append(m.onTrace, parsed)
		default:
			m.onSpan = append(m.onSpan, parsed)
			m.paths.Add(parsed.Paths)
		}
	}
	return m, nil
}

func (m *matcher) buildFullSet() conditionSet {
	return conditionSet(uint64(1)<<(len(m.onTrace)+len(m.onSpan)) - 1)
}

func (m *matcher) recordResult(id pcommon.TraceID, index int, matched bool, err error) {
	if err != nil {
		m.errorCount++
	}
	if matched {
		m.matched[id] |= 1 << index
	}
}

func (m *matcher) evaluateTotals(t *archive.Trace) {
	subject := condition.Trace{Summary: t.Totals.Summary()}
	for i, c := range m.onTrace {
		matched, err := c.MatchesTrace(&subject)
		m.recordResult(t.ID, i, matched, err)
	}
}

// excludeByTotals removes the entries that cannot match firstCondition. evaluateTotals must have seen them.
func (m *matcher) excludeByTotals(entries []archive.Entry) []archive.Entry {
	return slices.DeleteFunc(entries, func(e archive.Entry) bool { return len(m.onTrace) > 0 && m.matched[e.ID]&firstCondition == 0 })
}

func (m *matcher) evaluateRecords(ctx context.Context, records archive.Records) {
	if records.Stream != block.TracesStream {
		return
	}
	// The zero policy registers no placeholders. A condition can read the tenant's headers, but not its credentials.
	if sender, err := (tenant.Policy{}).Restore(records.Tenant); err == nil {
		ctx = sender.Context(ctx)
	}
	// The payload was rebuilt from valid records, so Each cannot fail.
	_ = m.projector.Each(records.Payload, &m.paths, func(v *projection.View) {
		if v != nil {
			m.evaluateSpan(ctx, v)
		}
	})
}

func (m *matcher) evaluateSpan(ctx context.Context, v *projection.View) {
	id := v.Span.TraceID()
	alreadyMatched := m.matched[id]
	span := condition.NewSpan(v.Resource, v.Scope, v.Span)
	defer span.Close()
	for i, c := range m.onSpan {
		if index := len(m.onTrace) + i; alreadyMatched&(1<<index) == 0 {
			matched, err := c.MatchesSpan(ctx, &span)
			m.recordResult(id, index, matched, err)
		}
	}
}
