package ratecontrol

import "time"

// Backlog describes traces that are decided all at once, at a shutdown or after a restart, and not at the rate at which
// they arrived. The zero value describes any other batch.
type Backlog struct {
	// Held is the time for which the oldest trace was held. The whole backlog may use the limit of that time, once.
	Held time.Duration
	// Deferred is the fraction, 0 to 1, of the undecided backlog that is not in this batch.
	Deferred float64
}

func (b Backlog) duration() seconds { return max(seconds(b.Held.Seconds()), startupAllowance) }

// backlogAccount is a token bucket in seconds of the limit. Its depth is the duration of the backlog, and it starts full.
type backlogAccount struct {
	emptyAt time.Time
}

func (a *backlogAccount) unspent(now time.Time, backlog Backlog) seconds {
	return min(backlog.duration(), secondsBetween(a.emptyAt, now))
}

func (a *backlogAccount) spend(now time.Time, cost seconds, backlog Backlog) {
	unspent := max(a.unspent(now, backlog)-cost, 0)
	a.emptyAt = now.Add(-time.Duration(float64(unspent) * float64(time.Second)))
}

// isBacklog is false for a percentage goal, which does not depend on time.
func (c *controller) isBacklog(backlog Backlog) bool { return backlog.Held > 0 && !c.isPercentage() }

func (c *controller) availableToBacklog(b *batch, demand Volume) Volume {
	portion := seconds(1 - b.backlog.Deferred)
	return max(c.limit.over(c.backlog.unspent(b.now, b.backlog)*portion), c.guaranteedVolume(demand, b.backlog.duration()*portion))
}

// assignBacklog keeps the uncorrected levels as far as the backlog's portion covers their cost. A backlog says nothing about
// the rate of the traffic, so it is left out of the estimate.
func (c *controller) assignBacklog(b *batch) Volume {
	if c.plan.isBinding {
		c.estimate.shares.plan(max(c.limit-c.estimate.preemptedRate(), c.reserve, minMagnitude), c.estimate.history.duration)
	}
	planned, _ := sumPlannedCosts(b.loads)
	if available := c.availableToBacklog(b, planned); planned > available {
		c.estimate.shares.lowerToCost(b.loads, available, b.backlog.duration())
	} else {
		lowerToPlan(b.loads)
	}
	cost := sumLoads(b.loads)
	c.backlog.spend(b.now, cost.durationAt(c.limit), b.backlog)
	// This batch has used the volume that accrued up to now, so the next must not use it too.
	c.accrual = accrual{updatedAt: b.now, longestInterval: c.accrual.longestInterval}
	return cost
}
