package tenant

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// shortCredentialIterations makes each PBKDF2 hash cost about 2 ms, since a short credential may be a password.
	// With more, clients that often change their token could saturate a CPU core.
	shortCredentialIterations = 10_000
	// longCredentialLength is the length of a signed token, such as a JWT. Such tokens change
	// often and cannot be brute-forced, so they are hashed with one iteration.
	longCredentialLength = 160
)

// credentialHasher computes the placeholders, salted hashes, that are stored instead of credentials.
// After a restart, it resolves each placeholder when a request has the same credential.
type credentialHasher struct {
	// hashes has a sync.OnceValue for each credential, so that concurrent requests hash it once.
	hashes *lru.Cache[hashInput, func() string]
	// recent maps a hash to its credential. It resolves a placeholder that the archive restores after the credential's last use.
	recent *lru.Cache[string, entry]

	mu sync.Mutex // guards all fields below
	// salt is stored with each hash. A restored salt replaces the random one, so that a store
	// has only one salt, and each credential is hashed once.
	salt string
	// restored maps the hash of each restored placeholder to its credential, or to nil while it is unresolved.
	restored map[string]*entry
	// unresolvedCounts counts the unresolved placeholders by credential name.
	unresolvedCounts map[string]int
}

type hashInput struct{ salt, credential string }

func newCredentialHasher() *credentialHasher {
	return &credentialHasher{
		hashes:           newCache[hashInput, func() string](),
		recent:           newCache[string, entry](),
		salt:             rand.Text(),
		restored:         map[string]*entry{},
		unresolvedCounts: map[string]int{},
	}
}

func computeHash(input hashInput, credential entry) string {
	iterations := shortCredentialIterations
	if len(strings.Join(credential.values, "")) >= longCredentialLength {
		iterations = 1
	}
	// It fails only for a salt or a length that is too short.
	key, _ := pbkdf2.Key(sha256.New, input.credential, []byte(input.salt), iterations, sha256.Size)
	return string(key)
}

func formatStoredName(credential entry) string {
	if credential.isAuth() {
		return authPrefix + strings.ToLower(credential.name)
	}
	return strings.ToLower(credential.name)
}

// hashCredential returns the placeholder for credential, and resolves a restored placeholder with the same hash.
func (h *credentialHasher) hashCredential(credential entry) entry {
	h.mu.Lock()
	input := hashInput{h.salt, string(credential.appendTo(nil))}
	getHash, ok := h.hashes.Get(input)
	if !ok {
		getHash = sync.OnceValue(func() string { return computeHash(input, credential) })
		h.hashes.Add(input, getHash)
	}
	h.mu.Unlock()

	hash := getHash()
	name := formatStoredName(credential)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.recent.Add(hash, credential)
	if resolved, ok := h.restored[hash]; ok && resolved == nil {
		h.restored[hash] = new(credential)
		h.unresolvedCounts[name]--
		if h.unresolvedCounts[name] == 0 {
			delete(h.unresolvedCounts, name)
		}
	}
	return entry{kindHashedCredential, name, []string{input.salt, hash}}
}

// registerPlaceholder adds a restored placeholder, for hashCredential to resolve.
func (h *credentialHasher) registerPlaceholder(placeholder entry) {
	h.mu.Lock()
	defer h.mu.Unlock()
	salt := placeholder.values[0]
	hash := placeholder.values[1]
	if _, ok := h.restored[hash]; ok {
		return
	}
	if credential, ok := h.recent.Get(hash); ok {
		h.restored[hash] = &credential
		return
	}
	h.salt = salt
	h.restored[hash] = nil
	h.unresolvedCounts[placeholder.name]++
}

func (h *credentialHasher) getSalt() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.salt
}

func (h *credentialHasher) setSalt(salt string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.salt = salt
}

func (h *credentialHasher) hasUnresolved() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.unresolvedCounts) > 0
}

func (h *credentialHasher) hasUnresolvedName(credential entry) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.unresolvedCounts[formatStoredName(credential)] > 0
}

// lookupCredential returns the credential of placeholder, if that is resolved.
func (h *credentialHasher) lookupCredential(placeholder entry) (entry, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if credential := h.restored[placeholder.values[1]]; credential != nil {
		return *credential, true
	}
	return entry{}, false
}
