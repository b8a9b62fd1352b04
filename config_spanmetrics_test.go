package adaptivetailsamplingprocessor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

func TestValidate_RejectsInvalidSpanMetrics(t *testing.T) {
	for settings, expected := range map[string]string{
		`{events: {enabled: true}, series_expiration: 1m}`: "only the span_metrics connector supports events, series_expiration",
		`{histogram: {dimensions: [{name: a}]}}`:           "only the span_metrics connector supports histogram.dimensions",
		`{dimension: []}`:                                  "invalid keys: dimension",
		`{aggregation_temporality: delta}`:                 `aggregation_temporality is "delta"; use AGGREGATION_TEMPORALITY_CUMULATIVE or`,
		`{metrics_flush_interval: 15}`:                     "metrics_flush_interval is 15ns; use a duration",
		`{metrics_expiration: -1s}`:                        "metrics_expiration is -1s",
		`{aggregation_cardinality_limit: -1}`:              "aggregation_cardinality_limit is -1",
		`{exemplars: {max_per_data_point: -1}}`:            "exemplars.max_per_data_point is -1",
		`{exclude_dimensions: [http.route]}`:               `exclude_dimensions[0] is "http.route"; use one of service.name`,
		`{histogram: {unit: us}}`:                          `histogram.unit is "us"; use ms or s`,
		`{histogram: {explicit: {}, exponential: {}}}`:     "histogram is both explicit and exponential",
		`{histogram: {explicit: {buckets: [2s, 1s]}}}`:     "histogram.explicit.buckets[1] is 1s",
		`{histogram: {exponential: {max_size: 1}}}`:        "histogram.exponential.max_size is 1; use a number from 2 to 16384",
		`{dimensions: [{default: a}]}`:                     "exactly one of name and glob",
		`{dimensions: [{name: a}, {name: a}]}`:             `dimensions[1].name is "a"`,
		`{dimensions: [{name: span.kind}]}`:                `dimensions[0].name is "span.kind"`,
		`{dimensions: [{glob: "a.*", default: b}]}`:        "dimensions[0].default is set",
		`{dimensions: [{glob: "a["}]}`:                     "use a valid pattern",
		`{dimensions: [{glob: "a.*"}, {name: a.b}]}`:       "does not match the dimension a.b",
		`{dimensions: [{glob: "Sample*"}]}`:                "dimensions is SampleRate; use only attributes that the sampler does not write",

		"{exclude_dimensions: [collector.instance.id]}\nfleet: {endpoints: ['127.0.0.1:1']}": "the series of the fleet's members",
	} {
		_, err := loadConfig(fixture.KeepAll + "span_metrics: " + settings)
		assert.ErrorContains(t, err, expected, settings)
	}
}

func TestConfig_EnablesSpanMetricsOnlyIfSet(t *testing.T) {
	for setting, expected := range map[string]bool{"": false, "span_metrics:": true, "span_metrics: {}": true} {
		cfg, err := fixtures.LoadConfig(fixture.KeepAll + setting)
		require.NoError(t, err)
		assert.Equal(t, expected, cfg.(*Config).SpanMetrics.HasValue(), setting)
	}
}
