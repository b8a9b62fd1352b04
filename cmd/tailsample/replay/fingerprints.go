package replay

import (
	"cmp"
	"maps"
	"slices"
)

// maxFingerprints is the capacity of a fingerprintTable.
const maxFingerprints = 20_000

// fingerprintTable counts traffic by rule and fingerprint. When it is full, it evicts the less frequent half, so the counts
// of frequent fingerprints stay exact.
type fingerprintTable struct {
	rows       map[[2]string]*fingerprintRow
	hasEvicted bool
}

type fingerprintRow struct {
	Fingerprint
	// probabilitySum is the sum of the sampling probabilities of the row's traces.
	probabilitySum float64
	// exportedBytes is counted only for values of share_by.
	exportedBytes float64
}

// addFlow returns the row that it added flow to, or nil.
func (t *fingerprintTable) addFlow(rule, fingerprint string, flow Flow, probability float64) *fingerprintRow {
	key := [2]string{rule, fingerprint}
	row := t.rows[key]
	if row == nil {
		switch {
		case flow.In.Traces == 0:
			return nil // Late spans of a trace whose row was evicted.
		case t.rows == nil:
			t.rows = map[[2]string]*fingerprintRow{}
		case len(t.rows) == maxFingerprints:
			t.hasEvicted = true
			for _, evicted := range t.sortByFrequency()[maxFingerprints/2:] {
				delete(t.rows, [2]string{evicted.Rule, evicted.Fingerprint.Fingerprint})
			}
		}
		row = &fingerprintRow{Fingerprint: Fingerprint{Rule: rule, Fingerprint: fingerprint}}
		t.rows[key] = row
	}
	row.add(flow)
	row.probabilitySum += float64(flow.In.Traces) * probability
	return row
}

// collectExports returns the output of a rule, by value of share_by.
func (t *fingerprintTable) collectExports(rule string) map[string]ExportVolume {
	exports := map[string]ExportVolume{}
	for key, row := range t.rows {
		if row.Rule == rule {
			exports[key[1]] = newExportVolume(row.Kept, row.exportedBytes)
		}
	}
	return exports
}

func (t *fingerprintTable) sortByFrequency() []*fingerprintRow {
	return slices.SortedFunc(maps.Values(t.rows), func(a, b *fingerprintRow) int {
		return cmp.Or(
			cmp.Compare(b.In.Traces, a.In.Traces),
			cmp.Compare(a.Rule, b.Rule),
			cmp.Compare(a.Fingerprint.Fingerprint, b.Fingerprint.Fingerprint),
		)
	})
}

// buildRanking returns the top most frequent and the top least frequent fingerprints. format applies record_fingerprint.
func (t *fingerprintTable) buildRanking(top int, format func(string) string) Fingerprints {
	selectTop := func(rows []*fingerprintRow) []Fingerprint {
		selected := []Fingerprint{}
		for _, row := range rows[:min(top, len(rows))] {
			f := row.Fingerprint
			f.Fingerprint = format(f.Fingerprint)
			f.Probability = row.probabilitySum / float64(f.In.Traces)
			selected = append(selected, f)
		}
		return selected
	}
	rows := t.sortByFrequency()
	result := Fingerprints{Exact: !t.hasEvicted, Distinct: len(rows), Busiest: selectTop(rows)}
	remaining := rows[len(result.Busiest):]
	slices.Reverse(remaining)
	result.Rarest = selectTop(remaining)
	return result
}
