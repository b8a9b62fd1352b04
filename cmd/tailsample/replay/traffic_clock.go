package replay

import "time"

const (
	// maxClockSamples bounds the memory of a trafficClock. It must be even.
	maxClockSamples = 4096
	// A sparse tail is the beginning or end of a recording in which the span rate is below sparseRateFraction of the mean. It
	// has at most maxTailFraction of the spans, so that normal traffic beside a spike is not a tail.
	sparseRateFraction = 0.1
	maxTailFraction    = 0.05
)

// trafficClock measures the duration of the traffic that a recording represents. Unlike the replay clock, it excludes long
// idle intervals entirely, and also sparse tails, such as a few late spans or a process with a small clock offset.
type trafficClock struct {
	elapsed   time.Duration
	spanCount int64
	// samples has the value of elapsed at every stride-th span, from the first. These are evenly spaced quantiles.
	samples       []time.Duration
	doublingCount int
}

func (c *trafficClock) stride() int64 { return 1 << c.doublingCount }

// addSpan records a span that ended idleInterval after the previous one.
func (c *trafficClock) addSpan(idleInterval time.Duration) {
	if idleInterval <= maxIdleInterval {
		c.elapsed += idleInterval
	}
	if len(c.samples) == maxClockSamples {
		for i := range maxClockSamples / 2 {
			c.samples[i] = c.samples[2*i]
		}
		c.samples = c.samples[:maxClockSamples/2]
		c.doublingCount++
	}
	if c.spanCount%c.stride() == 0 {
		c.samples = append(c.samples, c.elapsed)
	}
	c.spanCount++
}

// measureDuration returns the elapsed time without the sparse tails.
func (c *trafficClock) measureDuration() time.Duration {
	var leading, trailing tailEstimator
	sparseRate := sparseRateFraction * computeRatio(float64(c.spanCount), c.elapsed.Seconds())
	maxTailSpans := maxTailFraction * float64(c.spanCount)
	for i, sample := range c.samples {
		earlierSpans := float64(int64(i) * c.stride())
		laterSpans := float64(c.spanCount-1) - earlierSpans
		if earlierSpans <= maxTailSpans {
			leading.addCandidate(sample, earlierSpans, sparseRate)
		}
		if laterSpans <= maxTailSpans {
			trailing.addCandidate(c.elapsed-sample, laterSpans, sparseRate)
		}
	}
	return c.elapsed - leading.duration - trailing.duration
}

// tailEstimator selects the tail that has the largest deficit of spans relative to a rate. This is the excess mass estimate
// of a density level set. The zero value has selected no tail.
type tailEstimator struct {
	duration time.Duration
	deficit  float64
}

func (e *tailEstimator) addCandidate(duration time.Duration, spanCount, spansPerSecond float64) {
	if deficit := spansPerSecond*duration.Seconds() - spanCount; deficit > e.deficit {
		*e = tailEstimator{duration: duration, deficit: deficit}
	}
}
