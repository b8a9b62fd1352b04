package ratecontrol

import (
	"cmp"
	"time"
)

// Config describes one rule's sampler. Throughputs are for the whole fleet, and 0 means unset.
type Config struct {
	// Name identifies the rule in the ledger of a period budget.
	Name string
	// Probability is the fixed probability of a sampler that has neither goal.
	Probability Probability
	// GoalFraction is goal_percentage ÷ 100.
	GoalFraction                                 Probability
	GoalThroughput, MinThroughput, MaxThroughput Rate
	Unit                                         Unit
	// Shared divides GoalThroughput, MaxThroughput and the rule's part of the budget among the values of share_by.
	Shared bool
	// ShareWeights has the weights of up to MaxShares values of share_by. Any other value has the weight 1.
	ShareWeights map[string]float64
	// Fingerprints is set if and only if there is a goal.
	Fingerprints *FingerprintConfig
}

// FingerprintConfig describes how the relative probabilities of fingerprints are learned.
type FingerprintConfig struct {
	// MaxKeys bounds the tracked fingerprints. 0 means no bound.
	MaxKeys int
	// InitialProbability is the relative probability of a fingerprint that has no sample rate yet.
	InitialProbability Probability
	// MinPerKey is the number of traces to keep of each tracked fingerprint in each Lookback or, without one, Interval.
	MinPerKey float64
	// Interval is the time between updates of the sample rates.
	Interval time.Duration
	// Weight is that of the newest interval in a moving average. Lookback, if set, selects a sliding window instead.
	Weight   float64
	Lookback time.Duration
}

func (c *FingerprintConfig) period() seconds {
	return seconds(cmp.Or(c.Lookback, c.Interval).Seconds())
}
