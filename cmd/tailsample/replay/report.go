package replay

import "github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"

// Report is the result of a replay. Its JSON form is what --json prints.
type Report struct {
	Input      Input       `json:"input"`
	Configs    []Outcome   `json:"configs"`
	Comparison *Comparison `json:"comparison,omitempty"`
}

// Input describes the recording.
type Input struct {
	Spans int64 `json:"spans"`
	// Seconds is the recording's duration on the replay clock.
	Seconds float64 `json:"seconds"`
	// TrafficSeconds is the duration from which each Month is extrapolated. It excludes long idle intervals and sparse tails,
	// and is 0 if most spans have no timestamp.
	TrafficSeconds        float64 `json:"traffic_seconds"`
	WindowBytes           int64   `json:"window_bytes"`
	ExportIntervalSeconds float64 `json:"export_interval_seconds"`
	// EarlySpans were exported before their deadline, because the export queues exceeded WindowBytes.
	EarlySpans int64 `json:"early_spans"`
	// OutsideWindowSpans could not be sorted within WindowBytes, and arrived up to MaxLagSeconds after their end times.
	OutsideWindowSpans   int64   `json:"outside_window_spans"`
	MaxLagSeconds        float64 `json:"worst_lag_seconds"`
	ClockResets          int64   `json:"clock_resets"`
	SkippedIdleIntervals int64   `json:"skipped_silences"`
	// OutlierGaps counts the long idle intervals that were removed because only a few spans were on one side.
	OutlierGaps   int64 `json:"stray_times"`
	UntimedSpans  int64 `json:"untimed_spans"`
	UntracedSpans int64 `json:"untraced_spans"`
	// SkewedSpans were scheduled by their position in the recording. ClockSkews lists the first few of their services.
	SkewedSpans int64       `json:"skewed_spans"`
	ClockSkews  []ClockSkew `json:"clock_skews,omitempty"`
	// FileWarnings has a message for each file that was truncated or had no spans. The caller of Run sets it.
	FileWarnings []string `json:"unread,omitempty"`
}

// ClockSkew describes the spans of a service whose timestamps contradict the order of the recording.
type ClockSkew struct {
	Service string `json:"service"`
	// OffsetSeconds is the largest offset among the service's processes. It is positive for a clock that is ahead.
	OffsetSeconds float64 `json:"offset_seconds"`
	Spans         int64   `json:"spans"`
}

// Outcome is the result of one configuration.
type Outcome struct {
	Name string `json:"name"`
	// Converted is true of a configuration that was written for another sampler.
	Converted       bool             `json:"converted,omitempty"`
	ConversionNotes []ConversionNote `json:"conversion_notes,omitempty"`
	Total           Flow             `json:"total"`
	// Budget is nil unless the budget has a throughput.
	Budget *Goal `json:"budget,omitempty"`
	// Month is nil if the recording is too short to extrapolate.
	Month *Month `json:"month,omitempty"`
	// ThroughputSeconds is the period over which the budget's throughput is averaged, and the longest period of any rule.
	ThroughputSeconds float64 `json:"throughput_seconds"`
	// ExportedBytes is the size of the output as uncompressed OTLP protobuf, with resources and the processor's attributes.
	ExportedBytes int64 `json:"exported_bytes"`
	// UpstreamShare is the fraction of spans that upstream samplers kept, according to ot=th.
	UpstreamShare float64 `json:"upstream_share"`
	// Rules are in the configuration's order, followed by built-in rules such as _unmatched.
	Rules           []Rule           `json:"rules"`
	NeverMatched    []string         `json:"never_matched"`
	ConditionErrors []ConditionError `json:"condition_errors"`
	// Ungrouped means that group_by is set, and that no trace had a group key.
	Ungrouped bool `json:"ungrouped,omitempty"`
	// Triggers counts traces by the event that forced their decision.
	Triggers    map[string]int64 `json:"triggers"`
	ErrorTraces ErrorTraces      `json:"error_traces"`
	// LateSpans arrived after a decision and followed it. Late spans that changed a decision are counted in Rules.
	LateSpans    int64        `json:"late_spans"`
	LateShare    float64      `json:"late_share"`
	Fingerprints Fingerprints `json:"fingerprints"`
	// Shares has the values of share_by, which have the same format as fingerprints.
	Shares       Fingerprints    `json:"shares"`
	Latency      Latency         `json:"latency"`
	Timeline     []Interval      `json:"timeline"`
	Buffer       Buffer          `json:"buffer"`
	Current      Settings        `json:"current"`
	Requirements Requirements    `json:"needs"`
	Archive      ArchiveEstimate `json:"archive"`
	Suggested    Settings        `json:"suggested"`
	Warnings     []string        `json:"warnings"`
}

// ConversionNote describes a line of another sampler's configuration that has no exact equivalent.
type ConversionNote struct {
	Line int    `json:"line"`
	Text string `json:"text"`
}

// ErrorTraces counts the traces in which a span has the status ERROR, by whether all, some or none of their spans were kept.
type ErrorTraces struct {
	Whole   int64 `json:"whole"`
	Partial int64 `json:"partial"`
	Dropped int64 `json:"dropped"`
}

// Volume is an amount of traffic. Bytes is the size of the spans as OTLP protobuf, without resources.
type Volume struct {
	Traces int64 `json:"traces"`
	Spans  int64 `json:"spans"`
	Bytes  int64 `json:"bytes"`
}

// Flow is an input volume and the kept part of it. A trace counts as kept if any of its spans is.
type Flow struct {
	In   Volume `json:"in"`
	Kept Volume `json:"kept"`
}

// Rule is the result of one rule.
type Rule struct {
	Name    string `json:"name"`
	Sampler string `json:"sampler,omitempty"`
	// Flow counts a trace under the last rule that kept it or, if none did, that decided it. It counts a span under the rule
	// that decided that span.
	Flow
	DecisionChanges
	Limited LimitedTraces `json:"limited_traces"`
	// ExportedBytes is the rule's part of Outcome.ExportedBytes.
	ExportedBytes int64 `json:"exported_bytes"`
	// GroupedTraces took their probability from another trace of their group.
	GroupedTraces    int64                     `json:"grouped_traces"`
	SelectorProblems []observe.SelectorProblem `json:"selector_faults,omitempty"`
	// EstimatedSpans estimates In.Spans from the adjusted counts of the kept spans.
	EstimatedSpans   float64 `json:"rebuilt_spans"`
	EstimateVariance float64 `json:"rebuilt_variance"`
	// EstimateCovariance is added to the variance of the total. It is not 0 if two rules decided spans of one trace or group.
	EstimateCovariance float64 `json:"rebuilt_covariance"`
	Goals              []Goal  `json:"goals"`
}

// LimitedTraces counts the traces whose probability was lowered by max_throughput (Ceiling), budget or share_by.
type LimitedTraces struct {
	Ceiling int64 `json:"ceiling"`
	Budget  int64 `json:"budget"`
	Share   int64 `json:"share"`
}

// DecisionChanges counts the decisions that changed after they were made.
type DecisionChanges struct {
	// ReevaluatedTraces were moved to the rule by late spans, which ReevaluatedSpans counts.
	ReevaluatedTraces int64 `json:"rejudged_traces"`
	ReevaluatedSpans  int64 `json:"rejudged_spans"`
	// PartialTraces changed from dropped to kept or, under max_throughput, from kept to dropped.
	PartialTraces int64 `json:"partial_traces"`
}

// Goal is a sampler's goal or limit, and what it achieved over the whole replay.
type Goal struct {
	Setting string `json:"setting"`
	// Unit is "percent", or else "spans", "traces" or "bytes" per second.
	Unit     string  `json:"unit"`
	Goal     float64 `json:"goal"`
	Achieved float64 `json:"achieved"`
	// Offered is the value that Achieved would have if every trace were kept.
	Offered float64 `json:"offered"`
}

// ConditionError is a condition that failed to evaluate.
type ConditionError struct {
	Rule      string `json:"rule"`
	Condition string `json:"condition"`
	Count     int64  `json:"count"`
	First     string `json:"first"`
}

// Fingerprints has the fingerprints with the most and with the fewest input traces. None is in both lists.
type Fingerprints struct {
	// Exact is false if the number of fingerprints exceeded maxFingerprints. Counts are then lower bounds.
	Exact    bool          `json:"exact"`
	Distinct int           `json:"distinct"`
	Busiest  []Fingerprint `json:"busiest"`
	Rarest   []Fingerprint `json:"rarest"`
}

// Fingerprint is the traffic of one fingerprint under one rule.
type Fingerprint struct {
	Rule        string `json:"rule"`
	Fingerprint string `json:"fingerprint"`
	Flow
	// Probability is the mean sampling probability of the fingerprint's traces.
	Probability float64 `json:"probability"`
}

// Latency describes the durations of traces.
type Latency struct {
	Percentiles []Percentile `json:"percentiles"`
	Histogram   []Bin        `json:"histogram"`
}

// Percentile has one percentile of the trace duration, in seconds: of all traces, of the kept traces, and of the kept traces
// weighted by their adjusted counts.
type Percentile struct {
	Percentile float64 `json:"percentile"`
	In         float64 `json:"in"`
	Kept       float64 `json:"kept"`
	Estimated  float64 `json:"rebuilt"`
}

// Bin counts the traces whose duration is above the previous bin's Seconds, and at most its own.
type Bin struct {
	Seconds float64 `json:"seconds"`
	In      int64   `json:"in"`
	Kept    int64   `json:"kept"`
}

// Interval counts the traces whose first span ended in a period of the replay, and the late spans of that period.
type Interval struct {
	Start   float64 `json:"start"`
	Seconds float64 `json:"seconds"`
	Flow
}

// Buffer is the peak use of the processor's buffer.
type Buffer struct {
	PeakTraces int64 `json:"peak_traces"`
	PeakBytes  int64 `json:"peak_bytes"`
	// ShortenedTraces were decided while buffer pressure had shortened the waits.
	ShortenedTraces int64 `json:"shortened_traces"`
}

// Requirements are the minimum waits that keep traces complete, and the buffer size that the suggested waits require.
type Requirements struct {
	TraceTimeoutSeconds  float64 `json:"trace_timeout_seconds"`
	DecisionDelaySeconds float64 `json:"decision_delay_seconds"`
	Traces               int64   `json:"traces"`
	BufferMiB            int64   `json:"buffer_mib"`
}

// Settings are the processor's waits and buffer limits. A zero value means that the setting is unset.
type Settings struct {
	TraceTimeout  string `json:"trace_timeout,omitempty"`
	DecisionDelay string `json:"decision_delay,omitempty"`
	NumTraces     int64  `json:"num_traces,omitempty"`
	MaxBufferMiB  int64  `json:"max_buffer_mib,omitempty"`
}

// Comparison counts traces by which of two configurations kept them, in total and by rule.
type Comparison struct {
	Overlap
	Rules []RulePair `json:"rules"`
}

// Overlap counts traces by which of two configurations kept any of their spans.
type Overlap struct {
	KeptByBoth       int64 `json:"kept_by_both"`
	KeptByFirstOnly  int64 `json:"kept_by_first_only"`
	KeptBySecondOnly int64 `json:"kept_by_second_only"`
}

// RulePair counts the traces that FirstRule decided in the first configuration, and SecondRule in the second.
type RulePair struct {
	FirstRule  string `json:"first_rule"`
	SecondRule string `json:"second_rule"`
	Traces     int64  `json:"traces"`
	Overlap
	FirstKeptSpans  int64 `json:"first_kept_spans"`
	SecondKeptSpans int64 `json:"second_kept_spans"`
}

func (v *Volume) add(other Volume) {
	v.Traces += other.Traces
	v.Spans += other.Spans
	v.Bytes += other.Bytes
}

// selectUnit returns the field that unit names: "traces", "spans" or "bytes".
func (v Volume) selectUnit(unit string) float64 {
	return float64(map[string]int64{"traces": v.Traces, "spans": v.Spans, "bytes": v.Bytes}[unit])
}

func (f *Flow) add(other Flow) {
	f.In.add(other.In)
	f.Kept.add(other.Kept)
}

// computeRatio returns 0 if denominator is 0, because JSON cannot represent NaN or infinity.
func computeRatio[N int64 | float64](numerator, denominator N) float64 {
	if denominator == 0 {
		return 0
	}
	return float64(numerator) / float64(denominator)
}
