package delivery

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestScheduler_BoundsRequestsAndBytesInFlight(t *testing.T) {
	runFixture(t, respondAfter(time.Second, nil), func(f *fixture) {
		for n := range 40 {
			f.addSpans(f.newTenant("org", n%4), "large", 20, 100_000)
		}
		assert.Zero(t, f.Drain(f.t.Context()))
		assert.InDelta(t, 8<<20, f.peakBytes, maxRequestSize)

		for n := range 3000 {
			f.addSpans(f.newTenant("org", n), "small", 1, 0)
		}
		assert.Zero(t, f.Drain(f.t.Context()))
		assert.LessOrEqual(t, f.peakInFlight, 128)
	}, func(s *Settings) { s.MaxBytesInFlight = 8 << 20 })
}

func TestSchedulerSimulation_BoundsTheProbeRate(t *testing.T) {
	for _, latency := range []time.Duration{0, 5 * time.Second} {
		runFixture(t, respondAfter(latency, errUnavailable), func(f *fixture) {
			addTraffic := func(i int) {
				for n := range 5 {
					f.addSpans(f.newTenant("nonce", 5*len(f.sendTimes)+i+n), "span", 1, 0)
				}
			}
			f.runEachTick(30*time.Second, addTraffic)
			before := f.calls
			f.runEachTick(30*time.Second, addTraffic)
			assert.LessOrEqual(t, f.calls-before, 1500+30*10+probeBurst, "one call for each new tenant, and 10 probes a second")

			f.setBackend(respondAfter(200*time.Millisecond, nil))
			f.advanceTime(15 * time.Second)
			assert.Equal(t, 3000, f.delivered)
		})
	}
}

func TestSchedulerSimulation_DoesNotStarveHealthyTenants(t *testing.T) {
	for name, faultyBackend := range map[string]func(exportCall) error{
		"refused": respondAfter(0, errUnavailable), "slow": respondAfter(4*time.Second, nil), "hung": respondAfter(time.Hour, errUnavailable),
	} {
		for _, keys := range [][]string{nil, {"org"}} {
			t.Run(fmt.Sprint(name, keys), func(t *testing.T) {
				var calls atomic.Int64
				runFixture(t, func(c exportCall) error {
					if c.getHeader("org") == "invalid" {
						return faultyBackend(c)
					} else if calls.Add(1) == 100 {
						return errUnavailable
					}
					return c.respondAfter(200*time.Millisecond, nil)
				}, func(f *fixture) {
					f.runEachTick(15*time.Second, func(i int) {
						f.addSpans(f.newTenant("org", "good"), "good", 1, 0)
						for n := range 10 {
							f.addSpans(f.newTenant("org", "invalid", "token", i*10+n), "invalid", 1, 20_000)
						}
					})
					f.advanceTime(time.Second)
					assert.LessOrEqual(t, f.maxLagByName["good"], 1500*time.Millisecond, "one failure, and its backoff")
					assert.GreaterOrEqual(t, f.delivered, 150)
				}, withTenantKeys(keys...), func(s *Settings) { s.MaxBytesInFlight = 4 << 20 })
			})
		}
	}
}

func TestSchedulerSimulation_FailingTenantsDoNotDelayRecoveryFromAnOutage(t *testing.T) {
	const failingTenantCount = 400
	for name, tt := range map[string]struct {
		err          error
		hasSucceeded bool
	}{
		"tenants without a successful export": {errUnavailable, false},
		"tenants with expired tokens":         {errPermissionDenied, true},
	} {
		t.Run(name, func(t *testing.T) {
			runFixture(t, respondAfter(0, nil), func(f *fixture) {
				addFailingTenantSpans := func(spanName string) {
					for token := range failingTenantCount {
						f.addSpans(f.newTenant("token", token), spanName, 1, 0)
					}
				}
				if tt.hasSucceeded {
					addFailingTenantSpans("valid")
				}
				f.addSpans(f.newTenant(), "valid", 1, 0)
				f.advanceTime(tick)

				f.setBackend(failIf(tt.err, containsInvalid))
				addFailingTenantSpans("invalid")
				f.advanceTime(10 * time.Second)

				f.setBackend(respondAfter(0, errUnavailable))
				f.addSpans(f.newTenant(), "delayed", 1, 0)
				f.advanceTime(45 * time.Second)
				f.setBackend(failIf(tt.err, containsInvalid))
				f.advanceTime(f.settings.Retry.MaxInterval + time.Second)
				assert.Equal(t, int64(failingTenantCount), f.Records(), "only the failing tenants' spans are undelivered")
			}, withoutJitter)
		})
	}
}
