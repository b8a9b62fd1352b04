// Package ledger counts the volume that a budget has spent, and the demand for it, across restarts and across a fleet.
//
// A ledger is a table of counters that only grow. Each counter covers one hour, day or month. All but the monthly totals expire.
//
// # Synchronization
//
// A fleet's store holds one document with the totals of all members, past and present. A member reads it, merges the
// last totals that it has seen by taking the maximum of each counter, adds its own increments, and writes it back
// with a compare-and-swap. The merge rebuilds a document that the store has lost or rolled back.
//
// Increments are sent as a numbered batch, which is stored locally first and is resent until it is acknowledged. The
// document has a counter for each writer's last batch, so a batch is added once, even after a timeout or a crash.
//
// # Format
//
// A document is JSON. Times are in Unix seconds.
//
//	version       1
//	since         by unit, the time at which counting began
//	totals        a list of series: measure, period, unit, rule, share, and values by the start of their period
//	batch, unsent increments that are not in totals yet; only in local storage
//	member_count  the size of the fleet; only in local storage
package ledger
