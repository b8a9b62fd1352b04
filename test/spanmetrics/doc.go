// Package spanmetrics compares the sampler's span metrics with those of contrib's span_metrics connector, and measures
// their cost.
//
//	go test -run '^$' -bench SpanMetrics ./test/spanmetrics
package spanmetrics
