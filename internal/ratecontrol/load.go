package ratecontrol

import "cmp"

// load is a trace, or its late spans, on its way through a sampler's controllers.
type load struct {
	key        *key
	shareValue string
	upstream   Probability
	// floor is the fraction of size that min_per_key asks for.
	floor float64
	// decided is the probability of late spans or of an inherited trace, and 0 for a new trace.
	decided Probability
	// result is the probability that the controllers so far give to a new trace.
	result Probability

	// These belong to the current controller. size is in its unit. It lowers probability, starting from the highest allowed.
	size        Volume
	probability Probability
	class       *class
}

// cost returns the volume that is expected to be kept at a probability.
func (l *load) cost(probability Probability) Volume {
	if probability >= l.upstream {
		return l.size
	}
	return l.size.times(float64(probability / l.upstream))
}

// keptCost returns the cost after the current controller.
func (l *load) keptCost() Volume { return l.cost(cmp.Or(l.decided, l.probability)) }

// demandCost returns the cost without the current controller, until its probability is merged into result.
func (l *load) demandCost() Volume { return l.cost(max(l.result, l.decided)) }

func (l *load) measure() traffic {
	demand := l.cost(l.probability)
	return traffic{offered: l.size, original: l.size / Volume(l.upstream), demand: demand, floor: min(l.size.times(l.floor), demand)}
}

// probabilityAt returns the probability at which the load costs what level grants to its claim. It is never 0.
func (l *load) probabilityAt(level waterLevel) Probability {
	weighted := Probability(level.height * l.class.key.weight)
	floor := Probability(level.floorScale) * min(Probability(l.floor)*l.upstream, l.probability)
	return min(max(weighted, floor, minMagnitude), l.probability)
}

func lowerToPlan(loads []load) {
	for i := range loads {
		loads[i].probability = loads[i].probabilityAt(loads[i].class.share.planned)
	}
}

// sumLoads returns the cost at the loads' current probabilities.
func sumLoads(loads []load) (total Volume) {
	for i := range loads {
		total += loads[i].cost(loads[i].probability)
	}
	return total
}

// sumPlannedCosts returns the total and the largest cost at the planned levels.
func sumPlannedCosts(loads []load) (total, largest Volume) {
	for i := range loads {
		l := &loads[i]
		cost := l.cost(l.probabilityAt(l.class.share.planned))
		total += cost
		largest = max(largest, cost)
	}
	return total, largest
}
