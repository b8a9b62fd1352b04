package replay

import (
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestVarianceEstimatorSimulation_TreatsAGroupAsOneSamplingUnit(t *testing.T) {
	const (
		groupCount   = 200
		groupSize    = 10
		quarterRules = "rules: [{name: quarter, sampler: {type: probabilistic, sampling_percentage: 25}}]\n"
	)
	recording := newRecording(groupCount*groupSize, func(i int) spanSpec {
		return spanSpec{trace: i, end: time.Duration(i) * 10 * ms, key: strconv.Itoa(i % groupCount)}
	})

	ungrouped := replayConfig(t, quarterRules, recording...).Rules[0]
	assert.InEpsilon(t, groupCount*groupSize*(4-1), ungrouped.EstimateVariance, 1e-6)
	assert.Zero(t, ungrouped.GroupedTraces)

	outcome := replayConfig(t, quarterRules+`group_by: ['span.attributes["key"]']`, recording...)
	grouped := outcome.Rules[0]
	assert.InEpsilon(t, groupCount*groupSize*groupSize*(4-1), grouped.EstimateVariance, 1e-6)
	assert.Zero(t, grouped.Kept.Traces%groupSize)
	assert.EqualValues(t, groupCount*(groupSize-1), grouped.GroupedTraces)
	assert.Contains(t, outcome.RuleNotes(), "Rule quarter: 1,800 traces inherited the probability of their group.")
	assert.Empty(t, outcome.Problems())

	misspelled := replayConfig(t, quarterRules+`group_by: ['span.attributes["kye"]']`, recording...)
	assert.Equal(t, []string{"group_by grouped no trace. Check the spelling of its selectors."}, misspelled.Problems())
}

func TestVarianceEstimatorSimulation_IsUnbiasedForReevaluatedTraces(t *testing.T) {
	const (
		traceCount = 100
		trialCount = 120
	)
	config := newSubject(t, "decision_delay: 1s\ndecision_cache: {sampled_cache_size: 200, non_sampled_cache_size: 200}"+buildErrorRules(20))
	var sumOfSquares, sum float64
	for trial := range trialCount {
		result, err := replayInWindow(t, 1<<20, newLateErrorRecording(trial*traceCount, traceCount, ms, 3*time.Second), config)
		require.NoError(t, err)
		actual := result.Configs[0]
		errorsRule := actual.Rules[0]
		restRule := actual.Rules[1]
		require.EqualValues(t, traceCount, errorsRule.ReevaluatedTraces)
		require.Empty(t, actual.NeverMatched)
		// One randomness value samples the root at 10% and the child at 20%, so each trace adds 9 + 4 + 2×4 to the variance.
		variance := errorsRule.EstimateVariance + restRule.EstimateVariance + errorsRule.EstimateCovariance
		require.InEpsilon(t, 21*traceCount, variance, 0.001)
		require.Equal(t, "±137", actual.RuleTable()[3][7])
		zScore := (errorsRule.EstimatedSpans + restRule.EstimatedSpans - 2*traceCount) / math.Sqrt(variance)
		sum += zScore
		sumOfSquares += zScore * zScore
	}
	// Each tolerance is three standard errors.
	assert.InDelta(t, 0, sum/trialCount, 3/math.Sqrt(trialCount))
	assert.InDelta(t, 1, sumOfSquares/trialCount, 3*math.Sqrt(2.0/trialCount))
}
