package slab

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// The key of a reference is its own number. Many keys share a hash, and probes wrap around the end of the table.
func TestIndex_MatchesMap(t *testing.T) {
	const maxRef = 60
	rapid.Check(t, func(t *rapid.T) {
		hashes := rapid.SliceOfN(rapid.Uint32Range(110, 140), maxRef+1, maxRef+1).Draw(t, "hashes")
		var index Index
		model := map[Ref]Ref{}
		for _, number := range rapid.SliceOfN(rapid.Uint32Range(1, maxRef), 0, 200).Draw(t, "toggled") {
			if ref := Ref(number); model[ref] == 0 {
				index.Insert(hashes[ref], ref)
				model[ref] = ref
			} else {
				index.Delete(hashes[ref], ref)
				delete(model, ref)
			}
		}
		for key := Ref(1); key <= maxRef; key++ {
			require.Equal(t, len(model), index.Len())
			require.Equal(t, model[key], index.Find(hashes[key], func(ref Ref) bool { return ref == key }))
			if model[key] != 0 {
				index.Delete(hashes[key], key)
				delete(model, key)
			}
		}
		require.LessOrEqual(t, len(index.slots), minIndexCapacity)
	})
}
