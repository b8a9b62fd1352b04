package ratecontrol

const (
	// firstWindow is the shortest time that holds a whole export cycle after the first batch.
	firstWindow = exportInterval + startupAllowance
	// minBurstTolerance is the tolerance of even traffic. It absorbs the jitter of a few cycles.
	minBurstTolerance seconds = 0.25
	// burstMargin is the tolerance ÷ the amplitude. It allows for a burst that exceeds the last.
	burstMargin = 1.5
	// smoothingRatio is the estimate's time constant ÷ the amplitude, so that one burst moves the estimate by about 5%.
	smoothingRatio = 20
)

// burstEstimator measures the burst amplitude: how far the cost of unchanged traffic runs ahead of and behind its
// mean, in seconds of the limit. A burst repeats and a step does not, so the amplitude must show in two consecutive windows.
type burstEstimator struct {
	// samples has the cumulative volumes at the end of each cycle of the current window.
	samples []cycleTotals
	// ranges has the amplitudes of the last two windows, the newest first.
	ranges     [2]seconds
	isMeasured bool
	// peak is a decaying maximum of the amplitudes that a single event proves: a long interval or a large trace.
	peak seconds
}

type cycleTotals struct {
	interval
	// demand is before sampling, so that a change of probability is not mistaken for a burst.
	demand Volume
}

func (b *burstEstimator) amplitude() seconds {
	return min(max(min(b.ranges[0], b.ranges[1]), b.peak), maxInterval)
}

// possibleAmplitude assumes SDK exports until the first window has shown otherwise.
func (b *burstEstimator) possibleAmplitude() seconds {
	if b.isMeasured {
		return b.amplitude()
	}
	return max(b.amplitude(), exportInterval)
}

// tolerance is the depth of the token bucket and the bound on the credit.
func (b *burstEstimator) tolerance() seconds {
	return max(minBurstTolerance, burstMargin*b.possibleAmplitude())
}

func (b *burstEstimator) observeCycle(cycle cycleTotals) {
	if cycle.duration == 0 {
		return
	}
	b.peak *= seconds(computeDecay(cycle.duration, max(averagingTime, smoothingRatio*b.peak)))
	if len(b.samples) > 0 {
		last := b.samples[len(b.samples)-1]
		cycle.add(last.interval)
		cycle.demand += last.demand
	}
	b.samples = append(b.samples, cycle)
	if cycle.duration >= averagingTime || !b.isMeasured && cycle.duration >= firstWindow {
		b.endWindow(cycle)
	}
}

// endWindow measures the range of the cumulative cost's deviation from its linear trend, at a constant probability.
func (b *burstEstimator) endWindow(total cycleTotals) {
	keptFraction := clamp(divideOrZero(total.accrued-total.preempted, total.demand), 0, 1)
	totalCost := total.demand.times(keptFraction) + total.preempted
	var lead, lag Volume
	for _, sample := range b.samples {
		deviation := sample.demand.times(keptFraction) + sample.preempted - totalCost.times(float64(sample.duration/total.duration))
		lead = max(lead, deviation)
		lag = min(lag, deviation)
	}
	b.ranges[1] = b.ranges[0]
	b.ranges[0] = total.duration * seconds(divideOrZero(lead-lag, total.accrued))
	if !b.isMeasured {
		b.ranges[1] = b.ranges[0]
	}
	b.isMeasured = true
	b.samples = b.samples[:0]
}
