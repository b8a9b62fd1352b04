package statuspage

import (
	"fmt"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage/figure"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

func (s *Status) addSpanMetricsNotices(state observe.SpanMetrics) {
	for _, overflow := range state.Overflows {
		s.addNotice(newSeriesOverflowNotice(overflow, state.SeriesLimit))
	}
	if state.LastError != nil {
		s.addNotice(newMetricsRejectionNotice(state))
	}
	if loss := state.Loss; loss.Spans > 0 {
		s.addNotice(Notice{
			Subject: "loss of span metrics",
			Since:   loss.Since,
			What:    "Counts of span metrics are being lost.",
			Effect:  fmt.Sprintf("The metrics will never include %s.", figure.Plural(loss.Spans, "span")),
		}.withCause(loss.Cause, networkCauses))
	}
}

func newSeriesOverflowNotice(overflow observe.SeriesOverflow, seriesLimit int) Notice {
	notice := Notice{
		Subject: "span metrics of " + overflow.Service,
		Since:   overflow.Since,
		What:    fmt.Sprintf("The service “%s” has too many span metrics series.", overflow.Service),
		Cause:   fmt.Sprintf("One of its resources has reached the limit of %s.", figure.Count(int64(seriesLimit))),
		Effect:  fmt.Sprintf("The series otel.metric.overflow has counted %s of it.", figure.Plural(overflow.Spans, "span")),
		Remedy:  "Remove IDs from its span names and dimensions, or raise span_metrics.aggregation_cardinality_limit.",
	}
	if overflow.IsOutOfMemory {
		notice.Cause = "Its series have reached their share of memory."
		notice.Remedy = "Remove IDs from its span names and dimensions, " +
			"set span_metrics.resource_metrics_key_attributes, set metadata_keys if a header varies among its requests, or raise max_buffer_mib."
	}
	return notice
}

func newMetricsRejectionNotice(state observe.SpanMetrics) Notice {
	notice := Notice{
		Subject: "delivery of span metrics",
		Since:   state.FailingSince,
		What:    "The exporter is rejecting span metrics.",
		Effect:  "The counts are cumulative, so the next successful export includes them.",
	}
	if state.IsDelta {
		notice.Effect = "The counts are retried for up to an hour, unless the backend rejects them as invalid."
	}
	return notice.withCause(state.LastError, networkCauses)
}
