package replay

import (
	"go.opentelemetry.io/collector/config/configoptional"

	adaptive "github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition/rulesfile"
)

// unreachableThroughput replaces a budget. Removing the budget would invalidate a share_by that divides no other limit.
const unreachableThroughput = 1e15

// newUnbudgetedSubject returns the rules and settings of subject, under a budget that limits nothing. unit is that of the
// original budget, because a limit in bytes changes how the output is batched.
func newUnbudgetedSubject(subject Subject, unit adaptive.ThroughputUnit) (Subject, error) {
	config := *subject.Config
	if config.RulesFile != "" {
		// The rules move into the configuration, because the file's budget would override the configuration's.
		conf, err := rulesfile.Open(config.RulesFile).Decode()
		if err != nil {
			return Subject{}, err
		}
		file := adaptive.NewFactory().CreateDefaultConfig().(*adaptive.Config)
		if err := conf.Unmarshal(file); err != nil {
			return Subject{}, err
		}
		config.Rules = file.Rules
		config.RulesFile = ""
	}
	config.Budget = configoptional.Some(adaptive.BudgetConfig{Throughput: unreachableThroughput, Unit: unit})
	return Subject{Name: subject.Name, Config: &config}, nil
}
