package restore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

const (
	// tracesPerCall bounds the work of one call, and so the time between progress reports.
	tracesPerCall = 2000
	// peerCallTimeout is well above the time of a call whose scan is yielding, or whose restore waits for a backlog.
	peerCallTimeout = time.Minute
	// maxSeenTraces bounds a request's memory. Past it, a dry run counts a trace again for each drop of late spans.
	maxSeenTraces = 1 << 20
)

// Fleet connects a Service to those of the other members.
type Fleet interface {
	// ListPeers returns the names of the other members.
	ListPeers() []string
	// CallRestore passes request to HandlePeerCall on another member.
	CallRestore(ctx context.Context, peer string, request []byte) ([]byte, error)
	// Announce publishes a message to all other members, including any that start soon afterwards.
	Announce(ctx context.Context, message []byte) error
	// ReadAnnouncements returns the next messages of the other members. It must not be called concurrently.
	ReadAnnouncements(ctx context.Context) ([][]byte, error)
}

// localMember is this member's name in coordinator.members.
const localMember = ""

// coordinator runs one request on all members.
type coordinator struct {
	service *Service
	request Request
	// members has those that have not failed, starting with localMember.
	members        []string
	result         Result
	reportProgress func(Result)
	// seen has the matching traces that are already counted.
	seen map[pcommon.TraceID]bool
}

// Restore runs a request, and calls reportProgress after each step. The result is valid even if there is an error.
func (s *Service) Restore(ctx context.Context, request Request, reportProgress func(Result)) (Result, error) {
	c := &coordinator{
		service:        s,
		request:        request,
		members:        []string{localMember},
		result:         Result{DryRun: request.DryRun},
		reportProgress: reportProgress,
		seen:           map[pcommon.TraceID]bool{},
	}
	if s.Fleet != nil {
		c.members = append(c.members, s.Fleet.ListPeers()...)
	}
	run := c.restoreByConditions
	if len(request.TraceIDs) > 0 {
		run = c.restoreByID
	}
	if err := run(ctx); err != nil {
		c.result.Error = err.Error()
		return c.result, err
	}
	c.result.Done = true
	c.result.Progress = 1
	return c.result, nil
}

func (c *coordinator) restoreByID(ctx context.Context) error {
	ids := c.excludeSeen(c.request.TraceIDs)
	for chunk := range slices.Chunk(ids, tracesPerCall) {
		if err := c.restoreTraces(ctx, chunk); err != nil {
			return err
		}
		c.result.Progress += float64(len(chunk)) / float64(len(ids))
		c.reportProgress(c.result)
	}
	return nil
}

// excludeSeen returns those of ids that it has not returned before.
func (c *coordinator) excludeSeen(ids []pcommon.TraceID) (unseen []pcommon.TraceID) {
	for _, id := range ids {
		if c.seen[id] {
			continue
		}
		unseen = append(unseen, id)
		if len(c.seen) < maxSeenTraces {
			c.seen[id] = true
		}
	}
	return unseen
}

func (c *coordinator) restoreByConditions(ctx context.Context) error {
	m, err := newMatcher(c.service.Parser, c.request.Conditions)
	if err != nil {
		return err
	}
	c.result.MaxSpans = cmp.Or(c.request.MaxSpans, DefaultMaxSpans)
	var start searchCursor
	if c.request.Since > 0 {
		start.Since = time.Now().Add(-c.request.Since)
	}
	members := slices.Clone(c.members)
	for i, member := range members {
		for cursor := start; !cursor.Archive.Done && !c.result.LimitReached && slices.Contains(c.members, member); {
			replies, err := c.callMembers(ctx, []string{member}, &call{Search: &cursor, Conditions: c.request.Conditions})
			if err != nil {
				return err
			}
			for _, found := range replies {
				cursor = found.Next
				c.result.ConditionErrors += found.ConditionErrors
				if err := c.restoreFound(ctx, &found, m.buildFullSet()); err != nil {
					return err
				}
			}
			c.result.Progress = max(c.result.Progress, (float64(i)+cursor.Archive.Progress)/float64(len(members)))
			c.reportProgress(c.result)
		}
	}
	return nil
}

// restoreFound restores the traces of a search's reply that match all conditions, as far as the limit allows.
func (c *coordinator) restoreFound(ctx context.Context, found *reply, all conditionSet) error {
	ids, err := c.selectMatching(ctx, found, all)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(c.excludeSeen(ids), tracesPerCall) {
		counts, err := c.callRestore(ctx, chunk, true)
		if err != nil {
			return err
		}
		allowedCount := countWithinLimit(counts, c.result.MaxSpans-c.result.Spans-c.result.PendingSpans)
		if err := c.restoreTraces(ctx, chunk[:allowedCount]); err != nil {
			return err
		}
		if allowedCount < len(chunk) {
			c.result.LimitReached = true
			return nil
		}
	}
	return nil
}

// countWithinLimit returns the length of the longest prefix of counts that has at most maxSpans.
func countWithinLimit(counts []traceCounts, maxSpans int64) int {
	for i, trace := range counts {
		maxSpans -= trace.Spans + trace.PendingSpans
		if maxSpans < 0 {
			return i
		}
	}
	return len(counts)
}

// selectMatching returns the found traces that match all conditions, if need be with their spans in other entries or members.
func (c *coordinator) selectMatching(ctx context.Context, found *reply, all conditionSet) (matching []pcommon.TraceID, _ error) {
	var undetermined []pcommon.TraceID
	for i, id := range found.Found {
		if found.Matched[i] == all {
			matching = append(matching, id)
		} else if !c.seen[id] {
			undetermined = append(undetermined, id)
		}
	}
	if len(undetermined) == 0 {
		return matching, nil
	}
	replies, err := c.callMembers(ctx, c.members, &call{Match: undetermined, Conditions: c.request.Conditions})
	for i, id := range undetermined {
		var matched conditionSet
		for _, r := range replies {
			matched |= r.Matched[i]
		}
		if matched == all {
			matching = append(matching, id)
		}
	}
	return matching, err
}

func (c *coordinator) restoreTraces(ctx context.Context, ids []pcommon.TraceID) error {
	if len(ids) == 0 {
		return nil
	}
	counts, err := c.callRestore(ctx, ids, c.request.DryRun)
	if err != nil {
		return err
	}
	for _, trace := range counts {
		// A trace that matched the conditions while pending can have been kept since, which is no failure.
		if trace != (traceCounts{}) || len(c.request.TraceIDs) > 0 {
			c.result.addTrace(trace)
		}
	}
	return nil
}

// callRestore returns the counts of each of ids, summed over the members.
func (c *coordinator) callRestore(ctx context.Context, ids []pcommon.TraceID, dryRun bool) ([]traceCounts, error) {
	replies, err := c.callMembers(ctx, c.members, &call{Restore: ids, DryRun: dryRun})
	counts := make([]traceCounts, len(ids))
	for _, r := range replies {
		for i := range counts {
			counts[i].add(r.Counts[i])
		}
	}
	return counts, err
}

// callMembers runs a call on members concurrently, and returns the replies of those that succeed. A failure of this
// member is an error. Another member that fails is named in the result, and is not called again.
func (c *coordinator) callMembers(ctx context.Context, members []string, request *call) (succeeded []reply, _ error) {
	members = slices.Clone(members)
	replies := make([]reply, len(members))
	errs := make([]error, len(members))
	var calls sync.WaitGroup
	for i, member := range members {
		calls.Go(func() { replies[i], errs[i] = c.service.callMember(ctx, member, request) })
	}
	calls.Wait()
	for i, member := range members {
		switch {
		case errs[i] == nil:
			succeeded = append(succeeded, replies[i])
		case member == localMember || ctx.Err() != nil:
			return nil, errs[i]
		default:
			c.result.FailedMembers = append(c.result.FailedMembers, fmt.Sprintf("%s: %v", member, errs[i]))
			c.members = slices.DeleteFunc(c.members, func(other string) bool { return other == member })
		}
	}
	return succeeded, nil
}

func (s *Service) callMember(ctx context.Context, member string, request *call) (r reply, _ error) {
	if member == localMember {
		return s.executeCall(ctx, request)
	}
	ctx, cancel := context.WithTimeout(ctx, peerCallTimeout)
	defer cancel()
	encoded, err := json.Marshal(request)
	if err != nil {
		return r, err
	}
	if encoded, err = s.Fleet.CallRestore(ctx, member, encoded); err != nil {
		return r, err
	}
	if json.Unmarshal(encoded, &r) != nil || !r.isValidFor(request) {
		return reply{}, errors.New("its reply is malformed")
	}
	return r, nil
}
