package ledger

import (
	"crypto/rand"
	"strings"
	"sync"
	"time"
)

// Ledger has the counters of one Collector or fleet. It is safe for concurrent use.
type Ledger struct {
	// writer identifies this process in batches.
	writer string

	// mu guards the fields below.
	mu    sync.Mutex
	state document
	// batchCount is the number of batches that this process has made.
	batchCount int64
	// revision counts the synchronizations.
	revision int64
	prunedAt time.Time
}

// New returns an empty ledger.
func New() *Ledger { return &Ledger{writer: rand.Text(), state: newDocument()} }

// read estimates the value of a counter for the whole fleet.
func (l *Ledger) read(key counterKey) float64 {
	unacknowledged := l.state.Batch.Increments[key] + l.state.Unsent[key]
	return l.state.Totals[key] + unacknowledged*float64(max(l.state.MemberCount, 1))
}

// View is the part of a ledger that is in one unit.
type View struct {
	ledger *Ledger
	unit   string
}

// OpenView begins to count a unit at now, unless its history begins earlier.
func (l *Ledger) OpenView(now time.Time, unit string) View {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.lowerSince(unit, now.Unix())
	return View{ledger: l, unit: unit}
}

// RecordDemand adds to what a rule would have kept without the budget.
func (v View) RecordDemand(now time.Time, rule string, demand float64) {
	v.updateUnsent(now, func(unsent counters) {
		unsent[v.buildDemandKey(now, rule)] += demand
	})
}

// RecordSpending adds to the volume that a rule has spent. spentByShare may be nil.
func (v View) RecordSpending(now time.Time, rule string, spent float64, spentByShare map[string]float64) {
	v.updateUnsent(now, func(unsent counters) {
		unsent[series{Measure: totalSpent, Period: Hour, Unit: v.unit}.keyAt(now)] += spent
		for _, period := range []Period{Day, Month} {
			key := series{Measure: totalSpent, Period: period, Unit: v.unit}.keyAt(now)
			unsent[key] += spent
			key.Measure = ruleSpent
			key.Rule = rule
			unsent[key] += spent
			key.Measure = shareSpent
			for share, volume := range spentByShare {
				key.Share = strings.ToValidUTF8(share, "\uFFFD") // Otherwise JSON would change the key.
				unsent[key] += volume
			}
		}
	})
}

// updateUnsent calls update with the lock held.
func (v View) updateUnsent(now time.Time, update func(unsent counters)) {
	l := v.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.lowerSince(v.unit, now.Unix()) // The clock may have been ahead at the start.
	update(l.state.Unsent)
	if now.Sub(l.prunedAt) >= time.Hour { // Without a store, or while it is down, nothing else bounds these counters.
		l.prunedAt = now
		l.state.Unsent.prune(now)
	}
}

func (v View) buildDemandKey(t time.Time, rule string) counterKey {
	return series{Measure: ruleDemand, Period: Hour, Unit: v.unit, Rule: rule}.keyAt(t)
}

// SetMemberCount sets the size of the fleet. Each member is assumed to have spent as much as this one since the last
// synchronization. So the members divide the remaining volume equally while the store is down.
func (v View) SetMemberCount(count int) {
	v.ledger.mu.Lock()
	defer v.ledger.mu.Unlock()
	v.ledger.state.MemberCount = count
}

// MemberCount returns the last known size of the fleet, which is at least 1.
func (v View) MemberCount() int {
	v.ledger.mu.Lock()
	defer v.ledger.mu.Unlock()
	return max(v.ledger.state.MemberCount, 1)
}

// Since returns the time at which counting began.
func (v View) Since() time.Time {
	v.ledger.mu.Lock()
	defer v.ledger.mu.Unlock()
	return time.Unix(v.ledger.state.Since[v.unit], 0).UTC()
}

// Revision changes whenever the counters of past hours may have changed.
func (v View) Revision() int64 {
	v.ledger.mu.Lock()
	defer v.ledger.mu.Unlock()
	return v.ledger.revision
}

func (v View) readCounter(key counterKey) float64 {
	v.ledger.mu.Lock()
	defer v.ledger.mu.Unlock()
	return v.ledger.read(key)
}

// ReadSpent returns the volume that all rules have spent in the period that contains t.
func (v View) ReadSpent(period Period, t time.Time) float64 {
	return v.readCounter(series{Measure: totalSpent, Period: period, Unit: v.unit}.keyAt(t))
}

// ReadRuleSpent returns the volume that a rule has spent in the day or month that contains t.
func (v View) ReadRuleSpent(period Period, t time.Time, rule string) float64 {
	return v.readCounter(series{Measure: ruleSpent, Period: period, Unit: v.unit, Rule: rule}.keyAt(t))
}

// ReadDemand returns a rule's demand in each complete hour within DemandRetention, the oldest first.
func (v View) ReadDemand(now time.Time, rule string) []float64 {
	v.ledger.mu.Lock()
	defer v.ledger.mu.Unlock()
	hourly := make([]float64, 0, DemandRetention/time.Hour)
	for age := DemandRetention; age > 0; age -= time.Hour {
		hourly = append(hourly, v.ledger.read(v.buildDemandKey(now.Add(-age), rule)))
	}
	return hourly
}

// ReadCurrentDemand returns a rule's demand so far in the hour that contains now.
func (v View) ReadCurrentDemand(now time.Time, rule string) float64 {
	return v.readCounter(v.buildDemandKey(now, rule))
}

// Breakdown is the volume that was spent in one period. The shares of a rule may add up to less than the rule.
type Breakdown struct {
	ByRule         map[string]float64
	ByRuleAndShare map[string]map[string]float64
}

// ReadBreakdown describes the day or month that contains t.
func (v View) ReadBreakdown(period Period, t time.Time) Breakdown {
	l := v.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	breakdown := Breakdown{ByRule: map[string]float64{}, ByRuleAndShare: map[string]map[string]float64{}}
	start := period.Start(t).Unix()
	for _, table := range []counters{l.state.Totals, l.state.Batch.Increments, l.state.Unsent} {
		for key := range table {
			switch {
			case key.start != start || key.Period != period || key.Unit != v.unit:
			case key.Measure == ruleSpent:
				breakdown.ByRule[key.Rule] = l.read(key)
			case key.Measure == shareSpent:
				if breakdown.ByRuleAndShare[key.Rule] == nil {
					breakdown.ByRuleAndShare[key.Rule] = map[string]float64{}
				}
				breakdown.ByRuleAndShare[key.Rule][key.Share] = l.read(key)
			}
		}
	}
	return breakdown
}
