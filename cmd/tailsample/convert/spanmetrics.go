package convert

import (
	"slices"
	"strings"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/spanmetrics"
)

var spanMetricsConnectorTypes = []string{"span_metrics", "spanmetrics"}

func (c *collectorConfig) isSpanMetricsConnector(id string) bool {
	return c.isConnector(id) && slices.Contains(spanMetricsConnectorTypes, getComponentType(id))
}

// noteSpanMetricsConnectors adds a note for each span_metrics connector that gets the same spans as a sampler, or its output.
func (c *collectorConfig) noteSpanMetricsConnectors() {
	noted := map[string]bool{}
	for _, p := range c.listPipelines() {
		samplerIndex := findSamplerIndex(p)
		if samplerIndex < 0 || getComponentType(p.key.Value) != "traces" {
			continue
		}
		for _, related := range c.findPipelinesWithSameInput(p) {
			for _, id := range related.listIDs("exporters") {
				if c.isSpanMetricsConnector(id) && !noted[id] {
					noted[id] = true
					c.noteSpanMetricsConnector(related, id, p.listIDs("processors")[samplerIndex])
				}
			}
		}
	}
}

// findPipelinesWithSameInput returns the traces pipelines that spans from the receivers of start, or from those of its
// upstream pipelines, can reach.
func (c *collectorConfig) findPipelinesWithSameInput(start pipeline) []pipeline {
	var receivers []string
	for _, upstream := range c.findConnected(start, "receivers", "exporters") {
		receivers = append(receivers, upstream.listIDs("receivers")...)
	}
	found := c.findConnected(start, "exporters", "receivers")
	for _, p := range c.listPipelines() {
		sharesReceiver := slices.ContainsFunc(p.listIDs("receivers"), func(id string) bool { return slices.Contains(receivers, id) })
		if getComponentType(p.key.Value) == "traces" && sharesReceiver && !hasPipeline(found, p) {
			found = append(found, c.findConnected(p, "exporters", "receivers")...)
		}
	}
	return found
}

func (c *collectorConfig) noteSpanMetricsConnector(p pipeline, id, samplerID string) {
	settings := getValue(c.root, "connectors", id)
	unsupported := spanmetrics.ListUnsupportedSettings(func(path []string) bool { return getValue(settings, path...) != nil })
	condition := ""
	if len(unsupported) > 0 {
		condition = ", if you can do without " + strings.Join(unsupported, " and ")
	}
	c.converter.addNotef(p.key, "%s could move into the sampler%s. The counts are then exact, and each exemplar refers to a kept trace. "+
		"Put its settings under span_metrics in %s, and add that processor to the metrics pipeline; see docs/span-metrics.md.",
		id, condition, samplerID)
}
