// Package statuspage serves a view of a running processor, as HTML and as JSON, and its restore endpoint. Status and Trace
// are the JSON schema.
package statuspage

import (
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// Status is the state of one processor.
type Status struct {
	Processor string    `json:"processor"`
	Time      time.Time `json:"time"`
	Started   time.Time `json:"started"`
	DryRun    bool      `json:"dry_run"`
	Storage   bool      `json:"storage"`
	// Problems has each of Notices that is not informational as one text.
	Problems []string `json:"problems,omitempty"`
	Notices  []Notice `json:"notices,omitempty"`

	Volume   Volume           `json:"volume"`
	History  []Point          `json:"history,omitempty"`
	Receiver Receiver         `json:"receiver,omitzero"`
	Buffer   Buffer           `json:"buffer"`
	Late     Late             `json:"late"`
	Delivery Delivery         `json:"delivery"`
	Groups   Groups           `json:"groups,omitzero"`
	Budget   *observe.Budget  `json:"budget,omitempty"`
	Fleet    *Fleet           `json:"fleet,omitempty"`
	Archive  *observe.Archive `json:"archive,omitempty"`
	// BudgetRuleCount is the length of Budget.Period.Rules before truncation.
	BudgetRuleCount int `json:"budget_rule_count,omitempty"`
	// CanRestore is true if the endpoint serves /restore.
	CanRestore bool `json:"can_restore,omitempty"`

	RulesFile string `json:"rules_file,omitempty"`
	// Rules holds the active rules in order, followed by the built-in rules that have decided a trace.
	Rules     []Rule `json:"rules"`
	RuleCount int    `json:"rule_count"`
	// ExpiredRules names the configured rules whose expires_at has passed.
	ExpiredRules []string `json:"expired_rules,omitempty"`
	// FailingConditions covers all rules, and the conditions outside the rules.
	FailingConditions     []FailingCondition `json:"failing_conditions,omitempty"`
	FailingConditionCount int                `json:"failing_condition_count,omitempty"`
}

// CountAndRate is a count since startup, and its recent rate.
type CountAndRate struct {
	Total     int64   `json:"total"`
	PerSecond float64 `json:"per_second"`
}

// Volume counts the decided spans and traces, and the kept ones among them.
type Volume struct {
	SpansIn    CountAndRate `json:"spans_in"`
	SpansKept  CountAndRate `json:"spans_kept"`
	TracesIn   CountAndRate `json:"traces_in"`
	TracesKept CountAndRate `json:"traces_kept"`
}

// Point holds the span rates at one time.
type Point struct {
	Time      time.Time `json:"time"`
	SpansIn   float64   `json:"spans_in_per_second"`
	SpansKept float64   `json:"spans_kept_per_second"`
}

// Receiver counts the requests of all signals that otlp_sampling refused, and the spans that it could not decode.
type Receiver struct {
	RefusedFull    CountAndRate `json:"requests_refused_full"`
	RefusedSlow    CountAndRate `json:"requests_refused_slow"`
	SpansMalformed CountAndRate `json:"spans_damaged"`
}

// Buffer holds the buffer's usage and limits, and the counts of evictions and refusals.
type Buffer struct {
	Traces        int64        `json:"traces"`
	TraceLimit    int64        `json:"trace_limit,omitempty"`
	Spans         int64        `json:"spans"`
	Bytes         int64        `json:"bytes"`
	ByteLimit     int64        `json:"byte_limit"`
	TracesEvicted CountAndRate `json:"traces_evicted"`
	SpansRefused  CountAndRate `json:"spans_refused"`
	// These are the effective waits. Shortened is true if buffer pressure has reduced them.
	DecisionDelaySeconds float64 `json:"decision_delay_seconds"`
	TraceTimeoutSeconds  float64 `json:"trace_timeout_seconds"`
	Shortened            bool    `json:"shortened"`
}

// Delivery is the delivery state of kept records.
type Delivery struct {
	Spans SignalDelivery `json:"spans"`
	// Logs sums all the logs pipelines, if there are any.
	Logs *SignalDelivery `json:"log_records,omitempty"`
}

// SignalDelivery is the delivery state of one signal.
type SignalDelivery struct {
	Indicator
	Failing      bool         `json:"failing"`
	Waiting      int64        `json:"waiting"`
	WaitingBytes int64        `json:"waiting_bytes"`
	Delivered    CountAndRate `json:"delivered"`
	Lost         CountAndRate `json:"lost"`
}

// Late counts late spans and partial traces, and holds the advice that would prevent them.
type Late struct {
	Spans         CountAndRate     `json:"spans"`
	TracesPartial CountAndRate     `json:"traces_partial"`
	Advice        []observe.Advice `json:"advice,omitempty"`
	// These are the time spans that the two decision caches cover.
	KeptReachSeconds    float64 `json:"kept_reach_seconds"`
	DroppedReachSeconds float64 `json:"dropped_reach_seconds"`
}

// Groups holds the grouping settings, and counts the traces that were sampled as members of a group.
type Groups struct {
	GroupBy      []string     `json:"group_by,omitempty"`
	FollowLinks  bool         `json:"follow_links"`
	Remembered   int64        `json:"remembered"`
	TracesKeyed  CountAndRate `json:"traces_by_key"`
	TracesLinked CountAndRate `json:"traces_by_link"`
}

// Fleet is this member's latest view of the fleet.
type Fleet struct {
	observe.Fleet
	MemberCount int `json:"member_count"`
}

// Rule is a rule's configuration and recent activity. Fingerprints holds those with the highest span rates, of the
// FingerprintCount that are tracked.
type Rule struct {
	observe.Rule
	Indicator
	// Meaning describes a built-in rule, and is empty for a configured one.
	Meaning          string       `json:"meaning,omitempty"`
	Volume           Volume       `json:"volume"`
	ConditionErrors  CountAndRate `json:"condition_errors"`
	TracesPartial    CountAndRate `json:"traces_partial"`
	TracesGrouped    CountAndRate `json:"traces_grouped"`
	TracesLimited    LimitCounts  `json:"traces_limited"`
	FingerprintCount int          `json:"fingerprint_count"`

	// These count dropped traces by what set their threshold: the rule's sampler, or their group.
	droppedByRule, droppedByGroup CountAndRate
}

// LimitCounts counts the traces whose probability each limit has lowered.
type LimitCounts struct {
	Ceiling CountAndRate `json:"ceiling"`
	Budget  CountAndRate `json:"budget"`
	Share   CountAndRate `json:"share"`
}
