// Package delivery exports kept records to the next consumer, at least once.
//
// An export error does not say whether the records or the backend caused it: a restarting
// backend returns 500, 401 or 400 for valid data. So records are discarded only on evidence,
// which is that the backend accepts other records between its rejections of these.
//
//	Batch ─► tenantQueue ─► scheduler ─► exporter ─► result ─► policy ─► delivered or discarded
//	         FIFO, breaker,  deficit                             │
//	         AIMD limit      round robin                         │
//	              ▲                                              │
//	              └──────── retried after a backoff, or bisected ┘
//
// A block.ExportBatch is the unit of storage. A request is the batches of one export, and is an immutable
// value: each stage returns a new one. Queue has the only lock, and does not hold it while a
// request is decoded, exported, bisected or reported.
//
// # State machine
//
// Each result moves the request and its tenant to their next states, in policy.evaluate.
//
// A request is normal or quarantined. It is quarantined when it is bisected, or when it fails selectively
// other than by a rate limit: it failed, the backend then accepted another request of the tenant, and it
// failed again. A quarantined request is never merged with others. If it fails and shouldBisect is false,
// as for one record or for denied credentials, it backs off for up to maxBackoff.
//
// A tenant's state is that of its circuit breaker. tenantstate.go has the transitions.
//
//	State       Result                                       Next state
//	any         success                                      Healthy, and the concurrency limit grows
//	Unverified  failure                                      Failing
//	Healthy     failure while requests are quarantined       Healthy (isContentFailure)
//	Healthy     third other failure in a row, or rate limit  Failing
//	Failing     failure of the one probe in flight           Failing, with a longer backoff
//
// A probe that follows a backoff is not merged with other requests, except under a rate limit.
//
// In the Healthy state, a failure that counts against the breaker also halves the concurrency limit,
// unless it is a rejection (InvalidArgument, 400 or 413). The size limit falls after a timeout, after a
// selective failure by a rate limit that has refilled, and when both halves of a failed request succeed.
//
// A failed request then takes the first action that applies, in policy.selectDisposition.
//
//	Action   Condition
//	expire   max_elapsed_time has passed, or an hour of permanent errors while other exports succeeded
//	discard  it is one record, which is rejected repeatedly while the tenant's other records are accepted
//	bisect   it has several records, and is rejected, quarantined or a probe; shouldBisect has the exceptions
//	retry    otherwise: as a later probe if the breaker is open, and else after its own backoff
//
// A denial (401, 403 or 404) is caused by the credentials or by a record's content. A denied request is bisected only
// if the backend has accepted its credentials since it first failed (credentialEvidence). Until then each retry exports
// one of its records, a canary, so that the evidence does not depend on other requests with those credentials.
//
// With retries disabled, a failed request is discarded, and only Retry-After affects its tenant.
package delivery
