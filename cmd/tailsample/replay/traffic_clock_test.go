package replay

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTrafficClock_MeasuresTheDurationOfTheTraffic(t *testing.T) {
	// phase is a Poisson process of spanCount spans, with a mean total of duration.
	type phase struct {
		spanCount int
		duration  time.Duration
	}
	steady := phase{20_000, time.Minute}
	for name, test := range map[string]struct {
		phases   []phase
		expected time.Duration
	}{
		"steady traffic":              {[]phase{steady}, time.Minute},
		"late spans":                  {[]phase{steady, {400, 4 * time.Minute}}, time.Minute},
		"early spans":                 {[]phase{{10, 4 * time.Minute}, steady}, time.Minute},
		"quiet first and last hours":  {[]phase{{20_000, 6 * time.Hour}, {200_000, 12 * time.Hour}, {20_000, 6 * time.Hour}}, day},
		"spike at the end":            {[]phase{{9_000, 9 * time.Minute}, {50_000, time.Minute}}, 10 * time.Minute},
		"sparse period in the middle": {[]phase{steady, {2_000, 8 * time.Minute}, steady}, 10 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			var clock trafficClock
			for _, p := range test.phases {
				for range p.spanCount {
					clock.addSpan(time.Duration(random.ExpFloat64() * float64(p.duration) / float64(p.spanCount)))
				}
			}
			assert.InEpsilon(t, test.expected, clock.measureDuration(), 0.04)
			assert.LessOrEqual(t, len(clock.samples), maxClockSamples)
		})
	}
}

func TestTrafficClock_IsZeroWithoutElapsedTime(t *testing.T) {
	var clock trafficClock
	for range 3 {
		assert.Zero(t, clock.measureDuration())
		clock.addSpan(0)
	}
}
