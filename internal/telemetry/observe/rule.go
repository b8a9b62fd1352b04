package observe

import "time"

// Rule is a rule as configured, and the recent state of its sampler.
type Rule struct {
	Name       string   `json:"name"`
	Match      string   `json:"match,omitempty"`
	Conditions []string `json:"conditions,omitempty"`
	Unless     []string `json:"unless,omitempty"`
	Sampler    string   `json:"sampler,omitempty"`
	// Settings holds the sampler's other settings, if they are set.
	Settings       map[string]string `json:"settings,omitempty"`
	Selectors      []string          `json:"fingerprint_attributes,omitempty"`
	SelectorFaults []SelectorProblem `json:"selector_faults,omitempty"`
	ExpiresAt      *time.Time        `json:"expires_at,omitempty"`

	// Throttled is set for an always_sample rule with conditions, and is true if a limit has recently lowered its probability.
	Throttled *bool `json:"-"`
	Goal      *Goal `json:"goal,omitempty"`
	// Adaptive is true if the sampler tracks Fingerprints.
	Adaptive     bool          `json:"-"`
	Fingerprints []Fingerprint `json:"fingerprints,omitempty"`
	// OverflowShare is the fraction of the volume, from 0 to 1, whose fingerprint is not tracked.
	OverflowShare float64 `json:"overflow_share"`
	// Budget is nil if no budget is configured, or if the rule keeps nothing.
	Budget *BudgetUse `json:"budget,omitempty"`
	// Shares is nil without share_by.
	Shares *Shares `json:"shares,omitempty"`
}

// Goal is a sampler's target, lower bound or upper bound, and its recent result.
type Goal struct {
	// Kind is "goal", "floor" or "ceiling".
	Kind string `json:"kind"`
	// Unit is "percent", or "spans", "traces" or "bytes" per second.
	Unit     string  `json:"unit"`
	Value    float64 `json:"value"`
	Achieved float64 `json:"achieved"`
	// Offered is the value that Achieved would have if every trace were kept.
	Offered float64 `json:"offered"`
}

// Fingerprint is the recent rate and sampling probability of one fingerprint of a rule.
type Fingerprint struct {
	Text           string  `json:"fingerprint"`
	SpansPerSecond float64 `json:"spans_per_second"`
	Probability    float64 `json:"probability"`
}

// Budget describes the limits that all rules share.
type Budget struct {
	// Throughput is the limit per second for the whole fleet, or 0 if there is none. Unit is "spans", "traces" or "bytes".
	Throughput float64 `json:"throughput"`
	Unit       string  `json:"unit"`
	BudgetUse
	// Period is nil unless the budget has a volume.
	Period *BudgetPeriod `json:"period,omitempty"`
}

// BudgetUse is this Collector's recent volume per second, in the budget's unit.
type BudgetUse struct {
	// Unthrottled is the expected kept volume without the budget, and Kept the expected kept volume with it.
	Unthrottled float64 `json:"wanted"`
	Kept        float64 `json:"kept"`
}

// LargestShares is the maximum number of share_by values that Shares lists individually.
const LargestShares = 20

// Shares is how a rule's volume is divided among the values of share_by.
type Shares struct {
	Selectors []string `json:"share_by"`
	Unit      string   `json:"unit"`
	// Values is the number of share_by values with recent traffic.
	Values int64 `json:"values"`
	// Largest is sorted by descending Offered. If there are more than LargestShares values, its last entry is
	// OtherValues.
	Largest []Share `json:"largest"`
}

// OtherValues is the Value of the Share that sums all share_by values that are not listed individually.
const OtherValues = "<other>"

// Share is this Collector's recent volume per second for one value of share_by.
type Share struct {
	Value string `json:"value"`
	// Weight is the value's entry in share_weights, or 1. It is 0 for OtherValues.
	Weight  float64 `json:"weight,omitempty"`
	Offered float64 `json:"offered"`
	Kept    float64 `json:"kept"`
}
