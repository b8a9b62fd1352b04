package statuspage

import (
	"testing"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"
	"github.com/stretchr/testify/assert"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

func TestLateChanges_ExplainsMissingSpans(t *testing.T) {
	kept := decision.New("rule", "", decision.RootSpan, time.Unix(1, 0), &summary.Summary{})
	dropped := kept
	dropped.Threshold = sampling.NeverSampleThreshold
	lateKept := kept
	lateKept.ChangedByLateSpans = true
	lateDropped := dropped
	lateDropped.ChangedByLateSpans = true

	for _, tt := range []struct {
		name      string
		decisions []decision.Decision
		partial   bool
		expected  string
	}{
		{"kept throughout", []decision.Decision{kept, lateKept}, false, "but not the outcome"},
		{"dropped, then kept", []decision.Decision{dropped, lateKept, lateKept}, true, "Spans are missing: it was dropped until"},
		{"kept, then dropped", []decision.Decision{kept, lateKept, lateDropped}, true, "Spans are missing: it was kept until"},
		{"kept before a restart", []decision.Decision{lateKept, lateKept}, false, "If it was dropped before then"},
		{"dropped before a restart", []decision.Decision{lateDropped, lateDropped}, false, "If it was kept before then"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			changes := newLateChanges()
			var result decision.Result
			for i := 1; i < len(tt.decisions); i++ {
				result = decision.Result{DueTrace: &decision.DueTrace{Previous: tt.decisions[i-1]}, Decision: tt.decisions[i]}
				changes.record(&result)
			}
			described := DescribeDecision(result.Decision, func(text string) string { return text })
			trace := mergeAnswers([]memberTrace{{Trace: described, LateChange: changes.lookup(result.ID)}})
			assert.Equal(t, tt.partial, trace.Partial)
			assert.Contains(t, trace.Why, tt.expected)
		})
	}
}
