package ratecontrol

import "time"

// RecordSpending adds a rule's expected exported volume to the ledger of a budget that has a period. A sampler's own
// costs are predictions, and only steer its controllers. byShare may be nil.
//
// Collectors that exchange no demands have separate ledgers, and each takes its own volume for an equal part of the total.
func (b *Budget) RecordSpending(now time.Time, rule string, total Volume, byShare map[string]Volume) {
	b.mu.Lock()
	defer b.mu.Unlock()
	scale := float64(b.memberCount)
	scaledByShare := make(map[string]float64, len(byShare))
	for value, volume := range byShare {
		scaledByShare[value] = float64(volume) * scale
	}
	b.period.view.RecordSpending(now, rule, float64(total)*scale, scaledByShare)
}

// HasOwnShare reports whether the budget gives a value of share_by its own share, and not the overflow share.
func (s *Sampler) HasOwnShare(value string) bool {
	if len(s.accounts) == 0 {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &s.accounts[0].controller.estimate.shares
	hash := Hash(value)
	return t.enabled && (t.shares.byHash[hash] != nil || t.weights[hash] > 0 || !t.isFull())
}
