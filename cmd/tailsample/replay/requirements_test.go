package replay

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSuggestSettings_LeavesSufficientDefaultsUnset(t *testing.T) {
	actual, text := replayWithExportDelay(t, newSubject(t, buildErrorRules(100)), newLateErrorRecording(0, 500, 50*ms, 10*time.Second))
	assert.Equal(t, ErrorTraces{Whole: 500}, actual.ErrorTraces)
	assert.Zero(t, actual.Suggested)
	assert.Empty(t, actual.Warnings)
	assert.NotContains(t, text, "rejudged")
	assert.Regexp(t, `decision_delay +unset +16s +unset\n`, text)
	assert.InEpsilon(t, 10, actual.Latency.Percentiles[0].In, 0.011)
}

func TestSuggestSettingsSimulation_KeepsTracesComplete(t *testing.T) {
	// One trace in 200 is a job that has its root after 70 s, and fails 30 s after that.
	recording := newRecording(3*4000, func(i int) spanSpec {
		spec := spanSpec{trace: i / 3, isChild: i%3 != 1, end: time.Duration(i/3) * 10 * ms, service: fmt.Sprint(i % 3)}
		if spec.trace%200 == 0 {
			spec.end += []time.Duration{0, 70, 100}[i%3] * time.Second
			spec.hasError = i%3 == 2
		}
		return spec
	})
	constrained, text := replayWithExportDelay(t, newSubject(t, "trace_timeout: 3s\nnum_traces: 100"+buildErrorRules(100)), recording)
	require.Less(t, constrained.ErrorTraces.Whole, int64(20))
	assert.Contains(t, text, "The buffer filled, and shortened the waits")
	assert.Contains(t, text, "trace_timeout is 3s, and this traffic needs")
	assert.InDelta(t, 76, constrained.Requirements.TraceTimeoutSeconds, 1)
	assert.InDelta(t, 36, constrained.Requirements.DecisionDelaySeconds, 1)

	suggested := constrained.Suggested
	assert.Equal(t, Settings{TraceTimeout: suggested.TraceTimeout, DecisionDelay: suggested.DecisionDelay}, suggested)
	actual, _ := replayWithExportDelay(t, newSubject(t, fmt.Sprintf("trace_timeout: %s\ndecision_delay: %s\nmax_buffer_mib: %d%s",
		suggested.TraceTimeout, suggested.DecisionDelay, constrained.Requirements.BufferMiB, buildErrorRules(100))), recording)
	assert.Equal(t, ErrorTraces{Whole: 20}, actual.ErrorTraces)
	assert.Equal(t, map[string]int64{"root_span": 4000}, actual.Triggers)
	assert.Empty(t, actual.Warnings)
	assert.InEpsilon(t, actual.Buffer.PeakTraces, constrained.Requirements.Traces, 0.25)
}

func TestSuggestSettings_SetsTheBufferOnlyAboveTheDefault(t *testing.T) {
	assert.Zero(t, Requirements{BufferMiB: 256}.suggestSettings())
	assert.Equal(t, Settings{MaxBufferMiB: 260}, Requirements{BufferMiB: roundUpToTwoDigits(257)}.suggestSettings())
}

func TestWaitWarning_CountsTheAffectedTraces(t *testing.T) {
	recording := newRecording(500, func(i int) spanSpec { return spanSpec{trace: i, end: time.Duration(i) * ms} })
	recording = append(recording, newRequest(spanSpec{trace: 7, end: 2 * time.Minute, isChild: true, hasError: true}))

	warnings := replayConfig(t, keepAllRules, recording...).Warnings
	require.NotEmpty(t, warnings)
	assert.Regexp(t, `^decision_delay is 20s, and this traffic needs 2m\d+s; 1 of 500 traces may be decided`, warnings[0])
}

func TestWaitWarning_OmitsSingleSpanTraces(t *testing.T) {
	const config = "decision_delay: 1s\ntrace_timeout: 1s\n" + keepAllRules
	recording := newRecording(100, func(i int) spanSpec { return spanSpec{trace: i} })
	assert.Empty(t, replayConfig(t, config, recording...).Warnings)

	recording = append(recording, newRequest(spanSpec{trace: 7, isChild: true}))
	warnings := replayConfig(t, config, recording...).Warnings
	require.Len(t, warnings, 2)
	for _, warning := range warnings {
		assert.Contains(t, warning, "; 1 of 100 traces may be decided")
	}
}
