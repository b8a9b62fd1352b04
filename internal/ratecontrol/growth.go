package ratecontrol

import (
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
)

// growthFraction is the fraction of a limit that one trace may use indefinitely. A slow job stays under it, and most of
// the limit is left for other traces.
const growthFraction = 0.25

// CapGrowth sets the Cap of a trace that has grown by growth in the time age. It is 1 without a ceiling or a budget.
//
// Beyond its allowance, the cap falls with the square of the growth. All further growth is then expected to cost at most
// that allowance again.
func (s *Sampler) CapGrowth(t *Trace, growth Size, age time.Duration) {
	t.Cap = 1
	t.CapBasis = decision.ByRule
	for _, limit := range s.controllers {
		allowance := clampMagnitude(limit.total.load()).over(1 + growthFraction*seconds(max(age.Seconds(), 0)))
		ratio := Probability(allowance / growth.In(limit.unit))
		if limit.isHard && ratio*ratio < t.Cap {
			t.Cap = ratio * ratio
			t.CapBasis = limit.basis
		}
	}
	if t.Cap < 1 {
		t.Cap *= t.Upstream // A limit counts what is kept of the traffic that arrives.
	}
}
