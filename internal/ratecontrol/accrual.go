package ratecontrol

import "time"

const (
	// maxInterval is the longest interval between batches that accrues volume. It covers jobs that run every five minutes.
	maxInterval seconds = 300
	// intervalGrowth times the longest recent interval covers nearly every interval between random arrivals.
	intervalGrowth = 3
	// intervalMemory is the time constant, in time with traffic, at which the longest interval decays. It outlasts one export.
	intervalMemory seconds = 1.5
)

// interval is a duration, the target volume that accrued in it, and the part of that which earlier rules of a budget spent.
type interval struct {
	duration           seconds
	accrued, preempted Volume
}

func (i *interval) add(other interval) {
	i.duration += other.duration
	i.accrued += other.accrued
	i.preempted += other.preempted
}

func (i *interval) times(factor float64) interval {
	return interval{duration: i.duration * seconds(factor), accrued: i.accrued.times(factor), preempted: i.preempted.times(factor)}
}

// accrual integrates a limit between batches. The wait for an export accrues volume, and a pause of the traffic does not.
type accrual struct {
	// pending is the interval from the last batch up to updatedAt.
	pending   interval
	updatedAt time.Time
	// longestInterval is a decaying maximum.
	longestInterval seconds
}

// advance accrues limit up to now.
func (a *accrual) advance(now time.Time, limit Rate) {
	if elapsed := secondsBetween(a.updatedAt, now); elapsed > 0 {
		a.pending.add(interval{duration: elapsed, accrued: limit.over(elapsed)})
		a.updatedAt = now
	}
}

// take returns the part of the pending interval that counts: as much as is usual between batches, or as much as the
// next batch stands for, which is batchDuration.
func (a *accrual) take(batchDuration seconds) interval {
	taken := a.pending
	a.pending = interval{}
	if taken.duration == 0 {
		return taken
	}
	elapsed := min(taken.duration, maxInterval)
	counted := min(elapsed, max(batchDuration, intervalGrowth*max(a.longestInterval, cycleInterval)))
	decay := computeDecay(min(elapsed, cycleInterval), intervalMemory)
	a.longestInterval = max(a.longestInterval*seconds(decay), elapsed)
	return taken.times(float64(counted / taken.duration))
}
