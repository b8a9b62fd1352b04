package tenant

import (
	"hash/maphash"
	"slices"
	"strconv"
)

// opaqueSeed is never stored, so a stored hash reveals nothing about its input.
var opaqueSeed = maphash.MakeSeed()

// Stored returns the encoding of a sealed or restored tenant.
func (t Tenant) Stored() string { return t.stored.Value() }

// Seal prepares t for storage, if storage is configured. It replaces each credential that must not be stored with
// a placeholder, which takes 2 ms for a new credential. It also resolves the matching placeholders of recovered records.
func (p Policy) Seal(t Tenant) Tenant {
	if p.hasher == nil {
		return t
	}
	t.stored = p.hashEntries(t.listEntries(), p.mustHash)
	return t
}

// EncodeWithoutCredentials is like Seal and Stored, but also replaces the credentials that metadata_keys lists.
// It requires Settings.Archive.
func (p Policy) EncodeWithoutCredentials(t Tenant) string {
	return p.hashEntries(t.listEntries(), p.isCredential).Value()
}

// Salt returns the salt of new placeholders. It requires Settings.Archive.
func (p Policy) Salt() string { return p.hasher.getSalt() }

// SetSalt adopts the salt of a previous run, so that a credential has the same placeholder as it had then.
func (p Policy) SetSalt(salt string) { p.hasher.setSalt(salt) }

// hashEntries encodes entries, with a placeholder for each opaque one and each one that satisfies mustHash.
func (p Policy) hashEntries(entries []entry, mustHash func(entry) bool) Key {
	for i, e := range entries {
		switch {
		case e.kind == kindAuthOpaque:
			hash := maphash.Bytes(opaqueSeed, e.appendTo(nil))
			entries[i] = entry{kindHashedOpaque, "", []string{strconv.FormatUint(hash, 36)}}
		case mustHash(e):
			entries[i] = p.hasher.hashCredential(e)
		case p.isCredential(e) && (p.hasArchive || p.hasher.hasUnresolvedName(e)):
			p.hasher.hashCredential(e) // The archive or a previous configuration stored a placeholder for it.
		}
	}
	return internEntries(entries)
}

// MayCompleteRecovered reports whether t has a credential with the same name as an unresolved placeholder.
func (p Policy) MayCompleteRecovered(t Tenant) bool {
	return p.hasher != nil && p.hasher.hasUnresolved() && slices.ContainsFunc(t.listEntries(), p.hasher.hasUnresolvedName)
}

func (p Policy) mustHash(e entry) bool {
	return p.isCredential(e) && (e.isListedIn(p.credentialKeys) || !e.isListedIn(p.metadataKeys))
}

// Restore is the inverse of Seal and Stored. It registers the tenant's placeholders,
// so that later calls of Seal can resolve them.
func (p Policy) Restore(stored []byte) (Tenant, error) {
	entries, err := decodeEntries(stored)
	if err != nil {
		return Tenant{}, err
	}
	for _, e := range entries {
		if e.kind == kindHashedCredential && p.hasher != nil {
			p.hasher.registerPlaceholder(e)
		}
	}
	t := Tenant{id: p.computeID(entries)}.withEntries(entries)
	t.stored = t.key
	return t, nil
}
