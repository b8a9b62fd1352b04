package adaptivetailsamplingprocessor

import (
	"context"
	"fmt"
	"sync/atomic"

	"go.opentelemetry.io/collector/component"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry"
)

// memberCountSource is the method that the extension named by fleet_tracker must have.
type memberCountSource interface {
	SubscribeMemberCount(callback func(count int)) (cancel func(), err error)
}

// fleetTracker holds the latest member count from the extension, which may report on any goroutine.
type fleetTracker struct {
	memberCount atomic.Int64
	telemetry   *telemetry.Telemetry
}

func (t *fleetTracker) setMemberCount(count int) {
	if count <= 0 {
		t.telemetry.MemberCountRejected(count)
		return
	}
	t.memberCount.Store(int64(count))
	t.telemetry.MemberCountChanged(count)
}

// addFleetTracker subscribes to the member count, which is 1 until the extension reports one.
func (c *engineComponents) addFleetTracker(host component.Host) error {
	id := c.cfg.FleetTracker
	extension, found := host.GetExtensions()[*id]
	if !found {
		return fmt.Errorf("fleet_tracker is %q, which is not a running extension; define it, and list it under service.extensions", id)
	}
	source, ok := extension.(memberCountSource)
	if !ok {
		return fmt.Errorf("fleet_tracker is %q, which has no SubscribeMemberCount method; use an extension that reports a member count", id)
	}
	c.fleetTracker = &fleetTracker{telemetry: c.telemetry}
	c.fleetTracker.setMemberCount(1)
	cancel, err := source.SubscribeMemberCount(c.fleetTracker.setMemberCount)
	if err != nil {
		return fmt.Errorf("fleet_tracker %q: subscribing to the member count: %w", id, err)
	}
	if cancel != nil {
		c.cleanup.add("the fleet_tracker subscription", func(context.Context) error {
			cancel()
			return nil
		})
	}
	return nil
}

// updateMemberCount divides every throughput and the budget by the latest member count.
func (e *Engine) updateMemberCount() {
	if e.fleetTracker == nil {
		return
	}
	now := e.clock()
	count := int(e.fleetTracker.memberCount.Load())
	for r := range e.activeRules() {
		r.sampler.SetMemberCount(now, count)
	}
	for _, limit := range e.rules.current().budget.listLimits() {
		limit.SetMemberCount(count)
	}
}
