package statuspage

import (
	"fmt"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/group"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// State is the sampling state of a trace.
type State string

// The values of State.
const (
	StatePending       State = "pending"
	StateKept          State = "kept"
	StateDropped       State = "dropped"
	StateNotRemembered State = "not_remembered"
)

// Trace is the result of a trace lookup. At most one of Pending and Decision is set.
type Trace struct {
	ID    string `json:"trace_id"`
	State State  `json:"state"`
	// Why explains the state in a few sentences.
	Why      string           `json:"why"`
	Pending  *observe.Pending `json:"pending,omitempty"`
	Decision *Decision        `json:"decision,omitempty"`
	// Partial means that late spans changed the outcome, so only some of its spans were kept.
	Partial bool `json:"partial,omitempty"`
	// PossiblyLost means that it was kept, and that delivery has lost spans since its decision.
	PossiblyLost bool `json:"possibly_lost,omitempty"`
	// Archive is nil unless the archive has records of it, or it was dropped while there is an archive.
	Archive *ArchivedTrace `json:"archive,omitempty"`
	// Member is the member of a fleet that supplied Pending or Decision. FailedMembers are those that did not answer.
	Member        string   `json:"member,omitempty"`
	FailedMembers []string `json:"failed_members,omitempty"`
}

// Decision describes why a trace was kept or dropped.
type Decision struct {
	Rule    string `json:"rule"`
	Trigger string `json:"trigger"`
	// Time is that of the first decision, if it is known.
	Time        time.Time `json:"time,omitzero"`
	Fingerprint *string   `json:"fingerprint,omitempty"`
	// Share is its value of share_by. It is not known once late spans have changed the decision.
	Share *string `json:"share,omitempty"`
	// Basis is what set the probability: "rule", "group", "ceiling", "budget" or "share".
	Basis string `json:"basis"`
	// Group is "group_by" or "follow_links", if the trace was sampled as a member of such a group.
	Group       string  `json:"group,omitempty"`
	Probability float64 `json:"probability"`
	// Threshold and Randomness are 14 hex digits each. A probability of 0 has no threshold.
	Threshold  string `json:"threshold,omitempty"`
	Randomness string `json:"randomness"`
	// RandomnessFrom is "trace_id", or "rv" for an ot=rv that arrived with the trace or was generated for it.
	RandomnessFrom string `json:"randomness_from"`
}

var basisNames = map[decision.Basis]string{
	decision.ByRule:    "rule",
	decision.ByGroup:   "group",
	decision.ByCeiling: "ceiling",
	decision.ByBudget:  "budget",
	decision.ByShare:   "share",
}

// DescribeDecision returns the lookup result for d. formatFingerprint returns the display form of a fingerprint or
// a share_by value.
func DescribeDecision(d decision.Decision, formatFingerprint func(string) string) Trace {
	t := Trace{State: StateDropped, Decision: &Decision{
		Rule: d.Rule(), Trigger: d.TriggerLabel(), Basis: basisNames[d.Basis], Probability: d.Threshold.Probability(),
		Randomness: d.Randomness.RValue(), RandomnessFrom: "trace_id",
	}}
	if d.Kept() {
		t.State = StateKept
	}
	if t.Decision.Probability > 0 {
		t.Decision.Threshold = fmt.Sprintf("%014x", d.Threshold.Unsigned())
	}
	if d.HasExplicitRandomness {
		t.Decision.RandomnessFrom = "rv"
	}
	if d.HasFingerprint {
		t.Decision.Fingerprint = new(formatFingerprint(d.Fingerprint()))
	}
	for feature := range d.Summary().Features.Values(summary.Share) {
		if !d.ChangedByLateSpans && len(feature) >= summary.ShareTagBytes {
			t.Decision.Share = new(formatFingerprint(feature[summary.ShareTagBytes:]))
		}
	}
	if decidedAt, known := d.DecidedAt(); known {
		t.Decision.Time = decidedAt
	}
	if id, ok := group.LookupID(d); ok && id.Keyed {
		t.Decision.Group = "group_by"
	} else if ok {
		t.Decision.Group = "follow_links"
	}
	t.Why = explainDecision(d, t.Decision)
	return t
}

// addLoss marks a kept trace that was decided no later than lastLoss. Delivery counts
// lost spans without their trace IDs, so any such trace may be among them.
func (t *memberTrace) addLoss(lastLoss time.Time) {
	if t.State != StateKept || lastLoss.IsZero() || lastLoss.Before(t.Decision.Time) {
		return
	}
	t.PossiblyLost = true
	t.Note = explainLoss(lastLoss)
}
