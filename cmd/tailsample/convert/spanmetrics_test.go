package convert_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSpanMetricsConnector_IsNotedIfItSeesTheSamplersSpans(t *testing.T) {
	const sampled = "traces: {receivers: [otlp], processors: [tail_sampling], exporters: [otlp]}, "
	for name, pipelines := range map[string]string{
		"behind": "traces: {receivers: [otlp], processors: [tail_sampling], exporters: [otlp, spanmetrics]}",
		"beside": sampled + "traces/all: {receivers: [otlp], exporters: [spanmetrics]}",
		"before": "traces/in: {receivers: [otlp], exporters: [forward, spanmetrics]}, " +
			"traces: {receivers: [forward], processors: [tail_sampling], exporters: [otlp]}",
	} {
		t.Run(name, func(t *testing.T) {
			config := formatPipelineConfig("otlp: ", pipelines)
			assertNoted(t, mustConvert(t, config), "spanmetrics could move into the sampler. The counts")
			config = strings.Replace(config, "spanmetrics: ", "spanmetrics: {namespace: a, events: {}, histogram: {dimensions: []}}", 1)
			assertNoted(t, mustConvert(t, config), "if you can do without events and histogram.dimensions.")
		})
	}
	unrelated := mustConvert(t, formatPipelineConfig("otlp: ", sampled+"traces/other: {receivers: [otlp/other], exporters: [spanmetrics]}"))
	assert.NotContains(t, string(unrelated.YAML), "could move")
}
