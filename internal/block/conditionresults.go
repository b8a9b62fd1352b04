package block

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/field"
)

// ConditionResults is a matrix of the conditions that each record matched on arrival. It is used for conditions
// that read more than the record, and so cannot be reevaluated after a restart.
type ConditionResults struct {
	// Conditions holds the hash of each condition.
	Conditions []uint64
	// Matches is in row-major order: one row per record, and one column per element of Conditions.
	Matches []bool
}

// Row returns the results of one record.
func (c *ConditionResults) Row(recordIndex int) []bool {
	return c.Matches[recordIndex*len(c.Conditions):][:len(c.Conditions)]
}

// Filter returns the rows of the records for which keep returns true. It returns nil if c is nil.
func (c *ConditionResults) Filter(keep func(recordIndex int) bool) *ConditionResults {
	if c == nil {
		return nil
	}
	kept := &ConditionResults{Conditions: c.Conditions}
	for recordIndex := range len(c.Matches) / len(c.Conditions) {
		if keep(recordIndex) {
			kept.Matches = append(kept.Matches, c.Row(recordIndex)...)
		}
	}
	return kept
}

// appendRow returns c, which may be nil, with one more row from source. It returns nil if source is nil.
func (c *ConditionResults) appendRow(source *ConditionResults, recordIndex int) *ConditionResults {
	if source == nil {
		return nil
	}
	if c == nil {
		c = &ConditionResults{Conditions: source.Conditions}
	}
	c.Matches = append(c.Matches, source.Row(recordIndex)...)
	return c
}

func (c *ConditionResults) size() int {
	if c == nil {
		return 0
	}
	return 8*len(c.Conditions) + cap(c.Matches)
}

func (c *ConditionResults) appendTo(dst []byte) []byte {
	if c == nil {
		return dst
	}
	dst = protowire.AppendVarint(dst, uint64(len(c.Conditions)))
	for _, condition := range c.Conditions {
		dst = protowire.AppendFixed64(dst, condition)
	}
	for _, matched := range c.Matches {
		dst = protowire.AppendVarint(dst, protowire.EncodeBool(matched))
	}
	return dst
}

// readConditionResults reads the remainder of r. It returns nil if no bytes remain, which means that no results
// were stored.
func readConditionResults(r *field.Reader, recordCount int) *ConditionResults {
	if !r.More() {
		return nil
	}
	c := &ConditionResults{Conditions: make([]uint64, r.Count())}
	for i := range c.Conditions {
		c.Conditions[i] = r.Fixed64()
	}
	for r.More() {
		c.Matches = append(c.Matches, r.Uint(1) == 1)
	}
	if len(c.Conditions) == 0 || len(c.Matches) != recordCount*len(c.Conditions) {
		r.Fail()
	}
	return c
}
