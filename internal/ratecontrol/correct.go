package ratecontrol

import "math"

const (
	// maxCorrection bounds the correction, so that a credit is not spent as a spike. With the token bucket, it keeps a
	// second of even traffic under twice the limit.
	maxCorrection = 1.5
	// minCorrection keeps a negative balance from driving probabilities towards 0, where adjusted counts become useless.
	minCorrection = 0.05
	// maxDeficit bounds a negative balance, in seconds of the limit, so that one spike cannot throttle a rule for minutes.
	maxDeficit seconds = 30
	// responseRatio is the response time ÷ the longest delay in the loop. The loop is stable above 2/π, and does not oscillate above e.
	responseRatio = 8
	// deadTime is the assumed delay between a change of probability and its effect on late spans and inherited traces.
	deadTime seconds = 1
	// minPlanFraction of its planned cost is available to new traces with an empty bucket. Less would make adjusted counts too noisy.
	minPlanFraction = 0.125
	// refillMargin is the factor by which a token bucket refills faster than its target, so that noise does not empty it.
	refillMargin = 1.1
)

// integralController drives the balance, target volume minus expected kept volume, to 0.
type integralController struct {
	balance Volume
}

// update returns the factor for the allocated capacity. It is exponential in the balance, so the loop gain is the same
// whatever the error of the estimate. Anti-windup is by clamping the balance.
func (c *integralController) update(target Rate, responseTime seconds) float64 {
	low := max(responseTime*seconds(math.Log(minCorrection)), -maxDeficit)
	high := max(responseTime*seconds(math.Log(maxCorrection)), exportInterval)
	c.balance = clamp(c.balance, target.over(low), target.over(high))
	return min(math.Exp(float64(c.balance.durationAt(target)/responseTime)), maxCorrection)
}

// discardCredit is the anti-windup for a demand under the limit: unused volume must not be spent on a later rise.
func (c *integralController) discardCredit() { c.balance = min(c.balance, 0) }

// raiseBurstPeak deepens the token bucket with immediate effect.
func (c *controller) raiseBurstPeak(amplitude seconds) {
	before := c.burstTolerance()
	c.bursts.peak = max(c.bursts.peak, amplitude)
	c.tokens += c.burstTolerance() - before
}

func (c *controller) burstTolerance() Volume { return c.limit.over(c.bursts.tolerance()) }

// requiredVolume is the least that new traces must cost, so that the credit stays within the tolerance after a fall of the demand.
func (c *controller) requiredVolume() Volume {
	if !c.plan.isBinding {
		return 0
	}
	// The balance is 0 before a batch of unchanged traffic, so the batch must leave room for what accrues until the next.
	nextAccrual := min(c.cycle.accrued, c.limit.over(1))
	return (c.feedback.balance + nextAccrual - c.burstTolerance()).times(1 - c.estimate.decidedFraction())
}

// availableVolume returns the most that a batch may cost. Within the limit, that is at least minFraction of planned.
func (c *controller) availableVolume(planned Volume, minFraction float64) Volume {
	minimum := min(planned, c.limit.over(max(c.cycle.duration, cycleInterval))).times(minFraction)
	return max(c.tokens, minimum, c.guaranteedVolume(planned, c.cycle.duration))
}

// guaranteedVolume is available with an empty bucket. A trace with probability 0 would be missing from adjusted counts.
func (c *controller) guaranteedVolume(demand Volume, duration seconds) Volume {
	return max(c.reserve.over(duration), min(demand, c.limit.over(1)).times(reserveFraction))
}

// spend takes tokens as far as there are any. The feedback corrects a cost beyond that.
func (c *controller) spend(planned, cost Volume) {
	c.cycle.plannedCost += planned
	c.feedback.balance -= cost
	c.tokens -= clamp(c.tokens, 0, cost)
}
