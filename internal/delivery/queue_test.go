package delivery

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/multierr"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

func TestQueueSimulation_LagStaysNearTheRoundTrip(t *testing.T) {
	for name, tt := range map[string]struct {
		tenants, spansPerTick, size int
		latency, maxLag             time.Duration
	}{
		"8 tenants at 200 ms":    {8, 2, 500, 200 * time.Millisecond, 300 * time.Millisecond},
		"one tenant at 500 ms":   {1, 2, 500, 500 * time.Millisecond, 700 * time.Millisecond},
		"1,000 tenants at 1 s":   {1000, 1, 10, time.Second, 2 * time.Second},
		"30 MB a second at 1 s":  {1, 100, 30_000, time.Second, 1200 * time.Millisecond},
		"1 MB a second at 3.5 s": {1, 10, 10_000, 3500 * time.Millisecond, 7 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			runFixture(t, respondAfter(tt.latency, nil), func(f *fixture) {
				for _, phase := range []string{"start", "steady"} {
					f.runEachTick(map[string]time.Duration{"start": 10, "steady": 2}[phase]*tt.latency, func(i int) {
						for n := range tt.tenants {
							if tt.tenants < 100 || (n+i)%5 == 0 {
								f.addSpans(f.newTenant("org", n), phase, tt.spansPerTick, tt.size)
							}
						}
					})
				}
				assert.Zero(t, f.Drain(f.t.Context()))
				assert.LessOrEqual(t, f.maxLagByName["start"], 5*tt.latency)
				assert.LessOrEqual(t, f.maxLagByName["steady"], tt.maxLag)
			}, func(s *Settings) { s.MaxConcurrentRequests = max(s.MaxConcurrentRequests, 2*tt.tenants) })
		})
	}
}

func TestQueue_MergesWaitingBatchesByKey(t *testing.T) {
	runFixture(t, respondAfter(0, errUnavailable), func(f *fixture) {
		f.runEachTick(time.Minute, func(i int) { f.addSpans(f.newTenant("org", "a", "token", i%2), fmt.Sprint(i%2), 2, 500) })
		outageCalls := f.calls
		f.setBackend(func(c exportCall) error {
			assert.False(t, c.containsSpan("0") && c.containsSpan("1"))
			assert.True(t, c.containsSpan(c.getHeader("token")))
			return nil
		})
		f.advanceTime(10 * time.Second)
		assert.Equal(t, 1200, f.delivered)
		assert.Less(t, outageCalls, 25)
		assert.Less(t, f.calls-outageCalls, 25)
	}, withTenantKeys("org"))
}

func TestQueue_ToleratesIntermittentErrors(t *testing.T) {
	var calls atomic.Int64
	runFixture(t, failIf(errUnavailable, func(exportCall) bool { return calls.Add(1)%10 == 0 }), func(f *fixture) {
		f.runEachTick(10*time.Second, func(int) { f.addSpans(f.newTenant(), "span", 2, 250_000) })
		assert.Less(t, f.Records(), int64(15), "of 20 a second")
		assert.Zero(t, f.Drain(f.t.Context()))
	})
}

func TestQueue_FailingRequestDelaysNoOther(t *testing.T) {
	runFixture(t, failIf(errUnavailable, containsInvalid), func(f *fixture) {
		f.runEachTick(time.Minute, func(i int) {
			f.addSpans(f.newTenant(), "later", 1, 0)
			if i%100 == 10 {
				f.addSpans(f.newTenant("org", "a"), "beside", 64, 0, markEveryNthInvalid(64))
			} else if i%5 == 3 {
				f.addSpans(f.newTenant("org", "a"), "between", 1, 0)
			}
		})
		f.advanceTime(10 * time.Minute)
		assert.Equal(t, int64(6), f.Records(), "all but the invalid spans")
		assert.LessOrEqual(t, f.maxLagByName["between"], time.Second)
		require.Error(t, f.readStatus().LastError)
		assert.Empty(t, f.lost)
	})
}

func TestQueue_HonoursRetryAfter(t *testing.T) {
	retryInfo := &errdetails.RetryInfo{RetryDelay: durationpb.New(time.Minute)}
	withInfo, err := status.New(codes.ResourceExhausted, "slow down").WithDetails(retryInfo)
	require.NoError(t, err)
	// The end-to-end tests check this text against the real exporters.
	retryAfter := fmt.Errorf("Throttle (1m0s), error: %w", errUnavailable)
	for name, throttleErr := range map[string]error{
		"Retry-After":  retryAfter,
		"RetryInfo":    withInfo.Err(),
		"in a fan-out": consumererror.NewDownstream(multierr.Append(errInvalidArgument, retryAfter)),
	} {
		t.Run(name, func(t *testing.T) {
			runFixture(t, respondAfter(0, throttleErr), func(f *fixture) {
				f.runEachTick(time.Minute, func(int) {
					f.addSpans(f.newTenant(), "span", 1, 0)
					f.advanceTime(0)
					f.setBackend(respondAfter(0, nil))
					require.Equal(t, 1, f.calls)
				})
				f.advanceTime(2 * time.Second)
				assert.Equal(t, 600, f.delivered)
			})
		})
	}
}

func TestQueue_EndsRetriesAsConfigured(t *testing.T) {
	for name, option := range map[string]func(*Settings){
		"off":              func(s *Settings) { s.Retry.Enabled = false },
		"max_elapsed_time": func(s *Settings) { s.Retry.MaxElapsedTime = 10 * time.Second },
	} {
		t.Run(name, func(t *testing.T) {
			runFixture(t, respondAfter(0, errUnavailable), func(f *fixture) {
				f.runEachTick(time.Minute, func(int) { f.addSpans(f.newTenant(), "span", 1, 20_000) })
				assert.Less(t, f.Records(), int64(200))
				if f.settings.Retry.Enabled {
					assert.GreaterOrEqual(t, f.Records(), int64(99))
				}
				f.advanceTime(30 * time.Second)
				assert.Equal(t, map[observe.Loss]int{observe.LossExhausted: 600}, f.lost)
				assert.NoError(t, f.readStatus().LastError)
			}, option)
		})
	}
}

func TestQueue_RetriesOnlyTheFailedPart(t *testing.T) {
	var sizes []int
	runFixture(t, func(c exportCall) error {
		sizes = append(sizes, len(c.spans))
		if len(sizes) > 1 {
			return nil
		}
		c.traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().RemoveIf(func(s ptrace.Span) bool { return s.Name() != "invalid" })
		return consumererror.NewTraces(errUnavailable, c.traces)
	}, func(f *fixture) {
		f.addSpans(f.newTenant(), "good", 10, 0, markEveryNthInvalid(5))
		f.advanceTime(2 * time.Second)
		assert.Equal(t, []int{10, 2}, sizes)
		assert.Equal(t, 10, f.delivered)
	})
}

func TestQueue_DiscardsAnUndecodableSpanOnce(t *testing.T) {
	runFixture(t, respondAfter(0, errUnavailable), func(f *fixture) {
		f.addSpans(f.newTenant(), "span", 3, 0, func(i int, span ptrace.Span) {
			m := span.Attributes()
			for depth := 0; i == 1 && depth < 100; depth++ {
				m = m.PutEmptyMap("in")
			}
		})
		f.advanceTime(time.Minute)
		f.setBackend(respondAfter(0, nil))
		assert.Zero(t, f.Drain(f.t.Context()))
		assert.Equal(t, map[observe.Loss]int{observe.LossUndecodable: 1}, f.lost)
	})
}

func requireToken(token string) func(exportCall) error {
	return failIf(newPermanentError(codes.Unauthenticated, "expired"), func(c exportCall) bool { return c.getHeader("token") != token })
}

func TestQueue_RetriesWithTheTenantsNewToken(t *testing.T) {
	runFixture(t, requireToken("new"), func(f *fixture) {
		f.addSpans(f.newTenant("subject", "ann", "token", "old"), "ann", 10, 0)
		f.addSpans(f.newTenant("subject", "bob", "token", "old"), "bob", 7, 0)
		f.advanceTime(time.Minute)
		f.newTenant("auth.subject", "ann", "token", "new")
		f.advanceTime(time.Minute)
		assert.Zero(t, f.delivered)

		f.newTenant("subject", "ann", "token", "new")
		f.advanceTime(7 * time.Second)
		assert.Equal(t, 10, f.delivered)
		assert.Equal(t, int64(7), f.Records(), "the other tenant's token has not changed")
	}, withTenantKeys("auth.subject"))
}

func TestQueue_HoldsRecoveredRecordsForTheirCredential(t *testing.T) {
	tenantSettings := tenant.Settings{Storage: true}
	runFixture(t, requireToken("a"), func(f *fixture) {
		previous := tenant.NewPolicy(tenantSettings)
		for _, token := range []string{"a", "b"} {
			f.addSpans(f.recoverTenant(previous, f.newTenant("token", token)), token, 5, 0)
		}
		f.advanceTime(time.Minute)
		start := time.Now()
		assert.Equal(t, int64(10), f.Drain(f.t.Context()))
		assert.Zero(t, time.Since(start), "Drain does not wait for credentials")
		assert.Zero(t, f.calls)

		f.settings.Tenants.Seal(f.newTenant("token", "a"))
		f.advanceTime(time.Second)
		assert.Equal(t, []int{1, 5}, []int{f.calls, f.delivered})
		f.advanceTime(CredentialTimeout)
		assert.Greater(t, f.calls, 1, "the others are sent without it")
	}, withTenantSettings(tenantSettings))
}

func TestDrain_ReturnsOnSuccessTimeoutOrCancellation(t *testing.T) {
	for name, tt := range map[string]struct {
		backend          func(exportCall) error
		expectedDuration time.Duration
	}{
		"the backend has recovered": {respondAfter(0, nil), 0},
		"no progress":               {respondAfter(0, errUnavailable), drainTimeout},
		"the context ends":          {respondAfter(9*time.Second, nil), 20 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			runFixture(t, respondAfter(0, errUnavailable), func(f *fixture) {
				f.addSpans(f.newTenant(), "span", 30, 300_000)
				f.advanceTime(time.Minute)
				f.setBackend(tt.backend)
				ctx, cancel := context.WithTimeout(f.t.Context(), 20*time.Second)
				defer cancel()
				start := time.Now()
				assert.Equal(t, tt.expectedDuration > 0, f.Drain(ctx) > 0)
				assert.Equal(t, tt.expectedDuration, time.Since(start))
			})
		})
	}
}

// The fixture checks that no span is sent twice or goes unaccounted for.
func TestQueueSimulation_CombinedFaultsLoseOnlyInvalidSpans(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		limit := 20_000 << random.IntN(6)
		latency := time.Duration(random.IntN(1500)) * time.Millisecond
		failureInterval := int64(3 + random.IntN(20))
		var calls atomic.Int64
		var down atomic.Bool
		runFixture(t, func(c exportCall) error {
			switch {
			case down.Load() || calls.Add(1)%failureInterval == 0:
				return c.respondAfter(latency, errUnavailable)
			case c.size > limit || c.containsSpan("invalid"):
				return c.respondAfter(latency, errInvalidArgument)
			}
			return c.respondAfter(latency, nil)
		}, func(f *fixture) {
			invalid := 0
			f.runEachTick(20*time.Second, func(int) {
				down.Store(down.Load() != (random.IntN(50) == 0))
				count := 1 + random.IntN(40)
				invalid += count / 35
				f.addSpans(f.newTenant("org", random.IntN(3), "token", random.IntN(2)), "good", count, random.IntN(3000), markEveryNthInvalid(35))
			})
			down.Store(false)
			for range 1200 { // An outage among rejections resembles a false rejection, which delays each discard.
				f.addSpans(f.newTenant("org", random.IntN(3)), "good", 1, 0)
				f.advanceTime(time.Second)
			}
			f.advanceTime(30 * time.Second)
			assert.Zero(t, f.Records(), "seed %d", seed)
			assert.Equal(t, invalid, f.countLost(), "seed %d", seed)
		}, withTenantKeys("org"))
	}
}

// Without tenant_keys, a placeholder is part of the ID. In a queue of their own, the recovered records would open its
// circuit breaker, and bisection would advance by one probe per backoff interval.
func TestQueue_RecoveredRecordsJoinTheQueueOfLiveTraffic(t *testing.T) {
	const invalidCount = 100
	tenantSettings := tenant.Settings{Storage: true}
	runFixture(t, failIf(errUnavailable, containsInvalid), func(f *fixture) {
		sender := f.newTenant("token", "a")
		recovered := f.recoverTenant(tenant.NewPolicy(tenantSettings), sender)
		for range invalidCount {
			f.addSpans(recovered, "invalid", 1, 0)
			f.advanceTime(time.Millisecond) // Distinct poll times fix the order in which the held batches are enqueued.
		}
		f.addSpans(recovered, "valid", 600, 0, markEveryNthInvalid(200))
		liveSender := f.settings.Tenants.Seal(sender)
		f.runEachTick(30*time.Second, func(int) { f.addSpans(liveSender, "live", 1, 0) })
		f.advanceTime(time.Second)
		assert.Equal(t, int64(invalidCount+3), f.Records(), "only the invalid spans are undelivered")
		assert.Equal(t, tenant.Healthy, f.GetHealth(recovered.ID()))
		assert.Len(t, f.active, 1, "the queue of the recovered ID is retired")
	}, withTenantSettings(tenantSettings), withoutJitter)
}
