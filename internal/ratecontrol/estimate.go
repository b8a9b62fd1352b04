package ratecontrol

// estimator is the first stage of a controller. It averages over the time that accrues volume, so a pause leaves it unchanged.
type estimator struct {
	shares shareTable
	// history is the decayed sum of the intervals. The classes' sums cover its duration.
	history interval
	// decided is the decayed sum of the demand of late spans and inherited traces.
	decided Volume
	// demand is the sum over the shares.
	demand Rate
}

// decay multiplies the weight of all that has been added. It changes no mean.
func (e *estimator) decay(factor float64) {
	e.history = e.history.times(factor)
	e.decided *= Volume(factor)
	for _, c := range e.shares.classes.entries {
		c.recent.scale(factor)
	}
}

func (e *estimator) preemptedRate() Rate { return e.history.preempted.per(e.history.duration) }

func (e *estimator) decidedFraction() float64 {
	return min(divideOrZero(e.decided.per(e.history.duration), e.demand), 1)
}
