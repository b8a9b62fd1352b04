package e2e

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
)

// The rules of the fault tests keep all errors. Their sampling_percentage for other traces alternates randomly
// between these two values.
const (
	lowPercentage  = 25
	highPercentage = 50
)

const (
	stepInterval  = 40 * time.Millisecond
	tracesPerStep = 8
	// maxSpanDelaySteps bounds the number of steps between the first and the last span of a trace.
	maxSpanDelaySteps = 25
	// invalidSpanName marks a span that the sink rejects permanently.
	invalidSpanName = "an invalid span"
)

// spanRole is the position of a span in its trace.
type spanRole uint8

const (
	roleChild spanRole = iota
	roleFirst
	roleRoot
)

type plannedSpan struct {
	trace *ledgerTrace
	role  spanRole
}

// loadClient sends spans with sequence numbers as span IDs, and a log record for each span. Each trace is
// distributed over several requests.
type loadClient struct {
	*spanBuilder
	faultScenario
	tenant string
	// senders has one Sender for each fleet member.
	senders []*collectortest.Sender
	ledger  *ledger
	// stepCount counts the acknowledged steps of all clients.
	stepCount *atomic.Int64
	plan      map[int][]plannedSpan // by step
}

// run sends one step every stepInterval until stop is closed or ctx is canceled.
func (c *loadClient) run(ctx context.Context, stop <-chan struct{}) error {
	for step := 0; ; step++ {
		select {
		case <-stop:
			return nil
		case <-time.After(stepInterval):
		}
		for range tracesPerStep {
			c.planTrace(step)
		}
		for _, send := range []func(context.Context, []plannedSpan) ([]*ledgerEntry, error){c.sendSpans, c.sendLogs} {
			for {
				entries, err := send(ctx, c.plan[step])
				for _, e := range entries {
					e.result = classifySendError(err)
				}
				if err == nil {
					break
				}
				if !collectortest.IsRetryable(err) {
					return fmt.Errorf("non-retryable error: %w", err)
				}
				select {
				case <-ctx.Done():
					return ctx.Err()
				case <-time.After(stepInterval):
				}
			}
		}
		delete(c.plan, step)
		c.stepCount.Add(1)
	}
}

// planTrace schedules the spans of a new trace, starting at step. In an error trace only the first span has the
// error status, so the others are kept only if that span, or its decision, survives every fault. In a fleet all
// spans have the error status, because the other members decide without a member that is down.
func (c *loadClient) planTrace(step int) {
	trace := &ledgerTrace{id: c.generateTraceID(), tenant: c.tenant}
	percentile := 100 * (1 - float64(sampling.TraceIDToRandomness(trace.id).Unsigned())/float64(sampling.MaxAdjustedCount))
	switch {
	case c.IntN(4) == 0:
		trace.hasError = true
		if !c.MaxThroughput {
			trace.expectedDecision = mustKeep
		}
	case percentile < lowPercentage:
		trace.expectedDecision = mustKeep
	case percentile > highPercentage:
		trace.expectedDecision = mustDrop
	}
	schedule := func(delaySteps int, role spanRole) {
		c.plan[step+delaySteps] = append(c.plan[step+delaySteps], plannedSpan{trace, role})
	}
	schedule(0, roleFirst)
	schedule(c.IntN(3), roleChild)
	schedule(c.IntN(maxSpanDelaySteps), roleChild)
	if c.IntN(5) > 0 {
		schedule(c.IntN(6), roleRoot)
	}
}

func (c *loadClient) sendSpans(ctx context.Context, planned []plannedSpan) (entries []*ledgerEntry, _ error) {
	for _, p := range planned {
		e, spanID := c.ledger.addEntry(p.trace)
		entries = append(entries, e)
		add := c.addChild
		if p.role == roleRoot {
			add = c.addRootWithID
		}
		span := add(p.trace.id, "numbered")
		span.SetSpanID(spanID)
		c.addPadding(span, 400)
		if p.trace.hasError && (p.role == roleFirst || c.Fleet) {
			markError(span)
		}
		e.isInvalid = c.InvalidSpans && p.role == roleChild && c.IntN(500) == 0
		if e.isInvalid {
			span.SetName(invalidSpanName)
		}
	}
	return entries, c.pickSender().SendTraces(ctx, c.takeBatch(), c.buildHeader())
}

// sendValidErrorTrace sends a complete error trace that the sink accepts. It does not retry.
func (c *loadClient) sendValidErrorTrace(ctx context.Context) {
	trace := &ledgerTrace{id: c.generateTraceID(), tenant: c.tenant, hasError: true}
	entries, err := c.sendSpans(ctx, []plannedSpan{{trace, roleFirst}, {trace, roleRoot}})
	for _, e := range entries {
		e.result = classifySendError(err)
	}
}

func (c *loadClient) pickSender() *collectortest.Sender { return c.senders[c.IntN(len(c.senders))] }

func (c *loadClient) buildHeader() collectortest.Header {
	if c.tenant == "" {
		return nil
	}
	return newTenantHeader(c.tenant)
}

func (c *loadClient) sendLogs(ctx context.Context, planned []plannedSpan) (entries []*ledgerEntry, _ error) {
	logs, records := newLogs()
	for _, p := range planned {
		e, spanID := c.ledger.addEntry(p.trace)
		entries = append(entries, e)
		e.isLog = true
		record := records.AppendEmpty()
		record.SetTraceID(p.trace.id)
		record.SetSpanID(spanID)
	}
	return entries, c.pickSender().SendLogs(ctx, logs, c.buildHeader())
}
