package observe

import "time"

// SpanMetrics holds the current problems of span metrics. The zero value has none.
type SpanMetrics struct {
	// SeriesLimit is aggregation_cardinality_limit.
	SeriesLimit int
	IsDelta     bool
	// Overflows has the services with the most spans above a limit, the largest first.
	Overflows []SeriesOverflow
	// LastError is nil unless exports have been failing since FailingSince.
	LastError    error
	FailingSince time.Time
	Loss         MetricsLoss
}

// SeriesOverflow counts the recent spans of one service that were counted in an overflow series.
type SeriesOverflow struct {
	Service string
	Spans   int64
	// IsOutOfMemory is true if the latest of them exceeded the memory limit, instead of SpanMetrics.SeriesLimit.
	IsOutOfMemory bool
	Since, Latest time.Time
}

// MetricsLoss counts the recent spans that the exported metrics will never include.
type MetricsLoss struct {
	Spans         int64
	Cause         error
	Since, Latest time.Time
}
