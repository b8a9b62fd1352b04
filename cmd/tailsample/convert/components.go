package convert

import (
	"maps"
	"slices"
	"strings"
)

// imageComponents lists, by kind, the component types in the otelcol-adaptive image.
var imageComponents = map[string][]string{
	"receivers": {"otlp", "otlp_sampling"},
	"processors": {
		targetType, "memory_limiter", "probabilistic_sampler", "batch", "attributes", "filter", "resource", "transform",
		"k8sattributes", "k8s_attributes",
	},
	"connectors": {"span_metrics", "spanmetrics", "service_graph", "servicegraph", "forward"},
	"exporters":  {"otlp", "otlp_grpc", "otlphttp", "otlp_http", "debug", "file", "loadbalancing", "load_balancing", "prometheus"},
	"extensions": {"file_storage", "headers_setter", "health_check", "pprof", "basicauth", "bearertokenauth"},
}

// noteMissingComponents adds a note for each component or setting with which otelcol-adaptive does not start.
func (c *collectorConfig) noteMissingComponents() {
	for _, kind := range slices.Sorted(maps.Keys(imageComponents)) {
		var missing []string
		for key, value := range iterateEntries(getValue(c.root, kind)) {
			// In Helm values, null removes a component.
			isRemoved := value.Value == "null" && !c.isComplete()
			switch componentType := getComponentType(key.Value); {
			case isRemoved || slices.Contains(imageComponents[kind], componentType):
			case componentType == "logging":
				c.converter.addNotef(key, "no current Collector has the logging exporter. Use debug, with verbosity instead of loglevel.")
			default:
				missing = mergeUnique(missing, []string{componentType})
			}
		}
		if len(missing) > 0 {
			c.converter.addNotef(getKey(c.root, kind), "%s does not have these %s: %s. Remove them, "+
				"or add them to collector/manifest.yaml and build a custom Collector.",
				imageCommand, kind, strings.Join(missing, ", "))
		}
	}
	if key := getKey(getValue(c.root, "service", "telemetry", "metrics"), "address"); key != nil {
		c.converter.addNotef(key, "no current Collector starts with telemetry.metrics.address. Use readers, "+
			"as under \"Scraping\" in docs/monitoring.md.")
	}
}
