package adaptivetailsamplingprocessor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.opentelemetry.io/collector/confmap"
)

// tailSamplingKeys are the settings that tail_sampling has, and this processor does not.
var tailSamplingKeys = []string{
	"policies", "decision_wait", "decision_wait_after_root_received", "expected_new_traces_per_sec", "block_on_overflow", "tail_storage",
	"sample_on_first_match", "sampling_strategy", "drop_pending_traces_on_shutdown", "maximum_trace_size_bytes", "num_shards",
}

const convertAdvice = "`tailsample convert FILE` translates a tail_sampling configuration"

func rejectTailSamplingKeys(conf *confmap.Conf) error {
	if index := slices.IndexFunc(tailSamplingKeys, conf.IsSet); index >= 0 {
		return fmt.Errorf("%s is a setting of tail_sampling; %s", tailSamplingKeys[index], convertAdvice)
	}
	return nil
}

// Unmarshal explains settings that were pasted from tail_sampling, and a budget that is a bare number.
func (c *Config) Unmarshal(conf *confmap.Conf) error {
	if err := cmp.Or(rejectTailSamplingKeys(conf), rejectScalarBudget(conf)); err != nil {
		return err
	}
	return conf.Unmarshal(c)
}

// Unmarshal explains a policy that was pasted from tail_sampling.
func (c *RuleConfig) Unmarshal(conf *confmap.Conf) error {
	if conf.IsSet("type") {
		return errors.New("type belongs under sampler, as in sampler: {type: always_sample}; if this is a policy, " + convertAdvice)
	}
	if err := validateExpirySyntax(conf); err != nil {
		return err
	}
	return conf.Unmarshal(c)
}
