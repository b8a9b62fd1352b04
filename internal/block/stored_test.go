package block

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/field"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/offheap"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"

	"github.com/stretchr/testify/assert"
)

// Later releases must read stored blocks, so this encoding must never change.
func TestAppendStored_MatchesGoldenEncoding(t *testing.T) {
	b := Block{
		segmentIndexes: []uint16{0, 1},
		data:           new(offheap.Arena).Store([]byte{0xaa, 0xbb}),
		results:        &ConditionResults{Conditions: []uint64{7}, Matches: []bool{true, false}},
	}
	assert.Equal(t, "020001"+"02aabb"+"010700000000000000"+"0100", hex.EncodeToString(b.AppendStored(nil)))
}

func FuzzReadUnreleased(f *testing.F) {
	f.Add(packSpans(f, new(Store), []string{"a", "b"}, []int32{0, 1}, make([]Group, 2))[0].AppendStored(nil), []byte{1})
	f.Fuzz(func(t *testing.T, stored, released []byte) {
		if payload, _, err := ReadUnreleased(field.NewReader(stored), released); err == nil {
			require.NoError(t, wire.Each(payload, func(wire.Record) {}))
		}
	})
}
