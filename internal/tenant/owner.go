package tenant

import "context"

// FindOwner returns the tenant of a request, and a key that is equal for requests whose data may be aggregated, and then
// exported with the metadata of any of them. That key is the ID if an authenticator verified it, so that it outlasts a
// credential. Otherwise it covers all propagated data, so that no client can use another's credential.
func (p Policy) FindOwner(ctx context.Context) (Key, Tenant) {
	t, entries := p.readTenant(ctx, make([]entry, 0, 16))
	if p.isAuthenticated(entries) {
		return Key(t.id), t
	}
	return t.key, t
}

// Anonymous returns the tenant of a request without metadata.
func Anonymous() Tenant {
	key := internEntries(nil)
	return Tenant{key: key, id: ID(key)}
}
