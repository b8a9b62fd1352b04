package ratecontrol

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestWaterFill_GrantsCapacityOrAllDemands(t *testing.T) {
	claims := rapid.Custom(func(t *rapid.T) claim {
		demand := Volume(rapid.IntRange(0, 1000).Draw(t, "demand"))
		floorFraction := rapid.SampledFrom([]float64{0, 0, 0.1, 1}).Draw(t, "floor")
		return claim{demand: demand, floor: demand.times(floorFraction), weight: rapid.Float64Range(1e-3, 1e3).Draw(t, "weight")}
	})
	rapid.Check(t, func(t *rapid.T) {
		input := rapid.SliceOfN(claims, 0, 30).Draw(t, "claims")
		capacity := Volume(rapid.IntRange(1, 10_000).Draw(t, "capacity"))
		expected := min(capacity, sumDemands(input))
		level := waterFill(input, capacity)
		var granted, floors Volume
		for _, c := range input {
			granted += level.grant(c)
			floors += c.floor.times(level.floorScale)
		}
		assert.InDelta(t, float64(expected), float64(granted), 1e-4)
		if level != unlimited {
			assert.LessOrEqual(t, float64(floors), maxFloorFraction*float64(capacity)+1e-6)
		}
	})
}

func TestAllocate_DividesAmongSharesThenFingerprints(t *testing.T) {
	table := newShareTable(true, nil, nil)
	large := table.findShare("large")
	other := table.findShare("other")
	table.addClaim(&class{share: large, key: &key{weight: 3}}, traffic{original: 100, demand: 100})
	table.addClaim(&class{share: large, key: &key{weight: 1.0 / 9}}, traffic{original: 900, demand: 900})
	table.addClaim(&class{share: other, key: &key{weight: 1}}, traffic{original: 20, demand: 20})
	rare, frequent, small := large.claims[0], large.claims[1], other.claims[0]
	table.allocate(100, 1)
	granted := []float64{float64(large.level.grant(rare)), float64(large.level.grant(frequent)), float64(other.level.grant(small))}
	assert.InDeltaSlice(t, []float64{60, 20, 20}, granted, 1e-9)
}

func TestAllocateByPriority_ServesReservesThenEarlierDemands(t *testing.T) {
	assert.Equal(t, []Rate{98, 79, 1}, allocateByPriority([]Rate{20, 500, 500}, 100, 1))
	assert.Equal(t, []Rate{99, 0, 1}, allocateByPriority([]Rate{500, 0, 500}, 100, 1))
}
