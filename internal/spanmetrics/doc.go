// Package spanmetrics computes request counts and duration histograms from every accepted span, in the format of
// contrib's span_metrics connector.
//
//	intake ──► Table ── Commit ──► store ── flush ──► Output ──► metrics pipeline
//	                                 ▲
//	delivery ── exported spans ── exemplars
//
// A Table belongs to one request, and needs no lock. It is merged only if the request is accepted, so a retried request
// counts once. Exemplars come from the kept spans that the next consumer has accepted, so each one refers to a
// delivered trace.
//
// Resources and series are identified by a 64-bit hash with a random seed. With 100,000 series, the probability that any
// two collide is 3e-10.
package spanmetrics
