package statuspage

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

const (
	// peerLookupTimeout is below the page's timeout for a refresh.
	peerLookupTimeout = 2 * time.Second
	// flushTimeout is how long a lookup waits for the archive's queued writes.
	flushTimeout = 500 * time.Millisecond
)

// Peers gives an Engine access to the other members of its fleet.
type Peers struct {
	OwnName string
	List    func() []string
	// CallLookup passes request to HandlePeerLookup on another member.
	CallLookup func(ctx context.Context, peer string, request []byte) ([]byte, error)
}

// memberTrace is what one member has of a trace. Members exchange it as JSON, so fields can be added but not changed.
type memberTrace struct {
	Trace
	// LateChange is valid if the decision's trigger is "late".
	LateChange lateChange `json:"late_change,omitempty"`
	// Note follows all other sentences of Why.
	Note string `json:"note,omitempty"`
}

// Trace returns the state of one trace in the whole fleet, with an explanation.
func (e Engine) Trace(id pcommon.TraceID) Trace {
	answers, failedMembers := e.lookupOnPeers(id)
	t := mergeAnswers(append(answers, e.lookupLocally(context.Background(), id)))
	if t.State == StateNotRemembered {
		t.Member = ""
		t.Why = joinSentences(explainNotRemembered(&e.BaseStatus, e.State.Buffer()), e.explainArchiveReach(),
			textIf(len(answers) > 0, "No other member of the fleet has it."))
	}
	if len(failedMembers) > 0 {
		t.FailedMembers = failedMembers
		t.Why = joinSentences(t.Why, "These members did not answer, and may have it: "+strings.Join(failedMembers, ", ")+".")
	}
	return t
}

// HandlePeerLookup answers the lookup of another member, whose request is a trace ID.
func (e Engine) HandlePeerLookup(ctx context.Context, request []byte) ([]byte, error) {
	if len(request) != len(pcommon.TraceID{}) {
		return nil, fmt.Errorf("the trace ID has %d bytes", len(request))
	}
	return json.Marshal(e.lookupLocally(ctx, pcommon.TraceID(request)))
}

func (e Engine) lookupLocally(ctx context.Context, id pcommon.TraceID) (t memberTrace) {
	pending, d := e.State.Lookup(id)
	switch {
	case pending != nil:
		t.Trace = Trace{State: StatePending, Why: explainPending(pending), Pending: pending}
	case d.Exists():
		t.Trace = DescribeDecision(d, e.State.FormatFingerprint)
		if e.Counter != nil { // A member without a status page has none.
			t.LateChange = e.Counter.lookupLateChange(id)
			t.addLoss(e.Counter.lastSpanLoss())
		}
		if e.BaseStatus.DryRun && !d.Kept() {
			t.Note = "This is a dry run, so it was exported anyway."
		}
	default:
		t.State = StateNotRemembered
	}
	if e.Archive != nil && !e.BaseStatus.DryRun {
		t.Archive = lookupInArchive(ctx, e.Archive, id, d)
	}
	if e.Peers != nil {
		t.Member = e.Peers.OwnName
	}
	return t
}

func (e Engine) lookupOnPeers(id pcommon.TraceID) (answers []memberTrace, failedMembers []string) {
	if e.Peers == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), peerLookupTimeout)
	defer cancel()
	peers := e.Peers.List()
	replies := make([][]byte, len(peers))
	var calls sync.WaitGroup
	for i, peer := range peers {
		calls.Go(func() { replies[i], _ = e.Peers.CallLookup(ctx, peer, id[:]) }) // A missing reply fails to decode below.
	}
	calls.Wait()
	for i, peer := range peers {
		var answer memberTrace
		if json.Unmarshal(replies[i], &answer) == nil {
			answers = append(answers, answer)
		} else {
			failedMembers = append(failedMembers, peer)
		}
	}
	return answers, failedMembers
}

// statePrecedence orders the answers of members. A kept trace is in the backend, whatever others decided before or alone.
var statePrecedence = map[State]int{StatePending: 1, StateDropped: 2, StateKept: 3}

func compareAnswers(a, b memberTrace) int {
	getProbability := func(t memberTrace) float64 { return cmp.Or(t.Decision, &Decision{}).Probability }
	return cmp.Or(
		cmp.Compare(statePrecedence[a.State], statePrecedence[b.State]),
		cmp.Compare(getProbability(a), getProbability(b)),
		cmp.Compare(a.LateChange, b.LateChange),
		cmp.Compare(b.Member, a.Member))
}

// mergeAnswers does not depend on the order of answers, so that all members give the same result.
func mergeAnswers(answers []memberTrace) Trace {
	best := slices.MaxFunc(answers, compareAnswers)
	t := best.Trace
	t.Archive = nil
	droppedElsewhere := false
	for _, answer := range answers {
		t.Archive = mergeArchiveRecords(t.Archive, answer.Archive)
		droppedElsewhere = droppedElsewhere || t.State == StateKept && answer.State == StateDropped
		if t.Pending != nil && answer.Pending != nil && answer.Member != best.Member {
			t.Pending.Spans += answer.Pending.Spans
			t.Pending.LogRecords += answer.Pending.LogRecords
		}
	}
	switch {
	case t.State == StateKept && t.Archive.hasEntries():
		t.Partial = t.Archive.State == ArchiveArchived
	case droppedElsewhere:
		t.Partial = true
		t.Why = joinSentences(t.Why, "Spans are missing: another member of the fleet dropped those that it had.")
	case t.Decision != nil && t.Decision.Trigger == "late":
		t.Partial = best.LateChange == outcomeChanged
		t.Why = joinSentences(t.Why, explainLateChange(best.LateChange, t.State == StateKept))
	case t.State == StateNotRemembered && t.Archive.hasEntries():
		t.State = StateDropped
		t.Member = ""
		t.Why = "Its decision is no longer cached."
	}
	t.Why = joinSentences(t.Why, t.Archive.explainState(), best.Note)
	return t
}
