package adaptivetailsamplingprocessor

import (
	"fmt"
	"os"
	"slices"

	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
)

// describeUnreachableRules returns a warning if a rule follows a catch-all.
func (s *ruleSet) describeUnreachableRules() (warning string, found bool) {
	index := slices.IndexFunc(s.rules, func(r *rule) bool { return r.isCatchAll() && r.ExpiresAt == nil })
	if index < 0 || index == len(s.rules)-1 {
		return "", false
	}
	return fmt.Sprintf("rules[%d] %q has no conditions and matches every trace, so rules[%d] %q and any later rules are unreachable; "+
		"move it to the end", index, s.rules[index].Name, index+1, s.rules[index+1].Name), true
}

// logWarnings reports rules that are valid but seldom intended.
func (s *ruleSet) logWarnings(logger *zap.Logger) {
	if warning, found := s.describeUnreachableRules(); found {
		logger.Warn(warning)
	}
	if !slices.ContainsFunc(s.rules, (*rule).isCatchAll) {
		logger.Info("No rule is a catch-all, so traces that match no rule are dropped and counted under " + decision.UnmatchedRule)
	}
}

// isValidateCommand reports whether logger is a no-op. The Collector's validate command creates components with such a logger.
func isValidateCommand(logger *zap.Logger) bool { return !logger.Core().Enabled(zap.FatalLevel) }

// printValidationWarnings writes to standard error in the validate command, which offers no other way to report a warning.
func (s *ruleSet) printValidationWarnings(logger *zap.Logger) {
	if warning, found := s.describeUnreachableRules(); found && isValidateCommand(logger) {
		fmt.Fprintln(os.Stderr, "Warning:", warning)
	}
}
