package ratecontrol

import (
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
)

const (
	// cycleInterval is the usual time between decision cycles. Batches within half of it share one plan.
	cycleInterval seconds = 0.1
	// startupAllowance may be spent before any time has passed. Limits are per second, so a first second that fits is kept whole.
	startupAllowance seconds = 1
)

// target describes what a controller holds. It does not change.
type target struct {
	unit Unit
	// isGoal is true if the controller raises the probabilities of the previous ones. Otherwise it lowers them, with basis.
	isGoal bool
	basis  decision.Basis
	// isHard is true for max_throughput and the budget, which also cut groups and growing traces.
	isHard bool
}

// controller holds the expected kept volume to one goal or limit. The package comment describes its stages.
type controller struct {
	target
	// total is the throughput of the whole fleet. It is 0 for a percentage goal. CapGrowth reads it without the lock.
	total atomicRate
	// limit is this member's part of total. For a percentage goal it is the moving average of the accrued volume.
	limit Rate
	// reserve is the part of limit that is available however much the earlier rules of a budget spend.
	reserve Rate

	accrual  accrual
	estimate estimator
	bursts   burstEstimator
	feedback integralController
	// tokens is a token bucket. Its depth applies between cycles, so a batch can use all that accrued before it.
	tokens  Volume
	backlog backlogAccount
	plan    plan
	cycle   cycle
	// isCuttingInherited is true if the token bucket has lowered the last batch of inherited traces.
	isCuttingInherited bool
	// hasObservedTraces is true after a batch that is neither a backlog nor late spans.
	hasObservedTraces bool
}

// plan is the outcome of the last allocation, apart from the shares' levels.
type plan struct {
	// isBinding is false while the demand fits the limit.
	isBinding  bool
	correction float64
}

// cycle sums the batches that share one plan.
type cycle struct {
	cycleTotals
	startedAt time.Time
	isPlanned bool
	// plannedCost is what the traffic would cost at the planned levels.
	plannedCost Volume
	// isMispredicted is true if the planned cost of a batch was out of bounds.
	isMispredicted bool
}

func newController(t target, total Rate, shares shareTable) *controller {
	c := &controller{
		target:   t,
		limit:    clampMagnitude(total),
		accrual:  accrual{longestInterval: exportInterval},
		estimate: estimator{shares: shares},
		plan:     plan{correction: 1},
	}
	c.total.store(total)
	return c
}

func (c *controller) isPercentage() bool { return c.total.load() == 0 }

func (c *controller) isStarted() bool { return !c.cycle.startedAt.IsZero() }

// assign lowers the probabilities of new traces, and returns their cost.
func (c *controller) assign(b *batch) Volume {
	if c.isBacklog(b.backlog) {
		return c.assignBacklog(b)
	}
	c.observe(b)
	planned, largest := sumPlannedCosts(b.loads)
	if c.estimate.demand > 0 {
		// A token bucket must be as deep as its largest item, or large traces would get a lower probability than others.
		c.raiseBurstPeak(largest.durationAt(c.limit) / burstMargin)
	}
	allowed := min(max(planned, c.requiredVolume()), c.availableVolume(planned, minPlanFraction))
	cost := planned
	if allowed == planned {
		lowerToPlan(b.loads)
	} else {
		c.estimate.shares.lowerToCost(b.loads, allowed, startupAllowance)
		cost = sumLoads(b.loads)
		c.cycle.isMispredicted = true
	}
	c.spend(planned, cost)
	return cost
}

// limitInherited lowers the probabilities of inherited traces if the token bucket requires it. They must still be charged.
func (c *controller) limitInherited(b *batch) {
	demand := sumLoads(b.loads)
	var available Volume
	if c.isBacklog(b.backlog) {
		available = c.availableToBacklog(b, demand)
	} else {
		c.advance(b, demand)
		planned, _ := sumPlannedCosts(b.loads)
		// Cutting inherited traces splits groups, so they keep what new traces would get.
		available = c.availableVolume(planned, 1)
	}
	c.isCuttingInherited = demand > available
	if c.isCuttingInherited {
		c.estimate.shares.lowerToCost(b.loads, available, startupAllowance)
	}
}

// charge counts decided loads, and returns their cost. It lowers their probability fields to what new traces would get.
// isCutLater is true if a later controller is binding, so that the decided probabilities are not this one's.
func (c *controller) charge(b *batch, isCutLater bool) (cost Volume) {
	for i := range b.loads {
		cost += b.loads[i].cost(b.loads[i].decided)
	}
	if c.isBacklog(b.backlog) {
		c.backlog.spend(b.now, cost.durationAt(c.limit), b.backlog)
		return cost
	}
	c.observe(b)
	lowerToPlan(b.loads)
	planned := sumLoads(b.loads)
	ownCost := cost
	if isCutLater {
		ownCost = planned // Otherwise the feedback would wind up against the later controller.
	}
	c.spend(planned, ownCost)
	return cost
}

// preempt counts what an earlier rule of the same budget has spent.
func (c *controller) preempt(b *batch, cost Volume) {
	switch {
	case c.isBacklog(b.backlog):
		c.backlog.spend(b.now, cost.durationAt(c.limit), b.backlog)
	case c.isStarted():
		c.accrual.pending.preempted += cost
	default:
		c.accrual.pending.preempted = cost // Only the last batch competes with this controller's first.
	}
}

// setLimit changes the limit from now on.
func (c *controller) setLimit(now time.Time, limit Rate) {
	c.accrual.advance(now, c.limit)
	c.limit = clampMagnitude(limit)
}

// observe adds a batch to the estimate, and plans the cycle if the batch is its first.
func (c *controller) observe(b *batch) {
	isFirst := !c.isStarted()
	c.hasObservedTraces = c.hasObservedTraces || b.kind != lateSpans
	demand := sumLoads(b.loads)
	c.advance(b, demand)
	if isFirst && !c.isPercentage() {
		return // The time in which the first batch accumulated is unknown, so it says nothing about the rate.
	}
	for i := range b.loads {
		b.loads[i].class.recent.add(b.loads[i].measure())
	}
	if b.kind != undecidedTraces {
		c.estimate.decided += demand
	}
	c.cycle.demand += demand
	if !c.cycle.isPlanned {
		c.updatePlan()
	}
}

// advance accrues the target volume up to a batch, and starts a cycle if one is due.
func (c *controller) advance(b *batch, demand Volume) {
	if !c.isStarted() {
		c.start(b.now, demand)
	}
	c.accrual.advance(b.now, c.limit)
	elapsed := c.accrual.take(demand.durationAt(c.estimate.demand))
	if secondsBetween(c.cycle.startedAt, b.now) >= cycleInterval/2 {
		c.endCycle(elapsed.duration)
		c.cycle = cycle{startedAt: b.now}
	}
	if c.isPercentage() {
		elapsed.accrued = b.percentageTarget
	} else {
		c.feedback.balance += elapsed.accrued - elapsed.preempted
	}
	c.cycle.add(elapsed)
	c.estimate.history.add(elapsed)
	refillRatio := c.plan.correction
	if !c.isCuttingInherited { // The margin lets the feedback act first, but that cannot lower inherited traces.
		refillRatio *= refillMargin
	}
	c.tokens += elapsed.accrued.times(refillRatio) - elapsed.preempted
}

func (c *controller) start(now time.Time, demand Volume) {
	c.cycle = cycle{startedAt: now, isPlanned: !c.isPercentage()}
	c.accrual.pending = interval{preempted: c.accrual.pending.preempted}
	c.accrual.updatedAt = now
	if c.isPercentage() {
		c.estimate.history.duration = cycleInterval
		return
	}
	c.tokens = c.limit.over(startupAllowance)
	c.estimate.history.duration = max(startupAllowance-demand.durationAt(c.limit), 0)
}

// endCycle applies the tolerance to the tokens, and ages the estimate by the interval to the next cycle.
func (c *controller) endCycle(elapsed seconds) {
	if c.isPercentage() {
		c.feedback.balance += c.cycle.accrued // A percentage accrues with its cost, not ahead of it.
	}
	c.tokens = clamp(c.tokens, -c.limit.over(exportInterval), c.burstTolerance())
	timeConstant := smoothingRatio * max(cycleInterval, c.bursts.amplitude())
	if !c.isPercentage() { // A percentage has no shares, whose bursts the total would hide.
		timeConstant = max(timeConstant, averagingTime)
	}
	c.estimate.decay(computeDecay(elapsed, timeConstant) * c.computeDiscount())
	c.bursts.observeCycle(c.cycle.cycleTotals)
}

// computeDiscount returns the weight that the estimate's history keeps after the current cycle. A misprediction lowers it
// by the factor of the error, but leaves a whole burst and the interval before it.
func (c *controller) computeDiscount() float64 {
	if !c.cycle.isMispredicted || c.cycle.duration == 0 {
		return 1
	}
	cost := c.cycle.plannedCost + c.cycle.preempted
	predicted := c.cycle.accrued.times(max(c.plan.correction, 1))
	minDiscount := divideOrZero(2*c.bursts.possibleAmplitude(), c.estimate.history.duration)
	return min(max(divideOrZero(min(cost, predicted), max(cost, predicted)), minDiscount), 1)
}

// updatePlan updates the estimate, and allocates the corrected limit.
func (c *controller) updatePlan() {
	c.cycle.isPlanned = true
	history := c.estimate.history
	if c.isPercentage() {
		c.limit = clampMagnitude(history.accrued.per(history.duration))
	}
	c.estimate.demand = c.estimate.shares.updateDemands(history.duration)
	demand := c.estimate.demand
	preempted := c.estimate.preemptedRate()
	c.plan = plan{isBinding: demand+preempted > c.limit.times(1+roundingError), correction: 1}
	capacity := demand
	switch {
	case c.plan.isBinding:
		responseTime := responseRatio * max(cycleInterval, c.bursts.amplitude(), deadTime*seconds(c.estimate.decidedFraction()))
		c.plan.correction = c.feedback.update(c.limit, responseTime)
		capacity = min(max(c.limit.times(c.plan.correction)-preempted, c.reserve, minMagnitude), demand)
	case c.bursts.isMeasured:
		c.feedback.discardCredit()
	}
	c.estimate.shares.plan(capacity, history.duration)

	// An export can take several cycles, so the tokens of the interval before it must outlast its first batch.
	used := c.cycle.duration * seconds(min((demand+preempted)/c.limit, 1))
	c.raiseBurstPeak(min(c.cycle.duration-startupAllowance, used+startupAllowance))
}
