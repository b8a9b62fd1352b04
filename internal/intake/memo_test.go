package intake

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

func TestMemo_GivesSameFeaturesAndErrorsAsEvaluatingEachSpan(t *testing.T) {
	parser, err := condition.NewParser(componenttest.NewNopTelemetrySettings())
	require.NoError(t, err)
	memoized := &EvaluationPlan{}
	direct := &EvaluationPlan{}
	for text, isMemoizable := range map[string]bool{
		`span.attributes["a"] == "1"`:                              true,
		`span.attributes["a"] == 1`:                                true,
		`attributes["a"] == true`:                                  true,
		`span.attributes["a"] == nil`:                              true,
		`IsDouble(span.attributes["a"])`:                           true,
		`Len(span.attributes["b"]) == 1`:                           true,
		`span.attributes["b"][0] == "1"`:                           true,
		`span.attributes["a"] == span.attributes["b"]`:             true,
		`span.attributes["a"] == resource.attributes["a"]`:         true,
		`resource.attributes["b"] == 1`:                            true,
		`span.attributes["b"] == scope.name`:                       false,
		`span.attributes["a"] == 1 and IsRootSpan()`:               false,
		`span.attributes["a"] == span.status.code`:                 false,
		`span.attributes["a"] == span.name`:                        false,
		`span.attributes["b"][span.attributes["a"]] == "1"`:        true,
		`span.attributes["b"][span.status.code] == "1"`:            false,
		`span.attributes[span.name] == 1`:                          false,
		`span.attributes["a"] == 1 and Len(UUID()) > 0`:            false,
		`span.attributes["a"] == 1 and spanevent.name == "absent"`: false,
	} {
		c, err := parser.Parse(text)
		require.NoError(t, err)
		require.Equal(t, isMemoizable, c.IsMemoizable, text)
		memoized.AddPredicate(text, summary.NewFeatureKey(text), []*condition.Condition{c})
		unmemoizable := *c
		unmemoizable.IsMemoizable = false
		direct.AddPredicate(text, summary.NewFeatureKey(text), []*condition.Condition{&unmemoizable})
	}
	require.Equal(t, 5, memoized.memoGroupCount)
	memoized.RootCondition, err = parser.Parse("IsRootSpan()")
	require.NoError(t, err)
	direct.RootCondition = memoized.RootCondition

	rapid.Check(t, func(t *rapid.T) {
		td := drawTraces(t)
		evaluatePlan := func(plan *EvaluationPlan) (features []summary.Features, errorCounts map[string]int) {
			errorCounts = map[string]int{}
			countError := func(rule, _ string, _ error) { errorCounts[rule]++ }
			batch, err := Prepare(t.Context(), NewTracesRequest(td), Settings{Plan: plan, OnError: countError, Blocks: new(block.Store)})
			require.NoError(t, err)
			defer batch.Release()
			for _, spans := range batch.Traces() {
				features = append(features, spans.Features)
			}
			return features, errorCounts
		}
		expectedFeatures, expectedErrorCounts := evaluatePlan(direct)
		features, errorCounts := evaluatePlan(memoized)
		require.Equal(t, expectedFeatures, features)
		require.Equal(t, expectedErrorCounts, errorCounts)
	})
}

func drawTraces(t *rapid.T) ptrace.Traces {
	values := rapid.SampledFrom([]any{nil, "1", "true", "", true, false, 0, 1, 0.0, 1.0, []any{"1"}, []any{"0", "1"}})
	drawAttributes := func(attributes pcommon.Map) {
		raw := rapid.MapOfN(rapid.SampledFrom([]string{"a", "b"}), values, 0, 2).Draw(t, "attributes")
		require.NoError(t, attributes.FromRaw(raw))
	}
	names := rapid.SampledFrom([]string{"1", "a"})
	td := ptrace.NewTraces()
	for range 2 {
		resource := td.ResourceSpans().AppendEmpty()
		drawAttributes(resource.Resource().Attributes())
		for range 2 {
			scope := resource.ScopeSpans().AppendEmpty()
			scope.Scope().SetName(names.Draw(t, "scope"))
			for range 6 {
				span := scope.Spans().AppendEmpty()
				span.SetTraceID(pcommon.TraceID{rapid.ByteRange(1, 20).Draw(t, "trace")})
				span.SetParentSpanID(pcommon.SpanID{rapid.ByteRange(0, 1).Draw(t, "parent")})
				span.SetName(names.Draw(t, "name"))
				span.Status().SetCode(ptrace.StatusCode(rapid.Int32Range(0, 1).Draw(t, "status")))
				drawAttributes(span.Attributes())
			}
		}
	}
	return td
}
