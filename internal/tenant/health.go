package tenant

// Health is the state of a tenant's circuit breaker in one pipeline.
type Health uint8

// The states, which are half-open, closed and open.
const (
	// Unverified means that no export has finished.
	Unverified Health = iota
	Healthy
	Failing
)
