package offheap

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestArena_MatchesModelWithinPeakUsage(t *testing.T) {
	source := make([]byte, 2*pagesPerChunk*pageSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source)
	type allocation struct {
		actual   *Bytes
		expected []byte
	}
	rapid.Check(t, func(t *rapid.T) {
		var arena Arena
		var live []allocation
		var usedBytes, peakBytes int
		freeAllocation := func(index int) {
			a := live[index]
			require.Len(t, a.expected, a.actual.Len())
			require.Equal(t, "prefix"+string(a.expected), string(a.actual.AppendTo([]byte("prefix"))))
			a.actual.Free()
			a.actual.Free()
			usedBytes -= len(a.expected)
			live = slices.Delete(live, index, index+1)
		}
		t.Repeat(map[string]func(*rapid.T){
			"store": func(t *rapid.T) {
				data := source[rapid.IntRange(0, pageSize).Draw(t, "offset"):][:rapid.IntRange(0, len(source)/2).Draw(t, "length")]
				live = append(live, allocation{new(arena.Store(data)), data})
				usedBytes += len(data)
				peakBytes = max(peakBytes, usedBytes)
				require.LessOrEqual(t, len(arena.chunks), peakBytes/(pagesPerChunk*pageSize)+1)
			},
			"free": func(t *rapid.T) {
				if len(live) > 0 {
					freeAllocation(rapid.IntRange(0, len(live)-1).Draw(t, "index"))
				}
			},
			"trim": func(*rapid.T) { arena.Trim() },
		})
		for len(live) > 0 {
			freeAllocation(0)
		}
		arena.Trim()
		require.Zero(t, arena.usedPageCount)
		require.LessOrEqual(t, len(arena.chunks), 1)
	})
}
