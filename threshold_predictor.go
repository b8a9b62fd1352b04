package adaptivetailsamplingprocessor

import (
	"sync/atomic"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
)

// thresholdPredictor predicts the threshold of arriving traces from the latest batch of decisions. The prediction
// determines only which block holds a span, and never a probability. It is safe for concurrent use.
type thresholdPredictor struct {
	// threshold is unsigned. Until the first observation it is 0, which puts all traces in the same blocks.
	threshold atomic.Uint64
}

// observe sets the prediction from the mean probability of the probabilistic first decisions in results, if there are any.
func (p *thresholdPredictor) observe(results []decision.Result) {
	var sum float64
	var count int
	for i := range results {
		if result := &results[i]; result.IsFirst() && !result.Decision.IsCertain() {
			sum += result.Decision.Threshold.Probability()
			count++
		}
	}
	if count > 0 {
		p.threshold.Store(computeThreshold(sum / float64(count)).Unsigned())
	}
}

func (p *thresholdPredictor) reset() { p.threshold.Store(0) }

func (p *thresholdPredictor) predict() sampling.Threshold {
	threshold, _ := sampling.UnsignedToThreshold(p.threshold.Load()) // It was a valid threshold.
	return threshold
}
