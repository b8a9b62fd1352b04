package otlpsamplingreceiver

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"go.opentelemetry.io/collector/processor/processortest"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"pgregory.net/rapid"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/wiretest"
)

// conditions cover every OTTL path of a span, its events, scope and resource, with each form of access.
var conditions = []string{
	`span.name == "a"`, `name != ""`, `IsMatch(span.status.message, "^[ab]")`, `status.code == STATUS_CODE_ERROR`,
	`span.kind == SPAN_KIND_SERVER`, `kind.string == "Internal"`, `span.flags == 2`, `IsRootSpan()`,
	`span.trace_id.string > "7"`, `span.span_id.string > "7"`, `span.parent_span_id.string > "7"`,
	`span.trace_state != ""`, `span.trace_state["v"] == "1"`,
	`span.end_time - span.start_time > Duration("1s")`, `span.start_time_unix_nano == 0`, `span.end_time_unix_nano > 1`,
	`span.dropped_attributes_count == 2`, `span.dropped_events_count == 1`, `span.dropped_links_count == 500`,
	`span.attributes["a"] == "a"`, `attributes["b"] != nil`, `span.attributes[""] == true`, `Int(span.attributes["a"]) >= 500`,
	`span.attributes["a"][0] != nil`, `span.attributes["b"]["a"] != nil`, `IsMap(span.attributes["service.name"])`,
	`span.attributes["b"] == 0.5`, `Len(span.attributes["a"]) == 1`, `span.attributes[span.name] != nil`,
	`span.attributes["a"][span.name] != nil`, `span.attributes[ToLowerCase("A")] != nil`, `Len(span.attributes) > 1`,
	`span.attributes["a"] == resource.attributes["b"]`, `Concat([span.name, scope.name], "") == "aa"`,
	`Len(span.events) > 1`, `Len(span.links) == 1`, `span.cache["a"] == nil`,
	`resource.attributes["service.name"] == "a"`, `resource.attributes["a"] != nil`, `Len(resource.attributes) == 1`,
	`resource.schema_url == "a"`, `resource.dropped_attributes_count == 2`, `resource.attributes[span.name] != nil`,
	`scope.name == "b"`, `instrumentation_scope.version == "a"`, `scope.schema_url != ""`, `scope.attributes["a"] != nil`,
	`Len(scope.attributes) == 1`, `scope.dropped_attributes_count == 2`,
	`spanevent.name == "a"`, `spanevent.attributes["a"] != nil`, `Len(spanevent.attributes) == 1`, `spanevent.event_index == 2`,
	`spanevent.time_unix_nano == 0 and span.name == "b"`, `spanevent.dropped_attributes_count == 2 or scope.name == "a"`,
	`trace.span_count > 2`, `trace.duration > Duration("1s")`, `trace.has_root == false`,
	`trace.duration_percentile == nil`, `otelcol.client.metadata["tenant"][0] == span.name`,
}

// generateSamplingConfig returns a random configuration that records the rule, trigger and fingerprint on each
// span, so that any difference in evaluation is visible in the output.
func generateSamplingConfig(random *rand.Rand) string {
	pickRandom := func(values ...string) string { return values[random.IntN(len(values))] }
	generateSelector := func() string {
		origin := pickRandom("resource", "scope", "span", "any", "root", "root.span", "root.resource", "root.scope", "root.any",
			"entry", "entry.resource", "entry.scope", "entry.any")
		attribute := fmt.Sprintf(`%s.attributes["%s"]`, origin, pickRandom("a", "b", "service.name"))
		field := pickRandom("", "root.", "entry.") + pickRandom("span.name", "scope.name", "span.kind", "span.status.code")
		return pickRandom(attribute, attribute, field, field, `otelcol.client.metadata["tenant"]`)
	}
	var rules []string
	for i := range 1 + random.IntN(3) {
		rules = append(rules, fmt.Sprintf(`{name: r%d, conditions: ['%s'%s, sampler: %s}`, i, pickRandom(conditions...),
			pickRandom("]", "]", "], match: entry_span", ", '"+pickRandom(conditions...)+"'], match: same_span",
				"], unless: ['"+pickRandom(conditions...)+"']"),
			pickRandom(`{type: always_sample}`, `{type: never_sample}`, `{type: probabilistic, sampling_percentage: 50}`)))
	}
	const lastRule = `{name: rest, sampler: {type: adaptive_percentage, goal_percentage: 50, fingerprint_attributes: ['%s']}}`
	rules = append(rules, fmt.Sprintf(lastRule, generateSelector()))
	return fmt.Sprintf(`{dry_run: %s, follow_links: %s, group_by: [%s], record_fingerprint: value, root_span_condition: '%s', rules: [%s]}`,
		pickRandom("true", "false"), pickRandom("true", "false"), pickRandom("", "'"+generateSelector()+"'"),
		pickRandom(`IsRootSpan()`, `span.attributes["b"] != nil`, `scope.version == "a"`), strings.Join(rules, ", "))
}

// tenantContext carries the client metadata that conditions and selectors read.
var tenantContext = client.NewContext(context.Background(), client.Info{
	Metadata: client.NewMetadata(map[string][]string{"tenant": {"a"}}),
})

func runProcessor(t require.TestingT, sampling string, td ptrace.Traces) []string {
	ctx := tenantContext
	factory := adaptivetailsamplingprocessor.NewFactory()
	sink := new(consumertest.TracesSink)
	p, err := factory.CreateTraces(ctx, processortest.NewNopSettings(factory.Type()), loadConfig(t, factory, sampling), sink)
	require.NoError(t, err)
	require.NoError(t, p.Start(ctx, componenttest.NewNopHost()))
	require.NoError(t, p.ConsumeTraces(ctx, td))
	require.NoError(t, p.Shutdown(ctx))
	return formatSpans(t, sink)
}

// runReceiver calls the traces handler directly, because network listeners cannot run under synctest.
func runReceiver(t require.TestingT, sampling string, enc encoding, body []byte) (spans []string, refusal error) {
	ctx := tenantContext
	factory := NewFactory()
	sink := new(consumertest.TracesSink)
	cfg := loadConfig(t, factory, ephemeralPortsConfig, "sampling: "+sampling)
	r, err := factory.CreateTraces(ctx, receivertest.NewNopSettings(factory.Type()), cfg, sink)
	require.NoError(t, err)
	i := r.(*instance)
	require.NoError(t, i.sampler.Start(ctx, componenttest.NewNopHost()))
	body = slices.Clone(body)
	_, refusal = i.signal.export(ctx, i.signal.httpReport, enc, body)
	clear(body) // Simulates reuse of the pooled buffer by the next request.
	require.NoError(t, r.Shutdown(ctx))
	return formatSpans(t, sink), refusal
}

// formatSpans returns each span with its resource and scope as JSON, sorted.
func formatSpans(t require.TestingT, sink *consumertest.TracesSink) (spans []string) {
	for _, td := range sink.AllTraces() {
		for _, resource := range td.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					singleSpan := ptrace.NewTraces()
					resourceCopy := singleSpan.ResourceSpans().AppendEmpty()
					scopeCopy := resourceCopy.ScopeSpans().AppendEmpty()
					resourceCopy.SetSchemaUrl(resource.SchemaUrl())
					scopeCopy.SetSchemaUrl(scope.SchemaUrl())
					resource.Resource().CopyTo(resourceCopy.Resource())
					scope.Scope().CopyTo(scopeCopy.Scope())
					span.CopyTo(scopeCopy.Spans().AppendEmpty())
					text, err := new(ptrace.JSONMarshaler).MarshalTraces(singleSpan)
					require.NoError(t, err)
					spans = append(spans, string(text))
				}
			}
		}
	}
	slices.Sort(spans)
	return spans
}

func requireSameSpansAsProcessor(t require.TestingT, sampling string, enc encoding, body []byte) {
	actual, refusal := runReceiver(t, sampling, enc, body)
	if refusal != nil {
		require.Empty(t, actual)
	}
	if request := ptraceotlp.NewExportRequest(); unmarshalRequest(request, enc, body) == nil {
		require.NoError(t, refusal)
		require.Equal(t, runProcessor(t, sampling, request.Traces()), actual, sampling)
	}
}

func TestReceiverSimulation_MatchesProcessorForRandomRequestsAndRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sampling := generateSamplingConfig(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "rules"), 0)))
		body := rapid.OneOf(rapid.Custom(wiretest.DrawValid), rapid.Custom(wiretest.DrawMalformed)).Draw(t, "body")
		rapid.SyncTest(t, func(t *rapid.T) { requireSameSpansAsProcessor(t, sampling, encodingProtobuf, body) })
	})
}

// Each condition runs in isolation, so that another condition cannot mask a field that it fails to declare.
func TestReceiverSimulation_MatchesProcessorForEachCondition(t *testing.T) {
	var bodies [][]byte
	for seed := range 6 {
		bodies = append(bodies, rapid.Custom(wiretest.DrawValid).Example(seed))
	}
	request := ptraceotlp.NewExportRequest()
	require.NoError(t, request.UnmarshalProto(slices.Concat(bodies...)))
	traceCount := 0
	for _, resource := range request.Traces().ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				traceCount++
				span.SetTraceID([16]byte{byte(traceCount), byte(traceCount >> 8), 15: 1})
			}
		}
	}
	require.Greater(t, traceCount, 20)
	for _, condition := range conditions {
		synctest.Test(t, func(t *testing.T) {
			sampling := `{rules: [{name: r, conditions: ['` + condition + `'], sampler: {type: always_sample}}]}`
			requireSameSpansAsProcessor(t, sampling, encodingProtobuf, encodeTraces(t, request.Traces()))
		})
	}
}

func FuzzReceiver_MatchesProcessor(f *testing.F) {
	for seed := range 8 {
		f.Add(uint64(seed), rapid.Custom(wiretest.DrawValid).Example(seed))
	}
	f.Fuzz(func(t *testing.T, rules uint64, body []byte) {
		synctest.Test(t, func(t *testing.T) {
			requireSameSpansAsProcessor(t, generateSamplingConfig(rand.New(rand.NewPCG(rules, 0))), encodingProtobuf, body)
		})
	})
}
