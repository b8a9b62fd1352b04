package adaptivetailsamplingprocessor

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"go.opentelemetry.io/collector/confmap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol"
)

const (
	defaultMaxKeys                   = 500
	defaultMinPerKey                 = 1
	defaultInitialSamplingPercentage = 10
	defaultAdjustmentInterval        = 15 * time.Second
	defaultWeight                    = 0.5
	defaultUpdateFrequency           = time.Second
	defaultLookbackUpdates           = 30

	// minSamplerInterval is the minimum that dynsampler-go accepts.
	minSamplerInterval = time.Millisecond
)

// SamplerType names a way of setting the keep probability.
type SamplerType string

// The sampler types.
const (
	AlwaysSample       SamplerType = "always_sample"
	NeverSample        SamplerType = "never_sample"
	Probabilistic      SamplerType = "probabilistic"
	AdaptivePercentage SamplerType = "adaptive_percentage"
	AdaptiveThroughput SamplerType = "adaptive_throughput"
)

func (t SamplerType) isAdaptive() bool { return t == AdaptivePercentage || t == AdaptiveThroughput }

// Algorithm names the way an adaptive sampler learns each fingerprint's volume.
type Algorithm string

// The algorithms.
const (
	AlgorithmEMA      Algorithm = "ema"
	AlgorithmWindowed Algorithm = "windowed"
)

// ThroughputUnit is what a throughput goal, floor or ceiling counts.
type ThroughputUnit string

// The throughput units.
const (
	UnitSpans  ThroughputUnit = "spans"
	UnitTraces ThroughputUnit = "traces"
	UnitBytes  ThroughputUnit = "bytes"
)

// ShareWeights maps values of share_by to their weights.
type ShareWeights map[string]float64

// Unmarshal rejoins a key that contains "::", which confmap splits into nested maps.
func (w *ShareWeights) Unmarshal(conf *confmap.Conf) error {
	*w = ShareWeights{}
	for _, key := range conf.AllKeys() {
		var entry struct {
			Weight float64 `mapstructure:"weight"`
		}
		if err := confmap.NewFromStringMap(map[string]any{"weight": conf.Get(key)}).Unmarshal(&entry); err != nil {
			return fmt.Errorf("the weight of %q is %v; use a number", key, conf.Get(key))
		}
		(*w)[key] = entry.Weight
	}
	return nil
}

// SamplerConfig configures a rule's sampler. Numbers are pointers because a
// field that the type does not use is an error, even when it is 0.
//
// Its JSON is hashed into a fleet's rule key, which must be equal in every release. Keep the
// JSON names and their order, and give each new field omitempty.
type SamplerConfig struct {
	Type                      SamplerType    `mapstructure:"type" json:"Type"`
	Algorithm                 Algorithm      `mapstructure:"algorithm" json:"Algorithm"`
	SamplingPercentage        *float64       `mapstructure:"sampling_percentage" json:"SamplingPercentage"`
	GoalPercentage            *float64       `mapstructure:"goal_percentage" json:"GoalPercentage"`
	GoalThroughput            *float64       `mapstructure:"goal_throughput" json:"GoalThroughput"`
	InitialSamplingPercentage *float64       `mapstructure:"initial_sampling_percentage" json:"InitialSamplingPercentage"`
	FingerprintAttributes     []string       `mapstructure:"fingerprint_attributes" json:"FingerprintAttributes"`
	MaxKeys                   *int           `mapstructure:"max_keys" json:"MaxKeys"`
	AdjustmentInterval        *time.Duration `mapstructure:"adjustment_interval" json:"AdjustmentInterval"`
	Weight                    *float64       `mapstructure:"weight" json:"Weight"`
	UpdateFrequency           *time.Duration `mapstructure:"update_frequency" json:"UpdateFrequency"`
	LookbackFrequency         *time.Duration `mapstructure:"lookback_frequency" json:"LookbackFrequency"`
	MinPerKey                 *float64       `mapstructure:"min_per_key" json:"MinPerKey"`
	MinThroughput             *float64       `mapstructure:"min_throughput" json:"MinThroughput"`
	MaxThroughput             *float64       `mapstructure:"max_throughput" json:"MaxThroughput"`
	ThroughputUnit            ThroughputUnit `mapstructure:"throughput_unit" json:"ThroughputUnit"`
	ShareBy                   []string       `mapstructure:"share_by" json:"ShareBy,omitempty"`
	ShareWeights              ShareWeights   `mapstructure:"share_weights" json:"ShareWeights,omitempty"`
}

// validate returns the first error, worded to follow a rule's index and name.
func (c *SamplerConfig) validate() error {
	return cmp.Or(c.validateType(), c.validateFieldsApply(), c.validateRequired(), c.validateValues(), c.validateShareWeights())
}

func (c *SamplerConfig) validateType() error {
	const types = "always_sample, never_sample, probabilistic, adaptive_percentage or adaptive_throughput"
	switch c.Type {
	case AlwaysSample, NeverSample, Probabilistic, AdaptivePercentage, AdaptiveThroughput:
	case "":
		return errors.New("sampler.type is missing; use " + types)
	default:
		return fmt.Errorf("sampler.type is %q; use %s", c.Type, types)
	}
	switch {
	case c.Type == AdaptivePercentage && c.Algorithm != "" && c.Algorithm != AlgorithmEMA:
		return fmt.Errorf("sampler.algorithm is %q; use ema, the only algorithm of adaptive_percentage", c.Algorithm)
	case c.Type == AdaptiveThroughput && !slices.Contains([]Algorithm{"", AlgorithmEMA, AlgorithmWindowed}, c.Algorithm):
		return fmt.Errorf("sampler.algorithm is %q; use ema or windowed", c.Algorithm)
	}
	return nil
}

// validateFieldsApply rejects a field that would have no effect.
func (c *SamplerConfig) validateFieldsApply() error {
	adaptive := []SamplerType{AdaptivePercentage, AdaptiveThroughput}
	throughput := []SamplerType{AdaptiveThroughput}
	notDropping := []SamplerType{AlwaysSample, Probabilistic, AdaptivePercentage, AdaptiveThroughput}
	for _, field := range []struct {
		name      string
		set       bool
		types     []SamplerType
		algorithm Algorithm
	}{
		{"algorithm", c.Algorithm != "", adaptive, ""},
		{"sampling_percentage", c.SamplingPercentage != nil, []SamplerType{Probabilistic}, ""},
		{"goal_percentage", c.GoalPercentage != nil, []SamplerType{AdaptivePercentage}, ""},
		{"goal_throughput", c.GoalThroughput != nil, throughput, ""},
		{"initial_sampling_percentage", c.InitialSamplingPercentage != nil, throughput, ""},
		{"fingerprint_attributes", len(c.FingerprintAttributes) > 0, adaptive, ""},
		{"max_keys", c.MaxKeys != nil, adaptive, ""},
		{"min_per_key", c.MinPerKey != nil, adaptive, ""},
		{"adjustment_interval", c.AdjustmentInterval != nil, adaptive, AlgorithmEMA},
		{"weight", c.Weight != nil, adaptive, AlgorithmEMA},
		{"update_frequency", c.UpdateFrequency != nil, throughput, AlgorithmWindowed},
		{"lookback_frequency", c.LookbackFrequency != nil, throughput, AlgorithmWindowed},
		{"min_throughput", c.MinThroughput != nil, []SamplerType{Probabilistic, AdaptivePercentage}, ""},
		{"max_throughput", c.MaxThroughput != nil, []SamplerType{AlwaysSample, Probabilistic, AdaptivePercentage}, ""},
		{"throughput_unit", c.ThroughputUnit != "", notDropping, ""},
		{"share_by", len(c.ShareBy) > 0, notDropping, ""},
	} {
		if !field.set {
			continue
		}
		if !slices.Contains(field.types, c.Type) {
			return fmt.Errorf("sampler.%s does not apply to type %s; remove it, or use type %s",
				field.name, c.Type, joinChoices(field.types, " or "))
		}
		if algorithm := cmp.Or(c.Algorithm, AlgorithmEMA); field.algorithm != "" && field.algorithm != algorithm {
			return fmt.Errorf("sampler.%s does not apply to algorithm %s; remove it, or use algorithm %s",
				field.name, algorithm, field.algorithm)
		}
	}
	if c.ThroughputUnit != "" && cmp.Or(c.GoalThroughput, c.MinThroughput, c.MaxThroughput) == nil && c.Type != AdaptiveThroughput {
		return errors.New("sampler.throughput_unit has nothing to measure; remove it, or set max_throughput")
	}
	return nil
}

func (c *SamplerConfig) validateRequired() error {
	switch {
	case c.Type == Probabilistic && c.SamplingPercentage == nil:
		return errors.New("sampler.sampling_percentage is missing; use a value above 0 and up to 100")
	case c.Type == AdaptivePercentage && c.GoalPercentage == nil:
		return errors.New("sampler.goal_percentage is missing; use a value above 0 and up to 100")
	case c.Type == AdaptiveThroughput && c.GoalThroughput == nil:
		return errors.New("sampler.goal_throughput is missing; use a value above 0")
	}
	return nil
}

func (c *SamplerConfig) validateValues() error {
	// Each predicate is written so that NaN fails it.
	const percentages = "a value above 0 and up to 100"
	const intervals = "a duration of 1ms or more, such as 15s"
	percentage := func(v float64) bool { return v > 0 && v <= 100 }
	interval := func(d time.Duration) bool { return d == 0 || d >= minSamplerInterval }
	update := c.updateFrequency()
	if err := cmp.Or(
		checkSamplerField("sampling_percentage", c.SamplingPercentage, percentage, percentages),
		checkSamplerField("goal_percentage", c.GoalPercentage, percentage, percentages),
		checkSamplerField("initial_sampling_percentage", c.InitialSamplingPercentage, percentage, percentages),
		checkSamplerField("goal_throughput", c.GoalThroughput, isPositive, "a value above 0"),
		checkSamplerField("min_throughput", c.MinThroughput, isPositive, "a value above 0, or remove it"),
		checkSamplerField("max_throughput", c.MaxThroughput, isPositive, "a value above 0, or remove it"),
		checkSamplerField("max_keys", c.MaxKeys, func(n int) bool { return n >= 0 }, "a positive number, or 0 for no limit"),
		checkSamplerField("min_per_key", c.MinPerKey, func(v float64) bool { return v == 0 || isPositive(v) },
			"a positive number, or 0 for no floor"),
		checkSamplerField("weight", c.Weight, func(v float64) bool { return v >= 0 && v < 1 }, "a value from 0 to below 1"),
		checkSamplerField("adjustment_interval", c.AdjustmentInterval, interval, intervals),
		checkSamplerField("update_frequency", c.UpdateFrequency, interval, intervals),
		checkSamplerField("lookback_frequency", c.LookbackFrequency, func(d time.Duration) bool { return d == 0 || d >= update },
			fmt.Sprintf("at least update_frequency (%v)", update)),
	); err != nil {
		return err
	}
	if !slices.Contains([]ThroughputUnit{"", UnitSpans, UnitTraces, UnitBytes}, c.ThroughputUnit) {
		return fmt.Errorf("sampler.throughput_unit is %q; use spans, traces or bytes", c.ThroughputUnit)
	}
	ceiling := valueOrDefault(c.MaxThroughput, math.Inf(1))
	return checkSamplerField("min_throughput", c.MinThroughput, func(v float64) bool { return v <= ceiling },
		fmt.Sprintf("at most max_throughput (%v)", ceiling))
}

func (c *SamplerConfig) validateShareWeights() error {
	switch count := len(c.ShareWeights); {
	case count > 0 && len(c.ShareBy) == 0:
		return errors.New("sampler.share_weights has no values to weigh; remove it, or set share_by")
	case count > ratecontrol.MaxShares:
		return fmt.Errorf("sampler.share_weights has %d entries; use up to %d", count, ratecontrol.MaxShares)
	}
	for _, value := range slices.Sorted(maps.Keys(c.ShareWeights)) {
		if weight := c.ShareWeights[value]; !isPositive(weight) {
			return fmt.Errorf("sampler.share_weights[%q] is %v; use a value above 0", value, weight)
		}
	}
	return nil
}

// isPositive is false for NaN and infinity.
func isPositive(value float64) bool { return value > 0 && value <= math.MaxFloat64 }

func checkSamplerField[T int | float64 | time.Duration](name string, value *T, valid func(T) bool, remedy string) error {
	if value == nil || valid(*value) {
		return nil
	}
	return fmt.Errorf("sampler.%s is %v; use %s", name, *value, remedy)
}

func valueOrDefault[T int | float64 | time.Duration](value *T, defaultValue T) T {
	if value == nil {
		return defaultValue
	}
	return *value
}

func (c *SamplerConfig) updateFrequency() time.Duration {
	return cmp.Or(valueOrDefault(c.UpdateFrequency, 0), defaultUpdateFrequency)
}
