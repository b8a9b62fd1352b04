package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// DemandRetention is how long the hourly demand is kept: a week, and a day to compare with it.
	DemandRetention = 8 * 24 * time.Hour
	// spentRetention is how long the total spending of an hour or a day is kept. It covers the longest month.
	spentRetention = 31 * 24 * time.Hour
	// defaultRetention keeps other counters after their period, for members whose clocks lag and for batches that are resent.
	defaultRetention = 24 * time.Hour
	// maxShareCount bounds the share counters of one rule in one period. The largest are kept.
	maxShareCount = 1000
)

// measure is what a series counts. The values are part of the format.
type measure string

const (
	// ruleDemand is what a rule would have kept without the budget.
	ruleDemand measure = "demand"
	totalSpent measure = "spent"
	ruleSpent  measure = "rule_spent"
	shareSpent measure = "share_spent"
	// lastBatch is the sequence number of a writer's last batch that is in the totals.
	lastBatch measure = "batch"
)

// series identifies the counters that differ only in their time.
type series struct {
	Measure measure `json:"measure"`
	Period  Period  `json:"period"`
	Unit    string  `json:"unit,omitempty"`
	Rule    string  `json:"rule,omitempty"`
	Share   string  `json:"share,omitempty"`
	Writer  string  `json:"writer,omitempty"`
}

type counterKey struct {
	series
	// start is the start of the counter's period, in Unix seconds.
	start int64
}

func (s series) keyAt(t time.Time) counterKey {
	return counterKey{series: s, start: s.Period.Start(t).Unix()}
}

// isPermanent is true for the total of a month, so that a clock that is briefly far ahead cannot delete it.
func (s series) isPermanent() bool { return s.Measure == totalSpent && s.Period == Month }

func (k counterKey) isExpired(now time.Time) bool {
	retention := defaultRetention
	switch {
	case k.isPermanent():
		return false
	case k.Measure == ruleDemand:
		retention = DemandRetention
	case k.Measure == totalSpent:
		retention = spentRetention
	}
	return now.Sub(k.Period.End(time.Unix(k.start, 0))) > retention
}

type counters map[counterKey]float64

func (c counters) add(increments counters) {
	for key, value := range increments {
		c[key] += value
	}
}

// merge takes the maximum of each counter.
func (c counters) merge(other counters) {
	for key, value := range other {
		c[key] = max(c[key], value)
	}
}

// prune deletes the counters that have expired, and the smallest shares beyond maxShareCount.
func (c counters) prune(now time.Time) {
	maps.DeleteFunc(c, func(key counterKey, _ float64) bool { return key.isExpired(now) })
	sharesByRule := map[counterKey][]counterKey{}
	for key := range c {
		if key.Measure == shareSpent {
			rule := key
			rule.Share = ""
			sharesByRule[rule] = append(sharesByRule[rule], key)
		}
	}
	for _, keys := range sharesByRule {
		if len(keys) <= maxShareCount {
			continue
		}
		slices.SortFunc(keys, func(a, b counterKey) int { return cmp.Or(cmp.Compare(c[b], c[a]), cmp.Compare(a.Share, b.Share)) })
		for _, key := range keys[maxShareCount:] {
			delete(c, key)
		}
	}
}
