package adaptivetailsamplingprocessor

import "iter"

// updateSamplers gives the samplers the inputs that come from outside them. It begins each decision cycle.
func (e *Engine) updateSamplers() {
	e.updateExportOverhead()
	e.updateMemberCount()
}

// activeRules yields every rule that can decide a trace or be charged for one: those of each version that has
// pending traces, with its built-in rules. Rules of different versions may share a sampler.
func (e *Engine) activeRules() iter.Seq[*rule] {
	return func(yield func(*rule) bool) {
		for _, set := range *e.rules.sets.Load() {
			for _, r := range []*rule{set.removed, set.eviction} {
				if r != nil && !yield(r) {
					return
				}
			}
			for _, r := range set.rules {
				if !yield(r) {
					return
				}
			}
		}
	}
}
