package adaptivetailsamplingprocessor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

func TestAdvice_NamesSettingThatMadeErrorLate(t *testing.T) {
	for config, advice := range map[string]observe.Advice{
		"":                               {Setting: "decision_delay", Value: 120},
		"root_span_condition: 'false'\n": {Setting: "trace_timeout", Value: 96},
		"span_limit: 1\n":                {Setting: "span_limit", Value: 4},
		"num_traces: 1\neviction: {policy: probabilistic, sampling_percentage: 10}\n": {Setting: "num_traces", Value: 2},
	} {
		runWithStatus(t, config+fixture.KeepErrorsAndTenth, func(t *testing.T, f *fixture.Fixture, page statuspage.Source) {
			f.Send(fixture.Span{TraceID: fixture.LowID(1), Root: true}, fixture.Span{TraceID: fixture.LowID(2), Root: true})
			fixture.AdvanceTime(99_800 * time.Millisecond)
			assert.Empty(t, page.Status().Late.Advice)
			f.Send(fixture.Span{TraceID: fixture.LowID(1), Name: "failed", Failed: true}, fixture.Span{TraceID: fixture.LowID(3)})
			fixture.AdvanceTime(time.Second)
			assert.Equal(t, map[string]string{"failed": "errors late ot=th:0"}, f.DescribeDecisions(), config)

			status := page.Status()
			assert.Equal(t, []observe.Advice{advice}, status.Late.Advice, config)
			assert.EqualValues(t, 1, status.Rules[0].TracesPartial.Total)
			assert.InDelta(t, advice.Value, f.ReadMetric("suggested_setting", "setting="+advice.Setting), 0)
			assert.Equal(t, "late", page.Trace(fixture.LowID(1)).Decision.Trigger)
			fixture.AdvanceTime(11 * time.Minute)
			assert.Empty(t, page.Status().Late.Advice)
		})
	}
}

func TestAdviceSimulation_NamesBufferLimitOnlyIfShortenedWaitIsCause(t *testing.T) {
	for _, test := range []struct {
		config   string
		root     bool
		failAt   int
		expected string
	}{
		{"", false, 45, "num_traces"},
		{"", false, 120, "trace_timeout"},
		{"", true, 15, "num_traces"},
		{"", true, 45, "decision_delay"},
		{"decision_delay: 6s\n", true, 15, "decision_delay"},
	} {
		fullConfig := "num_traces: 680\n" + test.config + fixture.KeepErrorsAndTenth
		runWithStatus(t, fullConfig, func(t *testing.T, f *fixture.Fixture, page statuspage.Source) {
			next := f.SendLoad(0, 20)
			f.Send(fixture.Span{TraceID: fixture.LowID(1), Root: test.root})
			f.SendLoad(next, test.failAt)
			f.Send(fixture.Span{TraceID: fixture.LowID(1), Failed: true})
			fixture.AdvanceTime(time.Second)
			require.Zero(t, f.ReadCount("traces_evicted"))
			advice := page.Status().Late.Advice
			require.Len(t, advice, 1)
			assert.Equal(t, test.expected, advice[0].Setting, "%+v", test)
		})
	}
}
