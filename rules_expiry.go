package adaptivetailsamplingprocessor

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/collector/confmap"
	"go.uber.org/zap"
)

// validateExpirySyntax explains an expires_at that is not a time. YAML has already parsed an unquoted timestamp.
func validateExpirySyntax(conf *confmap.Conf) error {
	switch value := conf.Get("expires_at").(type) {
	case nil, time.Time:
		return nil
	default:
		if _, err := time.Parse(time.RFC3339, fmt.Sprint(value)); err != nil {
			return fmt.Errorf("expires_at is %q; use a time in RFC 3339 with its zone, such as 2030-01-31T15:04:00Z", fmt.Sprint(value))
		}
		return nil
	}
}

func validatePermanentRule(configs []RuleConfig) error {
	if slices.ContainsFunc(configs, func(c RuleConfig) bool { return c.ExpiresAt == nil }) {
		return nil
	}
	return errors.New("every rule has expires_at, so all traces would be dropped afterwards; add a rule without it")
}

func (r *rule) isExpired(now time.Time) bool { return r.ExpiresAt != nil && !now.Before(*r.ExpiresAt) }

func (s *ruleSet) hasExpiringRule() bool {
	return slices.ContainsFunc(s.rules, func(r *rule) bool { return r.ExpiresAt != nil })
}

// excludeExpired returns a new set with copies of the rules that have not expired, and logs the others.
func (s *ruleSet) excludeExpired(now time.Time, logger *zap.Logger) *ruleSet {
	active := &ruleSet{budgetConfig: s.budgetConfig, expiredNames: slices.Clone(s.expiredNames)}
	for _, r := range s.rules {
		if r.isExpired(now) {
			logger.Info("A rule has expired, and matches no new trace", zap.String("rule", r.Name), zap.Time("expires_at", *r.ExpiresAt))
			active.expiredNames = append(active.expiredNames, r.Name)
			continue
		}
		copied := *r
		copied.index = len(active.rules)
		active.rules = append(active.rules, &copied)
	}
	return active
}

// removeExpired treats an expiry like an edit that deletes the rule, so pending traces keep the rules that they began with.
func (rr *ruleRegistry) removeExpired() {
	now := time.Now()
	if slices.ContainsFunc(rr.current().rules, func(r *rule) bool { return r.isExpired(now) }) {
		rr.replace(rr.current())
	}
}
