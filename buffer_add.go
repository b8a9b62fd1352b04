package adaptivetailsamplingprocessor

import (
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// insertion is the state of one call of buffer.add.
type insertion struct {
	sender tenant.ID
	rules  *ruleSet
	parts  []intake.TracePart
	// hashes is parallel to parts.
	hashes            []idHash
	now               time.Duration
	firstArrivalIndex uint32

	// These sum the changes to counters that all shards share.
	spanCount, pendingCount, bytes int64
	// urgent means that a trace must be decided before the next tick.
	urgent bool
}

// traceLookup is a part's trace, or else its cached decision. It may have neither.
type traceLookup struct {
	partIndex int
	trace     *trace
	previous  *decision.Decision
}

// add merges the parts of a request into their traces. It reports whether a trace must be decided before the next tick.
func (b *buffer) add(sender tenant.ID, parts []intake.TracePart, rules *ruleSet) (urgent bool) {
	in := insertion{sender: sender, rules: rules, parts: parts, hashes: make([]idHash, len(parts))}
	var hasParts [shardCount]bool
	for i := range parts {
		in.hashes[i] = hashID(parts[i].ID)
		hasParts[in.hashes[i].shardIndex()] = true
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	in.now = b.now()
	in.firstArrivalIndex = b.arrivalCount.Add(uint32(len(parts))) - uint32(len(parts))
	for shardIndex := range shardCount {
		if hasParts[shardIndex] {
			b.addToShard(&in, shardIndex)
		}
	}
	b.spanCount.Add(in.spanCount)
	b.pendingCount.Add(in.pendingCount)
	rules.pendingTraces.Add(in.pendingCount)
	b.memory.AddOverhead(in.bytes)
	return in.urgent
}

func (b *buffer) addToShard(in *insertion, shardIndex int) {
	shard := b.shards[shardIndex]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	var owner *tenantTraces
	for _, lookup := range b.lookUpParts(in, shardIndex) {
		part := &in.parts[lookup.partIndex]
		t := lookup.trace
		if t == nil {
			t = shard.newTrace(in, lookup)
		} else {
			in.bytes -= t.footprint()
		}
		if t.stage == stageLogsOnly && part.Spans > 0 {
			if owner == nil {
				owner = shard.findTenant(in.sender)
			}
			shard.markPending(in, lookup.partIndex, t, owner)
		}
		b.mergePart(in.now, t, part)
		in.urgent = in.urgent || t.stage == stagePending && t.forcedTrigger == decision.SpanLimit
		in.spanCount += int64(part.Spans)
		in.bytes += t.footprint()
	}
}

// lookUpParts finds the trace of each part in a shard. Most lookups miss the CPU cache, and short loops let those
// misses overlap.
func (b *buffer) lookUpParts(in *insertion, shardIndex int) []traceLookup {
	shard := b.shards[shardIndex]
	lookups := shard.lookups[:0]
	for i, hash := range in.hashes {
		if hash.shardIndex() == shardIndex {
			lookups = append(lookups, traceLookup{partIndex: i})
		}
	}
	for i := range lookups {
		lookups[i].trace = shard.slab.At(shard.byID.ProbeFirst(uint32(in.hashes[lookups[i].partIndex])))
	}
	for i := range lookups {
		partIndex := lookups[i].partIndex
		if candidate := lookups[i].trace; candidate != nil && candidate.id != in.parts[partIndex].ID {
			lookups[i].trace = shard.findTrace(in.parts[partIndex].ID, in.hashes[partIndex])
		}
	}
	for i := range lookups {
		if lookups[i].trace != nil {
			continue
		}
		if previous := b.cache.peek(in.parts[lookups[i].partIndex].ID); previous.Exists() {
			lookups[i].previous = new(previous)
		}
	}
	shard.lookups = lookups
	return lookups
}

func (s *bufferShard) newTrace(in *insertion, lookup traceLookup) *trace {
	ref, t := s.slab.New()
	t.id = in.parts[lookup.partIndex].ID
	t.ref = ref
	t.hash = in.hashes[lookup.partIndex]
	t.previous = lookup.previous
	in.recordArrival(t, lookup.partIndex)
	s.byID.Insert(uint32(t.hash), ref)
	if t.previous == nil && !t.id.IsEmpty() {
		t.stage = stageLogsOnly
		s.lists[listLogsOnly].Push(ref)
	}
	return t
}

// markPending starts the waits of a trace at its first span.
func (s *bufferShard) markPending(in *insertion, partIndex int, t *trace, owner *tenantTraces) {
	s.lists[listLogsOnly].Remove(t.ref)
	s.lists[listWaiting].Push(t.ref)
	owner.add(t)
	t.stage = stagePending
	t.rules = in.rules
	t.waitsEnded = false
	in.recordArrival(t, partIndex)
	in.pendingCount++
}

func (in *insertion) recordArrival(t *trace, partIndex int) {
	t.arrivedAt = in.now
	t.arrivalIndex = in.firstArrivalIndex + uint32(partIndex)
}

// mergePart moves the records of part to t, and applies the triggers that they cause.
func (b *buffer) mergePart(now time.Duration, t *trace, part *intake.TracePart) {
	if part.Summary.Has(summary.HasRoot) && !b.reachesSpanLimit(t.records.Summary.Spans+part.SpansBeforeRoot) {
		b.recordRoot(now, t)
	}
	if withLogs := &b.getShard(t).lists[listWithLogs]; part.Logs > 0 && t.isUndecided() && !withLogs.Has(t.ref) {
		withLogs.Push(t.ref)
	}
	t.records.Join(&part.RecordSet)
	switch t.stage {
	case stagePending:
		b.updateUrgency(now, t)
	case stageLate, stageDecidedEarly:
		b.markUrgent(t)
	}
}
