package adaptivetailsamplingprocessor

import (
	"math"
	"slices"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery/dispatch"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol"
)

// exportOverhead converts the size of spans as they arrived to their expected size as exported
// OTLP, which is what a limit in bytes counts. The zero value converts nothing.
type exportOverhead dispatch.Overhead

// toExportSize returns the size of a trace, or of a batch of its late spans, with the bytes as exported.
func (o exportOverhead) toExportSize(size ratecontrol.Size) ratecontrol.Size {
	// An annotation that replaces a longer one makes PerSpan negative.
	spanBytes := max(float64(size.Bytes)+o.PerSpan*float64(size.Spans), float64(size.Spans))
	size.Bytes = int64(math.Round(spanBytes + o.PerTrace))
	return size
}

// updateExportOverhead gives each rule with a limit in bytes the dispatcher's estimate of its
// overhead. Without such a rule, the dispatcher does not measure.
func (e *Engine) updateExportOverhead() {
	budgetInBytes := slices.ContainsFunc(*e.rules.sets.Load(), func(s *ruleSet) bool { return s.budget != nil && s.budget.unit == UnitBytes })
	needed := false
	for r := range e.activeRules() {
		if budgetInBytes || r.Sampler.ThroughputUnit == UnitBytes {
			needed = true
			r.sampler.overhead = exportOverhead(e.dispatcher.EstimateOverhead(r.Name))
		}
	}
	e.dispatcher.SetOverheadMeasurement(needed)
	e.buffer.pilot.isNeeded = needed
}
