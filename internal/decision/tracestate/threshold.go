package tracestate

import (
	"strings"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"
)

// HasEncodedThreshold reports whether text, a result of State.String, has ot=th. It neither validates nor allocates.
func HasEncodedThreshold(text string) bool {
	firstMember, _, _ := strings.Cut(text, ",")
	fields, ok := strings.CutPrefix(firstMember, otelPrefix)
	return ok && (strings.HasPrefix(fields, thresholdPrefix) || strings.Contains(fields, ";"+thresholdPrefix))
}

// ParseStrictAdjustedCount returns the adjusted count of the ot=th in text, or 1 if there is none. Unlike Parse, it
// ignores the threshold if any part of text is invalid, as the span_metrics connector does.
func ParseStrictAdjustedCount(text string) float64 {
	if !strings.Contains(text, thresholdPrefix) {
		return 1
	}
	parsed, err := sampling.NewW3CTraceState(text)
	if err != nil {
		return 1
	}
	return max(parsed.OTelValue().AdjustedCount(), 1) // It is 0 without a threshold.
}
