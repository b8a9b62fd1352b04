package projection

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"pgregory.net/rapid"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/wiretest"
)

// exactKey is a KeyPattern that matches one key.
type exactKey string

func newExactKey(key string) KeyPattern { return exactKey(key) }

func (k exactKey) Match(key string) bool { return key == string(k) }

func drawPart(t *rapid.T) Part {
	return Part{
		KeyPatterns: rapid.SliceOfN(rapid.Map(rapid.SampledFrom(wiretest.Keys), newExactKey), 0, 1).Draw(t, "patterns"),
		Keys:        rapid.SliceOfDistinct(rapid.SampledFrom(wiretest.Keys), rapid.ID).Draw(t, "keys"),
		Fields:      rapid.Bool().Draw(t, "fields"),
		NeedsDecode: rapid.IntRange(0, 7).Draw(t, "whole") == 7,
	}
}

// readValues returns the value of every field of v that paths lists or that is always set.
func readValues(v *View, paths *Paths) (values []any) {
	readPart := func(p Part, attributes pcommon.Map, fields ...any) {
		keys := slices.Clone(p.Keys)
		for _, pattern := range p.KeyPatterns {
			keys = append(keys, string(pattern.(exactKey)))
		}
		for _, key := range keys {
			if value, ok := attributes.Get(key); ok {
				values = append(values, key, value.AsRaw())
			}
		}
		if p.Fields {
			values = append(values, fields...)
		}
		if p.NeedsDecode {
			values = append(values, attributes.AsRaw(), attributes.Len())
		}
	}
	resource := v.Resource.Resource()
	scope := v.Scope.Scope()
	s := v.Span
	readPart(paths.Resource, resource.Attributes(), v.Resource.SchemaUrl())
	readPart(paths.Scope, scope.Attributes(), v.Scope.SchemaUrl(), scope.Name(), scope.Version())
	readPart(paths.Span, s.Attributes(), s.Name(), s.Status().Message())
	for _, event := range s.Events().All() {
		readPart(paths.Event, event.Attributes(), event.Name(), event.Timestamp(), event.DroppedAttributesCount())
	}
	return append(values, v.NewResource, v.NewScope, resource.DroppedAttributesCount(), scope.DroppedAttributesCount(),
		s.TraceID(), s.SpanID(), s.ParentSpanID(), s.StartTimestamp(), s.EndTimestamp(), s.Flags(), s.Kind(), s.Status().Code(),
		s.TraceState().AsRaw(), s.DroppedAttributesCount(), s.DroppedEventsCount(), s.DroppedLinksCount())
}

func TestProjector_MatchesDecodedSpanAndCopiesStrings(t *testing.T) {
	projector := New()
	cache := new(ResourceCache)
	rapid.Check(t, func(t *rapid.T) {
		payload := wiretest.DrawValid(t)
		paths := &Paths{Resource: drawPart(t), Scope: drawPart(t), Span: drawPart(t), Event: drawPart(t)}
		paths.ResourceCache = rapid.SampledFrom([]*ResourceCache{nil, cache}).Draw(t, "cache")
		request := ptraceotlp.NewExportRequest()
		require.NoError(t, request.UnmarshalProto(payload))
		var expected, actual [][]any
		for _, resource := range request.Traces().ResourceSpans().All() {
			first := len(expected)
			for _, scope := range resource.ScopeSpans().All() {
				for i, span := range scope.Spans().All() {
					expected = append(expected, readValues(&View{resource, scope, span, len(expected) == first, i == 0}, paths))
				}
			}
		}
		require.NoError(t, projector.Each(payload, paths, func(v *View) { actual = append(actual, readValues(v, paths)) }))
		clear(payload)
		require.Equal(t, expected, actual)
	})
}

func TestProjector_SetsNewResourceAfterMalformedSpan(t *testing.T) {
	const (
		spanWithShortID = "\x12\x03\x0a\x01x"
		spanWithName    = "\x12\x03\x2a\x01n"
	)
	payload := []byte("\x0a\x0c\x12\x0a" + spanWithShortID + spanWithName)
	var actual []any
	require.NoError(t, New().Each(payload, &Paths{Span: Part{Fields: true}}, func(v *View) {
		if v == nil {
			actual = append(actual, "malformed")
		} else {
			actual = append(actual, v.Span.Name(), v.NewResource, v.NewScope)
		}
	}))
	require.Equal(t, []any{"malformed", "n", true, true}, actual)
}

func BenchmarkProject(b *testing.B) {
	td := ptrace.NewTraces()
	spans := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for range 500 {
		span := spans.AppendEmpty()
		span.SetTraceID(pcommon.TraceID{1})
		span.SetName("GET /cart")
		for _, key := range []string{
			"http.route", "http.method", "url.full", "url.scheme", "server.address", "user_agent.original", "client.address", "thread.name",
		} {
			span.Attributes().PutStr(key, "twenty bytes of text")
		}
	}
	payload, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
	require.NoError(b, err)
	projector := New()
	paths := &Paths{Span: Part{Keys: []string{"http.route"}}}
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, projector.Each(payload, paths, func(*View) {}))
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*spans.Len()), "ns/span")
}
