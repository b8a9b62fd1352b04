package delivery

import "time"

const (
	// minEstimatedSizeLimit bounds the effect of a single error that only resembles a size limit.
	minEstimatedSizeLimit = 16 << 10
	// sizeLimitTTL is how long an estimate applies, since the backend's limit can change.
	sizeLimitTTL = 10 * time.Minute
)

// sizeLimit estimates the largest request that a tenant's backend accepts.
type sizeLimit struct {
	limit, largestAccepted int
	expiresAt              time.Time
}

func (s *sizeLimit) get(now time.Time) int {
	if now.After(s.expiresAt) {
		*s = sizeLimit{limit: maxRequestSize, expiresAt: now.Add(sizeLimitTTL)}
	}
	return s.limit
}

func (s *sizeLimit) recordAccepted(size int) { s.largestAccepted = max(s.largestAccepted, size) }

// recordTimeout lowers the limit to half of failedSize, unless the request was small.
func (s *sizeLimit) recordTimeout(failedSize int) {
	if failedSize > s.limit/2 {
		s.limit = max(failedSize/2, min(s.limit, minEstimatedSizeLimit))
	}
}

// recordTooLarge lowers the limit, unless the backend has accepted a request of failedSize.
func (s *sizeLimit) recordTooLarge(failedSize int) {
	if failedSize > s.largestAccepted {
		s.limit = min(s.limit, max(failedSize/2, s.largestAccepted))
	}
}
