package intake

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

// The endpoint digest is stored in decisions and shared with fleet members of other releases, so it must never change.
func TestPrepare_EndpointDigestMatchesGoldenValue(t *testing.T) {
	parser, err := condition.NewParser(componenttest.NewNopTelemetrySettings())
	require.NoError(t, err)
	rootCondition, err := parser.Parse("IsRootSpan()")
	require.NoError(t, err)
	td := ptrace.NewTraces()
	resource := td.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "cart")
	span := resource.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID(pcommon.TraceID{1})
	span.SetName("GET /cart")

	plan := &EvaluationPlan{RootCondition: rootCondition, UsesPercentile: true}
	batch, err := Prepare(t.Context(), NewTracesRequest(td), Settings{Origin: block.Origin{}, Plan: plan, Blocks: new(block.Store)})
	require.NoError(t, err)
	defer batch.Release()
	assert.Equal(t, []string{"6w8anrhjuujx"}, slices.Collect(batch.Parts[0].Summary.Features.Values(summary.Endpoint)))
}
