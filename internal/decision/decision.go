// Package decision defines the input, the result and the stored form of a trace's sampling decision.
package decision

import (
	"math"
	"time"
	"unique"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

// The rule labels of decisions that no configured rule made. A rule's name cannot start with ReservedPrefix.
const (
	ReservedPrefix = "_"
	UnmatchedRule  = "_unmatched"
	EvictionRule   = "_eviction"
	// RemovedRule is charged for the late spans of a rule that no longer exists.
	RemovedRule = "_removed"
)

// Trigger is an event that makes a trace due. Its numbers are stored.
type Trigger uint8

// The triggers.
const (
	NoTrigger Trigger = iota
	RootSpan
	TraceTimeout
	SpanLimit
	Eviction
	Shutdown
	Early
	// TriggerCount is the number of Trigger values, including NoTrigger.
	TriggerCount
)

func (t Trigger) String() string {
	return [TriggerCount]string{"", "root_span", "trace_timeout", "span_limit", "eviction", "shutdown", "early"}[t]
}

// Basis identifies what determined a trace's probability. Its numbers are stored.
type Basis uint8

// The bases.
const (
	ByRule Basis = iota
	// ByGroup means that another trace of the same group determined the probability.
	ByGroup
	// ByCeiling, ByBudget and ByShare mean that a limit reduced the rule's probability.
	ByCeiling
	ByBudget
	ByShare
)

// Decision holds a trace's threshold and the randomness that was compared with it, for kept and dropped traces
// alike. It also retains enough of the summary to reevaluate the rules when late spans arrive.
//
// The zero value is no decision.
type Decision struct {
	match      unique.Handle[ruleMatch]
	Threshold  sampling.Threshold
	Randomness sampling.Randomness
	// decidedAtMillis is in Unix milliseconds. start, end, spanCount and hasRoot are copied from the summary.
	decidedAtMillis int64
	start, end      uint64
	spanCount       uint32
	// GrowthSpans counts the spans that are charged to the growth limit: those of a trace decided at SpanLimit, and
	// late spans.
	GrowthSpans uint32
	hasRoot     bool
	// HasExplicitRandomness means that Randomness is not derived from the trace ID, so kept spans
	// must carry it as ot=rv.
	HasExplicitRandomness bool
	// HasFingerprint means that the rule has selectors. A fingerprint can be empty.
	HasFingerprint bool
	// Trigger is the event that forced the first decision.
	Trigger Trigger
	Basis   Basis
	// WaitsShortened means that buffer pressure had shortened the waits at the time of the decision.
	WaitsShortened bool
	// ChangedByLateSpans means that late spans have since changed Threshold.
	ChangedByLateSpans bool
}

// ruleMatch is the result of matching a trace to a rule. It is interned, because many cached decisions have
// equal values.
type ruleMatch struct {
	rule, fingerprint string
	conditions        summary.Features
}

// New returns a decision, without a threshold or randomness, for a trace that matched rule.
func New(rule, fingerprint string, trigger Trigger, now time.Time, spans *summary.Summary) Decision {
	d := Decision{Trigger: trigger, decidedAtMillis: now.UnixMilli()}
	d.SetMatch(rule, fingerprint, spans)
	return d
}

// SetMatch replaces the rule, the fingerprint and the retained part of the trace's summary.
func (d *Decision) SetMatch(rule, fingerprint string, spans *summary.Summary) {
	d.match = unique.Make(ruleMatch{rule, fingerprint, spans.Features.Conditions()})
	d.start = spans.Start
	d.end = spans.End
	d.hasRoot = spans.Has(summary.HasRoot)
	d.spanCount = uint32(min(spans.Spans, math.MaxUint32))
}

// Summary returns the part of the trace's summary that conditions read.
func (d Decision) Summary() summary.Summary {
	s := summary.Summary{Features: d.match.Value().conditions, Spans: int64(d.spanCount), Start: d.start, End: d.end}
	if d.hasRoot {
		s.Flags = summary.HasRoot
		s.Features = s.Features.WithoutCandidate() // A fleet member of an earlier release does not remove it.
	}
	return s
}

// Excludes reports whether spans cannot have contributed to d: they matched a condition that d does not record,
// or they end after the last span that d records.
func (d Decision) Excludes(spans *summary.Summary) bool {
	if d.spanCount == 0 || d.Rule() == EvictionRule { // Such a decision records no conditions.
		return false
	}
	matched := d.match.Value().conditions
	return spans.End > d.end || matched.Union(spans.Features.WithoutCandidate().Conditions()) != matched
}

// Exists reports whether d is a decision, and not the zero value.
func (d Decision) Exists() bool { return d.Trigger != NoTrigger }

// Rule returns the name of the rule that matched.
func (d Decision) Rule() string { return d.match.Value().rule }

// Fingerprint returns the trace's fingerprint.
func (d Decision) Fingerprint() string { return d.match.Value().fingerprint }

// DecidedAt returns the time of the first decision. known is false for storage format 1, which did not record it.
func (d Decision) DecidedAt() (_ time.Time, known bool) {
	return time.UnixMilli(d.decidedAtMillis), d.decidedAtMillis != 0
}

// TriggerLabel returns the value of the trigger attribute on the spans that d applies to.
func (d Decision) TriggerLabel() string {
	if d.ChangedByLateSpans {
		return "late"
	}
	return d.Trigger.String()
}

// Kept reports whether the trace is kept. No other code compares a decision's threshold with its randomness.
func (d Decision) Kept() bool { return d.Threshold.ShouldSample(d.Randomness) }

// IsCertain reports whether any randomness would have given the same outcome.
func (d Decision) IsCertain() bool {
	return d.Threshold == sampling.AlwaysSampleThreshold || d.Threshold == sampling.NeverSampleThreshold
}

// IsNeverSampleRule reports whether a configured never_sample rule made d.
func (d Decision) IsNeverSampleRule() bool {
	return d.Threshold == sampling.NeverSampleThreshold && d.Basis == ByRule && d.Rule() != UnmatchedRule
}

// Probability returns the overall sampling probability of a span that arrived with the threshold upstream.
func (d Decision) Probability(upstream sampling.Threshold) float64 {
	return min(d.Threshold.Probability(), upstream.Probability())
}

// SetFingerprint replaces the trace's fingerprint.
func (d *Decision) SetFingerprint(fingerprint string) {
	match := d.match.Value()
	match.fingerprint = fingerprint
	d.match = unique.Make(match)
}
