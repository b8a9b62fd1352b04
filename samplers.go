package adaptivetailsamplingprocessor

import (
	"cmp"
	"sync/atomic"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition/selector"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol"
)

// ruleSampler is a rule's sampler. Versions of a rule share it while its settings stay the same.
type ruleSampler struct {
	*ratecontrol.Sampler
	// These detect selectors that are always missing, or nearly unique.
	selectors, shareBy selector.CardinalityMonitor
	// throttledUntil is in Unix nanoseconds. The decider writes it, and the buffer reads it.
	throttledUntil atomic.Int64
	// overhead belongs to the decision goroutine.
	overhead exportOverhead
}

// newRuleSampler builds the sampler of a valid configuration. b is nil if there is no budget.
func newRuleSampler(ruleName string, cfg *SamplerConfig, b *budget) *ruleSampler {
	config := ratecontrol.Config{
		Name:           ruleName,
		GoalFraction:   toProbability(valueOrDefault(cfg.GoalPercentage, 0)),
		GoalThroughput: ratecontrol.Rate(valueOrDefault(cfg.GoalThroughput, 0)),
		MinThroughput:  ratecontrol.Rate(valueOrDefault(cfg.MinThroughput, 0)),
		MaxThroughput:  ratecontrol.Rate(valueOrDefault(cfg.MaxThroughput, 0)),
		Unit:           cfg.ThroughputUnit.toRateControl(),
		Shared:         len(cfg.ShareBy) > 0,
		ShareWeights:   map[string]float64{},
	}
	for value, weight := range cfg.ShareWeights {
		config.ShareWeights[buildFingerprintKey(value)] = weight
	}
	switch cfg.Type {
	case AlwaysSample, Probabilistic:
		config.Probability = toProbability(valueOrDefault(cfg.SamplingPercentage, 100))
	case AdaptivePercentage, AdaptiveThroughput:
		config.Fingerprints = cfg.fingerprintConfig()
	case NeverSample:
	}
	return &ruleSampler{Sampler: ratecontrol.NewSampler(config, b.findFirstLimit())}
}

// fingerprintConfig returns the settings of an adaptive sampler's fingerprints, with the defaults filled in.
func (c *SamplerConfig) fingerprintConfig() *ratecontrol.FingerprintConfig {
	initialPercentage := valueOrDefault(cmp.Or(c.GoalPercentage, c.InitialSamplingPercentage), defaultInitialSamplingPercentage)
	config := &ratecontrol.FingerprintConfig{
		MaxKeys:            valueOrDefault(c.MaxKeys, defaultMaxKeys),
		InitialProbability: toProbability(initialPercentage),
		MinPerKey:          valueOrDefault(c.MinPerKey, defaultMinPerKey),
		Interval:           cmp.Or(valueOrDefault(c.AdjustmentInterval, 0), defaultAdjustmentInterval),
		Weight:             cmp.Or(valueOrDefault(c.Weight, 0), defaultWeight),
	}
	if c.Algorithm == AlgorithmWindowed {
		config.Interval = c.updateFrequency()
		config.Lookback = cmp.Or(valueOrDefault(c.LookbackFrequency, 0), defaultLookbackUpdates*config.Interval).Truncate(config.Interval)
	}
	return config
}

func toProbability(percentage float64) ratecontrol.Probability {
	return ratecontrol.Probability(percentage / 100)
}

func (u ThroughputUnit) toRateControl() ratecontrol.Unit {
	switch u {
	case UnitTraces:
		return ratecontrol.Traces
	case UnitBytes:
		return ratecontrol.Bytes
	default:
		return ratecontrol.Spans
	}
}
