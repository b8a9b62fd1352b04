package adaptivetailsamplingprocessor

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/validation"
)

// The upper limits of the settings.
const (
	maxBufferMiB          = 1 << 20
	maxConcurrentRequests = 10_000
	maxCacheSize          = 100_000_000
	maxWait               = 365 * 24 * time.Hour
)

// Validate reports every error, each with its setting and a remedy.
func (c *Config) Validate() error {
	var v validation.Errors
	c.validateBuffer(&v)
	c.validateDelivery(&v)
	c.validateArchive(&v)
	if percentage := c.Eviction.SamplingPercentage; percentage != 0 || c.Eviction.Policy == EvictProbabilistic {
		v.Check(percentage > 0 && percentage <= 100, "eviction.sampling_percentage", percentage, "a value above 0 and up to 100")
	}
	v.Check(c.FleetTracker == nil || !c.Fleet.HasValue(), "fleet_tracker", c.FleetTracker,
		"either fleet_tracker or fleet, since each divides the throughputs among the members")
	// An empty endpoint would listen on a random port of every interface.
	v.Check(!c.Debug.HasValue() || c.Debug.Get().NetAddr.Endpoint != "", "debug.endpoint", "empty",
		"an address such as localhost:55690, or remove debug")
	return errors.Join(append(v,
		validateChoice("late_spans", c.LateSpans, LateRejudge, LateFollow),
		validateChoice("eviction.policy", c.Eviction.Policy, EvictEvaluate, EvictProbabilistic),
		validateChoice("randomness", c.Randomness, RandomnessAuto, RandomnessTraceID, RandomnessHash),
		validateChoice("record_fingerprint", c.RecordFingerprint, RecordNone, RecordValue, RecordHash),
		c.validateBudget(c.Budget.Get()),
		c.validateAnnotations(),
		c.validateSpanMetrics(),
		c.validateConditions(),
	)...)
}

func (c *Config) validateBuffer(v *validation.Errors) {
	// A number without a unit is read as nanoseconds, and so fails this check.
	isValidWait := func(wait time.Duration) bool { return wait >= time.Millisecond && wait <= maxWait }
	waits := c.waits()
	v.Check(isValidWait(waits.TraceTimeout), "trace_timeout", waits.TraceTimeout,
		"a duration from 1ms to a year, with its unit, such as 60s")
	v.Check(waits.DecisionDelay == 0 || isValidWait(waits.DecisionDelay), "decision_delay", waits.DecisionDelay,
		"0, or a duration from 1ms to a year, with its unit, such as 20s")
	numTraces := valueOrDefault(c.NumTraces, 1)
	v.Check(numTraces > 0, "num_traces", numTraces, "a number above 0, or remove it for no limit")
	v.Check(c.SpanLimit >= 0, "span_limit", c.SpanLimit, "a number above 0, or 0 for no limit")
	v.Check(c.MaxBufferMiB > 0 && c.MaxBufferMiB <= maxBufferMiB, "max_buffer_mib", c.MaxBufferMiB,
		fmt.Sprintf("a number of MiB from 1 to %d", maxBufferMiB))
	for setting, size := range map[string]int{
		"decision_cache.sampled_cache_size":     c.DecisionCache.SampledCacheSize,
		"decision_cache.non_sampled_cache_size": c.DecisionCache.NonSampledCacheSize,
	} {
		v.Check(size >= 0 && size <= maxCacheSize, setting, size, fmt.Sprintf("a number up to %d, or 0 to disable it", maxCacheSize))
	}
}

func (c *Config) validateDelivery(v *validation.Errors) {
	if retry := c.RetryOnFailure; retry.Enabled {
		v.Check(retry.InitialInterval >= time.Millisecond, "retry_on_failure.initial_interval", retry.InitialInterval, "1ms or more")
		v.Check(retry.MaxInterval >= time.Millisecond, "retry_on_failure.max_interval", retry.MaxInterval, "1ms or more")
		v.Check(retry.Multiplier >= 1, "retry_on_failure.multiplier", retry.Multiplier, "1 or more")
	}
	v.Check(c.MaxConcurrentRequests > 0 && c.MaxConcurrentRequests <= maxConcurrentRequests, "max_concurrent_requests",
		c.MaxConcurrentRequests, fmt.Sprintf("a number from 1 to %d", maxConcurrentRequests))
	v.Check(!slices.Contains(c.MetadataKeys, ""), "an entry of metadata_keys", "empty", "a header's name")
	v.Check(!slices.Contains(c.CredentialKeys, ""), "an entry of credential_keys", "empty", "a header's name")
	for _, key := range c.TenantKeys {
		valid := key != "" && !strings.EqualFold(key, "auth.") && !strings.ContainsAny(key, " ,")
		v.Check(valid, "an entry of tenant_keys", strconv.Quote(key), "a header's name, or auth.<attribute>")
	}
}

// validateConditions compiles all the OTTL, and the rules around it.
func (c *Config) validateConditions() error {
	compiler, err := newRuleCompiler(c, component.TelemetrySettings{Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	switch {
	case c.RulesFile == "":
		_, err = compiler.compileRules(c.Rules, c.Budget.Get())
	case len(c.Rules) > 0:
		err = errors.New("both rules and rules_file are set; use one of them")
	}
	return err
}

// validateChoice accepts the given choices, and the empty value, which means the first.
func validateChoice[T ~string](setting string, value T, choices ...T) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s is %q; use one of %s", setting, value, joinChoices(choices, ", "))
}

func joinChoices[T ~string](choices []T, separator string) string {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return strings.Join(names, separator)
}
