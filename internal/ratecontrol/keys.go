package ratecontrol

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// minSeenOnce is the minimum capacity of the set of fingerprints that have been seen once.
	minSeenOnce = 1 << 14
	// keyRetentionPeriods is the number of periods for which an idle fingerprint stays in a table that is not full.
	keyRetentionPeriods = 40
	// floorBucketPeriods is the depth of the token bucket of min_per_key, so that the floor holds for random arrivals.
	floorBucketPeriods = 4
)

// Hash identifies a fingerprint or a value of share_by on every Collector.
func Hash(text string) uint64 { return xxhash.Sum64String(text) }

// key is the state of one tracked fingerprint, or of all untracked ones.
type key struct {
	hash        uint64
	fingerprint string
	// isLocal is false while only other members of a fleet have seen the fingerprint.
	isLocal  bool
	lastSeen time.Time
	// weight is the relative probability: the inverse of dynsampler-go's sample rate.
	weight float64
	counts keyCounts

	// size is in the sampler's unit. It is unused if that is spans.
	spans, size meter
	// remoteSpans is the traffic of the other members, before upstream sampling.
	remoteSpans Rate

	// floorTokens is a token bucket of traces. floor is the fraction to keep of the current batch, of batchCount traces.
	floorTokens     float64
	floorRefilledAt time.Time
	floor           float64
	batchCount      int
}

func (k *key) getHash() uint64 { return k.hash }

// readPerSecond returns the key's recent traffic, in spans and in the sampler's unit.
func (k *key) readPerSecond(startedAt, now time.Time) (spans, size traffic) {
	spans = k.spans.readPerSecond(startedAt, now)
	if k.size.updatedAt.IsZero() {
		return spans, spans
	}
	return spans, k.size.readPerSecond(startedAt, now)
}

// keyTable tracks a bounded number of fingerprints. It admits one when it is seen again, so unique values take no entry.
type keyTable struct {
	// config is nil if the sampler has no fingerprints.
	config *FingerprintConfig
	// The table starts with overflow, which has no index entry.
	table[*key]
	overflow *key
	seenOnce map[uint64]struct{}
	// rejected is true if a fingerprint has found the table full since the last update.
	rejected bool
	timer    sweepTimer
}

func newKeyTable(config *FingerprintConfig) *keyTable {
	t := &keyTable{config: config, overflow: &key{weight: 1}}
	t.entries = []*key{t.overflow}
	if config != nil {
		t.overflow.weight = float64(clampMagnitude(config.InitialProbability))
		t.seenOnce = map[uint64]struct{}{}
	}
	return t
}

// find returns the key of a hash, and admits nothing.
func (t *keyTable) find(hash uint64) *key { return cmp.Or(t.byHash[hash], t.overflow) }

// observe returns the key of a new trace, and counts the trace in the current batch.
func (t *keyTable) observe(now time.Time, fingerprint string) *key {
	if t.config == nil {
		return t.overflow
	}
	hash := Hash(fingerprint)
	k := t.byHash[hash]
	if k == nil && t.markSeen(hash) {
		k = t.admit(now, hash)
	}
	if k == nil {
		return t.overflow
	}
	if !k.isLocal {
		k.isLocal = true
		k.fingerprint = strings.Clone(fingerprint)
	}
	k.lastSeen = now
	k.batchCount++
	return k
}

// markSeen reports whether hash had been seen before.
func (t *keyTable) markSeen(hash uint64) bool {
	if len(t.seenOnce) >= max(minSeenOnce, 2*len(t.byHash)) {
		clear(t.seenOnce)
	}
	sizeBefore := len(t.seenOnce)
	t.seenOnce[hash] = struct{}{}
	return len(t.seenOnce) == sizeBefore
}

// admit returns nil if the table is full.
func (t *keyTable) admit(now time.Time, hash uint64) *key {
	if t.config.MaxKeys > 0 && len(t.byHash) >= t.config.MaxKeys {
		t.rejected = true
		return nil
	}
	k := &key{
		hash:            hash,
		lastSeen:        now,
		weight:          float64(clampMagnitude(t.config.InitialProbability)),
		floorTokens:     t.minPerKey(),
		floorRefilledAt: now,
	}
	t.insert(k)
	return k
}

func (t *keyTable) minPerKey() float64 { return min(t.config.MinPerKey, math.MaxInt32) }

// takeFloor returns the fraction of the key's traces in the current batch that min_per_key asks for. Call it after
// observing the whole batch. In a fleet, each member refills in proportion to its part of the key's traffic.
func (t *keyTable) takeFloor(now time.Time, k *key) float64 {
	if k.batchCount == 0 {
		return k.floor
	}
	if elapsed := secondsBetween(k.floorRefilledAt, now); elapsed > 0 {
		periods := refillMargin * float64(elapsed/t.config.period())
		if k.remoteSpans > 0 {
			localSpans := k.spans.sum.original
			periods *= float64(localSpans / (localSpans + k.remoteSpans.over(averagingTime)))
		}
		k.floorTokens = min(k.floorTokens+periods*t.minPerKey(), floorBucketPeriods*t.minPerKey())
		k.floorRefilledAt = now
	}
	taken := min(k.floorTokens, float64(k.batchCount))
	k.floorTokens -= taken
	k.floor = taken / float64(k.batchCount)
	k.batchCount = 0
	return k.floor
}

// sweep removes idle keys and counts the other members' spans, once a second.
func (t *keyTable) sweep(now time.Time) {
	elapsed := t.timer.advance(now)
	if elapsed == 0 || t.config == nil {
		return
	}
	t.removeIf(func(k *key) bool { return t.isExpired(now, k) })
	t.rejected = false
	for _, k := range t.entries {
		k.counts.current += k.remoteSpans.over(min(elapsed, max(t.config.period(), 1)))
	}
}

func (t *keyTable) isExpired(now time.Time, k *key) bool {
	if k == t.overflow {
		return false
	}
	timeout := max(t.config.period(), averagingTime)
	if !t.rejected {
		timeout *= keyRetentionPeriods
	}
	return secondsBetween(k.lastSeen, now) > timeout
}

// sumPerSecond returns the recent traffic of all keys, in spans and in the sampler's unit.
func (t *keyTable) sumPerSecond(now time.Time) (spans, size traffic) {
	for _, k := range t.entries {
		keySpans, keySize := k.readPerSecond(t.timer.startedAt, now)
		spans.add(keySpans)
		size.add(keySize)
	}
	return spans, size
}

// publishDemand returns the local traffic by fingerprint. The smallest keys beyond maxDemandKeys count as untracked.
func (t *keyTable) publishDemand(now time.Time) (demands []KeyDemand) {
	type keyTraffic struct {
		key         *key
		spans, size traffic
	}
	all := make([]keyTraffic, len(t.entries))
	var fleetSpans, weightedSpans Rate
	for i, k := range t.entries {
		all[i].key = k
		all[i].spans, all[i].size = k.readPerSecond(t.timer.startedAt, now)
		spans := all[i].spans.original.per(1) + k.remoteSpans
		fleetSpans += spans
		weightedSpans += spans.times(k.weight)
	}
	if len(all) > maxDemandKeys {
		slices.SortFunc(all[1:], func(a, b keyTraffic) int { return cmp.Compare(b.size.offered, a.size.offered) })
		for _, small := range all[maxDemandKeys:] {
			all[0].spans.add(small.spans)
			all[0].size.add(small.size)
		}
		all = all[:maxDemandKeys]
	}
	for _, k := range all {
		if k.size.offered > 0 {
			demands = append(demands, KeyDemand{
				Hash:     k.key.hash,
				Spans:    float32(k.spans.original),
				Size:     float32(k.size.offered),
				Upstream: float32(min(k.size.offered/k.size.original, 1)),
				Weight:   float32(clampMagnitude(k.key.weight * divideOrZero(fleetSpans, weightedSpans))),
			})
		}
	}
	return demands
}

// setPeers replaces the traffic of the other members of a fleet.
func (t *keyTable) setPeers(now time.Time, peers []Demand) {
	if t.config == nil {
		return
	}
	for _, k := range t.entries {
		k.remoteSpans = 0
	}
	for _, peer := range peers {
		for _, remote := range peer.Keys {
			// The average of an idle key never reaches 0. Below half a span, it must not keep the key from expiring.
			isActive := remote.Hash != 0 && 2*Rate(remote.Spans).over(averagingTime) >= 1
			if isActive && t.byHash[remote.Hash] == nil {
				t.admit(now, remote.Hash)
			}
			k := t.find(remote.Hash)
			k.remoteSpans += Rate(remote.Spans)
			if isActive {
				k.lastSeen = now
			}
		}
	}
}
