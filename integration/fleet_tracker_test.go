package integration

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

const fleetTrackerSetting = "fleet_tracker: redis_fleet_tracker\n"

type baseExtension struct {
	component.StartFunc
	component.ShutdownFunc
}

type fakeFleetTracker struct {
	baseExtension
	// callback is nil while there is no subscription.
	callback func(count int)
	err      error
}

func (f *fakeFleetTracker) SubscribeMemberCount(callback func(count int)) (cancel func(), err error) {
	f.callback = callback
	return func() { f.callback = nil }, f.err
}

func newFixtureWithTracker(t *testing.T, config string, extension component.Component) *fixture.Fixture {
	f := fixtures.New(t, fleetTrackerSetting+config)
	if extension != nil {
		f.Host.Extensions = map[component.ID]component.Component{component.MustNewID("redis_fleet_tracker"): extension}
	}
	return f
}

// measureSpanRate sends 600 single-span traces per second. After a warm-up, it returns the expected spans per second at
// the sink: the input rate divided by the mean adjusted count.
func measureSpanRate(t *testing.T, f *fixture.Fixture, nextTrace *int) float64 {
	const (
		perTick = 60
		warmUp  = 5
		seconds = 5
	)
	for tick := range (warmUp + seconds) * fixture.TicksPerSecond {
		if tick == warmUp*fixture.TicksPerSecond {
			f.Sink.Reset()
		}
		spans := make([]fixture.Span, perTick)
		for i := range spans {
			*nextTrace++
			spans[i] = fixture.Span{TraceID: fixture.RandomID(*nextTrace), Root: true}
		}
		f.Send(spans...)
		fixture.AdvanceTime(fixture.Tick)
	}
	var adjustedCount float64
	for _, span := range f.ExportedSpans() {
		adjustedCount += 1 / fixture.ParseProbability(t, span)
	}
	return perTick * float64(fixture.TicksPerSecond) * float64(f.Sink.SpanCount()) / adjustedCount
}

func TestFleetTrackerSimulation_DividesThroughputs(t *testing.T) {
	for name, config := range map[string]string{
		"goal":    "rules: [{name: cap, sampler: {type: adaptive_throughput, goal_throughput: 300}}]",
		"shares":  "rules: [{name: cap, sampler: {type: adaptive_throughput, goal_throughput: 300, share_by: [root.name]}}]",
		"ceiling": "rules: [{name: cap, sampler: {type: always_sample, max_throughput: 300}}]",
		"floor":   "rules: [{name: cap, sampler: {type: probabilistic, sampling_percentage: 1, min_throughput: 300}}]",
		"budget":  "budget: {throughput: 300}\n" + fixture.KeepAll,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				tracker := &fakeFleetTracker{}
				f := newFixtureWithTracker(t, "decision_delay: 1s\n"+config, tracker).Start()
				fixture.AdvanceTime(fixture.Tick / 2)
				nextTrace := 0
				assert.Equal(t, 1, f.ReadCount("fleet_member_count"))
				assert.InEpsilon(t, 300, measureSpanRate(t, f, &nextTrace), 0.05)
				for _, count := range []int{3, 2} {
					tracker.callback(count)
					assert.Equal(t, count, f.ReadCount("fleet_member_count"))
					assert.InEpsilon(t, 300/count, measureSpanRate(t, f, &nextTrace), 0.05, "%d members", count)
				}
				f.Shutdown()
				assert.Nil(t, tracker.callback, "the subscription is cancelled")
			})
		})
	}
}

func TestFleetTracker_IgnoresInvalidCountAndBoundsGoal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker := &fakeFleetTracker{}
		f := newFixtureWithTracker(t, `rules:
  - {name: slow, conditions: [IsRootSpan()], sampler: {type: adaptive_throughput, goal_throughput: 0.5}}
  - {name: cap, sampler: {type: adaptive_throughput, goal_throughput: 300}}`, tracker).Start()
		tracker.callback(1000)
		tracker.callback(0)
		tracker.callback(-1)
		fixture.AdvanceTime(2 * time.Second)
		assert.Equal(t, 1000, f.ReadCount("fleet_member_count"))
		assert.Equal(t, 2, f.ReadCount("fleet_tracker_errors"))
		assert.InDelta(t, 1, f.ReadMetric("sampler_goal", "rule=cap"), 0)
		assert.InDelta(t, 0.5, f.ReadMetric("sampler_goal", "rule=slow"), 0)
	})
}

func TestFleetTracker_FailsStartWithoutSubscription(t *testing.T) {
	for expected, extension := range map[string]component.Component{
		`fleet_tracker is "redis_fleet_tracker", which is not a running extension`: nil,
		"which has no SubscribeMemberCount method":                                 baseExtension{},
		"subscribing to the member count: closed":                                  &fakeFleetTracker{err: errors.New("closed")},
	} {
		f := newFixtureWithTracker(t, fixture.KeepAll, extension)
		require.ErrorContains(t, f.Processor.Start(t.Context(), f.Host), expected)
	}
}
