package ratecontrol

import "math"

const (
	// maxFloorFraction is the fraction of a capacity that floors may take, so that weights still have an effect.
	maxFloorFraction = 0.5
	// roundingError is the relative error of a sum. A demand that exceeds a capacity by less still fits.
	roundingError = 1e-9
)

// claim is one consumer in a water-filling. At a water level it receives height × weight, clamped to [floor, demand].
type claim struct {
	demand, floor Volume
	weight        float64
}

// waterLevel is the solution of a water-filling.
type waterLevel struct {
	height float64
	// floorScale multiplies every floor. It is below 1 if the floors exceed maxFloorFraction.
	floorScale float64
}

// unlimited satisfies every demand.
var unlimited = waterLevel{height: math.MaxFloat64, floorScale: 1}

func (l waterLevel) grant(c claim) Volume {
	return clamp(Volume(l.height*c.weight), c.floor.times(l.floorScale), c.demand)
}

func sumDemands(claims []claim) (total Volume) {
	for _, c := range claims {
		total += c.demand
	}
	return total
}

// waterFill returns the level at which the claims receive capacity in total: weighted max-min fairness with floors.
// It uses variable fixing (Bitran and Hax), which is exact and fixes at least one claim per iteration. It reorders claims.
func waterFill(claims []claim, capacity Volume) waterLevel {
	var demands, floors Volume
	for _, c := range claims {
		demands += c.demand
		floors += c.floor
	}
	if demands <= capacity.times(1+roundingError) {
		return unlimited
	}
	level := waterLevel{floorScale: 1}
	if floors > capacity.times(maxFloorFraction) {
		level.floorScale = maxFloorFraction * float64(capacity/floors)
	}
	for free := claims; len(free) > 0; {
		var weights float64
		for _, c := range free {
			weights += c.weight
		}
		level.height = divideOrZero(float64(max(capacity, 0)), weights)
		// A positive surplus means that the level must rise, so the claims that are at their demand stay there.
		// A negative one means that it must fall, so those at their floor stay there.
		var surplus Volume
		for _, c := range free {
			surplus += Volume(level.height*c.weight) - level.grant(c)
		}
		if math.Abs(float64(surplus)) <= roundingError*float64(capacity) {
			break
		}
		freeCount := 0
		for i, c := range free {
			granted := level.grant(c)
			unclamped := Volume(level.height * c.weight)
			if surplus > 0 && unclamped > granted || surplus < 0 && unclamped < granted {
				capacity -= granted
				continue
			}
			free[i], free[freeCount] = free[freeCount], c
			freeCount++
		}
		if freeCount == len(free) {
			break
		}
		free = free[:freeCount]
	}
	return level
}

// allocateByPriority returns the capacity that is available to each demand under strict priority, the first being served
// first. Before that, every demand receives up to reserve.
func allocateByPriority(demands []Rate, capacity, reserve Rate) []Rate {
	for _, demand := range demands {
		capacity -= min(demand, reserve)
	}
	available := make([]Rate, len(demands))
	for i, demand := range demands {
		available[i] = capacity + min(demand, reserve)
		capacity = max(available[i]-demand, 0)
	}
	return available
}
