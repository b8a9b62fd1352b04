package adaptivetailsamplingprocessor

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/component"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol/ledger"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry"
)

// ruleRegistry holds the current rules, and the earlier versions that still have pending
// traces. It owns their samplers.
type ruleRegistry struct {
	compiler  *ruleCompiler
	telemetry *telemetry.Telemetry
	// startErr is the rules file's error at the start. If it is set, there are no rules until installBackup succeeds.
	startErr error
	// saveBackup receives the text of each valid change to the rules file.
	saveBackup func(text string)
	// ledger has what the budgets of all versions have spent.
	ledger *ledger.Ledger
	clock  func() time.Time
	// sets is newest first. Only install stores it.
	sets atomic.Pointer[[]*ruleSet]

	// mu guards generation, and is held only to read or replace it.
	mu         sync.RWMutex
	generation *ruleGeneration
}

func newRuleRegistry(
	cfg *Config, settings component.TelemetrySettings, t *telemetry.Telemetry, clock func() time.Time,
) (*ruleRegistry, error) {
	c, set, err := compileConfig(cfg, settings)
	if err != nil && !mayUseRulesBackup(cfg, err) {
		return nil, err
	}
	rr := &ruleRegistry{compiler: c, telemetry: t, startErr: err, saveBackup: func(string) {}, ledger: ledger.New(), clock: clock}
	rr.sets.Store(&[]*ruleSet{{}})
	rr.generation = &ruleGeneration{rules: rr.current()}
	if rr.startErr != nil {
		return rr, nil
	}
	rr.replace(set)
	if c.file != nil {
		t.RulesFileLoaded()
	}
	return rr, nil
}

func (rr *ruleRegistry) current() *ruleSet { return (*rr.sets.Load())[0] }

// findVersion returns the rules that a pending trace began with.
func (rr *ruleRegistry) findVersion(version int) *ruleSet {
	sets := *rr.sets.Load()
	return sets[slices.IndexFunc(sets, func(s *ruleSet) bool { return s.version == version })]
}

// usesPeriodBudget reports whether the current rules, or those of a pending trace, have a budget with a volume.
func (rr *ruleRegistry) usesPeriodBudget() bool {
	return slices.ContainsFunc(*rr.sets.Load(), func(s *ruleSet) bool { return s.budget.hasPeriod() })
}

func (rr *ruleRegistry) stop() { stopSamplers(*rr.sets.Load(), nil) }

// stopSamplers stops the samplers of some sets that others do not share.
func stopSamplers(sets, except []*ruleSet) {
	for _, set := range sets {
		for _, r := range set.rules {
			shares := func(other *ruleSet) bool {
				same := other.findByName(r.Name)
				return same != nil && same.sampler == r.sampler
			}
			if !slices.ContainsFunc(except, shares) {
				r.sampler.Stop()
			}
		}
	}
}
