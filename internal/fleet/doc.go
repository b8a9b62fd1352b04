// Package fleet lets Collectors decide traces together and share their throughput goals, through a
// Valkey or Redis store. A Member sends heartbeats, a Coordinator elects the member that decides each
// trace, and both use a Store as their client. Every key starts with the namespace NS, and has a TTL.
// B is the hash tag of a bucket.
//
//	NS:{B}TRACE       the trace's record: either open, with a part (a summary of the local
//	                  spans) from each member that buffers the trace, or decided
//	NS:{B}HASH:group  the rules that a group of traces has matched, and their thresholds
//	NS:inbox:MEMBER   a list of decisions for traces in which the member has a part
//	NS:members        a hash of each live member's last heartbeat
//	NS:{B}mark:MEMBER a marker that is missing only if bucket B has lost data
//	NS:calls:NAME     a list of lookups and restores that the member NAME must execute
//	NS:reply:CALL     a list with the reply to one such call
//	NS:announcements  a stream of the traces that were kept with probability 1, for the members' archives
//	NS:budget         the volume that the fleet has spent, in the format of package ledger
//
// A member publishes its part whenever that changes, and claims the trace when it is due. The member
// whose claim is granted receives the other parts, decides, writes the decision, and notifies the
// inboxes. The claim is a lease that only prevents two samplers from counting one trace. The decision is
// unique because the first write wins. A member that misses its notification gets the decision in the
// reply to its own claim.
//
// Late spans are offered in the same way, and the reply has the decision. Their member merges them
// into it, and writes it back with a compare-and-swap.
//
// All releases must agree on this protocol, so the formats of keys, records and decisions never change,
// except that fields may be appended to a decision. Summaries and demands have a format version, and
// are ignored if they cannot be decoded.
//
// After a failure, a member rejoins once the store responds within a quarter of the timeout, and publishes all its
// traces again. A long timeout causes no refusals: the wait ends after 500 ms if the buffer is full, and after 2 s during
// shutdown. Members send ROLE to verify the primary that a Sentinel names. Sharing a goal costs 24 bytes per second for
// each tracked fingerprint of each member.
package fleet
