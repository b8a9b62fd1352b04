package main

import (
	"cmp"
	"slices"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/cmd/tailsample/report"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

const (
	ruleAttribute    = "otelcol.processor.adaptive_tail_sampling.rule"
	triggerAttribute = "otelcol.processor.adaptive_tail_sampling.trigger"
)

type runSummary struct {
	rules []report.Rule
	// failures counts the traces with an error, by kind.
	failures map[traffic.Failure]failureCount
	// sampledTraces counts the traces that were kept with a probability below 1.
	sampledTraces int
	restoredSpans int
}

type failureCount struct{ sent, complete int }

// exportKey identifies the spans of a trace that one decision exported.
type exportKey struct {
	id pcommon.TraceID
	// isLate is true for spans that changed their trace's decision, and isRestored for spans from the archive.
	isLate, isRestored bool
}

type keptTrace struct {
	rule      string
	spanCount int
	// adjustedCount is the number of input spans that the kept spans represent.
	adjustedCount float64
}

// summarizeRun counts kept traces from output, and only dropped traces from the Collectors' metrics.
func summarizeRun(recording *traffic.Recording, input, output ptrace.Traces, metrics collectortest.Metrics) (result runSummary) {
	rules := map[string]*report.Rule{}
	getRule := func(name string) *report.Rule {
		if rules[name] == nil {
			rules[name] = &report.Rule{Name: name}
		}
		return rules[name]
	}
	for name, traces := range metrics.SumBy(collectortest.ProcessorPrefix+"traces_dropped", "rule") {
		getRule(name).TracesIn += int64(traces)
		getRule(name).SpansIn += int64(metrics.Sum(collectortest.ProcessorPrefix+"spans_dropped", "rule", name))
	}

	exportedSpans := map[pcommon.TraceID]int{}
	for key, trace := range collectKeptTraces(input, output) {
		exportedSpans[key.id] += trace.spanCount
		if key.isRestored { // The metrics have counted these spans as dropped.
			result.restoredSpans += trace.spanCount
			continue
		}
		r := getRule(trace.rule)
		if !key.isLate { // A trace is counted under the rule of its first decision.
			r.TracesIn++
			r.TracesKept++
		}
		r.SpansIn += int64(trace.spanCount)
		r.SpansKept += int64(trace.spanCount)
		r.Rebuilt.AddTrace(trace.spanCount, float64(trace.spanCount)/trace.adjustedCount)
		if trace.adjustedCount > float64(trace.spanCount) {
			result.sampledTraces++
		}
	}
	result.failures = map[traffic.Failure]failureCount{}
	for _, trace := range recording.Traces {
		count := result.failures[trace.Failure]
		count.sent++
		if exportedSpans[trace.ID] == trace.SpanCount {
			count.complete++
		}
		result.failures[trace.Failure] = count
	}

	for _, r := range rules {
		result.rules = append(result.rules, *r)
	}
	slices.SortFunc(result.rules, func(a, b report.Rule) int {
		return cmp.Or(cmp.Compare(a.SpansIn, b.SpansIn), cmp.Compare(a.Name, b.Name))
	})
	return result
}

func collectKeptTraces(input, output ptrace.Traces) map[exportKey]keptTrace {
	type spanKey struct {
		trace pcommon.TraceID
		span  pcommon.SpanID
	}
	// The input may already be sampled. Divide by its adjusted counts, to estimate the span count of the input.
	upstream := map[spanKey]float64{}
	for span := range traffic.Spans(input) {
		upstream[spanKey{span.TraceID(), span.SpanID()}] = parseAdjustedCount(span)
	}
	kept := map[exportKey]keptTrace{}
	for span := range traffic.Spans(output) {
		key := exportKey{id: span.TraceID()}
		if trigger, ok := span.Attributes().Get(triggerAttribute); ok {
			key.isLate = trigger.Str() == "late"
			key.isRestored = trigger.Str() == "restore"
		}
		trace := kept[key]
		trace.rule = "(no trace ID)"
		if name, ok := span.Attributes().Get(ruleAttribute); ok {
			trace.rule = name.AsString()
		}
		trace.spanCount++
		trace.adjustedCount += parseAdjustedCount(span) / upstream[spanKey{span.TraceID(), span.SpanID()}]
		kept[key] = trace
	}
	return kept
}

// parseAdjustedCount returns the adjusted count of the span's ot=th, or 1 if it has none.
func parseAdjustedCount(span traffic.Span) float64 {
	state, err := sampling.NewW3CTraceState(span.TraceState().AsRaw())
	if threshold, ok := state.OTelValue().TValueThreshold(); ok && err == nil {
		return threshold.AdjustedCount()
	}
	return 1
}

// deduplicateDroppedTraces corrects the trace count of fleetRule, the only rule that drops traces. Every member
// that held a part of a dropped trace has counted that trace.
func (s runSummary) deduplicateDroppedTraces(sent int) {
	excess := report.Total(s.rules).TracesIn - int64(sent)
	for i := range s.rules {
		if s.rules[i].Name == fleetRule {
			s.rules[i].TracesIn -= excess
		}
	}
}
