package integration

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

const keepQuarter = "rules: [{name: quarter, sampler: {type: probabilistic, sampling_percentage: 25}}]\n"

type rawAttributes = map[string]any

func formatProbabilisticConfig(percentage float64) string {
	return fmt.Sprintf("rules: [{name: some, sampler: {type: probabilistic, sampling_percentage: %v}}]\n", percentage)
}

func TestAnnotations_ScaleRecordedSampleRate(t *testing.T) {
	fixtures.Run(t, keepQuarter, func(t *testing.T, f *fixture.Fixture) {
		f.SendRecording("sample-rate.jsonl")
		fixture.AdvanceTime(fixture.AfterDelay)
		require.NotEmpty(t, f.ExportedSpans())
		for _, span := range f.ExportedSpans() {
			assert.Equal(t, int64(20), span.Attributes().AsRaw()["SampleRate"])
		}
	})
}

func TestAnnotations_WriteCountAttributes(t *testing.T) {
	const named = "adjusted_count_attribute: count\nprobability_attribute: ratio\n"
	for name, test := range map[string]struct {
		settings, traceState  string
		resource, scope, span rawAttributes
		expected              rawAttributes
	}{
		"none by default":     {expected: rawAttributes{}},
		"integer":             {span: rawAttributes{"sampleRate": 5}, expected: rawAttributes{"sampleRate": int64(20)}},
		"double":              {span: rawAttributes{"SampleRate": 2.5}, expected: rawAttributes{"SampleRate": 10.0}},
		"string":              {span: rawAttributes{"SampleRate": "5"}, expected: rawAttributes{"SampleRate": "20"}},
		"probability":         {span: rawAttributes{"_sample_rate": 0.5}, expected: rawAttributes{"_sample_rate": 0.125}},
		"integer probability": {span: rawAttributes{"_sample_rate": 1}, expected: rawAttributes{"_sample_rate": 0.25}},
		"string probability":  {span: rawAttributes{"_sample_rate": "0.5"}, expected: rawAttributes{"_sample_rate": "0.125"}},
		"out of range counts as 1": {
			span:     rawAttributes{"SampleRate": 0, "sampleRate": math.NaN(), "_sample_rate": 0.0},
			expected: rawAttributes{"SampleRate": int64(4), "sampleRate": 4.0, "_sample_rate": 0.25},
		},
		"no overflow": {span: rawAttributes{"SampleRate": math.MaxInt64}, expected: rawAttributes{"SampleRate": int64(1 << 53)}},
		"non-numeric": {
			span:     rawAttributes{"SampleRate": "high", "sampleRate": true},
			expected: rawAttributes{"SampleRate": "high", "sampleRate": true},
		},
		"on the resource": {resource: rawAttributes{"SampleRate": "5"}, expected: rawAttributes{"SampleRate": "20"}},
		"scope overrides resource": {
			resource: rawAttributes{"SampleRate": 5, "sampleRate": 2}, scope: rawAttributes{"SampleRate": 3},
			expected: rawAttributes{"SampleRate": int64(12), "sampleRate": int64(8)},
		},
		"span overrides scope": {
			scope: rawAttributes{"SampleRate": 3}, span: rawAttributes{"SampleRate": 2},
			expected: rawAttributes{"SampleRate": int64(8)},
		},
		"includes the upstream threshold": {
			traceState: "ot=th:8", span: rawAttributes{"SampleRate": 2, "_sample_rate": 0.5},
			expected: rawAttributes{"SampleRate": int64(4), "_sample_rate": 0.25},
		},
		"omits the upstream threshold": {
			traceState: "ot=th:8", span: rawAttributes{"SampleRate": 1, "_sample_rate": 1.0},
			expected: rawAttributes{"SampleRate": int64(4), "_sample_rate": 0.25},
		},
		"stricter upstream threshold": {
			traceState: "ot=th:e", span: rawAttributes{"SampleRate": 8},
			expected: rawAttributes{"SampleRate": int64(8)},
		},
		"scaling disabled": {
			settings: "scale_sample_rate: false\n", resource: rawAttributes{"sampleRate": 5}, span: rawAttributes{"SampleRate": 5},
			expected: rawAttributes{"SampleRate": int64(5)},
		},
		"named":                {settings: named, expected: rawAttributes{"count": 4.0, "ratio": 0.25}},
		"named, with upstream": {settings: named, traceState: "ot=th:e", expected: rawAttributes{"count": 8.0, "ratio": 0.125}},
		"named and present": {
			settings: named, resource: rawAttributes{"ratio": 0.5}, span: rawAttributes{"count": "2"},
			expected: rawAttributes{"count": 8.0, "ratio": 0.125},
		},
		"named and non-numeric": {settings: named, span: rawAttributes{"count": "x"}, expected: rawAttributes{"count": 4.0, "ratio": 0.25}},
		"named SampleRate":      {settings: "adjusted_count_attribute: SampleRate\n", expected: rawAttributes{"SampleRate": int64(4)}},
		"named SampleRate and present": {
			settings: "adjusted_count_attribute: SampleRate\n", span: rawAttributes{"SampleRate": 5},
			expected: rawAttributes{"SampleRate": int64(20)},
		},
		"dry run": {
			settings: named + "dry_run: true\n", span: rawAttributes{"SampleRate": 5},
			expected: rawAttributes{
				"SampleRate": int64(5),
				"otelcol.processor.adaptive_tail_sampling.would_keep":  true,
				"otelcol.processor.adaptive_tail_sampling.probability": 0.25,
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			fixtures.Run(t, keepQuarter+"record_attributes: []\n"+test.settings, func(t *testing.T, f *fixture.Fixture) {
				setAttributes := func(resource ptrace.ResourceSpans, scope ptrace.ScopeSpans, span ptrace.Span) {
					require.NoError(t, resource.Resource().Attributes().FromRaw(test.resource))
					require.NoError(t, scope.Scope().Attributes().FromRaw(test.scope))
					require.NoError(t, span.Attributes().FromRaw(test.span))
				}
				f.Send(fixture.Span{TraceID: fixture.HighID(1), Root: true, TraceState: test.traceState, Modify: setAttributes})
				fixture.AdvanceTime(fixture.AfterDelay)
				require.Len(t, f.ExportedSpans(), 1)
				assert.Equal(t, test.expected, f.ExportedSpans()[0].Attributes().AsRaw())
				assert.Equal(t, len(test.expected), f.ExportedSpans()[0].Attributes().Len(), "duplicate keys")
			})
		})
	}
}

func TestAnnotations_ResourceSampleRateAppliesOnlyToItsSpans(t *testing.T) {
	fixtures.Run(t, keepQuarter, func(t *testing.T, f *fixture.Fixture) {
		setRate := func(resource ptrace.ResourceSpans, _ ptrace.ScopeSpans, _ ptrace.Span) {
			resource.Resource().Attributes().PutInt("SampleRate", 5)
		}
		f.Send(fixture.Span{TraceID: fixture.HighID(1), Root: true, Modify: setRate}, fixture.Span{TraceID: fixture.HighID(1), SpanID: 1})
		fixture.AdvanceTime(fixture.AfterDelay)
		require.Len(t, f.ExportedSpans(), 2)
		assert.Equal(t, int64(20), f.ExportedSpans()[0].Attributes().AsRaw()["SampleRate"])
		assert.NotContains(t, f.ExportedSpans()[1].Attributes().AsRaw(), "SampleRate")
	})
}

// The mean of SampleRate over kept spans must be the adjusted count. The tolerance is 4 standard errors.
func TestAnnotationsSimulation_RoundSampleRateWithoutBias(t *testing.T) {
	const traceCount = 10_000
	setRate := func(_ ptrace.ResourceSpans, _ ptrace.ScopeSpans, span ptrace.Span) {
		span.Attributes().PutInt("SampleRate", 1)
	}
	var spans []fixture.Span
	for i := range traceCount {
		id := fixture.RandomID(i)
		spans = append(spans, fixture.Span{TraceID: id, Root: true, Modify: setRate}, fixture.Span{TraceID: id, SpanID: 1, Modify: setRate})
	}
	batches := []ptrace.Traces{fixture.NewTraces(spans...)}
	// Each tier samples the output of the previous one.
	for _, tier := range []struct{ percentage, tolerance float64 }{{70, 0.017}, {40, 0.025}} {
		fixtures.Run(t, formatProbabilisticConfig(tier.percentage), func(t *testing.T, f *fixture.Fixture) {
			for _, batch := range batches {
				require.NoError(t, f.Processor.ConsumeTraces(t.Context(), batch))
			}
			fixture.AdvanceTime(fixture.AfterDelay)
			batches = f.Sink.AllTraces()
			var sum int64
			rateByTrace := map[string]int64{}
			for _, span := range f.ExportedSpans() {
				rate := span.Attributes().AsRaw()["SampleRate"].(int64)
				sum += rate
				if other, found := rateByTrace[span.TraceID().String()]; found {
					require.Equal(t, other, rate, "spans of one trace")
				}
				rateByTrace[span.TraceID().String()] = rate
			}
			assert.InEpsilon(t, 100/tier.percentage, float64(sum)/float64(f.Sink.SpanCount()), tier.tolerance)
		})
	}
}

func TestAnnotations_RecordAttributesSelectsAttributes(t *testing.T) {
	for setting, expected := range map[string]rawAttributes{
		"":                             {fixture.RuleAttribute: "quarter", fixture.TriggerAttribute: "root_span"},
		"record_attributes: [rule]":    {fixture.RuleAttribute: "quarter"},
		"record_attributes: [trigger]": {fixture.TriggerAttribute: "root_span"},
		"record_attributes: []":        {},
	} {
		fixtures.Run(t, keepQuarter+setting, func(t *testing.T, f *fixture.Fixture) {
			f.Send(fixture.Span{TraceID: fixture.HighID(1), Root: true})
			fixture.AdvanceTime(fixture.AfterDelay)
			assert.Equal(t, expected, f.ExportedSpans()[0].Attributes().AsRaw(), setting)
			assert.Equal(t, "ot=th:c", f.ExportedSpans()[0].TraceState().AsRaw())
		})
	}
}

func TestAnnotations_ReplaceThoseOfPreviousTier(t *testing.T) {
	fixtures.Run(t, fixture.KeepAll, func(t *testing.T, f *fixture.Fixture) {
		f.Send(fixture.Span{TraceID: fixture.HighID(1), Attributes: map[string]string{fixture.RuleAttribute: "first tier"}})
		f.Shutdown()
		assert.Equal(t, map[string]any{fixture.RuleAttribute: "all", fixture.TriggerAttribute: "shutdown"},
			f.ExportedSpans()[0].Attributes().AsRaw())
		assert.Equal(t, 2, f.ExportedSpans()[0].Attributes().Len())
	})
}
