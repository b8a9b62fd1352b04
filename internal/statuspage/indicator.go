package statuspage

import (
	"slices"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// goalTolerance is the relative deviation from its goal within which a rule is "on goal". The alert
// TailSamplingGoalMissed uses the same value.
const goalTolerance = 0.25

// Indicator is the short state label of a rule, of delivery or of the processor, and its severity.
type Indicator struct {
	State    string   `json:"state"`
	Severity Severity `json:"tone"`
}

// Severity classifies a state. Each value is also a CSS class.
type Severity string

// The values of Severity.
const (
	SeverityNone    Severity = "muted"
	SeverityOK      Severity = "good"
	SeverityWarning Severity = "warn"
	SeverityError   Severity = "bad"
)

// The rule states that Rule.Reason explains.
var (
	stateAtCeiling     = Indicator{"at ceiling", SeverityWarning}
	stateCutByBudget   = Indicator{"cut by budget", SeverityWarning}
	stateFillsBudget   = Indicator{"fills budget", SeverityOK}
	stateCutToShares   = Indicator{"cut to shares", SeverityWarning}
	stateCutWithGroups = Indicator{"cut with groups", SeverityWarning}
	stateOverGoal      = Indicator{"over goal", SeverityWarning}
	stateUnderGoal     = Indicator{"under goal", SeverityWarning}
	stateEdited        = Indicator{"edited", SeverityNone}
)

func (r *Rule) computeIndicator(budget *observe.Budget) Indicator {
	goal := r.Goal
	switch {
	case r.Volume.SpansIn.PerSecond == 0:
		return Indicator{"idle", SeverityNone}
	case r.TracesLimited.Budget.PerSecond > 0 && r.isIntendedToFill(budget):
		return stateFillsBudget
	case r.TracesLimited.Budget.PerSecond > 0:
		return stateCutByBudget
	case r.TracesLimited.Ceiling.PerSecond > 0 && r.hasCeiling():
		return stateAtCeiling
	case r.TracesLimited.Share.PerSecond > 0 && r.hasCeiling() && r.Shares != nil:
		return stateCutToShares
	case r.contradictsSampler():
		return stateEdited
	case r.Sampler == "always_sample" && r.droppedByGroup.PerSecond > 0:
		return stateCutWithGroups
	case r.Sampler == "always_sample":
		return Indicator{"keeps all", SeverityOK}
	case r.Sampler == "never_sample", r.Meaning != "" && r.Volume.SpansKept.Total == 0:
		return Indicator{"drops all", SeverityNone}
	case !r.Adaptive || goal == nil:
		return Indicator{"fixed share", SeverityOK}
	case goal.Offered == 0:
		return Indicator{"starting", SeverityNone}
	case goal.Achieved > (1+goalTolerance)*goal.Value:
		return stateOverGoal
	case goal.Achieved < (1-goalTolerance)*min(goal.Value, goal.Offered):
		return stateUnderGoal
	case goal.Offered < (1-goalTolerance)*goal.Value:
		return Indicator{"little traffic", SeverityOK}
	default:
		return Indicator{"on goal", SeverityOK}
	}
}

// isIntendedToFill reports whether r is a catch-all that leaves its probability to budget. Under a volume, that
// includes a goal of 100%, which the alert TailSamplingGoalMissed also excludes.
func (r *Rule) isIntendedToFill(budget *observe.Budget) bool {
	hasVolume := budget != nil && budget.Period != nil
	hasMaxGoal := r.Goal != nil && r.Goal.Unit == "percent" && r.Goal.Value == 100
	return len(r.Conditions) == 0 && (r.Sampler == "always_sample" || hasVolume && hasMaxGoal)
}

// contradictsSampler reports whether the recent counts include decisions that the rule's current
// sampler cannot make. Counts are by rule name, so after a reload they include the previous version's.
func (r *Rule) contradictsSampler() bool {
	ceilingApplied := r.TracesLimited.Ceiling.PerSecond > 0
	shareApplied := r.TracesLimited.Share.PerSecond > 0
	switch {
	case ceilingApplied && !r.hasCeiling(), shareApplied && r.Shares == nil:
		return true
	case r.Sampler == "never_sample":
		return r.Volume.TracesKept.PerSecond > 0
	case r.Sampler == "always_sample":
		return r.droppedByRule.PerSecond > 0
	default:
		return false
	}
}

func (r *Rule) hasCeiling() bool { return r.Settings["max_throughput"] != "" }

func (r *Rule) needsAttention() bool {
	return r.Severity == SeverityWarning || len(r.SelectorFaults) > 0
}

// Reason explains the rule's state, or returns "" if the state needs no explanation.
func (r *Rule) Reason() string {
	switch r.Indicator {
	case stateAtCeiling:
		return "max_throughput is making it drop traces that it would keep."
	case stateCutByBudget:
		return "The budget for all rules is making it drop traces that it would keep."
	case stateFillsBudget:
		return "It gets the budget that earlier rules do not use."
	case stateCutToShares:
		return "Some values of share_by are over their fair share, and are losing traces."
	case stateCutWithGroups:
		return "It is dropping traces whose group was dropped earlier, by a limit or by a previous version of this rule."
	case stateEdited:
		return "Its counts include traces that a previous version of this rule decided."
	case stateOverGoal:
		if r.Settings["min_throughput"] != "" {
			return "min_throughput takes precedence over the goal at low traffic."
		}
		return "Bursts, large traces, late spans and groups can temporarily put it above its goal."
	case stateUnderGoal:
		return "Uneven traffic and large traces can temporarily put it below its goal."
	default:
		return ""
	}
}

// Health returns the overall state of the processor.
func (s *Status) Health() Indicator {
	switch {
	case slices.ContainsFunc(s.Notices, func(n Notice) bool { return !n.Informational }):
		return Indicator{"needs attention", SeverityError}
	case len(s.Late.Advice) > 0:
		return Indicator{"partial traces", SeverityWarning}
	case s.Delivery.Spans.Severity == SeverityWarning, s.Delivery.Logs != nil && s.Delivery.Logs.Severity == SeverityWarning:
		return Indicator{"check delivery", SeverityWarning}
	case len(s.FailingConditions) > 0, slices.ContainsFunc(s.Rules, func(r Rule) bool { return r.needsAttention() }):
		return Indicator{"check the rules", SeverityWarning}
	default:
		return Indicator{"healthy", SeverityOK}
	}
}
