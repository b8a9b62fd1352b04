package delivery

import (
	"hash/maphash"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// maxDeniedCredentials bounds the memory of credentialEvidence. An evicted entry delays a bisection until the next success.
const maxDeniedCredentials = 10_000

var credentialSeed = maphash.MakeSeed()

// credentialKey identifies the tenant and the credentials that an export used. The records may have arrived with older ones.
// It is a hash because credentialEvidence outlives the records, and must retain neither their secrets nor headers of any size.
type credentialKey uint64

func computeCredentialKey(id tenant.ID, credentials tenant.Key) credentialKey {
	return credentialKey(maphash.Comparable(credentialSeed, [2]string{tenant.Key(id).Value(), credentials.Value()}))
}

type credentialState struct {
	// lastSuccess is the start of the latest successful export with the credentials.
	lastSuccess            time.Time
	bisectionsSinceSuccess int
}

// credentialEvidence distinguishes the two causes of resultDenied: invalid credentials, which would fail every part
// of a request, and a record's content. It tracks credentials from their first denial. Queue.mu guards it.
type credentialEvidence struct {
	states *simplelru.LRU[credentialKey, *credentialState]
}

func newCredentialEvidence() credentialEvidence {
	states, _ := simplelru.NewLRU[credentialKey, *credentialState](maxDeniedCredentials, nil) // It fails only for a size below 1.
	return credentialEvidence{states: states}
}

func (e credentialEvidence) recordSuccess(r result) {
	if state, ok := e.states.Get(r.credentials); ok {
		*state = credentialState{lastSuccess: selectLaterTime(state.lastSuccess, r.startedAt)}
	}
}

// recordDenial takes the action that was selected after the denial r.
func (e credentialEvidence) recordDenial(r result, selected action) {
	state, ok := e.states.Get(r.credentials)
	if !ok {
		state = &credentialState{}
		e.states.Add(r.credentials, state)
	}
	if selected == actionBisect {
		state.bisectionsSinceSuccess++
	}
}

// allowsBisection reports whether the backend has accepted r.credentials since the first failure of r.remaining.
// They can expire after that success, so it allows only maxBisectionsPerSuccess bisections.
func (e credentialEvidence) allowsBisection(r result) bool {
	state, ok := e.states.Peek(r.credentials)
	return ok && !state.lastSuccess.Before(r.remaining.history.firstAt) && state.bisectionsSinceSuccess < maxBisectionsPerSuccess
}
