package intake

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake/projection"
)

// These limits bound the memory of a memoGroup's table, which is cleared when it is full.
const (
	maxMemoEntries  = 256
	maxMemoKeyBytes = 128
)

// memoGroup holds the predicates that read the same attributes, and nothing else. They are memoized: OTTL evaluates
// them once for each distinct combination of values.
type memoGroup struct {
	// index is unique in the plan.
	index                  int
	resourceKeys, spanKeys []string
	predicates             []*predicate
}

// findMemoGroup returns the group of set for a predicate, and adds that if needed. It returns nil if the predicate
// cannot be memoized.
func (p *EvaluationPlan) findMemoGroup(set *predicateSet, conditions []*condition.Condition) *memoGroup {
	var paths projection.Paths
	for _, c := range conditions {
		if !c.IsMemoizable {
			return nil
		}
		paths.Add(c.Paths)
	}
	for _, group := range set.memoized {
		if slices.Equal(group.resourceKeys, paths.Resource.Keys) && slices.Equal(group.spanKeys, paths.Span.Keys) {
			return group
		}
	}
	group := &memoGroup{index: p.memoGroupCount, resourceKeys: paths.Resource.Keys, spanKeys: paths.Span.Keys}
	p.memoGroupCount++
	set.memoized = append(set.memoized, group)
	return group
}

// memo holds the tables of one plan's groups. It is reused by successive requests.
type memo struct {
	plan   *EvaluationPlan
	tables []memoTable
	key    []byte
}

// memoTable maps encoded attribute values to the results that were a match or an error.
type memoTable struct {
	byKey map[string][]predicateResult
	// lastKey and lastResults save a lookup for consecutive spans with equal values, such as absent ones.
	lastKey     []byte
	lastResults []predicateResult
}

func (m *memo) usePlan(plan *EvaluationPlan) {
	if m.plan != plan {
		*m = memo{plan: plan, tables: make([]memoTable, plan.memoGroupCount)}
	}
}

// appendValues encodes the values of keys into m.key. It returns false if one is not a scalar, or m.key gets too long.
func (m *memo) appendValues(attributes pcommon.Map, keys []string) bool {
	for _, key := range keys {
		value, present := attributes.Get(key)
		if !present {
			m.key = append(m.key, byte(pcommon.ValueTypeEmpty))
			continue
		}
		m.key = append(m.key, byte(value.Type()))
		switch value.Type() {
		case pcommon.ValueTypeStr, pcommon.ValueTypeBool:
			text := value.AsString()
			if len(m.key)+len(text) > maxMemoKeyBytes {
				return false
			}
			m.key = append(m.key, byte(len(text)))
			m.key = append(m.key, text...)
		case pcommon.ValueTypeInt:
			m.key = binary.AppendVarint(m.key, value.Int())
		case pcommon.ValueTypeDouble:
			m.key = binary.AppendUvarint(m.key, math.Float64bits(value.Double()))
		default:
			return false
		}
	}
	return true
}

// findResults returns the results of a group's predicates on the current span, except plain mismatches.
func (s *summarizer) findResults(ctx context.Context, group *memoGroup) []predicateResult {
	m := &s.batch.memo
	m.key = m.key[:0]
	if !m.appendValues(s.span.Resource.Resource().Attributes(), group.resourceKeys) || !m.appendValues(s.span.Attributes(), group.spanKeys) {
		return s.evaluateGroup(ctx, group)
	}
	table := &m.tables[group.index]
	if table.byKey != nil && bytes.Equal(m.key, table.lastKey) {
		return table.lastResults
	}
	results, found := table.byKey[string(m.key)]
	if !found {
		if table.byKey == nil {
			table.byKey = map[string][]predicateResult{}
		} else if len(table.byKey) == maxMemoEntries {
			clear(table.byKey)
		}
		results = s.evaluateGroup(ctx, group)
		table.byKey[string(m.key)] = results
	}
	table.lastKey = append(table.lastKey[:0], m.key...)
	table.lastResults = results
	return results
}

func (s *summarizer) evaluateGroup(ctx context.Context, group *memoGroup) (results []predicateResult) {
	for _, p := range group.predicates {
		if result := s.evaluatePredicate(ctx, p); result.matched || len(result.failures) > 0 {
			results = append(results, result)
		}
	}
	return results
}
