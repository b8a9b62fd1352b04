package convert

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// grpcExportTimeout replaces the gRPC exporter's default of 5s. A request that times out is retried, although the
// backend may have stored it.
const grpcExportTimeout = "30s"

const blockingSettingsText = "sending_queue.block_on_overflow: true and retry_on_failure.max_elapsed_time: 0s, " +
	"so that it blocks instead of dropping spans"

var (
	grpcExporterTypes = []string{"otlp", "otlp_grpc"}
	// otlpExporterTypes are the only exporters whose settings are changed. Others may depend on
	// their queue: clickhouse batches in it, and load_balancing has a second one for each backend.
	otlpExporterTypes = append([]string{"otlphttp", "otlp_http"}, grpcExporterTypes...)
	// debugExporterTypes do not count as a second exporter, because duplicate spans are harmless there.
	debugExporterTypes = []string{"debug", "logging", "nop"}
	// forwardingConnectorTypes choose a pipeline regardless of its exporters' errors, unlike failover.
	forwardingConnectorTypes = []string{"forward", "routing", "roundrobin", "round_robin"}
)

// A destination is an exporter, or a connector that leads to no traces pipeline.
type destination struct {
	pipeline pipeline
	id       string
}

func (c *collectorConfig) findDestinations(pipelines []pipeline) (destinations []destination) {
	for _, p := range pipelines {
		for _, id := range p.listIDs("exporters") {
			isReceiver := slices.ContainsFunc(pipelines, func(next pipeline) bool { return slices.Contains(next.listIDs("receivers"), id) })
			if c.isConnector(id) && isReceiver || slices.Contains(debugExporterTypes, getComponentType(id)) {
				continue
			}
			destinations = append(destinations, destination{p, id})
		}
	}
	return destinations
}

// unknownExporter describes the exporters of a pipeline whose list is in another file or is a reference.
const unknownExporter = "an exporter that this file does not list"

// findBatchDependentExporter returns an exporter of pipelines that may depend on a batch processor for large
// requests, or "".
func (c *collectorConfig) findBatchDependentExporter(pipelines []pipeline) string {
	if slices.ContainsFunc(pipelines, func(p pipeline) bool { return len(p.listIDs("exporters")) == 0 }) {
		return unknownExporter
	}
	for _, d := range c.findDestinations(pipelines) {
		exporterType := getComponentType(d.id)
		acceptsSmallRequests := c.isConnector(d.id) || exporterType == "file" || slices.Contains(otlpExporterTypes, exporterType)
		if !acceptsSmallRequests && !hasBatchingQueue(getValue(c.root, "exporters", d.id)) {
			return d.id
		}
	}
	return ""
}

// adaptExporters configures the queue and retries of the exporters in pipelines. pipelines[0] contains the sampler.
func (c *collectorConfig) adaptExporters(pipelines []pipeline) {
	if p := pipelines[0]; len(p.listIDs("exporters")) == 0 {
		c.converter.addNotef(p.key, "this pipeline's exporters are in another file. Set their queue and retries as in docs/guarantees.md, "+
			"or they drop spans after five minutes of an outage.")
	}
	dependentConnectors := c.findErrorDependentConnectors(pipelines[1:])
	destinations := c.findDestinations(pipelines)
	for _, d := range destinations {
		key := d.pipeline.key
		switch exporterType := getComponentType(d.id); {
		case c.isSpanMetricsConnector(d.id):
			c.converter.addNotef(key, "%s now weights each kept span by its adjusted count, so it counts all the traffic, not only the kept spans.",
				d.id)
		case c.isConnector(d.id) || exporterType == "file":
		case dependentConnectors[key.Value] != "":
			c.converter.addNotef(key, "%s is unchanged, because %s may depend on its errors. With a sending_queue it can drop spans in an outage.",
				d.id, dependentConnectors[key.Value])
		case exporterType == "loadbalancing" || exporterType == "load_balancing":
			c.converter.addNotef(key, "%s is unchanged, and may drop spans in an outage. Under protocol.otlp, set %s.", d.id, blockingSettingsText)
		case !slices.Contains(otlpExporterTypes, exporterType):
			c.converter.addNotef(key, "%s is unchanged, and may drop spans in an outage. If it supports them, set %s.",
				d.id, blockingSettingsText)
		default:
			c.adaptOTLPExporter(d, pipelines, len(destinations) == 1)
		}
	}
}

// findErrorDependentConnectors maps a pipeline's name to the upstream connector that may react to its export errors.
func (c *collectorConfig) findErrorDependentConnectors(pipelines []pipeline) map[string]string {
	connectors := map[string]string{}
	for _, p := range pipelines {
		for _, id := range p.listIDs("receivers") {
			if !c.isConnector(id) || slices.Contains(forwardingConnectorTypes, getComponentType(id)) {
				continue
			}
			for _, later := range c.findConnected(p, "exporters", "receivers") {
				connectors[later.key.Value] = id
			}
		}
	}
	return connectors
}

func (c *collectorConfig) adaptOTLPExporter(d destination, pipelines []pipeline, isOnlyDestination bool) {
	current := getValue(c.root, "exporters", d.id)
	// A persistent queue survives a restart, and a batching queue enforces the backend's request size.
	disablesQueue := isOnlyDestination && !hasBatchingQueue(current) && !hasQueueSetting(current, "storage")
	needsTimeout := disablesQueue && slices.Contains(grpcExporterTypes, getComponentType(d.id)) && getValue(current, "timeout") == nil

	description := blockingSettingsText
	if disablesQueue {
		description = "sending_queue and retry_on_failure disabled, because the sampler queues and retries without a time limit"
	}
	if needsTimeout {
		description += ", and timeout: " + grpcExportTimeout + ", because a request that times out can reach the backend twice"
	}
	if !c.isEditableExporter(current) {
		c.converter.addNotef(d.pipeline.key, "%s is unchanged, because its settings are not all in this file. "+
			"It may drop spans in an outage: set %s.", d.id, description)
		return
	}
	id, settings := c.getExclusiveComponent("exporters", d.id, pipelines)
	if settings == nil {
		return
	}
	if needsTimeout {
		setValue(settings, "timeout", newStringNode(grpcExportTimeout))
	}
	if disablesQueue {
		setValue(settings, "sending_queue", newMappingNode(newStringNode("enabled"), newBoolNode(false)))
		setValue(settings, "retry_on_failure", newMappingNode(newStringNode("enabled"), newBoolNode(false)))
	} else {
		setValue(getMutableMapping(settings, "sending_queue"), "block_on_overflow", newBoolNode(true))
		setValue(getMutableMapping(settings, "retry_on_failure"), "enabled", newBoolNode(true))
		setValue(getMutableMapping(settings, "retry_on_failure"), "max_elapsed_time", newStringNode("0s"))
	}
	// Without a queue, unlimited retries would block the other destinations during an outage.
	if !disablesQueue && isQueueDisabled(settings) {
		setValue(getMutableMapping(settings, "sending_queue"), "enabled", newBoolNode(true))
		description += ", and its queue is enabled"
	}
	c.converter.addNotef(d.pipeline.key, "%s now has %s.", id, description)
}

// isEditableExporter reports whether an exporter's queue and retry settings are written in this file.
// An included exporter is never inlined, because its file may hold credentials.
func (c *collectorConfig) isEditableExporter(settings *yaml.Node) bool {
	return settings != nil && !c.converter.includes.contains(settings) &&
		!slices.ContainsFunc([]*yaml.Node{settings, getValue(settings, "sending_queue"), getValue(settings, "retry_on_failure")}, isReferenceNode)
}

func hasBatchingQueue(settings *yaml.Node) bool { return hasQueueSetting(settings, "batch") }

func hasQueueSetting(settings *yaml.Node, key string) bool {
	return !isQueueDisabled(settings) && getValue(settings, "sending_queue", key) != nil
}

func isQueueDisabled(settings *yaml.Node) bool {
	return getScalar(settings, "sending_queue", "enabled") == "false"
}
