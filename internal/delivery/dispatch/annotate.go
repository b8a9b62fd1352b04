package dispatch

import (
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
)

// AttributePrefix begins the name of each attribute that describes a decision.
const AttributePrefix = "otelcol.processor.adaptive_tail_sampling."

const (
	ruleAttribute        = AttributePrefix + "rule"
	triggerAttribute     = AttributePrefix + "trigger"
	fingerprintAttribute = AttributePrefix + "fingerprint"
	wouldKeepAttribute   = AttributePrefix + "would_keep"
	probabilityAttribute = AttributePrefix + "probability"
)

// Annotations selects the attributes that are written on spans.
type Annotations struct {
	Rule, Trigger bool
	// Fingerprint maps a fingerprint to the attribute's value. It is nil if the attribute is disabled.
	Fingerprint func(string) string
	// ScaleSampleRate enables the scaling of SampleRate, sampleRate and _sample_rate.
	ScaleSampleRate bool
	// AdjustedCountKey and ProbabilityKey name attributes to write on every kept span, unless they are empty.
	AdjustedCountKey, ProbabilityKey string
}

// annotator writes decisions on encoded spans.
type annotator struct {
	annotations Annotations
	dryRun      bool
	traceStates traceStateCache
	counts      countScaler
	// keys has the attributes to remove from a span: first those of counts, and last the fingerprint.
	keys []string

	// attributes are the encoded attributes of the decision of current. They replace currentKeys.
	current     *decision.Result
	currentKeys []string
	attributes  []byte

	filter wire.SpanFilter
	buffer []byte
}

// newAnnotator returns an annotator. With dryRun it changes neither the tracestate nor any count
// attribute, because a dry run forwards every span.
func newAnnotator(annotations Annotations, dryRun bool) *annotator {
	a := &annotator{annotations: annotations, dryRun: dryRun, traceStates: traceStateCache{}}
	if !dryRun {
		a.counts = newCountScaler(annotations)
	}
	for _, attribute := range a.counts.attributes {
		a.keys = append(a.keys, attribute.key)
	}
	if annotations.Rule {
		a.keys = append(a.keys, ruleAttribute)
	}
	if annotations.Trigger {
		a.keys = append(a.keys, triggerAttribute)
	}
	if dryRun {
		a.keys = append(a.keys, wouldKeepAttribute, probabilityAttribute)
	}
	a.keys = append(a.keys, fingerprintAttribute)
	return a
}

// annotate returns an annotated copy of a span, valid until the next call, and whether
// its tracestate was malformed. It does not check that result is kept.
func (a *annotator) annotate(record wire.Record, result *decision.Result) (span []byte, malformed bool) {
	if result != a.current {
		a.encodeAttributes(result)
	}
	span = a.filter.Append(a.buffer[:0], record.Bytes, a.currentKeys)
	if a.dryRun {
		span = wire.AppendTraceState(span, string(a.filter.TraceState))
	} else {
		state := a.traceStates.rewrite(a.filter.TraceState, &result.Decision)
		span = wire.AppendTraceState(span, state.text)
		span = a.counts.appendScaled(span, record, a.filter.Removed, result.ID, &state)
		malformed = state.malformed
	}
	span = append(span, a.attributes...)
	a.buffer = span
	return span, malformed
}

// estimateSize returns the bytes that annotation adds to a typical span of a rule, without count attributes.
func (a *Annotations) estimateSize(rule string) int {
	const typicalTraceState = "ot=th:e666"
	encoded := wire.AppendTraceState(nil, typicalTraceState)
	if a.Rule {
		encoded = wire.AppendStringAttribute(encoded, ruleAttribute, rule)
	}
	if a.Trigger {
		encoded = wire.AppendStringAttribute(encoded, triggerAttribute, decision.RootSpan.String())
	}
	return len(encoded)
}

// reset ends an extraction task, after which its traces and records are invalid.
func (a *annotator) reset() {
	a.current = nil
	clear(a.traceStates)
}

func (a *annotator) encodeAttributes(result *decision.Result) {
	d := &result.Decision
	encoded := a.attributes[:0]
	if a.annotations.Rule {
		encoded = wire.AppendStringAttribute(encoded, ruleAttribute, d.Rule())
	}
	if a.annotations.Trigger {
		encoded = wire.AppendStringAttribute(encoded, triggerAttribute, d.TriggerLabel())
	}
	a.currentKeys = a.keys[:len(a.keys)-1]
	if d.HasFingerprint && a.annotations.Fingerprint != nil {
		encoded = wire.AppendStringAttribute(encoded, fingerprintAttribute, a.annotations.Fingerprint(d.Fingerprint()))
		a.currentKeys = a.keys
	}
	if a.dryRun {
		encoded = wire.AppendBoolAttribute(encoded, wouldKeepAttribute, result.Kept())
		encoded = wire.AppendDoubleAttribute(encoded, probabilityAttribute, d.Probability(result.Summary.Upstream))
	}
	a.current = result
	a.attributes = encoded
}
