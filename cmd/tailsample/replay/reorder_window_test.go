package replay

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"pgregory.net/rapid"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
)

func TestReorderWindowSimulation_HandlesClockAnomalies(t *testing.T) {
	const spanCount = 10_000
	getEnd := func(i int) time.Duration { return time.Duration(i) * ms }
	offsetIf := func(condition bool, d time.Duration) time.Duration {
		if condition {
			return d
		}
		return 0
	}
	for _, test := range []struct {
		name     string
		span     func(i int) spanSpec
		expected Input
	}{
		{
			name:     "disorder within the window",
			span:     func(i int) spanSpec { return spanSpec{end: getEnd(i ^ 255)} },
			expected: Input{Seconds: 10.24},
		},
		{
			name:     "a span outside the window",
			span:     func(i int) spanSpec { return spanSpec{end: getEnd(i) - offsetIf(i == 9000, 8*time.Second)} },
			expected: Input{Seconds: 10, OutsideWindowSpans: 1},
		},
		{
			name:     "a span from last year",
			span:     func(i int) spanSpec { return spanSpec{end: getEnd(i) - offsetIf(i == 9000, 365*day)} },
			expected: Input{Seconds: 10, OutsideWindowSpans: 1},
		},
		{
			name:     "a span from next year",
			span:     func(i int) spanSpec { return spanSpec{end: getEnd(i) + offsetIf(i == 5, 365*day)} },
			expected: Input{Seconds: 10, OutlierGaps: 1},
		},
		{
			name:     "a first span from last year",
			span:     func(i int) spanSpec { return spanSpec{end: getEnd(i) - offsetIf(i == 0, 365*day)} },
			expected: Input{Seconds: 10, OutlierGaps: 1},
		},
		{
			name:     "days ahead",
			span:     func(i int) spanSpec { return spanSpec{end: getEnd(i) + offsetIf(i >= 5000, 3*day)} },
			expected: Input{Seconds: 91, SkippedIdleIntervals: 1},
		},
		{
			name:     "days back",
			span:     func(i int) spanSpec { return spanSpec{end: getEnd(i) - offsetIf(i >= 5000, 3*day)} },
			expected: Input{Seconds: 10, ClockResets: 1},
		},
		{
			name:     "days back, late in an outlier sample",
			span:     func(i int) spanSpec { return spanSpec{end: getEnd(i) - offsetIf(i >= 5900, 3*day)} },
			expected: Input{Seconds: 10, ClockResets: 1},
		},
		{
			name:     "no timestamps",
			span:     func(int) spanSpec { return spanSpec{isUntimed: true} },
			expected: Input{Seconds: 1, UntimedSpans: spanCount},
		},
		{
			name:     "some timestamps",
			span:     func(i int) spanSpec { return spanSpec{end: getEnd(i), isUntimed: i%2 == 0} },
			expected: Input{Seconds: 10, UntimedSpans: spanCount / 2},
		},
		{
			name:     "no trace IDs",
			span:     func(i int) spanSpec { return spanSpec{end: getEnd(i), omitTraceID: true} },
			expected: Input{Seconds: 10, UntracedSpans: spanCount},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			recording := newRecording(spanCount, func(i int) spanSpec {
				spec := test.span(i)
				spec.trace = i / 10
				return spec
			})
			actual := replayAndVerify(t, 512<<10, recording, newSubject(t, keepAllRules)).Input
			assert.InDelta(t, test.expected.Seconds, actual.Seconds, 0.05)
			assert.Equal(t, actual.OutsideWindowSpans > 0, actual.MaxLagSeconds > 0)
			assert.Equal(t, !assert.ObjectsAreEqual(test.expected, Input{Seconds: test.expected.Seconds}), len(actual.Notes()) > 0)
			actual.Seconds = test.expected.Seconds
			actual.MaxLagSeconds = 0
			actual.Spans = 0
			actual.WindowBytes = 0
			if actual.UntimedSpans == 0 {
				assert.InDelta(t, 10, actual.TrafficSeconds, 0.1)
			}
			actual.TrafficSeconds = 0
			assert.Equal(t, test.expected, actual)
		})
	}
}

func TestReorderWindow_RespectsMemoryLimitsAndLosesNoSpan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var input Input
		var last time.Duration
		sent := 0
		limit := rapid.Int64Range(1, 1e5).Draw(t, "limit")
		interval := time.Duration(rapid.IntRange(0, 5).Draw(t, "interval")) * time.Second
		e := newTestSimulator(interval, limit, &input, func(b batch) error {
			require.GreaterOrEqual(t, b.arrival, last)
			last = b.arrival
			return wire.Each(b.payload, func(wire.Record) { sent++ })
		})
		w := &reorderWindow{limitBytes: limit, input: &input, next: &clockMapper{drainDuration: time.Minute, input: &input, next: e}}
		for range rapid.IntRange(1, 5).Draw(t, "requests") {
			traces := newRequest(make([]spanSpec, rapid.IntRange(1, 400).Draw(t, "spans"))...)
			end := rapid.Uint64().Draw(t, "end")
			gap := rapid.Uint64().Draw(t, "gap")
			for span := range iterateSpans(traces) {
				span.SetEndTimestamp(pcommon.Timestamp(end))
				end += gap
			}
			traces.ResourceSpans().At(0).Resource().Attributes().PutInt("process.pid", rapid.Int64Range(1, 3).Draw(t, "process"))
			require.NoError(t, addToWindow(w, traces))
			require.LessOrEqual(t, max(w.memory.bytes, e.memory.bytes), limit)
		}
		require.NoError(t, errors.Join(w.close(), e.close()))
		require.EqualValues(t, input.Spans, sent)
		require.Zero(t, w.memory.bytes+e.memory.bytes)
		require.Empty(t, e.queues)
	})
}
