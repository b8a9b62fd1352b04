package delivery

import (
	"time"

	"go.opentelemetry.io/collector/config/configretry"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

const (
	// breakerThreshold is the number of consecutive failures that opens a closed circuit breaker.
	// A rate limit opens it at once, since it applies to every request.
	breakerThreshold = 3
	// refillProbes is the number of failed probes after which the token bucket of a rate limit is assumed to be full.
	refillProbes = 3
)

// breaker is a tenant's circuit breaker. It starts half-open, so that the first result sets its state.
type breaker struct {
	health              tenant.Health
	consecutiveFailures int
	// history has the failure that opened the breaker, and the failed probes.
	history failureHistory
	// probeAt is the earliest time for the next probe.
	probeAt time.Time
}

func (b *breaker) isOpen() bool { return b.health == tenant.Failing }

// isBackingOff reports whether the breaker is open, and allowProbe has not cancelled the backoff of the next probe.
func (b *breaker) isBackingOff() bool { return !b.probeAt.IsZero() }

// hasWaitedForRefill reports whether a rate limit has had time to refill, so that only a request's size can exceed it.
func (b *breaker) hasWaitedForRefill() bool { return b.history.count > refillProbes }

func (b *breaker) recordSuccess() { *b = breaker{health: tenant.Healthy} }

func (b *breaker) resetBackoff() { *b = breaker{health: b.health} }

func (b *breaker) allowProbe() { b.probeAt = time.Time{} }

// recordFailure opens the breaker if it must, and schedules the next probe. keyCount is the number of the tenant's queued keys.
func (b *breaker) recordFailure(r result, cfg configretry.BackOffConfig, pipelineSuccess time.Time, keyCount int) {
	b.consecutiveFailures++
	if b.health == tenant.Healthy && b.consecutiveFailures < breakerThreshold && r.kind != resultThrottled {
		return
	}
	if r.startedAt.Before(b.history.lastAt) || b.probeAt.After(r.endedAt) {
		return // The export was in flight when the breaker opened.
	}
	b.health = tenant.Failing
	b.history = b.history.withFailure(r, pipelineSuccess)
	backoff := b.history.computeBackoff(cfg, cfg.MaxInterval)
	if r.kind == resultDenied { // Another credential may be valid, so each is probed once in the interval.
		backoff /= time.Duration(keyCount)
	}
	b.probeAt = r.endedAt.Add(backoff)
}
