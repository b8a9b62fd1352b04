package telemetry

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/forkjoin"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

// cycleCounts accumulates the results of one decision cycle, so that each counter is incremented once per cycle
// instead of once per trace.
type cycleCounts struct {
	byRule                               map[string]*ruleCounts
	triggers                             [decision.TriggerCount]int64
	lateSpans, logRecords                outcomeCounts
	evicted, mixedUpstream, untraced     int64
	multipleRoots, inconsistentThreshold int64
}

// ruleCounts holds the counts of one rule for the current cycle, and its cached metric labels.
type ruleCounts struct {
	addOptions    []metric.AddOption
	recordOptions []metric.RecordOption
	traces, spans outcomeCounts
	grouped       int64
}

type outcomeCounts struct{ kept, dropped int64 }

func (o *outcomeCounts) add(kept bool, count int64) {
	if kept {
		o.kept += count
	} else {
		o.dropped += count
	}
}

func (t *Telemetry) countsForRule(rule string) *ruleCounts {
	counts := t.cycleCounts.byRule[rule]
	if counts == nil {
		labels := t.withLabels(newLabel("rule", rule))
		counts = &ruleCounts{addOptions: []metric.AddOption{labels}, recordOptions: []metric.RecordOption{labels}}
		t.cycleCounts.byRule[rule] = counts
	}
	return counts
}

// Decided counts the results of a decision cycle: first decisions, late spans and log records.
func (t *Telemetry) Decided(now time.Time, results []decision.Result) {
	for i := range results {
		result := &results[i]
		t.cycleCounts.logRecords.add(result.Kept(), result.LogCount)
		if !result.Decision.Exists() {
			t.cycleCounts.untraced += result.SpanCount
			continue
		}
		counts := t.countsForRule(result.Decision.Rule())
		counts.spans.add(result.Kept(), result.SpanCount)
		if result.IsFirst() {
			t.countFirstDecision(result, counts)
		} else {
			t.countLateSpans(now, result, counts)
		}
	}
	t.recordHistograms(results)
	t.flushCycleCounts()
}

// BytesKept counts the OTLP bytes of spans that a rule kept. It must not be called concurrently with Decided.
func (t *Telemetry) BytesKept(rule string, bytes int64) {
	t.metrics.ProcessorAdaptiveTailSamplingBytesKept.Add(context.Background(), bytes, t.countsForRule(rule).addOptions...)
}

func (t *Telemetry) countFirstDecision(result *decision.Result, counts *ruleCounts) {
	counts.traces.add(result.Kept(), 1)
	t.cycleCounts.triggers[result.FirstTrigger]++
	if result.Trigger == decision.Eviction {
		t.cycleCounts.evicted++
	}
	if result.Decision.Basis == decision.ByGroup {
		counts.grouped++
	}
	if result.Summary.Has(summary.MixedUpstream) {
		t.cycleCounts.mixedUpstream++
	}
	if result.Summary.Has(summary.MultipleRoots) {
		t.cycleCounts.multipleRoots++
	}
	if result.InconsistentThreshold {
		t.cycleCounts.inconsistentThreshold++
	}
}

// recordHistograms records the first decisions of results. The SDK takes one value per call, which costs as much as
// the decision itself, so this runs on all cores.
func (t *Telemetry) recordHistograms(results []decision.Result) {
	const resultsPerTask = 1024
	chunks := slices.Collect(slices.Chunk(results, resultsPerTask))
	forkjoin.Run(len(chunks), func(chunkIndex int) {
		for i := range chunks[chunkIndex] {
			if result := &chunks[chunkIndex][i]; result.IsFirst() {
				t.recordFirstDecision(result, t.cycleCounts.byRule[result.Decision.Rule()])
			}
		}
	})
}

func (t *Telemetry) recordFirstDecision(result *decision.Result, counts *ruleCounts) {
	t.metrics.ProcessorAdaptiveTailSamplingTraceSpanCount.Record(context.Background(), result.Summary.Spans, counts.recordOptions...)
	if probability := result.Decision.Probability(result.Summary.Upstream); probability > 0 {
		t.metrics.ProcessorAdaptiveTailSamplingDecisionSampleRate.Record(context.Background(), 1/probability, counts.recordOptions...)
	}
	if result.Decision.HasFingerprint {
		microseconds := result.FingerprintDuration.Seconds() * 1e6
		t.metrics.ProcessorAdaptiveTailSamplingFingerprintDuration.Record(context.Background(), microseconds, counts.recordOptions...)
	}
}

func (t *Telemetry) countLateSpans(now time.Time, result *decision.Result, counts *ruleCounts) {
	t.cycleCounts.lateSpans.add(result.Kept(), result.LateSpans())
	if lateness, known := result.Lateness(now); known {
		t.metrics.ProcessorAdaptiveTailSamplingLateness.Record(context.Background(), lateness.Seconds(), t.defaultLabels)
	}
	if result.Reevaluated {
		t.metrics.ProcessorAdaptiveTailSamplingTracesRejudged.Add(context.Background(), 1, counts.addOptions...)
	}
	if result.IsPartial() {
		t.metrics.ProcessorAdaptiveTailSamplingTracesPartial.Add(context.Background(), 1, counts.addOptions...)
		t.RateLimitedLogger.Warn("Late spans changed the decision on a trace, so it is exported partially; " +
			"the status page and the suggested_setting metric name the setting to increase")
	}
}

func (t *Telemetry) flushCycleCounts() {
	m := t.metrics
	sums := t.cycleCounts
	t.cycleCounts = cycleCounts{byRule: sums.byRule}
	for _, counts := range sums.byRule {
		counts.flushOutcomes(&counts.traces, m.ProcessorAdaptiveTailSamplingTracesSampled, m.ProcessorAdaptiveTailSamplingTracesDropped)
		counts.flushOutcomes(&counts.spans, m.ProcessorAdaptiveTailSamplingSpansKept, m.ProcessorAdaptiveTailSamplingSpansDropped)
		if counts.grouped > 0 {
			m.ProcessorAdaptiveTailSamplingTracesGrouped.Add(context.Background(), counts.grouped, counts.addOptions...)
			counts.grouped = 0
		}
	}
	addIfPositive := func(counter metric.Int64Counter, count int64, attributes ...attribute.KeyValue) {
		if count > 0 {
			t.addCount(counter, int(count), attributes...)
		}
	}
	for trigger := range decision.TriggerCount {
		addIfPositive(m.ProcessorAdaptiveTailSamplingDecisionTriggers, sums.triggers[trigger], newLabel("trigger", trigger.String()))
	}
	addIfPositive(m.ProcessorAdaptiveTailSamplingSpansLate, sums.lateSpans.kept, newLabel("decision", "kept"))
	addIfPositive(m.ProcessorAdaptiveTailSamplingSpansLate, sums.lateSpans.dropped, newLabel("decision", "dropped"))
	addIfPositive(m.ProcessorAdaptiveTailSamplingLogRecordsKept, sums.logRecords.kept)
	addIfPositive(m.ProcessorAdaptiveTailSamplingLogRecordsDropped, sums.logRecords.dropped)
	addIfPositive(m.ProcessorAdaptiveTailSamplingTracesEvicted, sums.evicted)
	addIfPositive(m.ProcessorAdaptiveTailSamplingTracesMixedUpstream, sums.mixedUpstream)
	addIfPositive(m.ProcessorAdaptiveTailSamplingRootSpanConditionMultipleMatches, sums.multipleRoots)
	addIfPositive(m.ProcessorAdaptiveTailSamplingTracesInconsistentThreshold, sums.inconsistentThreshold)
	addIfPositive(m.ProcessorAdaptiveTailSamplingSpansUntraced, sums.untraced)
	if sums.evicted > 0 {
		t.RateLimitedLogger.Warn("The buffer is full, so the oldest traces are evicted; increase num_traces or max_buffer_mib")
		t.reportPressure()
	}
}

// flushOutcomes adds sums to the kept and dropped counters under the rule's labels, and resets sums.
func (r *ruleCounts) flushOutcomes(sums *outcomeCounts, kept, dropped metric.Int64Counter) {
	if sums.kept > 0 {
		kept.Add(context.Background(), sums.kept, r.addOptions...)
	}
	if sums.dropped > 0 {
		dropped.Add(context.Background(), sums.dropped, r.addOptions...)
	}
	*sums = outcomeCounts{}
}
