package integration

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

// stratumCount is the number of copies of each trace. The copies differ only in their randomness, and each has a different
// sixteenth of its range. This stratified sampling keeps the randomness uniform and reduces the variance of the sum, so
// that a small bias is detectable.
const stratumCount = 16

// countEstimate is an actual span count and its estimate from the adjusted counts of kept spans.
type countEstimate struct{ actual, estimate float64 }

// clusterID is the part of a trace ID that is common to all copies of a trace, and to all members of their groups.
type clusterID [7]byte

// clusterEstimates has one estimate per cluster. The traces of a group share a decision, so only the errors of different
// clusters are independent.
type clusterEstimates map[clusterID]countEstimate

// computeBias returns the relative error of the total estimate, and its standard error.
func (counts clusterEstimates) computeBias() (bias, standardError float64) {
	var actual, sumOfSquares float64
	for _, c := range counts {
		actual += c.actual
		bias += c.estimate - c.actual
		sumOfSquares += (c.estimate - c.actual) * (c.estimate - c.actual)
	}
	return bias / actual, math.Sqrt(sumOfSquares) / actual
}

// spanCounts has estimates for each class of spans: all spans, late spans, and each service.
type spanCounts map[string]clusterEstimates

const (
	allSpans  = "all"
	lateSpans = "late"
)

func (counts spanCounts) addSpan(id pcommon.TraceID, name string, increment countEstimate) {
	cluster := clusterID(id[2:9])
	for _, class := range append(strings.Fields(name), allSpans) {
		if counts[class] == nil {
			counts[class] = clusterEstimates{}
		}
		c := counts[class][cluster]
		counts[class][cluster] = countEstimate{c.actual + increment.actual, c.estimate + increment.estimate}
	}
}

const serviceSelector = `'resource.attributes["service.name"]'`

// features are the optional settings of drawConfig. Under a budget, errors need a low ceiling; otherwise other rules would
// get probabilities so small that variance would hide any bias.
type features struct{ settings, fingerprint, shareBy, ceiling string }

// drawConfig returns random rules with min_throughput and max_throughput, and a num_traces that the peak traffic exceeds.
func drawConfig(random *rand.Rand, seed uint64, enabled features) string {
	fallback := []string{
		"type: adaptive_percentage, goal_percentage: 40, min_throughput: 200, max_throughput: 700",
		"type: adaptive_throughput, goal_throughput: 600, adjustment_interval: 2s",
		"type: adaptive_throughput, goal_throughput: 240, throughput_unit: traces, algorithm: windowed, lookback_frequency: 4s",
	}[seed%3]
	return fmt.Sprintf(`
%s
eviction: %s
rules:
  - name: errors
    conditions: [span.status.code == STATUS_CODE_ERROR]
    sampler: {type: always_sample, max_throughput: %s, share_by: [%s]}
  - name: fixed
    conditions: ['resource.attributes["service.name"] == "s1"']
    sampler: {type: probabilistic, sampling_percentage: 25, %s}
  - name: default
    sampler: {%s, min_per_key: %s, max_keys: %s, fingerprint_attributes: [%s], share_by: [%s]}
`,
		enabled.settings+[]string{"decision_delay: 500ms\ntrace_timeout: 1s\nnum_traces: 600", "num_traces: 500"}[seed/2%2],
		[]string{"{policy: evaluate}", "{policy: probabilistic, sampling_percentage: 30}"}[seed%2],
		cmp.Or(enabled.ceiling, fixture.PickOne(random, "300", "1000")),
		enabled.shareBy,
		fixture.PickOne(random, "min_throughput: 150", "max_throughput: 120"),
		fallback,
		fixture.PickOne(random, "0", "1", "20"),
		fixture.PickOne(random, "3", "500"),
		cmp.Or(enabled.fingerprint, serviceSelector),
		enabled.shareBy,
	)
}

// newStratifiedIDs returns the result of newStratifiedID for each stratum.
func newStratifiedIDs(id pcommon.TraceID) (ids [stratumCount]pcommon.TraceID) {
	for stratum := range ids {
		ids[stratum] = newStratifiedID(id, stratum)
	}
	return ids
}

// newStratifiedID returns a copy of id with its own randomness in one stratum, and the randomness of a group derived from
// it in another. The two must be independent, as they are for real members of a group.
func newStratifiedID(id pcommon.TraceID, stratum int) pcommon.TraceID {
	id[9] = id[9]&0x0f | (byte(stratum)+id[15])<<4
	for n := 0; int(sha256.Sum256(id[:])[0]>>4) != stratum; n++ {
		id[0] = byte(n)
		id[1] = byte(n >> 8)
	}
	return id
}

// joinGroup adds span to the session, or the link chain, that started with the trace first.
func joinGroup(span *fixture.Span, first pcommon.TraceID, session bool) {
	span.Modify = func(_ ptrace.ResourceSpans, _ ptrace.ScopeSpans, s ptrace.Span) {
		if session {
			s.Attributes().PutStr("session.id", string(first[:]))
		} else if s.TraceID() != first {
			s.Links().AppendEmpty().SetTraceID(first)
		}
	}
}

// sendMixedTraffic sends head-sampled traces, some without a root span, and with failed and late spans. Most are in a
// session or a link chain. It adds the span counts from before head sampling to counts.
func sendMixedTraffic(t *testing.T, f *fixture.Fixture, random *rand.Rand, counts spanCounts) {
	pickService := newServicePicker(6)
	headProbabilities := map[string]float64{"s0": 0.75, "s1": 0.5, "s3": 0.25}
	const (
		ticks     = 12 * fixture.TicksPerSecond
		lateTicks = 3 * fixture.TicksPerSecond
	)
	arrivals := make([][]fixture.Span, ticks+lateTicks+1)
	var groupOrigins [][stratumCount]pcommon.TraceID
	for tick := range ticks {
		traceCount := 2
		if tick >= 6*fixture.TicksPerSecond {
			traceCount = 8
		}
		for range traceCount {
			id := fixture.RandomID(random.Int())
			var originIDs [stratumCount]pcommon.TraceID
			isMember := len(groupOrigins) > 50 && random.IntN(2) == 0
			if isMember {
				originIDs = groupOrigins[len(groupOrigins)-1-random.IntN(50)]
				copy(id[2:9], originIDs[0][2:9])
			}
			ids := newStratifiedIDs(id)
			if !isMember {
				originIDs = ids
				groupOrigins = append(groupOrigins, ids)
			}
			span := fixture.Span{Service: pickService(random)}
			var head sampling.Threshold
			if p, ok := headProbabilities[span.Service]; ok {
				head = fixture.Must(sampling.ProbabilityToThresholdWithPrecision(p, 4))
				span.TraceState = "ot=th:" + head.TValue()
			}
			order := random.Perm(stratumCount)
			for i := range 1 + random.IntN(4) {
				due := tick
				span.SpanID = byte(i)
				span.Name = span.Service
				span.Root = i == 0 && random.IntN(10) > 0
				span.Failed = random.IntN(12) == 0
				if i > 0 && random.IntN(3) > 0 {
					due = tick + 1 + random.IntN(lateTicks)
					span.Name += " " + lateSpans
				}
				counts.addSpan(id, span.Name, countEstimate{actual: stratumCount})
				for _, stratum := range order {
					span.TraceID = ids[stratum]
					if head.ShouldSample(sampling.TraceIDToRandomness(span.TraceID)) {
						joinGroup(&span, originIDs[stratum], id[2]%2 == 0)
						arrivals[due] = append(arrivals[due], span)
					}
				}
			}
		}
	}
	for _, spans := range arrivals {
		f.Send(spans...)
		fixture.AdvanceTime(fixture.Tick)
	}
	require.Positive(t, f.ReadCount("traces_evicted"))
	require.Positive(t, f.ReadCount("traces_rejudged"))
	require.Less(t, f.ReadMetric("decision_cache_reach", "decision=dropped"), 12.0, "the caches were full")
}

// assertUnbiased runs mixed traffic for each seed. It checks that the bias is within 4 standard errors, and that a bias of
// detectableBias would have failed.
func assertUnbiased(t *testing.T, enabled features, detectableBias float64, seeds ...uint64) {
	counts := spanCounts{}
	droppedByBudget := 0.0
	for _, seed := range seeds {
		random := rand.New(rand.NewPCG(*fixture.TrafficSeed, seed))
		fixtures.Run(t, drawConfig(random, seed, enabled), func(t *testing.T, f *fixture.Fixture) {
			fixture.AdvanceTime(fixture.Tick / 2)
			sendMixedTraffic(t, f, random, counts)
			droppedByBudget += f.ReadMetric("budget_wanted") - f.ReadMetric("budget_kept")
			f.Shutdown()
			for _, span := range f.ExportedSpans() {
				counts.addSpan(span.TraceID(), span.Name(), countEstimate{estimate: 1 / fixture.ParseProbability(t, span)})
			}
		})
	}
	assert.Equal(t, strings.Contains(enabled.settings, "budget"), droppedByBudget > 50, "volume dropped by the budget: %v", droppedByBudget)
	for class, c := range counts {
		bias, standardError := c.computeBias()
		assert.InDelta(t, 0, bias, 4*standardError, "%s spans", class)
		if class == allSpans || class == lateSpans {
			t.Logf("%s spans: a bias of %.4f, with a standard error of %.4f", class, bias, standardError)
			assert.Less(t, 4*standardError, detectableBias, "%s spans", class)
		}
	}
}

const (
	smallSampledCache    = "decision_cache: {sampled_cache_size: 300, non_sampled_cache_size: 5000}\n"
	smallNonSampledCache = "decision_cache: {sampled_cache_size: 5000, non_sampled_cache_size: 500}\n"
)

// Each subtest makes a different cache the smaller one, since the biases of the two caches would cancel.
func TestAdjustedCountsSimulation_AreUnbiased(t *testing.T) {
	for name, settings := range map[string]string{"sampled cache": smallSampledCache, "non-sampled cache": smallNonSampledCache} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assertUnbiased(t, features{settings: settings}, 0.015, 0, 1, 2, 3)
		})
	}
}

func TestAdjustedCountsSimulation_AreUnbiasedWithEachFeature(t *testing.T) {
	const (
		names  = "entry.name, span.name, span.status.code"
		budget = "budget: {throughput: 900}\n"
	)
	for name, enabled := range map[string]features{
		"selectors":    {fingerprint: names},
		"group_by":     {settings: fixture.GroupBySession},
		"follow_links": {settings: fixture.FollowLinks},
		"share_by":     {shareBy: serviceSelector},
		"budget":       {settings: budget, ceiling: "300"},
		"all together": {fixture.GroupBySession + fixture.FollowLinks + budget, names, serviceSelector, "300"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			enabled.settings += smallNonSampledCache
			assertUnbiased(t, enabled, 0.07, 0, 2, 6)
		})
	}
}

// newServicePicker returns a function that draws the service names s0, s1, ... from a Zipf distribution.
func newServicePicker(serviceCount int) func(*rand.Rand) string {
	cumulative := make([]float64, serviceCount)
	var sum float64
	for i := range cumulative {
		sum += 1 / float64(i+1)
		cumulative[i] = sum
	}
	return func(random *rand.Rand) string {
		index, _ := slices.BinarySearch(cumulative, random.Float64()*sum)
		return fmt.Sprint("s", index)
	}
}
