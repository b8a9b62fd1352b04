package block

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPacker_SkipsCompressionOnlyForIncompressibleLargeRecords(t *testing.T) {
	incompressible := make([]byte, targetSize)
	compressible := make([]byte, targetSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(incompressible)
	var p packer
	isCompressed := func(hasLargeRecords bool) bool {
		return len(p.compressPayload(compressible, hasLargeRecords)) < targetSize
	}
	p.compressPayload(incompressible, false)
	require.True(t, isCompressed(true), "a poor ratio on small records must not disable compression")
	p.compressPayload(incompressible, true)
	require.True(t, isCompressed(false))
	skipped := 0
	for !isCompressed(true) {
		skipped++
	}
	require.Equal(t, 63, skipped)
	require.True(t, isCompressed(true))
}

func TestPack_SeparatesLikelyKeptRecordsOfLargeRequests(t *testing.T) {
	for recordCount, expectedBlockCount := range map[int]int{4: 1, 12: 2} {
		var names []string
		var groupIndexes []int32
		for i := range recordCount {
			names = append(names, strconv.Itoa(i))
			groupIndexes = append(groupIndexes, int32(i%2))
		}
		var store Store
		groups := []Group{{IsLikelyKept: true}, {}}
		require.Len(t, packSpans(t, &store, names, groupIndexes, groups), expectedBlockCount)
		store.Drop(groups[0].Chain)
		modified := store.ListModified()
		require.Len(t, modified, 1)
		require.Equal(t, expectedBlockCount == 2, modified[0].IsReleased())
	}
}
