package tenant

import (
	"context"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/collector/client"
)

// These headers describe one request rather than its sender. They would be incorrect on an
// outgoing request, and would prevent any two requests from being merged.
var (
	perRequestPrefixes = []string{"content-", "grpc-", "x-b3-", "x-envoy-", "x-datadog-", "ot-tracer-"}
	perRequestNames    = []string{
		"accept-encoding", "connection", "date", "expect", "keep-alive", "te", "trailer", "transfer-encoding",
		"traceparent", "tracestate", "baggage", "b3", "uber-trace-id", "sentry-trace", "x-amzn-trace-id",
		"x-cloud-trace-context", "cf-ray", "request-id", "x-request-id", "x-correlation-id", "x-request-start",
		"idempotency-key", "x-idempotency-key",
	}
)

// Settings configures a Policy.
type Settings struct {
	// MetadataKeys lists the headers that are propagated to exports, and the credentials that
	// may be stored. If it is nil, all headers are propagated.
	MetadataKeys []string
	// CredentialKeys lists headers that are propagated as credentials, and never stored.
	CredentialKeys []string
	// TenantKeys lists the headers and auth attributes that form an ID. If it is empty,
	// all propagated ones do.
	TenantKeys []string
	// Storage is true if tenants are written to storage.
	Storage bool
	// Archive is true if tenants are written to the archive.
	Archive bool
}

// Policy determines which client metadata is propagated, which identifies a tenant, which may be
// stored, and which credentials records are exported with. The zero value propagates all
// metadata, and caches no credentials.
type Policy struct {
	// The keys are in lower case, and sorted. If propagatedKeys is nil, all headers are propagated.
	metadataKeys, credentialKeys, tenantKeys, propagatedKeys []string

	// latestCredentials has the latest credentials of each authenticated tenant.
	latestCredentials *lru.Cache[ID, []entry]
	// hasher is nil without storage and without an archive.
	hasher     *credentialHasher
	hasArchive bool
}

// NewPolicy returns the policy that s configures.
func NewPolicy(s Settings) Policy {
	p := Policy{
		metadataKeys:      normalizeKeys(s.MetadataKeys),
		credentialKeys:    normalizeKeys(s.CredentialKeys),
		tenantKeys:        normalizeKeys(s.TenantKeys),
		latestCredentials: newCache[ID, []entry](),
		hasArchive:        s.Archive,
	}
	if s.MetadataKeys != nil {
		keys := slices.Concat(s.MetadataKeys, s.CredentialKeys, s.TenantKeys)
		p.propagatedKeys = normalizeKeys(append([]string{}, keys...)) // It must not be nil, even if keys is.
	}
	if s.Storage || s.Archive {
		p.hasher = newCredentialHasher()
	}
	return p
}

func normalizeKeys(keys []string) []string {
	keys = slices.Clone(keys)
	for i, key := range keys {
		keys[i] = strings.ToLower(key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// FromContext returns the tenant of a request, and caches its credentials for that tenant's buffered
// records. Call it even for a request that will be refused, since it may have a renewed credential.
func (p Policy) FromContext(ctx context.Context) Tenant {
	t, entries := p.readTenant(ctx, make([]entry, 0, 16))
	p.cacheCredentials(t.id, entries)
	return t
}

// readTenant returns the tenant of a request, and its entries, which it appends to buffer.
func (p Policy) readTenant(ctx context.Context, buffer []entry) (Tenant, []entry) {
	info := client.FromContext(ctx)
	entries := p.appendPropagated(buffer, info)
	return Tenant{key: internEntries(entries), id: p.computeID(entries), auth: info.Auth}, entries
}

// Identify returns the ID of a request's tenant, without caching its credentials.
func (p Policy) Identify(ctx context.Context) ID {
	return p.computeID(p.appendPropagated(make([]entry, 0, 16), client.FromContext(ctx)))
}

func (p Policy) appendPropagated(entries []entry, info client.Info) []entry {
	names := p.propagatedKeys
	if names == nil {
		names = slices.DeleteFunc(slices.AppendSeq(make([]string, 0, 16), info.Metadata.Keys()), p.isPerRequestHeader)
		slices.Sort(names)
	}
	for _, name := range names {
		if values := info.Metadata.Get(name); values != nil {
			entries = append(entries, entry{kindHeader, name, values})
		}
	}
	if info.Auth != nil {
		for _, name := range slices.Sorted(slices.Values(info.Auth.GetAttributeNames())) {
			entries = append(entries, newAuthEntry(info.Auth, name))
		}
	}
	return entries
}

func (p Policy) isPerRequestHeader(name string) bool {
	if slices.Contains(p.tenantKeys, name) || slices.Contains(p.credentialKeys, name) {
		return false
	}
	return slices.Contains(perRequestNames, name) ||
		slices.ContainsFunc(perRequestPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func (p Policy) computeID(entries []entry) ID {
	if len(p.tenantKeys) > 0 {
		entries = filterEntries(entries, func(e entry) bool {
			// The name of a placeholder already has the form of a key: in lower case, with any authPrefix.
			return e.isListedIn(p.tenantKeys) || e.kind == kindHashedCredential && slices.Contains(p.tenantKeys, e.name)
		})
	}
	return ID(internEntries(entries))
}

// isAuthenticated reports whether an authenticator verified the ID: tenant_keys lists at least
// one auth attribute, and each of those has a value in entries.
func (p Policy) isAuthenticated(entries []entry) bool {
	hasAuthKey := false
	for i, key := range p.tenantKeys {
		if !strings.HasPrefix(key, authPrefix) {
			continue
		}
		hasAuthKey = true
		hasValue := slices.ContainsFunc(entries, func(e entry) bool {
			return e.kind != kindAuthOpaque && e.isListedIn(p.tenantKeys[i:i+1]) && strings.Join(e.values, "") != ""
		})
		if !hasValue {
			return false
		}
	}
	return hasAuthKey
}
