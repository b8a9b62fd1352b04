package observe

import (
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pipeline"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
)

// Source provides the state of an engine, and is safe for concurrent use. Its methods have no side effects: they
// change neither a deadline nor the recency of a cached decision.
type Source interface {
	Buffer() Buffer
	// Delivery returns the backlog of all pipelines of a signal. ok is false if the signal has no pipeline.
	Delivery(signal pipeline.Signal) (_ Backlog, ok bool)
	// Rules returns the active rules, in evaluation order.
	Rules() []Rule
	// Lookup returns the state of a pending trace, or else its cached decision, if any.
	Lookup(id pcommon.TraceID) (*Pending, decision.Decision)
	// Budget returns nil if no budget is configured.
	Budget() *Budget
	// Fleet returns nil if no fleet is configured.
	Fleet() *Fleet
	Advice() []Advice
	// Problems returns the errors that the component status reports.
	Problems() []Problem
	// FormatFingerprint returns the display form of a fingerprint, which record_fingerprint selects.
	FormatFingerprint(fingerprint string) string
}

// Problem is the current error of one subsystem.
type Problem struct {
	Subsystem Subsystem
	// Since is when the subsystem began to fail, and Cause is its latest error.
	Since time.Time
	Cause error
}

// Subsystem identifies a part of the engine whose health is tracked.
type Subsystem string

// The values of Subsystem.
const (
	SubsystemArchive   Subsystem = "archive"
	SubsystemBudget    Subsystem = "budget"
	SubsystemDelivery  Subsystem = "delivery"
	SubsystemFleet     Subsystem = "fleet"
	SubsystemPressure  Subsystem = "pressure"
	SubsystemRulesFile Subsystem = "rules_file"
	SubsystemStorage   Subsystem = "storage"
)

// Buffer is the buffer's usage and limits.
type Buffer struct {
	Traces, Spans, Bytes int64
	// Groups is the number of cached groups.
	Groups int64
	// TraceLimit is 0 if the number of traces is unlimited.
	TraceLimit, ByteLimit, SpanLimit int64
	// Configured holds the waits without buffer pressure, and Current the effective waits.
	Configured, Current Waits
	// KeptReach and DroppedReach are the time spans that the two decision caches cover.
	KeptReach, DroppedReach time.Duration
}

// Waits are decision_delay and trace_timeout.
type Waits struct {
	DecisionDelay, TraceTimeout time.Duration
}

// MaxHold returns the maximum time for which a trace is pending.
func (w Waits) MaxHold() time.Duration { return w.TraceTimeout + w.DecisionDelay }

// Pending describes a trace that awaits its decision.
type Pending struct {
	Spans       int64   `json:"spans"`
	LogRecords  int64   `json:"log_records"`
	HeldSeconds float64 `json:"held_seconds"`
	// DueInSeconds is the maximum time until the decision, under the effective waits.
	DueInSeconds float64 `json:"due_in_seconds"`
	// Recovered is true if the trace was read from storage at startup, which restarted its wait.
	Recovered bool `json:"recovered,omitempty"`
	// Trigger is the event that made the trace due, or empty if there has been none.
	Trigger string `json:"trigger,omitempty"`
}

// Fleet is one member's latest view of the fleet.
type Fleet struct {
	StoreUp bool `json:"store_up"`
	// Members is sorted by name. While the store is down it is the last list seen.
	Members []Member `json:"members,omitempty"`
}

// Member is one Collector of a fleet.
type Member struct {
	Name     string    `json:"name"`
	Self     bool      `json:"self"`
	LastSeen time.Time `json:"last_seen"`
}
