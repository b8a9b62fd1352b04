package replay

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// clockOffsets returns the offset of a service's clock at the time of an export.
type clockOffsets func(serviceIndex int, exportTime time.Duration) time.Duration

func offsetServices(offset time.Duration, serviceIndexes ...int) clockOffsets {
	return func(serviceIndex int, _ time.Duration) time.Duration {
		if slices.Contains(serviceIndexes, serviceIndex) {
			return offset
		}
		return 0
	}
}

// recordExports returns two minutes of requests in arrival order. Five traces start each second, with a span in every
// service. Service 0 has the root and exports every second; the others export every 5 s.
func recordExports(serviceCount int, getOffset clockOffsets) (requests []ptrace.Traces) {
	const tick = 200 * ms
	queues := make([][]spanSpec, serviceCount)
	for trace := range 600 {
		now := time.Duration(trace) * tick
		for service := range serviceCount {
			span := spanSpec{trace: trace, end: now, isChild: service > 0, service: fmt.Sprint("service-", service)}
			queues[service] = append(queues[service], span)
			intervalTicks := 25
			if service == 0 {
				intervalTicks = 5
			}
			if (trace+7*service)%intervalTicks != 0 {
				continue
			}
			for i := range queues[service] {
				queues[service][i].end += getOffset(service, now)
			}
			requests = append(requests, newRequest(queues[service]...))
			queues[service] = nil
		}
	}
	return requests
}

func replayWithOptions(t *testing.T, options Options, requests []ptrace.Traces) *Report {
	t.Helper()
	options.Subjects = []Subject{newSubject(t, "decision_delay: 10s"+buildErrorRules(100))}
	options.ExportInterval = DefaultExportInterval
	result, err := replayRequests(t, options, requests)
	require.NoError(t, err)
	return result
}

func TestSkewCorrectorSimulation_ReplaysSkewedServicesInArrivalOrder(t *testing.T) {
	for name, test := range map[string]struct {
		serviceCount int
		offset       time.Duration
		skewed       []int
	}{
		"no skew":                 {serviceCount: 5},
		"ahead":                   {5, 2 * time.Minute, []int{3}},
		"slightly ahead":          {5, 12 * time.Second, []int{3}},
		"behind":                  {5, -time.Hour, []int{3}},
		"years behind":            {5, -50 * 365 * day, []int{3}},
		"the busiest service":     {5, -30 * time.Second, []int{0}},
		"one of two services":     {2, time.Minute, []int{1}},
		"half of the services":    {6, time.Minute, []int{1, 3, 5}},
		"two, and one is busiest": {6, time.Minute, []int{0, 4}},
	} {
		// The smaller window analyzes the recording in several parts.
		for _, windowBytes := range []int64{512 << 10, 64 << 20} {
			t.Run(fmt.Sprint(name, "/", windowBytes), func(t *testing.T) {
				recording := recordExports(test.serviceCount, offsetServices(test.offset, test.skewed...))

				result := replayWithOptions(t, Options{WindowBytes: windowBytes}, recording)

				assert.Zero(t, result.Configs[0].LateSpans)
				assert.Empty(t, result.Configs[0].Warnings)
				assert.InDelta(t, 120, result.Input.Seconds, 2)
				expected := map[string]float64{}
				actual := map[string]float64{}
				for _, service := range test.skewed {
					expected[fmt.Sprint("service-", service)] = test.offset.Seconds()
				}
				for _, skew := range result.Input.ClockSkews {
					actual[skew.Service] = skew.OffsetSeconds
				}
				require.ElementsMatch(t, slices.Collect(maps.Keys(expected)), slices.Collect(maps.Keys(actual)))
				assert.InDeltaMapValues(t, expected, actual, 1)
			})
		}
	}
}

func TestSkewCorrector_FollowsAClockThatIsAdjusted(t *testing.T) {
	for _, adjustmentTime := range []time.Duration{20 * time.Second, 90 * time.Second} {
		recording := recordExports(5, func(service int, exportTime time.Duration) time.Duration {
			if service == 3 && exportTime < adjustmentTime {
				return time.Minute
			}
			return 0
		})

		assert.Zero(t, replayWithOptions(t, Options{WindowBytes: 64 << 20}, recording).Configs[0].LateSpans, adjustmentTime)
	}
}

func TestSkewCorrector_IsReportedAndCanBeDisabled(t *testing.T) {
	recording := recordExports(5, offsetServices(2*time.Minute, 3))

	corrected := replayWithOptions(t, Options{WindowBytes: 64 << 20}, recording)
	trusted := replayWithOptions(t, Options{WindowBytes: 64 << 20, TrustClocks: true}, recording)

	assert.Contains(t, corrected.Input.Notes()[0], "service-3 is about 2m0s ahead")
	assert.Empty(t, trusted.Input.Notes())
	assert.Equal(t, corrected.Input.SkewedSpans, trusted.Configs[0].LateSpans)
}

func TestSkewCorrector_IgnoresAnOrderThatIsNotArrivalOrder(t *testing.T) {
	shuffled := recordExports(5, offsetServices(0))
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	reversed := recordExports(5, offsetServices(0))
	slices.Reverse(reversed)
	filePerService := recordExports(5, offsetServices(0))
	slices.SortStableFunc(filePerService, func(a, b ptrace.Traces) int {
		return cmp.Compare(getServiceName(a.ResourceSpans().At(0).Resource()), getServiceName(b.ResourceSpans().At(0).Resource()))
	})
	var requestPerTrace []ptrace.Traces
	for trace := range 100 {
		end := time.Duration(trace) * time.Second
		root := spanSpec{trace: trace, end: end, service: "api"}
		job := spanSpec{trace: trace, end: end + time.Minute, isChild: true, service: "worker"}
		requestPerTrace = append(requestPerTrace, newRequest(root, job))
	}

	for name, recording := range map[string][]ptrace.Traces{
		"shuffled": shuffled, "reversed": reversed, "a file for each service": filePerService, "a request for each trace": requestPerTrace,
	} {
		assert.Zero(t, replayWithOptions(t, Options{WindowBytes: 64 << 20}, recording).Input.SkewedSpans, name)
	}
}
