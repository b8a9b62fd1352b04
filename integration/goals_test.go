package integration

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

// These tests count sampled spans, so each tolerance is that of the goal plus three standard errors.
func TestGoalsSimulation_MatchExportedVolume(t *testing.T) {
	const (
		seconds = 20
		perTick = 30
	)
	const fingerprint = `, fingerprint_attributes: ['resource.attributes["service.name"]']`
	for name, test := range map[string]struct {
		sampler string
		late    bool
		// expected is in spans per second, out of 300, or 600 with late spans.
		expected, tolerance float64
	}{
		"a percentage":            {"type: adaptive_percentage, goal_percentage: 40" + fingerprint, false, 120, 0.07},
		"a throughput":            {"type: adaptive_throughput, goal_throughput: 150" + fingerprint, false, 150, 0.06},
		"with half late":          {"type: adaptive_throughput, algorithm: windowed, goal_throughput: 300" + fingerprint, true, 300, 0.09},
		"input under the goal":    {"type: adaptive_throughput, goal_throughput: 310" + fingerprint, false, 300, 1e-9},
		"a ceiling in traces":     {"type: always_sample, max_throughput: 150, throughput_unit: traces", true, 300, 0.06},
		"min_throughput in spans": {"type: probabilistic, sampling_percentage: 1, min_throughput: 150", false, 150, 0.06},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fixtures.Run(t, "decision_delay: 500ms\nrules: [{name: all, sampler: {"+test.sampler+"}}]", func(t *testing.T, f *fixture.Fixture) {
				random := rand.New(rand.NewPCG(*fixture.TrafficSeed, 1))
				pickService := newServicePicker(9)
				late := map[int][]fixture.Span{}
				fixture.AdvanceTime(fixture.Tick / 2)
				for tick := range (seconds + 1) * fixture.TicksPerSecond {
					spans := late[tick]
					for i := 0; i < perTick && tick < seconds*fixture.TicksPerSecond; i++ {
						span := fixture.Span{TraceID: fixture.RandomID(random.Int()), Service: pickService(random), Root: true}
						spans = append(spans, span)
						if test.late {
							span.Root = false
							span.SpanID = 1
							late[tick+fixture.TicksPerSecond] = append(late[tick+fixture.TicksPerSecond], span)
						}
					}
					f.Send(spans...)
					fixture.AdvanceTime(fixture.Tick)
				}
				fixture.AdvanceTime(time.Second)
				assert.InEpsilon(t, test.expected, float64(f.Sink.SpanCount())/seconds, test.tolerance)
			})
		})
	}
}
