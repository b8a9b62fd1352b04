package delivery

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc/codes"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

var errPermissionDenied = newPermanentError(codes.PermissionDenied, "denied")

// sender is the metadata of a client. Its org is the tenant key.
type sender struct{ org, token string }

// runTraffic adds one valid span for each of the senders, in order, every 10 s for the duration d.
func (f *fixture) runTraffic(d time.Duration, senders ...sender) {
	const interval = 10 * time.Second
	for range d / interval {
		for _, s := range senders {
			f.addSpans(f.newTenant("org", s.org, "token", s.token), "live", 1, 0)
			f.advanceTime(interval / time.Duration(len(senders)))
		}
	}
}

func TestDenialSimulation_DiscardsOnlyInvalidSpans(t *testing.T) {
	const spanCount = 100
	isOneInvalid := func(index int) bool { return index == 40 }
	for name, tt := range map[string]struct {
		// Tenant "a" sends one request of spanCount spans with each of the deniedTokens.
		deniedTokens []string
		isInvalid    func(index int) bool
		liveSenders  []sender
		expectedLost int
		maxLag       time.Duration
	}{
		"token without other requests": {
			[]string{"x"}, isOneInvalid, []sender{{"a", "y"}}, 1, 10 * time.Second,
		},
		"two tokens with other requests": {
			[]string{"x"}, isOneInvalid, []sender{{"a", "x"}, {"a", "y"}}, 1, 10 * time.Second,
		},
		"tenant without other requests": {
			[]string{"x", "y", "z"}, isOneInvalid, []sender{{"b", "y"}}, 3, 10 * time.Second,
		},
		"every second span is invalid": {
			[]string{"x"}, func(index int) bool { return index%2 == 1 }, []sender{{"a", "y"}}, 50, time.Minute,
		},
		"the first 90 spans are invalid": {
			[]string{"x"}, func(index int) bool { return index < 90 }, []sender{{"a", "y"}}, 90, 2 * time.Minute,
		},
		"one valid span, and a token with other requests": {
			[]string{"x"}, func(index int) bool { return index != 40 }, []sender{{"a", "x"}, {"a", "y"}}, 99, 2 * time.Minute,
		},
	} {
		t.Run(name, func(t *testing.T) {
			runFixture(t, failIf(errPermissionDenied, containsInvalid), func(f *fixture) {
				for _, token := range tt.deniedTokens {
					f.addSpans(f.newTenant("org", "a", "token", token), "valid", spanCount, 0, func(index int, span ptrace.Span) {
						if tt.isInvalid(index) {
							span.SetName("invalid")
						}
					})
				}
				f.runTraffic(90*time.Minute, tt.liveSenders...)
				assert.Equal(t, map[observe.Loss]int{observe.LossPermanent: tt.expectedLost}, f.lost)
				assert.Zero(t, f.Records())
				assert.LessOrEqual(t, f.maxLagByName["valid"], tt.maxLag)
			}, withTenantKeys("org"), withoutJitter)
		})
	}
}

func TestDenialSimulation_InvalidSpansInEveryRequestDoNotStallTheOthers(t *testing.T) {
	runFixture(t, failIf(errPermissionDenied, containsInvalid), func(f *fixture) {
		const requestCount = 120
		for i := range requestCount {
			f.addSpans(f.newTenant("org", "a", "token", i%10), "valid", 100, 0, markEveryNthInvalid(62))
			f.advanceTime(time.Second)
		}
		f.advanceTime(time.Minute)
		assert.Equal(t, int64(requestCount), f.Records(), "only the invalid spans are undelivered")
	}, withTenantKeys("org"), withoutJitter)
}

func TestDenialSimulation_ExpiredTokenCausesOneCallPerBackoff(t *testing.T) {
	for name, tt := range map[string]struct {
		liveSender     sender
		maxDeniedCalls int
	}{
		"closed breaker": {sender{"a", "new"}, 30},
		"open breaker":   {sender{"b", "new"}, 720},
	} {
		t.Run(name, func(t *testing.T) {
			runFixture(t, respondAfter(0, nil), func(f *fixture) {
				f.runTraffic(time.Minute, sender{"a", "old"})
				f.setBackend(requireToken("new"))
				f.addSpans(f.newTenant("org", "a", "token", "old"), "expired", 600, 0)
				f.runTraffic(permanentErrorTimeout-time.Minute, tt.liveSender)
				assert.Empty(t, f.lost)
				assert.Len(t, f.stored, 1, "the batch is not split")
				f.runTraffic(time.Minute+maxBackoff, tt.liveSender)
				assert.Equal(t, map[observe.Loss]int{observe.LossPermanent: 600}, f.lost)
				assert.LessOrEqual(t, f.calls-f.delivered, tt.maxDeniedCalls)
			}, withTenantKeys("org"), withoutJitter)
		})
	}
}

func TestDenial_TokenThatExpiresDuringBisectionEndsIt(t *testing.T) {
	runFixture(t, nil, func(f *fixture) {
		f.setBackend(func(c exportCall) error {
			if len(c.spans) > 1 {
				return c.respondAfter(tick, errPermissionDenied)
			}
			f.setBackend(requireToken("new"))
			return nil
		})
		f.addSpans(f.newTenant("org", "a", "token", "old"), "expired", 600, 0)
		f.advanceTime(2 * time.Second)
		f.runTraffic(2*time.Minute, sender{"a", "new"})
		assert.Equal(t, int64(599), f.Records())
		assert.Len(t, f.stored, maxBisectionsPerSuccess+1)
	}, withTenantKeys("org"), withoutJitter)
}

func TestDenialSimulation_TokenAcceptedAtTheLastRetryLosesNoValidSpan(t *testing.T) {
	runFixture(t, requireToken("y"), func(f *fixture) {
		f.addSpans(f.newTenant("org", "a", "token", "x"), "valid", 100, 0, markEveryNthInvalid(100))
		f.runTraffic(permanentErrorTimeout-10*time.Second, sender{"a", "y"})
		f.setBackend(failIf(errPermissionDenied, containsInvalid))
		f.runTraffic(2*maxBackoff, sender{"a", "y"})
		assert.Empty(t, f.lost)
		assert.Equal(t, int64(1), f.Records())
	}, withTenantKeys("org"), withoutJitter)
}

func TestDenial_RecoveryDeliversEachSpanOfMergedBatchesOnce(t *testing.T) {
	runFixture(t, respondAfter(tick, errPermissionDenied), func(f *fixture) {
		for batchIndex := range 100 {
			f.addSpans(f.newTenant(), "span", 1+batchIndex%3, 0)
		}
		f.advanceTime(time.Minute)
		f.setBackend(respondAfter(tick, nil))
		f.advanceTime(10 * time.Second)
		assert.Equal(t, len(f.sendTimes), f.delivered)
		assert.Len(t, f.acceptedCounts, len(f.sendTimes))
	})
}

func TestDenialSimulation_TokenAcceptedForAnotherRequestPreventsTheDiscard(t *testing.T) {
	runFixture(t, requireToken("y"), func(f *fixture) {
		f.addSpans(f.newTenant("org", "a", "token", "x"), "invalid", 100, 0, func(index int, span ptrace.Span) {
			if index == 40 {
				span.SetName("valid")
			}
		})
		f.runTraffic(permanentErrorTimeout-10*time.Second, sender{"a", "y"})
		f.setBackend(failIf(errPermissionDenied, containsInvalid))
		f.runTraffic(2*maxBackoff, sender{"a", "x"})
		assert.Contains(t, f.maxLagByName, "valid")
		assert.Empty(t, f.lost)
	}, withTenantKeys("org"), withoutJitter)
}
