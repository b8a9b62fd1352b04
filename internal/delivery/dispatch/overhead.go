package dispatch

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
)

// overheadTimeConstant is the time constant of the overhead's EWMA. It covers several SDK export intervals.
const overheadTimeConstant = 20 * time.Second

// Overhead is the mean number of bytes that an export adds to the encoded spans that arrived.
type Overhead struct {
	// PerSpan is for the attributes, the tracestate and the span's framing.
	PerSpan float64
	// PerTrace is for resources and scopes. It applies to a trace, and again to each batch of its late spans.
	PerTrace float64
}

// overheadEstimator estimates the Overhead of each rule.
//
// The overhead depends on how many exported spans share a resource, so it has to be measured on a
// sample. The kept traces cannot be that sample: the estimate would depend on their randomness, and
// so would the probability of their late spans and of other traces with the same ot=rv. So the
// estimator draws a second sample, with the same probabilities and a random source of its own,
// and measures what exporting that would cost.
type overheadEstimator struct {
	enabled bool
	random  *rand.Rand
	sizes   exportSizes
	byRule  map[string]*overheadAverage
	// allRules is the fallback for a rule with no samples yet.
	allRules overheadAverage
}

func newOverheadEstimator() overheadEstimator {
	// The seed is fixed, so that a replay is reproducible.
	return overheadEstimator{random: rand.New(rand.NewPCG(1, 1)), byRule: map[string]*overheadAverage{}}
}

// drawSample selects the traces to measure in this decision cycle.
func (e *overheadEstimator) drawSample(results []decision.Result) {
	e.sizes.reset(len(results))
	if !e.enabled {
		return
	}
	variates := map[sampling.Randomness]float64{}
	for i := range results {
		result := &results[i]
		if result.Decision.Exists() {
			// The variate is scaled by the upstream probability, which the trace has already passed.
			variate := e.drawVariate(&result.Decision, variates) * result.Summary.Upstream.Probability()
			e.sizes[i].selected = variate < result.Decision.Threshold.Probability()
		}
	}
}

// drawVariate returns a uniform value in [0, 1), and memoizes it in variates. Traces with the same ot=rv, as in a group, are
// kept together and may share a resource, so they get the same variate. It does not depend on the value of that randomness.
func (e *overheadEstimator) drawVariate(d *decision.Decision, variates map[sampling.Randomness]float64) float64 {
	if !d.HasExplicitRandomness {
		return e.random.Float64()
	}
	variate, ok := variates[d.Randomness]
	if !ok {
		variate = e.random.Float64()
		variates[d.Randomness] = variate
	}
	return variate
}

// update adds the measured sample to the averages.
func (e *overheadEstimator) update(now time.Time, results []decision.Result) {
	if !e.enabled {
		return
	}
	for i := range e.sizes {
		size := &e.sizes[i]
		if size.spans.Load() == 0 {
			continue
		}
		rule := results[i].Decision.Rule()
		if e.byRule[rule] == nil {
			e.byRule[rule] = &overheadAverage{}
		}
		// The summary is empty if another member of the fleet was charged for these spans.
		charged := results[i].Summary.Spans > 0
		isBacklog := results[i].Backlog > 0
		e.byRule[rule].add(now, size, charged, isBacklog)
		e.allRules.add(now, size, charged, isBacklog)
	}
}

// estimate returns the overhead of a rule. annotationSize is its PerSpan until there are samples.
func (e *overheadEstimator) estimate(rule string, annotationSize int) Overhead {
	if average := e.byRule[rule]; average != nil {
		return Overhead{PerSpan: average.spanBytes / average.spans, PerTrace: average.computePerTrace()}
	}
	return Overhead{PerSpan: float64(annotationSize), PerTrace: e.allRules.computePerTrace()}
}

// overheadAverage holds exponentially decayed sums, whose ratios are volume-weighted EWMAs.
type overheadAverage struct {
	spans, spanBytes   float64
	traces, groupBytes float64
	updated            time.Time
	// isBacklog is true while all samples are of a backlog.
	isBacklog bool
}

func (a *overheadAverage) add(now time.Time, size *exportSize, charged, isBacklog bool) {
	// More spans share a resource in a backlog's export, so its samples serve only until there are others.
	switch {
	case a.spans == 0 || a.isBacklog && !isBacklog:
		*a = overheadAverage{isBacklog: isBacklog}
	case isBacklog && !a.isBacklog:
		return
	}
	if now.After(a.updated) {
		decay := math.Exp(-now.Sub(a.updated).Seconds() / overheadTimeConstant.Seconds())
		a.spans *= decay
		a.spanBytes *= decay
		a.traces *= decay
		a.groupBytes *= decay
		a.updated = now
	}
	a.spans += float64(size.spans.Load())
	a.spanBytes += float64(size.spanBytes.Load() - size.incomingBytes.Load())
	a.groupBytes += float64(size.groupBytes.Load())
	if charged {
		a.traces++
	}
}

// computePerTrace divides all group bytes among the charged traces, so that the charges of a fleet add up to its exports.
func (a *overheadAverage) computePerTrace() float64 { return a.groupBytes / max(a.traces, 1) }
