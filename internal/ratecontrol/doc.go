// Package ratecontrol turns a rule's goal and limits into the probabilities of its traces.
//
// It never sees a trace's randomness or whether the trace was kept. Every cost here is an expected kept volume, so no
// probability depends on a sampling outcome and adjusted counts stay unbiased. It has no clock: callers pass the time.
//
// A [Sampler] has one controller for each of its percentage goal, minimum throughput, ceiling, and the period and the
// throughput of its [Budget]. They run in that order, and each reads only the probabilities that the previous one has
// set. A controller has three stages, which run once in each decision cycle.
//
// # Estimate
//
// An EWMA tracks the demand of each share and fingerprint (estimate.go), over the time in which traffic flows
// (accrual.go). A burst estimator measures how far unchanged traffic deviates from its mean, as SDK exports make it
// (burst.go). The time constants and the tolerance below are multiples of that amplitude. So even traffic is followed
// within a second, and periodic bursts keep one probability.
//
// # Allocate
//
// Hierarchical water-filling divides the corrected limit among the values of share_by, and each value's part among its
// fingerprints (shares.go, allocate.go). The weight of a fingerprint is the inverse of dynsampler-go's sample rate
// (weights.go). A budget serves rules in strict priority (budget.go), and a fleet divides a limit among its members with
// the same water-filling (fleet.go). A period's planner spreads the remaining volume over a forecast of the demand
// (period.go, profile.go). All three only set a controller's limit.
//
// # Correct
//
// The balance is the target volume minus the cost so far. The limit is multiplied by exp(balance ÷ (limit × T)), where T
// is the response time. The planned cost of a batch of new traces is then clamped to a range: at most what a token bucket
// holds, and at least what keeps the credit within the tolerance (correct.go). A clamped batch shows that the traffic has
// changed, so it also discounts the EWMA's history.
//
// # Stability
//
// The EWMA and the burst estimator measure demand before sampling, so the balance is the only state in the loop. If the
// estimate is wrong by a factor k, the balance b in seconds of the limit follows db/dt = 1 − k·exp(b/T). That has one
// equilibrium, where the cost equals the limit, and approaches it with the time constant T for every k. With a delay L
// before the cost, it is stable for T > 2L/π. T is at least 8 cycles, and 8 s if nearly all spans are late.
//
// The clamp does not depend on that convergence: whatever the estimate, new traces cost no more than the bucket admits,
// apart from a minimum that keeps every probability positive.
package ratecontrol
