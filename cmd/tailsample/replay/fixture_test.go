package replay

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	adaptive "github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor"
)

const (
	keepAllRules  = "rules: [{name: all, sampler: {type: always_sample}}]\n"
	adaptiveRules = `rules:
  - name: default
    sampler: {type: adaptive_percentage, goal_percentage: 10, fingerprint_attributes: ['span.attributes["key"]']}
`

	ms  = time.Millisecond
	day = 24 * time.Hour
)

// spanSpec describes a span of a synthetic recording.
type spanSpec struct {
	trace                                     int
	end, duration                             time.Duration
	isChild, hasError, isUntimed, omitTraceID bool
	key, traceState, service                  string
}

func newRequest(spans ...spanSpec) ptrace.Traces {
	traces := ptrace.NewTraces()
	var list ptrace.SpanSlice
	for i, spec := range spans {
		if i == 0 || spec.service != spans[i-1].service {
			resource := traces.ResourceSpans().AppendEmpty()
			resource.Resource().Attributes().PutStr("service.name", spec.service)
			list = resource.ScopeSpans().AppendEmpty().Spans()
		}
		span := list.AppendEmpty()
		if !spec.omitTraceID {
			var id pcommon.TraceID
			random := rand.NewPCG(uint64(spec.trace), 1)
			binary.BigEndian.PutUint64(id[:8], random.Uint64())
			binary.BigEndian.PutUint64(id[8:], random.Uint64())
			span.SetTraceID(id)
		}
		if spec.isChild {
			span.SetParentSpanID(pcommon.SpanID{1})
		}
		if spec.hasError {
			span.Status().SetCode(ptrace.StatusCodeError)
		}
		if !spec.isUntimed {
			end := time.Unix(1.7e9, 0).Add(spec.end)
			span.SetStartTimestamp(pcommon.NewTimestampFromTime(end.Add(-spec.duration)))
			span.SetEndTimestamp(pcommon.NewTimestampFromTime(end))
		}
		span.Attributes().PutStr("key", spec.key)
		span.TraceState().FromRaw(spec.traceState)
	}
	return traces
}

func iterateSpans(traces ptrace.Traces) iter.Seq[ptrace.Span] {
	return func(yield func(ptrace.Span) bool) {
		for _, resource := range traces.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					if !yield(span) {
						return
					}
				}
			}
		}
	}
}

// newRecording returns spanCount spans in requests of 100.
func newRecording(spanCount int, getSpec func(i int) spanSpec) (requests []ptrace.Traces) {
	spans := make([]spanSpec, spanCount)
	for i := range spans {
		spans[i] = getSpec(i)
	}
	for chunk := range slices.Chunk(spans, 100) {
		requests = append(requests, newRequest(chunk...))
	}
	return requests
}

func newSubject(t *testing.T, config string) Subject {
	t.Helper()
	retrieved, err := confmap.NewRetrievedFromYAML([]byte(config))
	require.NoError(t, err)
	conf, err := retrieved.AsConf()
	require.NoError(t, err)
	cfg := adaptive.NewFactory().CreateDefaultConfig().(*adaptive.Config)
	require.NoError(t, conf.Unmarshal(cfg))
	require.NoError(t, confmap.Validate(cfg.ForReplay()))
	return Subject{Name: "test.yaml", Config: cfg}
}

func replayInWindow(t *testing.T, windowBytes int64, requests []ptrace.Traces, subjects ...Subject) (*Report, error) {
	return replayRequests(t, Options{Subjects: subjects, WindowBytes: windowBytes, Top: 3}, requests)
}

func replayRequests(t *testing.T, options Options, requests []ptrace.Traces) (*Report, error) {
	return Run(t.Context(), options, func(yield func(ptrace.Traces, error) bool) {
		for _, traces := range requests {
			if !yield(traces, nil) {
				return
			}
		}
	})
}

// replayAndVerify runs a replay, and asserts the invariants of every report.
func replayAndVerify(t *testing.T, windowBytes int64, requests []ptrace.Traces, subjects ...Subject) *Report {
	t.Helper()
	result, err := replayInWindow(t, windowBytes, requests, subjects...)
	require.NoError(t, err)
	for _, o := range result.Configs {
		assert.Equal(t, result.Input.Spans, o.Total.In.Spans+result.Input.UntracedSpans, "every span is accounted for")
		var timelineTotal Flow
		for _, interval := range o.Timeline {
			timelineTotal.add(interval.Flow)
		}
		assert.Equal(t, o.Total, timelineTotal)
	}
	_, err = json.Marshal(result)
	require.NoError(t, err)
	var page strings.Builder
	require.NoError(t, result.WriteHTML(&page))
	assert.NotRegexp(t, "NaN|Inf|ZgotmplZ", page.String())
	return result
}

func replayConfig(t *testing.T, config string, requests ...ptrace.Traces) Outcome {
	t.Helper()
	return replayAndVerify(t, 64<<20, requests, newSubject(t, config)).Configs[0]
}

// buildErrorRules returns rules that keep the given percentage of the traces with an error, and 10% of the others.
func buildErrorRules(percentage int) string {
	return fmt.Sprintf(`
rules:
  - {name: errors, conditions: [span.status.code == STATUS_CODE_ERROR], sampler: {type: probabilistic, sampling_percentage: %d}}
  - {name: rest, sampler: {type: probabilistic, sampling_percentage: 10}}`, percentage)
}

// newLateErrorRecording returns traceCount two-span traces whose roots end gap apart. In each, a span of another process
// ends with an error errorDelay after the root.
func newLateErrorRecording(firstTrace, traceCount int, gap, errorDelay time.Duration) []ptrace.Traces {
	return newRecording(2*traceCount, func(i int) spanSpec {
		spec := spanSpec{trace: firstTrace + i/2, end: time.Duration(i/2) * gap, duration: ms, service: fmt.Sprint("front", i%14)}
		if i%2 == 1 {
			spec.isChild = true
			spec.hasError = true
			spec.end += errorDelay
			spec.service = fmt.Sprint("back", i%22)
		}
		return spec
	})
}

func replayWithExportDelay(t *testing.T, config Subject, recording []ptrace.Traces) (Outcome, string) {
	t.Helper()
	options := Options{Subjects: []Subject{config}, ExportInterval: DefaultExportInterval, WindowBytes: 64 << 20}
	result, err := replayRequests(t, options, recording)
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, result.WriteText(&text))
	return result.Configs[0], text.String()
}
