package ratecontrol

import (
	"math"
	"time"
)

const (
	// exportInterval is the default period of the SDKs' batch span processor.
	exportInterval seconds = 5
	// averagingTime is the minimum time constant of an average. Two exports keep one from dominating it.
	averagingTime = 2 * exportInterval
)

// traffic sums the volumes of some traces. Every EWMA here is an exponentially decayed sum, divided by the time that it covers.
type traffic struct {
	// offered has arrived, and stands for original before upstream sampling.
	offered, original Volume
	// demand would be kept without the limit, floor is what min_per_key asks for, and kept is expected to be kept.
	demand, floor, kept Volume
}

func (t *traffic) add(other traffic) {
	t.offered += other.offered
	t.original += other.original
	t.demand += other.demand
	t.floor += other.floor
	t.kept += other.kept
}

// scale rounds a negligible result to 0, so that idle sums reach it.
func (t *traffic) scale(factor float64) {
	if t.offered.times(factor) < minMagnitude {
		factor = 0
	}
	t.offered *= Volume(factor)
	t.original *= Volume(factor)
	t.demand *= Volume(factor)
	t.floor *= Volume(factor)
	t.kept *= Volume(factor)
}

// computeDecay returns the weight of a volume after elapsed.
func computeDecay(elapsed, timeConstant seconds) float64 {
	return math.Exp(-float64(elapsed / timeConstant))
}

// meter is an EWMA over averagingTime, for reports and for the fleet. Reading it changes no state.
type meter struct {
	sum       traffic
	updatedAt time.Time
}

func (m *meter) add(now time.Time, t traffic) {
	if now.After(m.updatedAt) {
		m.sum.scale(computeDecay(secondsBetween(m.updatedAt, now), averagingTime))
		m.updatedAt = now
	}
	m.sum.add(t)
}

// readPerSecond returns the mean traffic of one second. The first traffic, at startedAt, stands for startupAllowance.
func (m *meter) readPerSecond(startedAt, now time.Time) traffic {
	uncovered := (averagingTime - startupAllowance) * seconds(computeDecay(secondsBetween(startedAt, now), averagingTime))
	mean := m.sum
	mean.scale(computeDecay(secondsBetween(m.updatedAt, now), averagingTime) / float64(averagingTime-uncovered))
	return mean
}
