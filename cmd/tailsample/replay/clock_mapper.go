package replay

import (
	"cmp"
	"errors"
	"math"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

const (
	// maxIdleInterval is the longest interval without spans that is replayed in full. No sampler accrues unused throughput for
	// longer.
	maxIdleInterval = 5 * time.Minute
	// maxReplayDuration prevents an overflow of the replay clock.
	maxReplayDuration = 100 * 365 * 24 * time.Hour
)

// clockMapper maps the end times of approximately sorted spans to the replay clock, which starts at 0, is monotonic, and
// skips long idle intervals.
type clockMapper struct {
	// drainDuration replaces a long idle interval. It is long enough for every pending trace to be decided.
	drainDuration time.Duration
	input         *Input
	next          *exportSimulator

	// now is the replay time of the last span.
	now time.Duration
	// recordedNow is now on the recording's clock. If it is 0, the next span sets it.
	recordedNow pcommon.Timestamp
	// spanCount is the number of spans that were passed to next.
	spanCount int64
	traffic   trafficClock
}

func (c *clockMapper) addSpan(span *spanRecord) error {
	c.recordedNow = cmp.Or(c.recordedNow, span.recordedEnd)
	if lag := computeElapsed(span.recordedEnd, c.recordedNow); lag > 0 {
		c.input.OutsideWindowSpans++
		c.input.MaxLagSeconds = max(c.input.MaxLagSeconds, lag.Seconds())
	}
	idleInterval := computeElapsed(c.recordedNow, span.recordedEnd)
	c.traffic.addSpan(idleInterval)
	if idleInterval > max(maxIdleInterval, c.drainDuration) {
		idleInterval = c.shortenIdleInterval()
	}
	c.spanCount++
	replayEnd := c.now + idleInterval
	if replayEnd > maxReplayDuration {
		return errors.New("the recording's duration exceeds the limit of 100 years")
	}
	c.now = replayEnd
	c.recordedNow = max(c.recordedNow, span.recordedEnd)
	span.replayEnd = replayEnd
	return c.next.addSpan(span)
}

// shortenIdleInterval returns the duration that replaces a long idle interval before the next span. If only a few spans are
// on one side of the interval, their clock was wrong, and any duration above 0 would lower the computed rates.
func (c *clockMapper) shortenIdleInterval() time.Duration {
	minorityCount := min(c.spanCount, c.input.Spans-c.spanCount)
	if minorityCount < minOutlierCount && minorityCount*10 < c.input.Spans {
		c.input.OutlierGaps++
		return 0
	}
	c.input.SkippedIdleIntervals++
	return c.drainDuration
}

func (c *clockMapper) resetClock() {
	c.recordedNow = 0
	c.input.ClockResets++
}

// computeElapsed returns end minus start, or 0 if end is before start.
func computeElapsed(start, end pcommon.Timestamp) time.Duration {
	return time.Duration(min(max(start, end)-start, math.MaxInt64))
}
