package adaptivetailsamplingprocessor

import (
	"iter"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/slab"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// tenantTraces lists a tenant's pending traces in one shard, oldest first, so that evicting them visits no others.
type tenantTraces struct {
	id     tenant.ID
	traces traceList
}

func (owner *tenantTraces) add(t *trace) {
	owner.traces.Push(t.ref)
	t.owner = owner
}

func (s *bufferShard) findTenant(id tenant.ID) *tenantTraces {
	if s.tenants[id] == nil {
		s.tenants[id] = &tenantTraces{id: id, traces: slab.NewList(&s.slab, func(t *trace) *slab.Link { return &t.byTenant })}
	}
	return s.tenants[id]
}

// mergeTenantLists yields a tenant's pending traces in all shards, by arrival.
func (b *buffer) mergeTenantLists(id tenant.ID) iter.Seq[*trace] {
	return b.mergeShards(func(s *bufferShard) *traceList {
		if owner := s.tenants[id]; owner != nil {
			return &owner.traces
		}
		return new(traceList)
	})
}

func (s *bufferShard) removeFromTenant(t *trace) {
	t.owner.traces.Remove(t.ref)
	if t.owner.traces.First() == nil {
		delete(s.tenants, t.owner.id)
	}
	t.owner = nil
}

// evictionTarget is the number of pending traces and of bytes that are still to be freed.
type evictionTarget struct{ traces, bytes int64 }

func (t evictionTarget) isMet() bool { return t.traces <= 0 && t.bytes <= 0 }

// evictFrom takes traces in order until the target is met.
func (b *buffer) evictFrom(traces iter.Seq[*trace], target evictionTarget) evictionTarget {
	now := b.now()
	for t := range traces {
		if target.isMet() {
			break
		}
		target.bytes -= t.footprint() + t.records.Chain.Footprint()
		if t.stage == stagePending {
			target.traces--
		}
		b.endWaits(now, t, decision.Eviction)
	}
	return target
}

// takeOldest begins a batch with enough of the oldest traces to free the given amounts.
// Traces with only log records go first, since passing a log record early loses nothing.
func (b *buffer) takeOldest(target evictionTarget) []decision.DueTrace {
	b.mu.Lock()
	defer b.flushAndUnlock()
	target.bytes = b.evictFrom(b.mergeLists(listLogsOnly), evictionTarget{bytes: target.bytes}).bytes
	b.evictFrom(b.mergeLists(listWaiting), target)
	b.countPendingRecovered()
	return b.dueTraces
}

// takeOldestOfTenants is takeOldest for the pending traces of some tenants, in the order given.
func (b *buffer) takeOldestOfTenants(target evictionTarget, tenants []tenant.ID) []decision.DueTrace {
	b.mu.Lock()
	defer b.flushAndUnlock()
	for _, id := range tenants {
		target = b.evictFrom(b.mergeTenantLists(id), target)
	}
	b.countPendingRecovered()
	return b.dueTraces
}

// releaseLogs takes out about bytes of the oldest log records whose origin matches.
// They leave without a decision, and their traces continue to wait.
func (b *buffer) releaseLogs(bytes int64, matches func(block.Origin) bool) (released []decision.Result, chains []block.Chain) {
	b.mu.Lock()
	defer b.flushAndUnlock()
	for t := range b.mergeLists(listWithLogs) {
		if bytes <= 0 {
			break
		}
		if t.urgent { // It is about to be decided.
			continue
		}
		chain, recordCount := t.records.Chain.Extract(matches, bytes)
		if chain.IsEmpty() {
			continue
		}
		released = append(released, decision.Result{DueTrace: &decision.DueTrace{ID: t.id, LogCount: int64(recordCount)}})
		chains = append(chains, chain)
		bytes -= chain.Footprint()
		t.records.Logs -= int32(recordCount)
		if t.records.Logs == 0 {
			b.getShard(t).lists[listWithLogs].Remove(t.ref)
		}
		if t.records.Chain.IsEmpty() {
			b.memory.AddOverhead(-t.footprint())
			b.finishTrace(b.now(), t, decision.Decision{})
		}
	}
	return released, chains
}
