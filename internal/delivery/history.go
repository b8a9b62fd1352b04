package delivery

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/collector/config/configretry"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

const (
	// maxBackoff replaces max_interval after a timeout, since the backend may store every attempt,
	// and for a quarantined request, which the circuit breaker does not pace.
	maxBackoff = 5 * time.Minute
	// permanentErrorTimeout is how long records are retried after permanent errors while other exports succeed.
	permanentErrorTimeout = time.Hour
)

// failureHistory summarizes the consecutive failures of a request or of a tenant.
type failureHistory struct {
	count                               int
	firstAt, lastAt                     time.Time
	rejectionCount, consecutiveTimeouts int
	firstRejectionAt                    time.Time
	// lastKind is the result of the latest attempt.
	lastKind resultKind
	// isSelective is true if the backend accepted another request of the tenant between two of the failures.
	isSelective bool
	// permanentFor is how long only permanent errors occurred while the pipeline had successes. It was last raised at permanentAt.
	permanentFor time.Duration
	permanentAt  time.Time
}

// withFailure adds a failure. pipelineSuccess is the start of the latest successful export of any tenant.
func (h failureHistory) withFailure(r result, pipelineSuccess time.Time) failureHistory {
	switch {
	case r.retryable || h.count == 0:
		h.permanentFor = 0
		h.permanentAt = r.endedAt
	case pipelineSuccess.After(h.lastAt):
		// A longer gap was an outage of the whole pipeline, and is no evidence against these records.
		h.permanentFor += min(r.endedAt.Sub(h.permanentAt), maxBackoff)
		h.permanentAt = r.endedAt
	}
	if h.firstAt.IsZero() {
		h.firstAt = r.endedAt
	}
	h.count++
	h.lastAt = r.endedAt
	h.lastKind = r.kind
	if r.kind == resultRejected {
		h.rejectionCount++
		h.firstRejectionAt = cmp.Or(h.firstRejectionAt, r.endedAt)
	}
	h.consecutiveTimeouts++
	if r.kind != resultTimedOut {
		h.consecutiveTimeouts = 0
	}
	return h
}

// withAcceptedCanary restarts permanentErrorTimeout, since the failures so far are no evidence against the credentials.
func (h failureHistory) withAcceptedCanary() failureHistory {
	h.lastKind = resultAccepted
	h.permanentFor = 0
	return h
}

// computeBackoff returns the exponential backoff after the last failure, with jitter.
func (h failureHistory) computeBackoff(cfg configretry.BackOffConfig, limit time.Duration) time.Duration {
	delay := float64(cfg.InitialInterval) * math.Pow(cfg.Multiplier, float64(h.count-1))
	if h.consecutiveTimeouts > 0 {
		delay = math.Ldexp(float64(cfg.MaxInterval), h.consecutiveTimeouts-1)
		limit = maxBackoff
	}
	delay = min(delay, float64(max(limit, cfg.MaxInterval)))
	jitter := cfg.RandomizationFactor * (2*rand.Float64() - 1)
	return time.Duration(delay * (1 + jitter))
}

// findExpiry reports whether retries have run out, and the age from which that applies to a batch.
func (h failureHistory) findExpiry(cfg configretry.BackOffConfig) (reason observe.Loss, minAge time.Duration, expired bool) {
	if h.permanentFor >= permanentErrorTimeout {
		return observe.LossPermanent, permanentErrorTimeout, true
	}
	return observe.LossExhausted, cfg.MaxElapsedTime, cfg.MaxElapsedTime > 0 && h.lastAt.Sub(h.firstAt) >= cfg.MaxElapsedTime
}
