package replay

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/cmd/tailsample/otlpfile"
)

const shareByKeyRules = `
rules:
  - {name: errors, conditions: [span.status.code == STATUS_CODE_ERROR], sampler: {type: always_sample}}
  - {name: rest, sampler: {type: always_sample, max_throughput: 1000, share_by: ['span.attributes["key"]']}}`

// newSteadyRecording returns 10 one-span traces a second for 100 s. One in ten has an error. The keys "a" to "e" have 4, 2, 1,
// 1 and 1 of the other nine. A quarter of the traces have no root, and so are decided after the recording's end.
func newSteadyRecording() []ptrace.Traces {
	return newRecording(1001, func(i int) spanSpec {
		return spanSpec{trace: i, end: time.Duration(i) * 100 * ms, hasError: i%10 == 9, key: string("aaaabbcde-"[i%10]), isChild: i%4 == 1}
	})
}

func renderReport(t *testing.T, result *Report) (text, page string) {
	t.Helper()
	var textBuilder, pageBuilder strings.Builder
	require.NoError(t, result.WriteText(&textBuilder))
	require.NoError(t, result.WriteHTML(&pageBuilder))
	return textBuilder.String(), strings.ReplaceAll(pageBuilder.String(), "<wbr>", "")
}

func TestMonth_ScalesTheOutputByRuleAndShare(t *testing.T) {
	var output bytes.Buffer
	subject := newSubject(t, shareByKeyRules)
	subject.Kept = &output
	recording := append(newSteadyRecording(), newRequest(spanSpec{end: 100 * time.Second, omitTraceID: true}))

	result := replayAndVerify(t, 1<<20, recording, subject)

	const factor = monthSeconds / 100
	expected := ExportVolume{Traces: 1001 * factor}
	for batch, err := range otlpfile.Read("output", &output) {
		require.NoError(t, err)
		expected = expected.add(newExportVolume(Volume{Spans: int64(batch.Traces.SpanCount())},
			float64(new(ptrace.ProtoMarshaler).TracesSize(batch.Traces))).scale(factor))
	}
	month := result.Configs[0].Month
	assert.InDelta(t, 100, result.Input.TrafficSeconds, 1e-9)
	assertEqualVolumes(t, expected, month.Exported)
	assertEqualVolumes(t, expected, month.Rules[0].Exported.add(month.Rules[1].Exported).add(month.Untraced))
	assert.Empty(t, month.Rules[0].Shares)
	var shareTotal ExportVolume
	spansByShare := map[string]float64{}
	for _, share := range month.Rules[1].Shares {
		shareTotal = shareTotal.add(share.Exported)
		spansByShare[share.Value] = share.Exported.Spans / factor
	}
	assertEqualVolumes(t, month.Rules[1].Exported, shareTotal)
	assert.Equal(t, []float64{401, 200, 200}, []float64{spansByShare["a"], spansByShare["b"], spansByShare["<other>"]})

	text, page := renderReport(t, result)
	for _, rendered := range []string{text, page} {
		assert.Regexp(t, `In a 30-day month, it would export \d\.\d+ GB in 25,971,840 spans\.`, rendered)
		assert.Contains(t, rendered, "extrapolated from 1m40s of traffic. Traffic at other times")
		assert.Contains(t, rendered, "10,393,920", "the spans of share a")
		assert.Contains(t, rendered, "(no trace ID)")
	}
}

func assertEqualVolumes(t *testing.T, expected, actual ExportVolume) {
	t.Helper()
	assert.InEpsilonSlice(t, []float64{expected.Traces, expected.Spans, expected.Bytes},
		[]float64{actual.Traces, actual.Spans, actual.Bytes}, 1e-9)
}

func TestMonth_CountsLateSpansUnderTheShareOfTheirTrace(t *testing.T) {
	recording := newRecording(200, func(i int) spanSpec {
		spec := spanSpec{trace: i / 2, end: time.Duration(i) * 100 * ms, key: "root"}
		if i%2 == 1 {
			spec.isChild = true
			spec.end += 3 * time.Second
			spec.key = "child"
		}
		return spec
	})

	outcome := replayConfig(t, "decision_delay: 1s"+strings.Replace(shareByKeyRules, "span.attributes", "entry.attributes", 1), recording...)

	rule := outcome.Month.Rules[1]
	require.EqualValues(t, 100, outcome.LateSpans)
	require.Len(t, rule.Shares, 1)
	assertEqualVolumes(t, rule.Exported, rule.Shares[0].Exported)
}

func TestMonthSimulation_IgnoresIdleIntervalsAndIrregularTimestamps(t *testing.T) {
	for name, adjust := range map[string]func(i int, spec *spanSpec){
		"idle interval":     func(i int, spec *spanSpec) { spec.end += time.Duration(i/500) * time.Hour },
		"late spans":        func(i int, spec *spanSpec) { spec.end += time.Duration(max(i-995, 0)) * time.Minute },
		"wrong clock":       func(i int, spec *spanSpec) { spec.end -= time.Duration(i%200/199) * 365 * day },
		"few untimed spans": func(i int, spec *spanSpec) { spec.isUntimed = i%200 == 199 },
	} {
		t.Run(name, func(t *testing.T) {
			recording := newRecording(1000, func(i int) spanSpec {
				spec := spanSpec{trace: i, end: time.Duration(i) * 100 * ms}
				adjust(i, &spec)
				return spec
			})
			assert.InEpsilon(t, 10*monthSeconds, replayConfig(t, keepAllRules, recording...).Month.Exported.Spans, 0.01)
		})
	}
}

func TestMonth_IsOmittedWithoutADuration(t *testing.T) {
	for name, recording := range map[string][]ptrace.Traces{
		"one span":       newRecording(1, func(int) spanSpec { return spanSpec{} }),
		"under a second": newRecording(100, func(i int) spanSpec { return spanSpec{trace: i, end: time.Duration(i) * ms} }),
		"untimed spans": newRecording(100, func(i int) spanSpec {
			return spanSpec{trace: i, end: time.Duration(i) * time.Second, isUntimed: i > 9}
		}),
	} {
		t.Run(name, func(t *testing.T) {
			result := replayAndVerify(t, 1<<20, recording, newSubject(t, keepAllRules), newSubject(t, keepAllRules))

			encoded, err := json.Marshal(result)
			require.NoError(t, err)
			assert.NotContains(t, string(encoded), `"month"`)
			text, page := renderReport(t, result)
			assert.Contains(t, text, "A month cannot be extrapolated")
			assert.Contains(t, page, "A month cannot be extrapolated")
		})
	}
}

func TestMonthSimulation_StaysWithinThroughputLimits(t *testing.T) {
	const limitedRule = `
rules:
  - {name: errors, conditions: [span.status.code == STATUS_CODE_ERROR], sampler: {type: always_sample}}
  - {name: rest, sampler: {%s}}`
	for setting, config := range map[string]string{
		"goal_throughput": fmt.Sprintf(limitedRule, "type: adaptive_throughput, goal_throughput: 2"),
		"max_throughput":  fmt.Sprintf(limitedRule, "type: always_sample, max_throughput: 2"),
		"budget":          "budget: {throughput: 3}" + fmt.Sprintf(limitedRule, "type: always_sample"),
	} {
		t.Run(setting, func(t *testing.T) {
			outcome := replayConfig(t, config, newSteadyRecording()...)

			errorsRule := outcome.Month.Rules[0]
			restRule := outcome.Month.Rules[1]
			assert.InEpsilon(t, 1*monthSeconds, errorsRule.Exported.Spans, 0.02)
			assert.InEpsilon(t, 2*monthSeconds, restRule.Exported.Spans, 0.02)
			assert.Equal(t, []string{"", setting}, []string{errorsRule.AdjustedTo, restRule.AdjustedTo})
			assert.Len(t, outcome.Month.Notes(), 1)
		})
	}
}

func TestMonthSimulation_AppearsInTheComparison(t *testing.T) {
	const errorsOnly = "rules: [{name: errors, conditions: [span.status.code == STATUS_CODE_ERROR], sampler: {type: always_sample}}]"

	text, _ := renderReport(t, replayAndVerify(t, 1<<20, newSteadyRecording(), newSubject(t, keepAllRules), newSubject(t, errorsOnly)))

	assert.Regexp(t, `spans in a month +25,945,920 +2,592,000 +-90.0%\nbytes in a month +[\d.]+ GB +\d+ MB `, text)
}

func TestMonthSimulation_ComparesTheOutputWithTheVolume(t *testing.T) {
	// The rules ask for 1 and 9 spans a second.
	const secondsPerDay = monthSeconds / monthDays
	for name, test := range map[string]struct {
		budget string
		// expectedRates is in spans a second, for each rule.
		expectedRates   []float64
		expectedSummary string
	}{
		"volume for a month": {
			fmt.Sprintf("{volume: %d, period: month}", 5*monthSeconds),
			[]float64{1, 4},
			"That is 100.0% of the budget of 12,960,000 spans a month. Without the budget, it would export 25,945,920 spans (200.2%).",
		},
		"volume for a day": {
			fmt.Sprintf("{volume: %d, period: day, unit: traces}", 5*secondsPerDay),
			[]float64{1, 4},
			"That is 100.0% of the budget of 432,000 traces a day (12,960,000 traces in 30 days).",
		},
		"lower throughput": {
			fmt.Sprintf("{volume: %d, period: month, throughput: 4}", 5*monthSeconds),
			[]float64{1, 3},
			"That is 80.0% of the budget",
		},
		"first rule above the volume": {
			fmt.Sprintf("{volume: %d, period: month}", monthSeconds/2),
			[]float64{0.495, 0.005},
			"That is 100.0% of the budget",
		},
		"volume above the demand": {"{volume: 2TB, period: month}", []float64{1, 9.01}, "That is 0.3% of the budget of 2 TB a month."},
	} {
		t.Run(name, func(t *testing.T) {
			result := replayAndVerify(t, 1<<20, newSteadyRecording(), newSubject(t, "budget: "+test.budget+shareByKeyRules))

			month := result.Configs[0].Month
			errorsRule := month.Rules[0]
			restRule := month.Rules[1]
			actualRates := []float64{errorsRule.Exported.Spans / monthSeconds, restRule.Exported.Spans / monthSeconds}
			assert.InEpsilonSlice(t, test.expectedRates, actualRates, 1e-6)
			assert.InEpsilon(t, 9.01*monthSeconds, restRule.WithoutBudget.Spans, 1e-6)
			text, page := renderReport(t, result)
			assert.Contains(t, text, test.expectedSummary)
			assert.Contains(t, page, test.expectedSummary)
		})
	}
}

// A replay is limited to the volume's mean rate, so it cannot spend what the quiet period leaves unused.
func TestMonthSimulation_SpendsTheVolumeUnderUnevenTraffic(t *testing.T) {
	const quietSpanCount = 200
	recording := newRecording(quietSpanCount+2000, func(i int) spanSpec {
		end := time.Duration(min(i, quietSpanCount))*time.Second + time.Duration(max(i-quietSpanCount, 0))*50*ms
		return spanSpec{trace: i, end: end, key: string("aaab"[i%4])}
	})
	const volume = 6 * monthSeconds

	outcome := replayConfig(t, fmt.Sprintf("budget: {volume: %d, period: month}", volume)+shareByKeyRules, recording...)

	rule := outcome.Month.Rules[1]
	assert.Less(t, outcome.Total.Kept.Spans, int64(0.8*6*300), "the replay leaves a part of the volume unused")
	assert.InEpsilon(t, volume, rule.Exported.Spans, 1e-6)
	assertEqualVolumes(t, rule.Exported, rule.Shares[0].Exported.add(rule.Shares[1].Exported))
	for _, share := range rule.Shares {
		assert.LessOrEqual(t, share.Exported.Spans, (1+1e-9)*share.WithoutBudget.Spans, share.Value)
	}
}

func TestMonthSimulation_UsesTheBudgetOfTheRulesFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rules.yaml")
	rules := fmt.Sprintf("budget: {volume: %d, period: month}", 5*monthSeconds) + shareByKeyRules
	require.NoError(t, os.WriteFile(path, []byte(rules), 0o600))

	month := replayConfig(t, "budget: {throughput: 2}\nrules_file: "+path, newSteadyRecording()...).Month

	assert.InEpsilon(t, 5*monthSeconds, month.Exported.Spans, 1e-6)
	assert.InEpsilon(t, 10.01*monthSeconds, month.WithoutBudget.Spans, 1e-6)
}
