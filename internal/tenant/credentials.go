package tenant

import (
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
)

// cacheSize is the capacity of two LRU caches: each tenant's latest credentials, and each credential's hash.
const cacheSize = 10_000

func newCache[K comparable, V any]() *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](cacheSize) // It fails only for a size below 1.
	return cache
}

func (p Policy) isCredential(e entry) bool {
	return e.isCredential() || e.kind != kindAuthOpaque && e.isListedIn(p.credentialKeys)
}

func (p Policy) cacheCredentials(id ID, entries []entry) {
	if p.isAuthenticated(entries) {
		if credentials := filterEntries(entries, p.isCredential); len(credentials) > 0 {
			p.latestCredentials.Add(id, credentials)
		}
	}
}

// ResolveCredentials returns t with the credentials that its records must be exported with now.
// complete is false while t has a placeholder that a later request may resolve.
//
// Records get the credential of another request in only two cases: it equals the one that they
// arrived with, or an authenticator gave both requests the same ID.
func (p Policy) ResolveCredentials(t Tenant) (current Tenant, complete bool) {
	entries := t.listEntries()
	authenticated := p.isAuthenticated(entries)
	if authenticated {
		if latest, ok := p.latestCredentials.Get(t.id); ok {
			return p.replaceCredentials(t, entries, latest), true
		}
	}
	if p.resolvePlaceholders(entries) {
		t = t.withEntries(entries)
	}
	isUnresolved := func(e entry) bool {
		return e.kind == kindPlaceholderV1 && authenticated || e.kind == kindHashedCredential && p.hasher != nil
	}
	return t, !slices.ContainsFunc(entries, isUnresolved)
}

// ResolveID replaces the resolved placeholders in the ID of a restored tenant. The result equals the ID of that tenant's new requests.
func (p Policy) ResolveID(id ID) ID {
	if p.hasher == nil {
		return id
	}
	entries := Tenant{key: Key(id)}.listEntries()
	if p.resolvePlaceholders(entries) {
		return ID(internEntries(entries))
	}
	return id
}

// resolvePlaceholders replaces each resolved placeholder in entries by its credential, and reports whether there was any.
func (p Policy) resolvePlaceholders(entries []entry) (changed bool) {
	for i, e := range entries {
		if e.kind != kindHashedCredential || p.hasher == nil {
			continue
		}
		if credential, ok := p.hasher.lookupCredential(e); ok {
			entries[i] = credential
			changed = true
		}
	}
	return changed
}

// EncodeCredentials returns a value that is equal for tenants with the same credentials, whatever their other metadata.
func (p Policy) EncodeCredentials(t Tenant) Key {
	return internEntries(filterEntries(t.listEntries(), p.isCredential))
}

func (p Policy) replaceCredentials(t Tenant, entries, credentials []entry) Tenant {
	if internEntries(filterEntries(entries, p.isCredential)) == internEntries(credentials) {
		return t
	}
	return t.withEntries(append(slices.DeleteFunc(entries, p.isCredential), credentials...))
}
