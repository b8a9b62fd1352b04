package spanmetrics

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/expohisto/structure"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/confmap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/validation"
)

// The attributes that every series has, unless exclude_dimensions lists them.
const (
	serviceNameKey = "service.name"
	spanNameKey    = "span.name"
	spanKindKey    = "span.kind"
	statusCodeKey  = "status.code"
	// InstanceIDKey distinguishes the series of different Collectors.
	InstanceIDKey = "collector.instance.id"
)

var builtInDimensions = []string{serviceNameKey, spanNameKey, spanKindKey, statusCodeKey, InstanceIDKey}

// The values of aggregation_temporality.
const (
	temporalityCumulative = "AGGREGATION_TEMPORALITY_CUMULATIVE"
	temporalityDelta      = "AGGREGATION_TEMPORALITY_DELTA"
)

// durationByUnit has the values of histogram.unit.
var durationByUnit = map[string]time.Duration{"ms": time.Millisecond, "s": time.Second}

// unsupportedSettings are the connector's settings that Config does not have.
var unsupportedSettings = []string{
	"add_resource_attributes", "calls_dimensions", "dimensions_cache_size", "enable_metrics_sampling_method", "events",
	"histogram.dimensions", "include_instrumentation_scope", "metric_timestamp_cache_size", "resource_metrics_cache_size",
	"series_expiration",
}

// Config is the span_metrics setting. Its fields have the names and meanings of the connector's.
type Config struct {
	Namespace                    string          `mapstructure:"namespace"`
	Dimensions                   []Dimension     `mapstructure:"dimensions"`
	ExcludeDimensions            []string        `mapstructure:"exclude_dimensions"`
	ResourceMetricsKeyAttributes []string        `mapstructure:"resource_metrics_key_attributes"`
	Histogram                    HistogramConfig `mapstructure:"histogram"`
	Exemplars                    ExemplarsConfig `mapstructure:"exemplars"`
	AggregationTemporality       string          `mapstructure:"aggregation_temporality"`
	MetricsFlushInterval         time.Duration   `mapstructure:"metrics_flush_interval"`
	// MetricsExpiration is how long a resource without spans is still exported. 0 sets no limit.
	MetricsExpiration time.Duration `mapstructure:"metrics_expiration"`
	// AggregationCardinalityLimit is the maximum number of series of one resource. 0 sets no limit.
	AggregationCardinalityLimit int `mapstructure:"aggregation_cardinality_limit"`
}

// Dimension selects span or resource attributes that become attributes of the metrics. It has either Name or Glob.
type Dimension struct {
	Name string `mapstructure:"name"`
	// Default is the value if neither the span nor its resource has the attribute Name.
	Default *string `mapstructure:"default"`
	Glob    string  `mapstructure:"glob"`
}

// HistogramConfig configures the duration metric.
type HistogramConfig struct {
	Disable     bool                                       `mapstructure:"disable"`
	Unit        string                                     `mapstructure:"unit"`
	Explicit    configoptional.Optional[ExplicitConfig]    `mapstructure:"explicit"`
	Exponential configoptional.Optional[ExponentialConfig] `mapstructure:"exponential"`
}

// ExplicitConfig lists the upper bounds of a histogram's buckets.
type ExplicitConfig struct {
	Buckets []time.Duration `mapstructure:"buckets"`
}

// ExponentialConfig limits the number of buckets of an exponential histogram. 0 means 160.
type ExponentialConfig struct {
	MaxSize int32 `mapstructure:"max_size"`
}

// ExemplarsConfig configures exemplars.
type ExemplarsConfig struct {
	Enabled bool `mapstructure:"enabled"`
	// MaxPerDataPoint restricts exemplars to that many buckets, the slowest. If it is nil, every bucket can have one.
	MaxPerDataPoint *int `mapstructure:"max_per_data_point"`
}

// DefaultConfig returns the connector's defaults, except that exemplars and the cardinality limit are enabled.
func DefaultConfig() Config {
	return Config{
		Namespace:                   "traces.span.metrics",
		Histogram:                   HistogramConfig{Unit: "ms"},
		Exemplars:                   ExemplarsConfig{Enabled: true},
		AggregationTemporality:      temporalityCumulative,
		MetricsFlushInterval:        time.Minute,
		AggregationCardinalityLimit: 2000,
	}
}

// ListUnsupportedSettings returns the names of the connector's settings that Config does not have, and for whose
// path isSet returns true.
func ListUnsupportedSettings(isSet func(path []string) bool) []string {
	return slices.DeleteFunc(slices.Clone(unsupportedSettings), func(name string) bool { return !isSet(strings.Split(name, ".")) })
}

// Unmarshal explains settings that only the connector has.
func (c *Config) Unmarshal(conf *confmap.Conf) error {
	isSet := func(path []string) bool { return conf.IsSet(strings.Join(path, confmap.KeyDelimiter)) }
	if names := ListUnsupportedSettings(isSet); len(names) > 0 {
		return fmt.Errorf("only the span_metrics connector supports %s; remove that, or use the connector", strings.Join(names, ", "))
	}
	return conf.Unmarshal(c)
}

// Validate reports every error, each with its setting and a remedy.
func (c *Config) Validate() error {
	var errs validation.Errors
	errs.Check(c.AggregationTemporality == temporalityCumulative || c.AggregationTemporality == temporalityDelta,
		"aggregation_temporality", strconv.Quote(c.AggregationTemporality), temporalityCumulative+" or "+temporalityDelta)
	// A number without a unit is read as nanoseconds, and so fails these checks.
	errs.Check(c.MetricsFlushInterval >= time.Millisecond, "metrics_flush_interval", c.MetricsFlushInterval,
		"a duration of 1ms or more, with its unit, such as 15s")
	errs.Check(c.MetricsExpiration == 0 || c.MetricsExpiration >= time.Millisecond, "metrics_expiration", c.MetricsExpiration,
		"0, or a duration of 1ms or more, with its unit, such as 5m")
	errs.Check(c.AggregationCardinalityLimit >= 0, "aggregation_cardinality_limit", c.AggregationCardinalityLimit,
		"a number above 0, or 0 for no limit")
	if limit := c.Exemplars.MaxPerDataPoint; limit != nil {
		errs.Check(*limit >= 0, "exemplars.max_per_data_point", *limit, "0 or more, or remove it for an exemplar in each bucket")
	}
	for i, name := range c.ExcludeDimensions {
		errs.Check(slices.Contains(builtInDimensions, name), fmt.Sprintf("exclude_dimensions[%d]", i), strconv.Quote(name),
			"one of "+strings.Join(builtInDimensions, ", "))
	}
	c.Histogram.validate(&errs)
	for i := range c.Dimensions {
		c.validateDimension(&errs, i)
	}
	return errors.Join(errs...)
}

func (h *HistogramConfig) validate(errs *validation.Errors) {
	errs.Check(durationByUnit[strings.ToLower(h.Unit)] > 0, "histogram.unit", strconv.Quote(h.Unit), "ms or s")
	errs.Check(!h.Explicit.HasValue() || !h.Exponential.HasValue(), "histogram", "both explicit and exponential", "one of them")
	if explicit := h.Explicit.Get(); explicit != nil {
		for i, bound := range explicit.Buckets {
			errs.Check(bound >= 0 && (i == 0 || bound > explicit.Buckets[i-1]), fmt.Sprintf("histogram.explicit.buckets[%d]", i), bound,
				"non-negative durations in increasing order")
		}
	}
	if exponential := h.Exponential.Get(); exponential != nil {
		errs.Check(structure.NewConfig(structure.WithMaxSize(exponential.MaxSize)).Valid(), "histogram.exponential.max_size",
			exponential.MaxSize, fmt.Sprintf("a number from %d to %d", structure.MinSize, structure.MaximumMaxSize))
	}
}

func (c *Config) validateDimension(errs *validation.Errors, index int) {
	d := c.Dimensions[index]
	setting := fmt.Sprintf("dimensions[%d]", index)
	if (d.Name == "") == (d.Glob == "") {
		errs.Check(false, setting, fmt.Sprintf("{name: %q, glob: %q}", d.Name, d.Glob), "exactly one of name and glob")
		return
	}
	reservedNames := slices.Clone(builtInDimensions)
	for i, other := range c.Dimensions {
		if other.Name != "" && (i < index || d.Glob != "") {
			reservedNames = append(reservedNames, other.Name)
		}
	}
	if d.Name != "" {
		errs.Check(!slices.Contains(reservedNames, d.Name), setting+".name", strconv.Quote(d.Name), "a name that is not already a dimension")
		return
	}
	errs.Check(d.Default == nil, setting+".default", "set", "default only with name")
	pattern, err := compileGlob(d.Glob)
	if err != nil {
		errs.Check(false, setting+".glob", strconv.Quote(d.Glob), fmt.Sprintf("a valid pattern (%v)", err))
	} else if i := slices.IndexFunc(reservedNames, pattern.Match); i >= 0 {
		errs.Check(false, setting+".glob", strconv.Quote(d.Glob), "a pattern that does not match the dimension "+reservedNames[i])
	}
}

// SelectsAttribute reports whether the span attribute key is a dimension.
func (c *Config) SelectsAttribute(key string) bool {
	return slices.ContainsFunc(c.Dimensions, func(d Dimension) bool {
		if d.Glob == "" {
			return d.Name == key
		}
		pattern, err := compileGlob(d.Glob)
		return err == nil && pattern.Match(key)
	})
}
