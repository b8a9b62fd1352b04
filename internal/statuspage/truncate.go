package statuspage

import (
	"cmp"
	"slices"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// These constants limit the size of a response.
const (
	maxRules             = 100
	maxFingerprints      = 50
	maxFingerprintRunes  = 256
	maxErrorRunes        = 2000
	maxMembers           = 100
	maxFailingConditions = 20
)

// truncateLists limits the length of each list, and records its original length.
func (s *Status) truncateLists() {
	s.RuleCount = len(s.Rules)
	s.Rules = selectRules(s.Rules, maxRules)
	s.FailingConditionCount = len(s.FailingConditions)
	s.FailingConditions = truncateSlice(s.FailingConditions, maxFailingConditions)
	for i := range s.Rules {
		rule := &s.Rules[i]
		slices.SortFunc(rule.Fingerprints, func(a, b observe.Fingerprint) int {
			return cmp.Or(cmp.Compare(b.SpansPerSecond, a.SpansPerSecond), cmp.Compare(a.Text, b.Text))
		})
		rule.FingerprintCount = len(rule.Fingerprints)
		rule.Fingerprints = truncateSlice(rule.Fingerprints, maxFingerprints)
		for j, fingerprint := range rule.Fingerprints {
			rule.Fingerprints[j].Text = truncateText(fingerprint.Text, maxFingerprintRunes)
		}
	}
	if s.Budget != nil && s.Budget.Period != nil {
		period := s.Budget.Period
		s.BudgetRuleCount = len(period.Rules)
		if len(period.Rules) > maxRules {
			slices.SortStableFunc(period.Rules, func(a, b observe.RuleSpending) int { return cmp.Compare(b.Spent, a.Spent) })
			period.Rules = period.Rules[:maxRules]
		}
	}
	if s.Fleet != nil {
		s.Fleet.MemberCount = len(s.Fleet.Members)
		s.Fleet.Members = truncateSlice(s.Fleet.Members, maxMembers)
	}
}

// selectRules returns at most limit rules, in their original order. Rules that need attention
// take precedence, so Health is the same for the selection as for all rules.
func selectRules(rules []Rule, limit int) []Rule {
	freeSlots := limit
	for i := range rules {
		if rules[i].needsAttention() {
			freeSlots--
		}
	}
	selected := make([]Rule, 0, min(len(rules), limit))
	for i := 0; i < len(rules) && len(selected) < limit; i++ {
		if rules[i].needsAttention() {
			selected = append(selected, rules[i])
		} else if freeSlots > 0 {
			freeSlots--
			selected = append(selected, rules[i])
		}
	}
	return selected
}

// truncateText returns the first maxRunes runes of text, followed by an ellipsis if it was longer.
func truncateText(text string, maxRunes int) string {
	if runes := []rune(text); len(runes) > maxRunes {
		return string(runes[:maxRunes]) + "…"
	}
	return text
}

func truncateSlice[T any](list []T, maxLength int) []T { return list[:min(maxLength, len(list))] }
