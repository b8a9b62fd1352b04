package telemetry

import (
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pipeline"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// RegisterGauges reads the gauges from source on each scrape, until stop is called.
func (t *Telemetry) RegisterGauges(source observe.Source) (stop func() error, _ error) {
	t.initializeAlertCounters()
	m := t.metrics
	// All gauges share one callback, so that each scrape reads the rules only once.
	registration, err := t.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		t.observeBuffer(o, source)
		rules := source.Rules()
		t.observeRules(o, rules)
		t.observeBudget(o, source.Budget(), rules)
		return nil
	},
		m.ProcessorAdaptiveTailSamplingTracesActive,
		m.ProcessorAdaptiveTailSamplingSpansPending,
		m.ProcessorAdaptiveTailSamplingSpansUndelivered,
		m.ProcessorAdaptiveTailSamplingBufferBytes,
		m.ProcessorAdaptiveTailSamplingBufferUndeliveredBytes,
		m.ProcessorAdaptiveTailSamplingBufferLimitBytes,
		m.ProcessorAdaptiveTailSamplingGroups,
		m.ProcessorAdaptiveTailSamplingWait,
		m.ProcessorAdaptiveTailSamplingDecisionCacheReach,
		m.ProcessorAdaptiveTailSamplingSuggestedSetting,
		m.ProcessorAdaptiveTailSamplingRuleThrottled,
		m.ProcessorAdaptiveTailSamplingSamplerGoal,
		m.ProcessorAdaptiveTailSamplingSamplerAchieved,
		m.ProcessorAdaptiveTailSamplingSamplerOffered,
		m.ProcessorAdaptiveTailSamplingSamplerKeys,
		m.ProcessorAdaptiveTailSamplingSamplerOverflowShare,
		m.ProcessorAdaptiveTailSamplingShareKept,
		m.ProcessorAdaptiveTailSamplingShareOffered,
		m.ProcessorAdaptiveTailSamplingBudgetLimit,
		m.ProcessorAdaptiveTailSamplingBudgetKept,
		m.ProcessorAdaptiveTailSamplingBudgetWanted,
		m.ProcessorAdaptiveTailSamplingBudgetPeriodLimit,
		m.ProcessorAdaptiveTailSamplingBudgetPeriodSpent,
		m.ProcessorAdaptiveTailSamplingBudgetPeriodForecast,
		m.ProcessorAdaptiveTailSamplingBudgetPeriodRuleSpent,
		m.ProcessorAdaptiveTailSamplingBudgetPeriodRuleForecast,
		m.ProcessorAdaptiveTailSamplingBudgetPeriodShareSpent,
		m.ProcessorAdaptiveTailSamplingBudgetPeriodShareForecast,
		m.ProcessorAdaptiveTailSamplingBudgetPeriodFirstRuleForecast,
		m.ProcessorAdaptiveTailSamplingBudgetPeriodUnrecorded)
	if err != nil {
		return nil, err
	}
	return registration.Unregister, nil
}

// initializeAlertCounters exports 0 for the counters that alerts use, because a series that first appears with a
// nonzero value shows no increase.
func (t *Telemetry) initializeAlertCounters() {
	spans := t.signals[pipeline.SignalTraces]
	t.addCount(t.metrics.ProcessorAdaptiveTailSamplingTracesEvicted, 0)
	for _, reason := range []observe.RefusalReason{observe.RefusedBacklog, observe.RefusedOverload, observe.RefusedStorage} {
		t.addCount(spans.refused, 0, newLabel("reason", reason))
	}
	for _, reason := range []observe.Loss{observe.LossPermanent, observe.LossExhausted, observe.LossUndecodable, observe.LossShutdown} {
		t.addCount(spans.lost, 0, newLabel("reason", reason))
	}
}

func (t *Telemetry) observeBuffer(o metric.Observer, source observe.Source) {
	m := t.metrics
	buffer := source.Buffer()
	spans, _ := source.Delivery(pipeline.SignalTraces)
	logs, _ := source.Delivery(pipeline.SignalLogs)
	o.ObserveInt64(m.ProcessorAdaptiveTailSamplingTracesActive, buffer.Traces, t.defaultLabels)
	o.ObserveInt64(m.ProcessorAdaptiveTailSamplingGroups, buffer.Groups, t.defaultLabels)
	o.ObserveInt64(m.ProcessorAdaptiveTailSamplingSpansPending, buffer.Spans, t.defaultLabels)
	o.ObserveInt64(m.ProcessorAdaptiveTailSamplingSpansUndelivered, spans.Records, t.defaultLabels)
	o.ObserveInt64(m.ProcessorAdaptiveTailSamplingBufferBytes, buffer.Bytes, t.defaultLabels)
	o.ObserveInt64(m.ProcessorAdaptiveTailSamplingBufferUndeliveredBytes, spans.Bytes+logs.Bytes, t.defaultLabels)
	o.ObserveInt64(m.ProcessorAdaptiveTailSamplingBufferLimitBytes, buffer.ByteLimit, t.defaultLabels)

	observeSeconds := func(gauge metric.Float64Observable, duration time.Duration, label attribute.KeyValue) {
		o.ObserveFloat64(gauge, duration.Seconds(), t.withLabels(label))
	}
	observeSeconds(m.ProcessorAdaptiveTailSamplingWait, buffer.Current.DecisionDelay, newLabel("setting", "decision_delay"))
	observeSeconds(m.ProcessorAdaptiveTailSamplingWait, buffer.Current.TraceTimeout, newLabel("setting", "trace_timeout"))
	observeSeconds(m.ProcessorAdaptiveTailSamplingDecisionCacheReach, buffer.KeptReach, newLabel("decision", "kept"))
	observeSeconds(m.ProcessorAdaptiveTailSamplingDecisionCacheReach, buffer.DroppedReach, newLabel("decision", "dropped"))
	for _, advice := range source.Advice() {
		o.ObserveFloat64(m.ProcessorAdaptiveTailSamplingSuggestedSetting, advice.Value, t.withLabels(newLabel("setting", advice.Setting)))
	}
}

func (t *Telemetry) observeRules(o metric.Observer, rules []observe.Rule) {
	for _, rule := range rules {
		if rule.Goal != nil {
			labels := t.withLabels(newLabel("rule", rule.Name), newLabel("unit", rule.Goal.Unit))
			o.ObserveFloat64(t.metrics.ProcessorAdaptiveTailSamplingSamplerGoal, rule.Goal.Value, labels)
			o.ObserveFloat64(t.metrics.ProcessorAdaptiveTailSamplingSamplerAchieved, rule.Goal.Achieved, labels)
			o.ObserveFloat64(t.metrics.ProcessorAdaptiveTailSamplingSamplerOffered, rule.Goal.Offered, labels)
		}
		if rule.Throttled != nil {
			var value int64
			if *rule.Throttled {
				value = 1
			}
			o.ObserveInt64(t.metrics.ProcessorAdaptiveTailSamplingRuleThrottled, value, t.withLabels(newLabel("rule", rule.Name)))
		}
		if rule.Adaptive {
			labels := t.withLabels(newLabel("rule", rule.Name))
			o.ObserveInt64(t.metrics.ProcessorAdaptiveTailSamplingSamplerKeys, int64(len(rule.Fingerprints)), labels)
			o.ObserveFloat64(t.metrics.ProcessorAdaptiveTailSamplingSamplerOverflowShare, rule.OverflowShare, labels)
		}
		if rule.Shares != nil {
			for _, share := range rule.Shares.Largest {
				labels := t.withLabels(newLabel("rule", rule.Name), newLabel("unit", rule.Shares.Unit), newShareLabel(share.Value))
				o.ObserveFloat64(t.metrics.ProcessorAdaptiveTailSamplingShareOffered, share.Offered, labels)
				o.ObserveFloat64(t.metrics.ProcessorAdaptiveTailSamplingShareKept, share.Kept, labels)
			}
		}
	}
}

// newShareLabel replaces invalid UTF-8 in value, because an exporter rejects the whole export if one label has any.
func newShareLabel(value string) attribute.KeyValue {
	return newLabel("value", strings.ToValidUTF8(value, "\uFFFD"))
}
