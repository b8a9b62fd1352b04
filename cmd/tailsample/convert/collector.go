package convert

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A collectorConfig is a Collector configuration, or the part of one that is in the input file.
type collectorConfig struct {
	converter *converter
	root      *yaml.Node
	path      []pathSegment
	// samplerKeys are the mapping keys of the converted processors.
	samplerKeys []*yaml.Node
	// pipelineSampling caches, by pipeline name, the sampling that has been applied to the pipeline's output.
	pipelineSampling map[string]upstreamSampling
}

func (c *collectorConfig) hasSampler() bool {
	return hasTailSampling(getValue(c.root, "processors")) || slices.ContainsFunc(c.listPipelines(), func(p pipeline) bool {
		return slices.ContainsFunc(p.listIDs("processors"), isTailSampling)
	})
}

// convert replaces every tail_sampling processor and adapts the pipelines to the replacements.
func (c *collectorConfig) convert() error {
	if len(c.listPipelines()) > maxPipelines {
		return fmt.Errorf("line %d: the configuration has more than the limit of %d pipelines", c.root.Line, maxPipelines)
	}
	if err := c.replaceProcessors(); err != nil {
		return err
	}
	usedIDs := map[string]bool{}
	for _, p := range c.listPipelines() {
		ids := p.listIDs("processors")
		if !slices.ContainsFunc(ids, isTailSampling) {
			continue
		}
		for i, id := range ids {
			if !isTailSampling(id) {
				continue
			}
			ids[i] = toTargetID(id)
			usedIDs[ids[i]] = true
			if getValue(c.root, "processors", ids[i]) == nil {
				c.converter.addNotef(p.key, "%s is now %s, but is not defined in this file. Convert the file that defines it too, "+
					"or the Collector will not start.", id, ids[i])
			}
		}
		c.setIDs(p, "processors", ids)
	}
	for _, key := range c.samplerKeys {
		if !usedIDs[key.Value] {
			c.converter.addNotef(key, "no pipeline in this file uses %s, which was %s. "+
				"If another file or a chart's defaults define that pipeline, convert that file too, or set the pipeline here. "+
				"Until then these rules are not used.", key.Value, strings.TrimPrefix(key.Value, "adaptive_"))
		}
	}
	c.notePolicyAttributes()
	c.adaptPipelines()
	c.noteSpanMetricsConnectors()
	c.noteMissingComponents()
	return nil
}

func (c *collectorConfig) replaceProcessors() error {
	for _, processors := range listMergedMappings(getValue(c.root, "processors")) {
		for pair := range slices.Chunk(processors.Content, 2) {
			key := pair[0]
			// In Helm values, null removes a component.
			if !isTailSampling(key.Value) || pair[1].Value == "null" {
				continue
			}
			id := toTargetID(key.Value)
			if getValue(processors, id) != nil && !c.converter.processorsOnly {
				return fmt.Errorf("line %d: %q would become %q, which the file already has; rename one of them", key.Line, key.Value, id)
			}
			block, err := c.convertBlock(id, key, pair[1])
			if err != nil {
				return err
			}
			key.Value = id
			pair[1] = block
			c.samplerKeys = append(c.samplerKeys, key)
		}
	}
	return nil
}

func (c *collectorConfig) convertBlock(id string, key, block *yaml.Node) (*yaml.Node, error) {
	p := newProcessor(key)
	includes := c.converter.includes.findInside(block)
	includes.addInliningNotes(p)
	if c.isOverride(block) {
		settings, err := p.convertOverride(block)
		if err != nil {
			return nil, includes.wrapWithReadError(err)
		}
		c.converter.notes = append(c.converter.notes, p.notes...)
		p.writeComments(key)
		return settings, nil
	}
	p.upstream = c.computeUpstreamSampling(key.Value)
	if err := p.convertTailSampling(block, dialect{}); err != nil {
		return nil, includes.wrapWithReadError(err)
	}
	if getValue(block, "decision_wait") == nil && len(c.listPipelines()) == 0 {
		p.addNotef("decision_wait is not in this file, so the waits are based on its default of %v. If a file that is merged with "+
			"this one sets it, remove decision_delay and trace_timeout here, or they can override that wait.", collectorDecisionWait)
	}
	return c.converter.finalizeProcessor(id, p, &c.converter.notes)
}

// isOverride reports whether block has no policies because another merged file defines them.
func (c *collectorConfig) isOverride(block *yaml.Node) bool {
	settings := resolveAlias(block)
	if settings.Kind != yaml.MappingNode && settings.Tag != "!!null" || getValue(block, "policies") != nil {
		return false
	}
	return len(settings.Content) > 0 || len(c.listPipelines()) > 0
}

// isComplete reports whether the configuration is self-contained, so that no Helm chart defaults are merged into it.
func (c *collectorConfig) isComplete() bool {
	return getValue(c.root, "receivers") != nil && (len(c.path) == 0 || isOperatorResource(c.path))
}

func getComponentType(id string) string {
	componentType, _, _ := strings.Cut(id, "/")
	return componentType
}

func isTailSampling(id string) bool { return getComponentType(id) == sourceType }

func toTargetID(id string) string { return targetType + id[len(sourceType):] }

func hasTailSampling(processors *yaml.Node) bool {
	for key, block := range iterateEntries(processors) {
		if isTailSampling(key.Value) && block.Value != "null" {
			return true
		}
	}
	return false
}
