// Package restore exports archived records: on request, and automatically for a trace that is kept with probability 1.
//
// Each member of a fleet reads only its own archive and buffer, through the three calls in calls.go. The member that
// receives a request coordinates it, and treats itself as one of the members. A Collector without a fleet is the only member.
//
// A trace matches if each condition holds for some span, and its spans can be in several entries on several members. So a
// request with conditions searches each member for the traces that match the first, and then asks all members about the others.
package restore
