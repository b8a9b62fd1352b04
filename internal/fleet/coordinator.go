package fleet

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
)

const (
	// GracePeriod is added to decision_delay in a fleet. It covers the time from a span's arrival at another
	// member until that member's next tick has published its summary.
	GracePeriod = 300 * time.Millisecond
	// maxPublishedPerCycle limits the changed traces that one decision cycle publishes, so that a fleet
	// does not overload its store when it reconnects.
	maxPublishedPerCycle = 16_384
	// timeoutPerKey is added to a call's timeout for each key, so that a large call is not mistaken for
	// a slow store. It is several times the cost of an offer.
	timeoutPerKey = 20 * time.Microsecond
	// abortPollInterval is how often a call in progress polls CycleMonitor.ShouldAbortWait.
	abortPollInterval = 50 * time.Millisecond
	// maxPeerWait limits WaitForPeers. It is slightly above the 5 s export interval of SDKs.
	maxPeerWait = 6 * time.Second
	// maxCommitAttempts limits how often one decision cycle decides a trace whose writes keep conflicting.
	// The last decision is not written, and applies only to this member.
	maxCommitAttempts = 3
)

// Buffer gives a Coordinator access to the pending traces, which have no decision yet.
type Buffer interface {
	// ListPending returns the IDs of all pending traces.
	ListPending() []pcommon.TraceID
	// VisitPending calls visit for each of ids that is pending. The caller may write to published until
	// the decision cycle ends, and the value becomes the trace's DueTrace.Published.
	VisitPending(ids []pcommon.TraceID, visit func(_ pcommon.TraceID, _ *summary.Summary, published *decision.SpanVolume))
	// MarkDue makes a trace due immediately, and reports whether it was pending.
	MarkDue(id pcommon.TraceID, trigger decision.Trigger) bool
}

// CycleMonitor measures the decision cycle in which a Coordinator waits for the store.
type CycleMonitor interface {
	// Pause excludes the time until resume from the cycle's duration, so that it is not mistaken for overload.
	Pause() (resume func())
	// ShouldAbortWait reports whether a call that has blocked the cycle for waited must be cancelled.
	ShouldAbortWait(waited time.Duration) bool
}

// Timing has the processor settings that determine when a trace is due.
type Timing struct {
	Tick, DecisionDelay time.Duration
	// SpanLimit is 0 for no limit.
	SpanLimit int64
}

// Coordinator ensures that one member decides each trace, from the spans of all members, and applies the
// decisions of other members. Claim and Commit must not be called concurrently.
type Coordinator struct {
	// Changes must receive the traces of every request.
	Changes      summary.ChangeQueue
	member       *Member
	buffer       Buffer
	cycleMonitor CycleMonitor
	timing       Timing
	// shuttingDown makes every decision cycle call the store, since any may be the last.
	shuttingDown atomic.Bool

	// session is the one in which the pending traces were published. It is nil while the store is down.
	session      *session
	lastExchange time.Time
	// notifications has other members' decisions for traces that are marked due, until they are committed.
	notifications map[pcommon.TraceID]StoredDecision
	// claims is indexed by DueTrace.Index.
	claims []traceClaim
	// commitAttempts counts the calls of Commit since the last Claim.
	commitAttempts int
}

// traceClaim is the state of a due trace during one decision cycle.
type traceClaim struct {
	decision.DueTrace
	// localSummary describes only this member's spans.
	localSummary summary.Summary
	// stored is the last decision read from the store, if any.
	stored StoredDecision
}

// publication is an offer for a trace that is not yet due.
type publication struct {
	offered decision.SpanVolume
	// published points into the buffer. It is set to offered if the decision will include the offered spans.
	published *decision.SpanVolume
}

// NewCoordinator returns a Coordinator that uses the store connection of member.
func NewCoordinator(member *Member, buffer Buffer, cycleMonitor CycleMonitor, timing Timing) *Coordinator {
	return &Coordinator{
		member:        member,
		buffer:        buffer,
		cycleMonitor:  cycleMonitor,
		timing:        timing,
		notifications: map[pcommon.TraceID]StoredDecision{},
	}
}

// WaitForPeers delays a shutdown while hasPending returns true, so that traces become due normally.
// A decision that the shutdown forces would also apply to spans that other members are still receiving.
func (c *Coordinator) WaitForPeers(hasPending func() bool) {
	c.shuttingDown.Store(true)
	timeout := GracePeriod // Wait even with no known peer, since one may have just joined.
	if len(c.member.Status().Members) > 1 {
		timeout = min(c.timing.DecisionDelay+GracePeriod+c.timing.Tick, maxPeerWait)
	}
	start := time.Now()
	for time.Since(start) < timeout && hasPending() && c.member.getSession() != nil {
		time.Sleep(c.timing.Tick)
	}
}

// Claim returns those of dueTraces that this member must decide, or that already have a decision. It omits
// those that another member is deciding. It also publishes the pending traces that have changed.
func (c *Coordinator) Claim(dueTraces []decision.DueTrace) []decision.DueTrace {
	if current := c.member.getSession(); current != c.session {
		// The store may have lost parts between two sessions, so publish all pending traces again.
		c.session = current
		c.Changes.Reset(current != nil)
		c.Changes.Add(slices.Values(c.buffer.ListPending()))
	}
	var local, shared []*traceClaim
	c.claims = make([]traceClaim, len(dueTraces))
	c.commitAttempts = 0
	for i := range dueTraces {
		claim := &c.claims[i]
		*claim = traceClaim{DueTrace: dueTraces[i], localSummary: dueTraces[i].Summary}
		if notification, ok := c.notifications[claim.ID]; ok {
			claim.adoptDecision(notification)
		}
		if c.session == nil || claim.stored.Exists() || claim.WithinWaits || claim.ID.IsEmpty() {
			local = append(local, claim)
		} else {
			shared = append(shared, claim)
		}
	}
	if c.session != nil && (len(shared) > 0 || c.shuttingDown.Load() || time.Since(c.lastExchange) >= c.timing.Tick/2) {
		c.lastExchange = time.Now()
		shared = c.exchangeOffers(shared)
	}
	return listDueTraces(append(local, shared...))
}

func listDueTraces(claims []*traceClaim) []decision.DueTrace {
	dueTraces := make([]decision.DueTrace, len(claims))
	for i, claim := range claims {
		dueTraces[i] = claim.DueTrace
	}
	return dueTraces
}

// adoptDecision makes stored the trace's previous decision. The span and byte counts of Summary are
// reduced to the spans that the decision did not include.
func (t *traceClaim) adoptDecision(stored StoredDecision) {
	included := t.Published
	if included.Spans == t.localSummary.Spans && stored.Excludes(&t.localSummary) {
		included = decision.SpanVolume{} // The store acknowledged this member's part, and then lost it.
	}
	t.stored = stored
	t.Previous = stored.Decision
	t.Summary = t.localSummary
	t.Summary.Spans -= included.Spans
	t.Summary.Bytes -= included.Bytes
}

// callStore runs call with a timeout for keyCount keys, and reports whether it succeeded. The cycle
// monitor can cancel it earlier. An error ends the session.
func (c *Coordinator) callStore(keyCount int, call func(ctx context.Context, timeout time.Duration) error) bool {
	extraTimeout := time.Duration(keyCount) * timeoutPerKey
	timeout := c.member.timeout + extraTimeout
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	resume := c.cycleMonitor.Pause()
	defer resume()
	waitStart := time.Now().Add(extraTimeout)
	// Nearly all calls return before the first poll, so a timer avoids starting a goroutine for each.
	timer := time.AfterFunc(abortPollInterval, func() {
		ticks := time.Tick(abortPollInterval)
		for !c.cycleMonitor.ShouldAbortWait(time.Since(waitStart)) {
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
		}
		cancel()
	})
	defer timer.Stop()
	err := call(ctx, timeout)
	if err != nil {
		c.member.recordFailure(c.session, err)
	}
	return err == nil
}

// exchangeOffers sends an offer for each of claims and for each changed pending trace. It returns the claims
// that need not wait for another member, which is all of them if the call fails.
func (c *Coordinator) exchangeOffers(claims []*traceClaim) (ready []*traceClaim) {
	changedIDs := c.Changes.Take(maxPublishedPerCycle)
	offers := make([]Offer, 0, len(claims)+len(changedIDs))
	publications := make([]publication, 0, len(changedIDs))
	for _, claim := range claims {
		offers = append(offers, c.session.NewOffer(claim.ID, claim.localSummary, selectIntent(&claim.DueTrace)))
	}
	c.buffer.VisitPending(changedIDs, func(id pcommon.TraceID, spans *summary.Summary, published *decision.SpanVolume) {
		offers = append(offers, c.session.NewOffer(id, *spans, Publish))
		offered := decision.SpanVolume{Spans: spans.Spans, Bytes: spans.Bytes}
		publications = append(publications, publication{offered: offered, published: published})
	})
	onReply := func(i int, reply Reply) {
		if i >= len(claims) {
			c.handlePublishReply(offers[i].ID, publications[i-len(claims)], &reply)
		} else if c.handleClaimReply(claims[i], &reply) {
			ready = append(ready, claims[i])
		}
	}
	succeeded := c.callStore(len(offers), func(ctx context.Context, timeout time.Duration) error {
		return c.session.ExchangeOffers(ctx, offers, timeout, c.handleNotification, onReply)
	})
	if !succeeded {
		return claims
	}
	return ready
}

// handleNotification marks a pending trace as due, so that it adopts another member's decision.
func (c *Coordinator) handleNotification(stored StoredDecision) {
	if c.buffer.MarkDue(stored.ID, stored.Trigger) {
		c.notifications[stored.ID] = stored
	}
}

// handlePublishReply applies the reply for a trace that is not yet due.
func (c *Coordinator) handlePublishReply(id pcommon.TraceID, p publication, reply *Reply) {
	switch {
	case reply.State == Decided:
		c.handleNotification(reply.Decision)
	case reply.State == Open && p.offered.Spans > 0:
		*p.published = p.offered
		if limit := c.timing.SpanLimit; limit > 0 && p.offered.Spans+reply.PeerSummary.Spans >= limit {
			c.buffer.MarkDue(id, decision.SpanLimit)
		}
	}
}

func selectIntent(due *decision.DueTrace) Intent {
	switch {
	case due.Summary.Spans == 0:
		return Publish // A trace with only log records reads the decision, and does not make it.
	case isUrgent(due):
		return ForceClaim
	default:
		return Claim
	}
}

// isUrgent reports whether due must leave the buffer in this decision cycle.
func isUrgent(due *decision.DueTrace) bool {
	return due.Trigger == decision.Eviction || due.Trigger == decision.Shutdown
}

// handleClaimReply applies the reply for a due trace, and reports whether the trace is ready for the decider.
func (c *Coordinator) handleClaimReply(claim *traceClaim, reply *Reply) (ready bool) {
	if reply.DecodeErr != nil {
		c.member.telemetry.RateLimitedLogger.Warn(
			"Ignoring another member's data for a trace because it cannot be decoded; this can happen during an upgrade",
			zap.Error(reply.DecodeErr))
	}
	// After a restart, the inbox may have a decision whose record has expired.
	if notification, ok := c.notifications[claim.ID]; ok && reply.State != Decided {
		claim.adoptDecision(notification)
		return true
	}
	switch reply.State {
	case Decided:
		claim.adoptDecision(reply.Decision)
	case Granted:
		claim.Summary.Merge(&reply.PeerSummary)
	case Open:
		// Log records wait for the decision if another member has spans of their trace.
		return reply.PeerSummary.Spans == 0 || claim.Previous.Exists() || isUrgent(&claim.DueTrace)
	case Busy:
		return isUrgent(&claim.DueTrace)
	}
	return true
}

// Commit writes each new or changed decision in results to the store. It moves the final results to the
// front of the slice and returns their count. conflicts has the traces for which another member wrote first;
// the caller must decide them again, with that member's decision as Previous.
func (c *Coordinator) Commit(results []decision.Result) (finalCount int, conflicts []decision.DueTrace) {
	c.commitAttempts++
	var updates []Update
	var updatedClaims []*traceClaim
	for i := 0; i < len(results) && c.commitAttempts < maxCommitAttempts && c.isConnected(); i++ {
		result := &results[i]
		claim := &c.claims[result.Index]
		if claim.Summary.Spans > 0 && !claim.WithinWaits && result.Decision != claim.stored.Decision {
			updates = append(updates, Update{Entry: decision.Entry{ID: claim.ID, Decision: result.Decision}, Expected: claim.stored})
			updatedClaims = append(updatedClaims, claim)
		}
	}
	conflicts = listDueTraces(c.writeDecisions(updates, updatedClaims))
	hasConflict := make(map[int]bool, len(conflicts))
	for i := range conflicts {
		hasConflict[conflicts[i].Index] = true
	}
	final := slices.DeleteFunc(results, func(r decision.Result) bool { return hasConflict[r.Index] })
	for i := range final {
		delete(c.notifications, final[i].ID)
	}
	return len(final), conflicts
}

// isConnected reports whether the connection on which the decision cycle began is still in use. A loss of data
// starts a new session on the same connection, and the other members still need this cycle's decisions.
func (c *Coordinator) isConnected() bool {
	current := c.member.getSession()
	return c.session != nil && current != nil && c.session.Store == current.Store
}

// writeDecisions writes updates[i] for claims[i]. It returns the claims whose decision another member wrote or changed first.
func (c *Coordinator) writeDecisions(updates []Update, claims []*traceClaim) (conflicting []*traceClaim) {
	if len(claims) == 0 {
		return nil
	}
	c.callStore(len(updates), func(ctx context.Context, _ time.Duration) error {
		conflicts, err := c.session.WriteDecisions(ctx, updates)
		for i, claim := range claims {
			if stored, ok := conflicts[i]; ok {
				claim.adoptDecision(stored)
				conflicting = append(conflicting, claim)
			}
		}
		return err
	})
	return conflicting
}
