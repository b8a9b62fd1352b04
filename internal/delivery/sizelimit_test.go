package delivery

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc/codes"
)

func TestSizeLimitSimulation_IsLearnedAndExpires(t *testing.T) {
	const limit = 100 << 10
	for name, err := range map[string]error{
		"gRPC":      newPermanentError(codes.ResourceExhausted, "grpc: received message larger than max (524288 vs. 102400)"),
		"HTTP 413":  newPermanentError(codes.Unknown, "responded with HTTP Status Code 413"),
		"plain 400": errInvalidArgument,
		"retryable": errUnavailable,
	} {
		t.Run(name, func(t *testing.T) {
			var rejectedCount atomic.Int64
			runFixture(t, failIf(err, func(c exportCall) bool { return c.size > limit && rejectedCount.Add(1) > 0 }), func(f *fixture) {
				addTraffic := func(i int) { f.addSpans(f.newTenant(), "span", 1+i%10/9*60, 10_000) }
				f.runEachTick(5*time.Second, addTraffic)
				f.runEachTick(time.Minute, func(int) { f.addSpans(f.newTenant(), "span", 1, 0) })
				rejectedCount.Store(0)
				f.runEachTick(3*time.Second, addTraffic)
				assert.Zero(t, f.Drain(f.t.Context()))
				assert.Empty(t, f.lost)
				assert.Zero(t, rejectedCount.Load())

				f.setBackend(respondAfter(0, nil))
				f.advanceTime(sizeLimitTTL)
				before := f.calls
				f.addSpans(f.newTenant(), "span", 50, 10_000)
				f.advanceTime(tick)
				assert.Equal(t, before+1, f.calls, "the limit has expired")
			})
		})
	}
}

func TestSizeLimitSimulation_IsLearnedByManyTenantsAtOnce(t *testing.T) {
	runFixture(t, failIf(errInvalidArgument, func(c exportCall) bool { return c.size > 20_000 }), func(f *fixture) {
		for n := range 500 {
			f.addSpans(f.newTenant("org", n), "span", 8, 8000)
		}
		f.advanceTime(2 * time.Minute)
		assert.Zero(t, f.Records())
		assert.Empty(t, f.lost)
	})
}

func TestSizeLimitSimulation_IgnoresIntermittentRejections(t *testing.T) {
	var calls atomic.Int64
	runFixture(t, failIf(errInvalidArgument, func(exportCall) bool { return calls.Add(1)%10 == 0 }), func(f *fixture) {
		f.runEachTick(10*time.Second, func(int) { f.addSpans(f.newTenant(), "span", 40, 10_000) })
		assert.Zero(t, f.Drain(f.t.Context()))
		assert.Less(t, f.calls, 130)
	})
}
