package restore

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/archive"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition"
)

// keepingEngine has one trace that is pending during a search, and kept before its restore.
type keepingEngine struct{ Engine }

func (keepingEngine) ListPending(_, until int64, _ int) ([]pcommon.TraceID, int64) {
	return []pcommon.TraceID{{1}}, until
}

func (keepingEngine) CopyPending(ids []pcommon.TraceID, _ *archive.Snapshot) []archive.Trace {
	return []archive.Trace{{ID: ids[0], SpanCount: 1, Totals: archive.Totals{SpanCount: 1}}}
}

func (keepingEngine) DescribePending([]pcommon.TraceID) []archive.Trace { return nil }

func TestRestore_CountsAKeptTraceAsNotFoundOnlyByID(t *testing.T) {
	files, err := archive.Open(archive.Settings{Directory: t.TempDir(), MaxBytes: 1 << 20, MaxAge: time.Hour})
	require.NoError(t, err)
	defer func() { require.NoError(t, files.Close(t.Context())) }()
	parser, err := condition.NewParser(componenttest.NewNopTelemetrySettings())
	require.NoError(t, err)
	service, err := NewService(Settings{Archive: files, Engine: keepingEngine{}, Parser: parser})
	require.NoError(t, err)

	for expectedCount, request := range []Request{{Conditions: []string{"trace.span_count == 1"}}, {TraceIDs: []pcommon.TraceID{{1}}}} {
		result, err := service.Restore(t.Context(), request, func(Result) {})
		require.NoError(t, err)
		assert.EqualValues(t, expectedCount, result.NotFound)
	}
}
