package replay

import (
	"bytes"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/cmd/tailsample/otlpfile"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision/tracestate"
)

func TestRun_ReportMatchesTheKeptSpans(t *testing.T) {
	var output bytes.Buffer
	config := newSubject(t, `
rules:
  - {name: errors, conditions: [span.status.code == STATUS_CODE_ERROR], sampler: {type: always_sample}}
  - {name: rest, sampler: {type: adaptive_percentage, goal_percentage: 20, fingerprint_attributes: ['root.attributes["key"]']}}`)
	config.Kept = &output
	input := newRecording(8000, func(i int) spanSpec {
		return spanSpec{trace: i / 8, isChild: i%8 != 7, hasError: i%199 == 0, end: time.Duration(i) * 5 * ms, key: fmt.Sprint(i / 8 % 7 / 3)}
	})
	actual := replayAndVerify(t, 64<<20, input, config).Configs[0]

	spans := map[string]int64{}
	adjustedCounts := map[string]float64{}
	for batch, err := range otlpfile.Read("kept", &output) {
		require.NoError(t, err)
		for span := range iterateSpans(batch.Traces) {
			rule, _ := span.Attributes().Get("otelcol.processor.adaptive_tail_sampling.rule")
			state := tracestate.Parse(span.TraceState().AsRaw())
			spans[rule.Str()]++
			adjustedCounts[rule.Str()] += state.OTel.AdjustedCount()
		}
	}
	for _, r := range actual.Rules {
		assert.Equal(t, spans[r.Name], r.Kept.Spans, r.Name)
		assert.InEpsilon(t, adjustedCounts[r.Name], r.EstimatedSpans, 1e-9, r.Name)
		assert.InDelta(t, r.In.Spans, r.EstimatedSpans, 3*math.Sqrt(r.EstimateVariance), r.Name)
	}
	size := 0
	for _, traces := range input {
		for span := range iterateSpans(traces) {
			size += new(ptrace.ProtoMarshaler).SpanSize(span)
		}
	}
	assert.EqualValues(t, size, actual.Total.In.Bytes)
}

func TestRunSimulation_MeetsGoalsOnTheReplayClock(t *testing.T) {
	// 100 spans a second for a minute.
	recording := newRecording(6000, func(i int) spanSpec {
		return spanSpec{trace: i, end: time.Duration(i) * 10 * ms, key: fmt.Sprint(i % 7 / 3)}
	})
	const keys = `, fingerprint_attributes: ['span.attributes["key"]']`
	for sampler, expected := range map[string]Goal{
		"probabilistic, sampling_percentage: 25": {
			Setting: "sampling_percentage", Unit: "percent", Goal: 25, Offered: 100,
		},
		"adaptive_percentage, goal_percentage: 40" + keys: {
			Setting: "goal_percentage", Unit: "percent", Goal: 40, Offered: 100,
		},
		"adaptive_throughput, goal_throughput: 30" + keys: {
			Setting: "goal_throughput", Unit: "spans", Goal: 30, Offered: 100,
		},
		"always_sample, max_throughput: 20, throughput_unit: traces": {
			Setting: "max_throughput", Unit: "traces", Goal: 20, Offered: 100,
		},
	} {
		config := "rules: [{name: a, sampler: {type: " + sampler + "}}]"
		outcome := replayConfig(t, config, recording...)
		actual := outcome.Rules[0].Goals[0]
		assert.InEpsilon(t, expected.Goal, actual.Achieved, 0.1, sampler)
		assert.InEpsilon(t, expected.Offered, actual.Offered, 0.01, sampler)
		expected.Achieved = actual.Achieved
		expected.Offered = actual.Offered
		assert.Equal(t, expected, actual)
		assert.Equal(t, outcome.Rules, replayConfig(t, config, recording...).Rules, "a replay is deterministic")
	}
}

func TestRun_EstimatesTheRecordedCountOfSampledInput(t *testing.T) {
	recording := newRecording(100, func(i int) spanSpec { return spanSpec{trace: i, traceState: "ot=th:c;rv:ffffffffffffff"} })
	actual := replayConfig(t, keepAllRules, recording...)
	assert.InDelta(t, 100, actual.Rules[0].EstimatedSpans, 1e-9)
}

func TestRun_SchedulesSpansByEndTime(t *testing.T) {
	actual := replayConfig(t, "decision_delay: 2s\ntrace_timeout: 30s\n"+keepAllRules, newRequest(
		spanSpec{trace: 1, isChild: true, end: 2200 * ms}, // After decision_delay.
		spanSpec{trace: 1, isChild: true, end: 1900 * ms},
		spanSpec{trace: 1},
		spanSpec{trace: 2, isChild: true},
		spanSpec{trace: 2, isChild: true, end: 31 * time.Second},
	))
	assert.EqualValues(t, 1, actual.LateSpans)
	assert.InDelta(t, 0.2, actual.LateShare, 1e-9)
	assert.Equal(t, map[string]int64{"root_span": 1, "trace_timeout": 1}, actual.Triggers)
}

func TestRun_ReportsUnmatchedRulesAndConditionErrors(t *testing.T) {
	actual := replayConfig(t, `
rules:
  - {name: parses, conditions: ['ParseJSON(attributes["key"])["a"] == 1'], sampler: {type: always_sample}}
  - {name: rest, sampler: {type: never_sample}}
  - {name: shadowed, sampler: {type: always_sample}}`, newRequest(spanSpec{trace: 1, key: "{"}, spanSpec{trace: 2, key: "{"}))
	assert.Equal(t, []string{"parses", "shadowed"}, actual.NeverMatched)
	require.Len(t, actual.ConditionErrors, 1)
	assert.EqualValues(t, 2, actual.ConditionErrors[0].Count)
	assert.NotEmpty(t, actual.ConditionErrors[0].First)
	require.Len(t, actual.Warnings, 1)
	assert.Contains(t, actual.Warnings[0], "unreachable")
}

func TestRunSimulation_MeetsTheBudgetAndKeepsALowVolumeShare(t *testing.T) {
	const config = `
budget: {throughput: 50}
rules: [{name: all, sampler: {type: always_sample, share_by: ['span.attributes["key"]']}}]`
	// For a minute, one team sends 190 spans a second, and another 10.
	outcome := replayConfig(t, config, newRecording(12_000, func(i int) spanSpec {
		span := spanSpec{trace: i, end: time.Duration(i) * 5 * ms, key: "busy"}
		if i%20 == 0 {
			span.key = "quiet"
		}
		return span
	})...)

	assert.InEpsilon(t, 50*60, outcome.Total.Kept.Spans, 0.07, "three standard errors, plus the controller's error")
	assert.InEpsilon(t, 190*60*(190.0/40-1), outcome.Rules[0].EstimateVariance, 0.15, "only the busy team is sampled")
}

func TestRunSimulation_DelayBelowTheExportIntervalSplitsErrorTraces(t *testing.T) {
	const traceCount = 1000
	recording := newLateErrorRecording(0, traceCount, 50*ms, 0)
	var output bytes.Buffer
	config := newSubject(t, "decision_delay: 2s"+buildErrorRules(100))
	config.Kept = &output
	actual, text := replayWithExportDelay(t, config, recording)

	// For two export delays that are uniform on [0, 5 s], the probability that the child's exceeds the root's by 2 s is 18%.
	changes := actual.Rules[0].DecisionChanges
	assert.InDelta(t, 0.18*traceCount, changes.ReevaluatedTraces, 0.08*traceCount)
	assert.Equal(t, changes.ReevaluatedTraces, changes.ReevaluatedSpans)
	assert.Zero(t, actual.LateSpans, "reevaluated spans are counted separately")

	spans := map[pcommon.TraceID]int{}
	for batch, err := range otlpfile.Read("kept", &output) {
		require.NoError(t, err)
		for span := range iterateSpans(batch.Traces) {
			spans[span.TraceID()]++
		}
	}
	tracesBySpanCount := map[int]int64{}
	for _, spanCount := range spans {
		tracesBySpanCount[spanCount]++
	}
	assert.Equal(t, ErrorTraces{Whole: tracesBySpanCount[2], Partial: tracesBySpanCount[1]}, actual.ErrorTraces)
	assert.Equal(t, tracesBySpanCount[1], changes.PartialTraces)
	assert.Contains(t, text, fmt.Sprintf("Of 1,000 traces with an error, %d would be kept whole, %d in part, and 0 not at all.",
		tracesBySpanCount[2], tracesBySpanCount[1]))
	assert.Contains(t, text, "traces rejudged")
	assert.Contains(t, text, "decision_delay is 2s, and this traffic needs 6s")
	assert.NotContains(t, text, "status page")

	follow, _ := replayWithExportDelay(t, newSubject(t, "decision_delay: 2s\nlate_spans: follow"+buildErrorRules(100)), recording)
	assert.Equal(t, ErrorTraces{Whole: tracesBySpanCount[2], Dropped: tracesBySpanCount[1]}, follow.ErrorTraces)
	assert.Equal(t, changes.ReevaluatedSpans, follow.LateSpans)
	assert.Zero(t, follow.Rules[0].DecisionChanges)
}
