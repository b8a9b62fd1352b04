package restore

import (
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// The limits of a request.
const (
	// DefaultMaxSpans applies to a request with conditions that sets no limit.
	DefaultMaxSpans = 100_000
	MaxTraceIDs     = 10_000
	MaxConditions   = 32
)

// Request selects the traces to restore. It has either TraceIDs or Conditions.
type Request struct {
	TraceIDs []pcommon.TraceID
	// Conditions are OTTL. Since limits them to the traces dropped that recently, unless it is 0.
	Conditions []string
	Since      time.Duration
	MaxSpans   int64
	// DryRun only counts.
	DryRun bool
}

// Result counts what a request has restored so far, or would restore. It is the JSON schema of a response.
type Result struct {
	DryRun bool `json:"dry_run"`
	// Done is false in a progress report, and after an error. Progress is from 0 to 1.
	Done     bool    `json:"done"`
	Progress float64 `json:"progress"`

	Traces     int64 `json:"traces"`
	Spans      int64 `json:"spans"`
	LogRecords int64 `json:"log_records"`
	// PendingTraces have no decision yet, and are restored if they are dropped.
	PendingTraces int64 `json:"pending_traces"`
	PendingSpans  int64 `json:"pending_spans"`
	// AlreadyRestored and NotFound count traces.
	AlreadyRestored int64 `json:"already_restored"`
	NotFound        int64 `json:"not_found"`
	// IncompleteTraces have records that were deleted or corrupt when they were read.
	IncompleteTraces int64 `json:"incomplete_traces,omitempty"`

	// LimitReached means that the next matching trace would have exceeded MaxSpans.
	LimitReached bool  `json:"limit_reached"`
	MaxSpans     int64 `json:"max_spans,omitempty"`
	// ConditionErrors counts the evaluations that failed, and so counted as false.
	ConditionErrors int64 `json:"condition_errors,omitempty"`
	// FailedMembers names each member of the fleet whose archive is not covered, with the cause.
	FailedMembers []string `json:"failed_members,omitempty"`
	Error         string   `json:"error,omitempty"`
}

// InvalidRequestError is an error in a request, as opposed to a failure to serve it.
type InvalidRequestError struct{ error }

// traceCounts is what the archives and buffers have of one trace.
type traceCounts struct {
	Spans      int64 `json:"spans,omitempty"`
	LogRecords int64 `json:"log_records,omitempty"`
	// PendingSpans can be 0 while Pending is true, if only log records have arrived.
	PendingSpans    int64 `json:"pending_spans,omitempty"`
	Pending         bool  `json:"pending,omitempty"`
	AlreadyRestored bool  `json:"already_restored,omitempty"`
	Incomplete      bool  `json:"incomplete,omitempty"`
}

func (c *traceCounts) add(other traceCounts) {
	c.Spans += other.Spans
	c.LogRecords += other.LogRecords
	c.PendingSpans += other.PendingSpans
	c.Pending = c.Pending || other.Pending
	c.AlreadyRestored = c.AlreadyRestored || other.AlreadyRestored
	c.Incomplete = c.Incomplete || other.Incomplete
}

func (r *Result) addTrace(c traceCounts) {
	r.Spans += c.Spans
	r.LogRecords += c.LogRecords
	r.PendingSpans += c.PendingSpans
	if c.Pending {
		r.PendingTraces++
	}
	if c.Incomplete {
		r.IncompleteTraces++
	}
	switch {
	case c.Spans+c.LogRecords > 0:
		r.Traces++
	case c.Pending, c.Incomplete:
	case c.AlreadyRestored:
		r.AlreadyRestored++
	default:
		r.NotFound++
	}
}
