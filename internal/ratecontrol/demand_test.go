package ratecontrol

import (
	"encoding/hex"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newDemand(size, weight float32) Demand {
	return Demand{Unthrottled: size, Keys: []KeyDemand{{Hash: 7, Spans: size, Size: size, Upstream: 1, Weight: weight}}}
}

// Version 0.2 writes and reads these bytes. Members of different versions exchange them during a rollout.
func TestDemand_MatchesGoldenBytes(t *testing.T) {
	const golden = "01" + "00004841" +
		"990977adf52cbc44" + "0000c843" + "0000c842" + "0000803e" + "00000040" +
		"0807060504030201" + "00000000" + "00001041" + "00000000" + "00000000"
	demand := Demand{
		Unthrottled: 12.5,
		Keys:        []KeyDemand{{Hash: Hash("abc"), Spans: 400, Size: 100, Upstream: 0.25, Weight: 2}},
		Values:      []KeyDemand{{Hash: 0x0102030405060708, Size: 9}},
	}
	assert.Equal(t, golden, hex.EncodeToString(encodeDemand(t, demand)))

	data, err := hex.DecodeString(golden)
	require.NoError(t, err)
	var decoded Demand
	require.NoError(t, decoded.UnmarshalBinary(data))
	assert.Equal(t, demand, decoded)
}

func TestDemand_RoundTrips(t *testing.T) {
	demands := []Demand{{}, newDemand(12.5, 3), {Keys: slices.Repeat(newDemand(1, 1).Keys, maxDemandKeys)}}
	assert.Equal(t, demands, roundTripDemands(t, demands...))
}

func TestDemand_RejectsMalformedBytes(t *testing.T) {
	valid := encodeDemand(t, newDemand(1, 1))
	for name, tt := range map[string]struct {
		data     []byte
		expected string
	}{
		"empty":            {nil, "truncated"},
		"truncated":        {valid[:len(valid)-1], "truncated"},
		"another version":  {append([]byte{2}, valid[1:]...), "format version 2"},
		"too many entries": {encodeDemand(t, Demand{Keys: make([]KeyDemand, maxDemandEntries+1)}), "the maximum is 3049"},
		"negative":         {encodeDemand(t, newDemand(-1, 1)), "invalid volume -1"},
		"infinite":         {encodeDemand(t, newDemand(float32(math.Inf(1)), 1)), "invalid volume +Inf"},
		"NaN weight":       {encodeDemand(t, newDemand(1, float32(math.NaN()))), "entry 0 is invalid"},
		"zero weight":      {encodeDemand(t, newDemand(1, 0)), "entry 0 is invalid"},
	} {
		var demand Demand
		require.ErrorContains(t, demand.UnmarshalBinary(tt.data), tt.expected, name)
		assert.Zero(t, demand, name)
	}
}

func FuzzDemand(f *testing.F) {
	f.Add(encodeDemand(f, Demand{}))
	f.Add(encodeDemand(f, newDemand(5, 0.5)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var peer Demand
		if peer.UnmarshalBinary(data) != nil {
			return
		}
		assert.Equal(t, data, encodeDemand(t, peer))
		own := newDemand(500, 1)
		for _, part := range []Rate{goalPart(100, own, []Demand{peer}), limitPart(100, own, []Demand{peer}, nil)} {
			assert.True(t, part > 0 && part <= 100*partHeadroom*(1+roundingError), "part %v", part)
		}
	})
}
