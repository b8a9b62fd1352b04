package slab

// minIndexCapacity is a power of two, like every capacity of an Index.
const minIndexCapacity = 16

// Index is a hash table of references, with linear probing. The keys are in the slab's values, so it takes a quarter
// of a map's memory, and a lookup touches one cache line. The zero value is empty.
type Index struct {
	slots []indexSlot
	count int
}

// indexSlot is empty if ref is 0.
type indexSlot struct {
	hash uint32
	ref  Ref
}

// Len returns the number of references.
func (x *Index) Len() int { return x.count }

func (x *Index) wrap(position uint32) uint32 { return position & uint32(len(x.slots)-1) }

// Find returns the reference with the given hash for which hasKey is true, or 0.
func (x *Index) Find(hash uint32, hasKey func(Ref) bool) Ref {
	if x.count == 0 {
		return 0
	}
	for i := x.wrap(hash); x.slots[i].ref != 0; i = x.wrap(i + 1) {
		if slot := x.slots[i]; slot.hash == hash && hasKey(slot.ref) {
			return slot.ref
		}
	}
	return 0
}

// ProbeFirst returns the first reference that Find would probe, or 0 if Find would return 0 without probing. It has
// no branch that depends on the table's contents, so the CPU cache misses of consecutive calls overlap.
func (x *Index) ProbeFirst(hash uint32) Ref {
	if x.count == 0 {
		return 0
	}
	return x.slots[x.wrap(hash)].ref
}

// Insert adds a reference that is not in the index.
func (x *Index) Insert(hash uint32, ref Ref) {
	x.count++
	if 2*x.count > len(x.slots) {
		x.resize(max(2*len(x.slots), minIndexCapacity))
	}
	x.storeSlot(indexSlot{hash, ref})
}

// Delete removes a reference that is in the index. It shifts later slots back, so it needs no tombstone.
func (x *Index) Delete(hash uint32, ref Ref) {
	gap := x.wrap(hash)
	for x.slots[gap].ref != ref {
		gap = x.wrap(gap + 1)
	}
	for i := x.wrap(gap + 1); x.slots[i].ref != 0; i = x.wrap(i + 1) {
		if probeLength := x.wrap(i - x.slots[i].hash); probeLength >= x.wrap(i-gap) {
			x.slots[gap] = x.slots[i]
			gap = i
		}
	}
	x.slots[gap] = indexSlot{}
	x.count--
	if 8*x.count < len(x.slots) && len(x.slots) > minIndexCapacity {
		x.resize(len(x.slots) / 2)
	}
}

func (x *Index) storeSlot(slot indexSlot) {
	i := x.wrap(slot.hash)
	for x.slots[i].ref != 0 {
		i = x.wrap(i + 1)
	}
	x.slots[i] = slot
}

func (x *Index) resize(capacity int) {
	previous := x.slots
	x.slots = make([]indexSlot, capacity)
	for _, slot := range previous {
		if slot.ref != 0 {
			x.storeSlot(slot)
		}
	}
}
