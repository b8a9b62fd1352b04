package delivery

import (
	"context"
	"math/bits"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc/codes"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

func TestPolicySimulation_BackendThatRejectsEverythingGetsFewCalls(t *testing.T) {
	runFixture(t, respondAfter(10*time.Millisecond, nil), func(f *fixture) {
		f.addSpans(f.newTenant(), "span", 1, 0)
		f.advanceTime(time.Second)
		f.setBackend(respondAfter(10*time.Millisecond, errInvalidArgument))
		f.runEachTick(time.Minute, func(int) { f.addSpans(f.newTenant(), "span", 100, 10) })
		assert.Less(t, f.calls, 10*maxBisectionsPerSuccess)
		f.setBackend(respondAfter(10*time.Millisecond, nil))
		f.advanceTime(10 * time.Second)
		assert.Equal(t, len(f.sendTimes), f.delivered)
	})
}

// newRateLimitedBackend is a token bucket that holds one second of its rate.
func newRateLimitedBackend(rate float64, computeCost func(exportCall) int) func(exportCall) error {
	var mu sync.Mutex
	var tokens float64
	var refilledAt time.Time
	takeTokens := func(cost float64) error {
		mu.Lock()
		defer mu.Unlock()
		tokens = min(tokens+rate*time.Since(refilledAt).Seconds(), max(rate, 1))
		refilledAt = time.Now()
		if tokens < cost {
			return newPermanentError(codes.ResourceExhausted, "rate limit exceeded")
		}
		tokens -= cost
		return nil
	}
	return func(c exportCall) error {
		return c.respondAfter(5*time.Millisecond, takeTokens(float64(computeCost(c))))
	}
}

func TestPolicySimulation_CallRateConvergesToARateLimit(t *testing.T) {
	for _, limit := range []int{1, 5, 20} {
		runFixture(t, newRateLimitedBackend(float64(limit), func(exportCall) int { return 1 }), func(f *fixture) {
			f.addSpans(f.newTenant(), "backlog", 30*limit, 300_000)
			f.advanceTime(20 * time.Second)
			t.Logf("limit %d: %d calls, %d accepted in 20 s", limit, f.calls, f.delivered)
			assert.LessOrEqual(t, f.calls, 20*(limit*5/4+2*breakerThreshold))
			assert.GreaterOrEqual(t, f.delivered, 20*limit*3/4-7)
			f.advanceTime(time.Minute)
			assert.Equal(t, 30*limit, f.delivered)
		})
	}
}

func TestPolicySimulation_RequestsShrinkToTheBurstOfASpanRateLimit(t *testing.T) {
	runFixture(t, newRateLimitedBackend(500, func(c exportCall) int { return len(c.spans) }), func(f *fixture) {
		f.addSpans(f.newTenant(), "backlog", 20_000, 100)
		f.advanceTime(4 * time.Minute)
		assert.Equal(t, 20_000, f.delivered)
		assert.Less(t, f.calls, 400)
	})
}

func TestPolicy_TimeoutsBackOffAndShrinkTheProbe(t *testing.T) {
	storedCount := 0
	runFixture(t, nil, func(f *fixture) {
		f.setBackend(func(c exportCall) error {
			f.withLock(func() { storedCount += len(c.spans) })
			return c.respondAfter(5*time.Second, context.DeadlineExceeded)
		})
		f.addSpans(f.newTenant(), "span", 100, 100)
		f.advanceTime(30 * time.Minute)
		assert.InDelta(t, 12, f.calls, 2)
		assert.Less(t, storedCount, 350, "the whole request twice, then its halves")
		assert.True(t, f.readStatus().TimedOut)
	})
}

func TestPolicySimulation_PermanentErrorsExpireOnlyWhileOtherRecordsSucceed(t *testing.T) {
	errExpiredToken := newPermanentError(codes.Unauthenticated, "expired token")
	for name, tt := range map[string]struct {
		err error
		// failingOrg and failingToken identify the sender of 100 spans, of which every invalidEvery-th fails.
		failingOrg, failingToken string
		invalidEvery             int
		othersSucceed            bool
		expectedLost             int
	}{
		"another tenant's token":   {errExpiredToken, "b", "old", 1, true, 100},
		"the tenant's older token": {errExpiredToken, "a", "old", 1, true, 100},
		"500 for two spans":        {newPermanentError(codes.Unknown, "Status Code 500"), "a", "new", 50, true, 2},
		"503 for two spans":        {errUnavailable, "a", "new", 50, true, 0},
		"every export":             {errExpiredToken, "a", "old", 1, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			runFixture(t, failIf(tt.err, containsInvalid), func(f *fixture) {
				f.addSpans(f.newTenant("org", tt.failingOrg, "token", tt.failingToken), "span", 100, 6000, markEveryNthInvalid(tt.invalidEvery))
				advance := func(d time.Duration) {
					for range d / (5 * time.Second) {
						if tt.othersSucceed {
							f.addSpans(f.newTenant("org", "a", "token", "new"), "other", 1, 0)
						}
						f.advanceTime(5 * time.Second)
					}
				}
				advance(time.Hour - time.Minute)
				assert.Empty(t, f.lost)
				advance(30 * time.Minute)
				assert.Equal(t, tt.expectedLost, f.lost[observe.LossPermanent])
				assert.Equal(t, int64(100/tt.invalidEvery-tt.expectedLost), f.Records())
				assert.LessOrEqual(t, f.maxLagByName["other"], 15*time.Second)
			}, withTenantKeys("org"))
		})
	}
}

func TestPolicy_DisabledRetriesNeverResendARequest(t *testing.T) {
	runFixture(t, failIf(errInvalidArgument, containsInvalid), func(f *fixture) {
		f.addSpans(f.newTenant(), "span", 10, 0, markEveryNthInvalid(10))
		f.advanceTime(time.Minute)
		assert.Equal(t, 1, f.calls)
		assert.Equal(t, map[observe.Loss]int{observe.LossPermanent: 10}, f.lost)
	}, func(s *Settings) { s.Retry.Enabled = false })
}

func TestPolicy_RandomRejectionsDiscardNothing(t *testing.T) {
	var callCount atomic.Int64
	runFixture(t, failIf(errInvalidArgument, func(exportCall) bool { return callCount.Add(1)*7%10 > 1 }), func(f *fixture) {
		f.runEachTick(20*time.Second, func(int) { f.addSpans(f.newTenant(), "span", 10, 100) })
		f.setBackend(respondAfter(0, nil))
		f.advanceTime(2 * maxBackoff)
		assert.Equal(t, 2000, f.delivered)
	})
}

func TestPolicy_ExpiredTokensDoNotBlockAValidOne(t *testing.T) {
	runFixture(t, respondAfter(0, errUnavailable), func(f *fixture) {
		for token := range 30 {
			f.addSpans(f.newTenant("org", "a", "token", token), "expired", 10, 10)
		}
		f.addSpans(f.newTenant("org", "a", "token", "new"), "valid", 500, 10)
		f.advanceTime(30 * time.Second)
		f.setBackend(requireToken("new"))
		f.advanceTime(30 * time.Second)
		assert.Equal(t, 500, f.delivered)
	}, withTenantKeys("org"))
}

func TestPolicySimulation_AnyErrorForOneSpanDiscardsOnlyThatSpan(t *testing.T) {
	for _, code := range []codes.Code{codes.PermissionDenied, codes.ResourceExhausted, codes.Internal} {
		runFixture(t, failIf(newPermanentError(code, "no"), containsInvalid), func(f *fixture) {
			f.addSpans(f.newTenant(), "span", 100, 10, markEveryNthInvalid(100))
			for range 90 * time.Minute / (10 * time.Second) {
				f.addSpans(f.newTenant(), "other", 1, 10)
				f.advanceTime(10 * time.Second)
			}
			assert.Equal(t, map[observe.Loss]int{observe.LossPermanent: 1}, f.lost, code)
		})
	}
}

func TestPolicySimulation_FailingSpansInEveryRequestDoNotStallTheOthers(t *testing.T) {
	runFixture(t, failIf(newPermanentError(codes.Internal, "no"), containsInvalid), func(f *fixture) {
		for range 120 {
			f.addSpans(f.newTenant(), "span", 100, 1, markEveryNthInvalid(100))
			f.advanceTime(time.Second)
		}
		assert.Greater(t, f.delivered, 11_000, "of 11,880 valid spans")
	})
}

func TestPolicy_CallRateLimitKeepsRequestsLarge(t *testing.T) {
	runFixture(t, newRateLimitedBackend(0.5, func(exportCall) int { return 1 }), func(f *fixture) {
		f.runEachTick(2*time.Minute, func(int) { f.addSpans(f.newTenant(), "span", 10, 500) })
		assert.Greater(t, f.delivered, 11_000, "of 12,000")
	})
}

func TestBisection_DiscardsOnlyInvalidSpans(t *testing.T) {
	for name, tt := range map[string]struct{ batches, spans, every int }{
		"in one batch":        {1, 1530, 102},
		"in merged batches":   {200, 10, 10},
		"every third, merged": {20, 30, 3},
	} {
		t.Run(name, func(t *testing.T) {
			runFixture(t, failIf(errInvalidArgument, containsInvalid), func(f *fixture) {
				for range tt.batches {
					f.addSpans(f.newTenant(), "good", tt.spans, 100, markEveryNthInvalid(tt.every))
				}
				f.advanceTime(30 * time.Second)
				assert.Zero(t, f.Records())
				invalid := tt.batches * tt.spans / tt.every
				assert.Equal(t, map[observe.Loss]int{observe.LossPermanent: invalid}, f.lost)
				maxCalls := 2*invalid*bits.Len(uint(2*tt.every)) + rejectionsBeforeDiscard*invalid + 40
				assert.LessOrEqual(t, f.calls, maxCalls, "two calls for each bisection, and the retries")
			})
		})
	}
}

func TestBisection_IsolatesFailingSpansOfAnIdleTenant(t *testing.T) {
	runFixture(t, failIf(errUnavailable, containsInvalid), func(f *fixture) {
		f.addSpans(f.newTenant("org", "quiet"), "beside", 600, 0, markEveryNthInvalid(200))
		f.runEachTick(2*time.Minute, func(int) { f.addSpans(f.newTenant("org", "busy"), "other", 1, 0) })
		f.advanceTime(tick)
		assert.Equal(t, int64(3), f.Records(), "all but the invalid spans")
	})
}

// maxLag covers the backoffs before the quarantine, and 10 levels of bisection.
func TestBisection_IsolatesFailingSpansWhoseKeyDiffersFromLiveTraffic(t *testing.T) {
	const maxLag = 10 * time.Second
	errForbidden := newPermanentError(codes.PermissionDenied, "no")
	for name, tt := range map[string]struct {
		err                         error
		tenantKey, token, userAgent string
		isRecovered                 bool
	}{
		"503, recovered":                    {errUnavailable, "org", "new", "live", true},
		"503, another token":                {errUnavailable, "org", "old", "live", false},
		"403, recovered":                    {errForbidden, "org", "new", "live", true},
		"403, recovered with renewed token": {errForbidden, "auth.subject", "old", "live", true},
		"403, another user agent":           {errForbidden, "org", "new", "other", false},
	} {
		t.Run(name, func(t *testing.T) {
			tenantSettings := tenant.Settings{Storage: true, TenantKeys: []string{tt.tenantKey}}
			runFixture(t, failIf(tt.err, containsInvalid), func(f *fixture) {
				sender := f.newTenant("org", "a", "subject", "ann", "token", tt.token, "user-agent", tt.userAgent)
				if tt.isRecovered {
					sender = f.recoverTenant(tenant.NewPolicy(tenantSettings), sender)
				}
				liveSender := f.settings.Tenants.Seal(f.newTenant("org", "a", "subject", "ann", "token", "new", "user-agent", "live"))
				f.addSpans(sender, "valid", 600, 0, markEveryNthInvalid(200))
				f.runEachTick(maxLag, func(int) { f.addSpans(liveSender, "live", 1, 0) })
				f.advanceTime(time.Second)
				assert.Equal(t, int64(3), f.Records(), "only the invalid spans are undelivered")
				assert.Empty(t, f.lost)
			}, withTenantSettings(tenantSettings), withoutJitter)
		})
	}
}

func TestBisection_SkipsRequestsWithDeniedCredentials(t *testing.T) {
	runFixture(t, requireToken("new"), func(f *fixture) {
		f.addSpans(f.newTenant("org", "a", "token", "old"), "expired", 600, 0)
		f.runEachTick(30*time.Second, func(int) { f.addSpans(f.newTenant("org", "a", "token", "new"), "live", 1, 0) })
		f.advanceTime(time.Second)
		assert.Equal(t, int64(600), f.Records())
		assert.Len(t, f.stored, 1, "the batch is not split")
	}, withTenantKeys("org"), withoutJitter)
}

func TestPolicy_SiblingAcceptedBeforeTheFirstRejectionIsNoEvidence(t *testing.T) {
	runFixture(t, failIf(errUnavailable, func(c exportCall) bool { return c.containsSpan("delayed") }), func(f *fixture) {
		f.addSpans(f.newTenant(), "other", 1, 0)
		f.advanceTime(time.Second)
		f.addSpans(f.newTenant(), "sibling", 2, 0, func(i int, span ptrace.Span) {
			if i == 1 {
				span.SetName("delayed")
			}
		})
		f.runEachTick(3*time.Second, func(int) { f.addSpans(f.newTenant(), "other", 1, 0) })
		f.advanceTime(time.Minute)
		require.Equal(t, int64(1), f.Records(), "bisection has isolated the delayed span")

		f.setBackend(respondAfter(0, errInvalidArgument))
		f.advanceTime(rejectionsBeforeDiscard * maxBackoff)
		f.setBackend(respondAfter(0, nil))
		assert.Zero(t, f.Drain(f.t.Context()))
		assert.Empty(t, f.lost)
	}, withoutJitter)
}

func TestPolicy_SuccessBeforeTheFirstRejectionIsNoEvidence(t *testing.T) {
	runFixture(t, failIf(errUnavailable, func(c exportCall) bool { return c.containsSpan("delayed") }), func(f *fixture) {
		f.addSpans(f.newTenant(), "other", 1, 0)
		f.advanceTime(time.Second)
		f.addSpans(f.newTenant(), "delayed", 1, 0)
		f.advanceTime(400 * time.Millisecond)
		f.addSpans(f.newTenant(), "other", 1, 0)
		f.advanceTime(400 * time.Millisecond) // The first retry is not due yet.
		require.Equal(t, int64(1), f.Records(), "only the delayed span has failed")

		f.setBackend(respondAfter(0, errInvalidArgument))
		f.advanceTime(time.Minute)
		f.setBackend(respondAfter(0, nil))
		assert.Zero(t, f.Drain(f.t.Context()))
		assert.Empty(t, f.lost)
	}, withoutJitter)
}
