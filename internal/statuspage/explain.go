package statuspage

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage/figure"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// joinSentences joins the non-empty sentences with spaces.
func joinSentences(sentences ...string) (text string) {
	for _, sentence := range sentences {
		text = strings.TrimSpace(text + " " + sentence)
	}
	return text
}

func textIf(condition bool, sentence string) string {
	if condition {
		return sentence
	}
	return ""
}

func explainPending(pending *observe.Pending) string {
	remaining := figure.Count(math.Ceil(pending.DueInSeconds)) + " s"
	var explanation string
	switch {
	case pending.Spans == 0 && pending.LogRecords > 0:
		explanation = "Only its log records have arrived. They wait for its spans, and are exported in " + remaining + " if none arrive."
	case pending.DueInSeconds == 0:
		explanation = "Its wait is over, and it is being decided."
	case pending.Trigger == decision.RootSpan.String():
		explanation = "Its root span has arrived. It waits " + remaining + " more for other spans, and is then decided."
	case pending.Trigger == decision.TraceTimeout.String(): // The root span may have arrived since the timeout.
		explanation = "Its trace_timeout has expired, which started decision_delay. " +
			"It waits " + remaining + " more for other spans, and is then decided."
	default:
		explanation = "It waits for its root span, and will be decided in " + remaining + " at the latest."
	}
	return joinSentences(explanation, textIf(pending.Recovered, "Its wait began again when the Collector restarted."))
}

func explainNotRemembered(baseStatus *Status, buffer observe.Buffer) string {
	uptime := figure.Duration(time.Since(baseStatus.Started))
	return joinSentences(
		"Either none of its spans has reached this Collector, or its decision is no longer cached.",
		fmt.Sprintf("At present decision_cache covers %s for kept traces, and %s for dropped ones.",
			figure.Duration(buffer.KeptReach), figure.Duration(buffer.DroppedReach)),
		textIf(!baseStatus.Storage, "The sampler started or restarted "+uptime+" ago, and without storage it has no earlier decisions."))
}

func explainDecision(d decision.Decision, description *Decision) string {
	return joinSentences(explainProbability(d, description), explainTrigger(d))
}

// explainLateChange says which spans of a trace are missing, after late spans changed its threshold.
func explainLateChange(change lateChange, kept bool) string {
	switch {
	case change == thresholdChanged:
		return "Late spans changed its probability, but not the outcome."
	case change == outcomeChanged && kept:
		return "Spans are missing: it was dropped until late spans changed the decision, and dropped spans cannot be exported."
	case change == outcomeChanged:
		return "Spans are missing: it was kept until late spans changed the decision, so only its earlier spans were exported."
	case kept:
		return "Late spans changed its probability. If it was dropped before then, its earlier spans are missing."
	default:
		return "Late spans changed its probability. If it was kept before then, only its earlier spans were exported."
	}
}

func explainLoss(lastLoss time.Time) string {
	return "Delivery has lost kept spans since this decision, most recently at " + formatClockTime(lastLoss) +
		", so the backend may not have this trace. The Collector’s log has the cause."
}

// explainProbability states what determined a trace's probability, and whether the trace was selected.
func explainProbability(d decision.Decision, description *Decision) string {
	rule := "“" + description.Rule + "”"
	population := describeFingerprint(description.Fingerprint)
	if description.Share != nil { // Other values of share_by can have a different probability.
		population += " for “" + truncateText(*description.Share, maxFingerprintRunes) + "”"
	}
	groupMembers := groupMemberDescriptions[description.Group]
	outcome := "was " + textIf(!d.Kept(), "not ") + "selected."
	probability := formatProbability(description.Probability)
	selection := probability + " " + population + ", and this one " + outcome
	if groupMembers != "" {
		selection = probability + " " + population + ". This one shares its randomness with " + groupMembers + ", and that group " + outcome
	}

	switch {
	case description.Rule == decision.UnmatchedRule:
		return "No rule matched it, and such traces are dropped."
	case description.Rule == decision.EvictionRule:
		return "The rules were skipped: eviction.policy keeps " + probability + ", and this one " + outcome
	case description.Probability == 0:
		return "Rule " + rule + " drops every trace that it matches."
	case d.Basis == decision.ByGroup && d.IsCertain():
		return "Its group decided: it was kept because a trace that it is grouped or linked with matched an always_sample rule."
	case d.IsCertain():
		return "Rule " + rule + " keeps every trace " + population + "."
	case d.Basis == decision.ByGroup && groupMembers != "":
		return "Its group decided: it shares its randomness with " + groupMembers + ". " +
			"Rule " + rule + " gave them a probability of " + probability + ", and the group " + outcome
	case d.Basis == decision.ByGroup:
		return "Its group set its probability, but it came with randomness of its own. Rule " + rule + " keeps " + selection
	case d.Basis == decision.ByCeiling:
		return "Rule " + rule + " was at its ceiling (max_throughput), so it kept only " + selection
	case d.Basis == decision.ByBudget:
		return "The budget for all rules was exhausted, so rule " + rule + " kept only " + selection
	case d.Basis == decision.ByShare:
		return "Traces with its value of share_by were over their fair share, so rule " + rule + " kept only " + selection
	default:
		return "Rule " + rule + " keeps " + selection
	}
}

// groupMemberDescriptions describes the other traces of a group, for each value of Decision.Group.
var groupMemberDescriptions = map[string]string{
	"group_by":     "the traces that have its value of group_by",
	"follow_links": "the traces that it is linked with",
}

// describeFingerprint returns a phrase that follows "traces" and identifies those with the fingerprint.
func describeFingerprint(fingerprint *string) string {
	if fingerprint == nil {
		return "that it matches"
	}
	values := strings.NewReplacer("<missing>", "", "•", " ").Replace(truncateText(*fingerprint, maxFingerprintRunes))
	values = strings.Join(strings.Fields(values), " ")
	if values == "" {
		return "with no value for the fingerprint"
	}
	return "of " + values
}

// formatProbability returns "1 in N" if an integer N is within 5% of 1/probability, and otherwise "N in 100".
func formatProbability(probability float64) string {
	const tolerance = 0.05
	if n := math.Round(1 / probability); n > 1 && math.Abs(n*probability-1) <= tolerance {
		return "about 1 in " + figure.Count(n) + " traces"
	}
	return "about " + figure.Count(min(99, 100*probability)) + " in 100 traces"
}

// explainTrigger states why a trace may have been decided before all of its spans arrived.
func explainTrigger(d decision.Decision) string {
	const decidedOnReceived = " It was decided on the spans received until then."
	switch d.Trigger {
	case decision.TraceTimeout:
		return explainTraceTimeout(d)
	case decision.SpanLimit:
		return "It reached span_limit." + decidedOnReceived
	case decision.Eviction:
		return "The buffer was full, so it was evicted." + textIf(d.Rule() != decision.EvictionRule, decidedOnReceived)
	case decision.Shutdown:
		return "A shutdown or restart of the Collector ended its wait early." + decidedOnReceived
	default:
		return textIf(d.WaitsShortened && !d.Kept(), "Buffer pressure shortened its wait.")
	}
}

// explainTraceTimeout explains the trace_timeout trigger, which does not imply that the root span is missing.
// The root can arrive during the decision_delay that follows, and usually does if trace_timeout is very short.
func explainTraceTimeout(d decision.Decision) string {
	const explanation = "Its trace_timeout expired, and it was decided on the spans received by the end of decision_delay."
	spans := d.Summary()
	switch {
	case spans.Has(summary.HasRoot):
		return explanation + " It has a root span, but the timeout started the delay first."
	case spans.Spans > 0:
		return explanation + " Its root span was not among them."
	default: // The decision has no summary, so it is unknown whether the root span arrived.
		return explanation
	}
}
