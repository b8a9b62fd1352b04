package decision

import (
	"time"
)

// Result is the output of a decision. Only the decider writes it.
type Result struct {
	*DueTrace
	// Decision applies to the records. If it does not exist, they are forwarded unchanged.
	Decision Decision
	// Reevaluated means that the spans moved the trace to a rule with a higher probability.
	Reevaluated bool
	// InconsistentThreshold means that the incoming ot=th was above the trace's randomness, which
	// Decision therefore replaces. It is valid only if IsFirst returns true.
	InconsistentThreshold bool
	// Restorable means that the archive will supply the records that Previous dropped. The archive sets it.
	Restorable bool
	// ShareKey is the trace's value of share_by under the rule of Decision.
	ShareKey            string
	FingerprintDuration time.Duration
}

// IsFirst reports whether Decision is the trace's first decision.
func (r *Result) IsFirst() bool { return r.Decision.Exists() && !r.Previous.Exists() }

// Kept reports whether the records are forwarded to the next consumer.
func (r *Result) Kept() bool { return !r.Decision.Exists() || r.Decision.Kept() }

// IsPartial reports whether only part of the trace is exported, because its outcome has changed.
func (r *Result) IsPartial() bool { return r.ChangesOutcome() && !r.Restorable }

// ChangesOutcome reports whether the outcome differs from that of Previous.
func (r *Result) ChangesOutcome() bool {
	return r.Previous.Exists() && r.Previous.Kept() != r.Decision.Kept()
}
