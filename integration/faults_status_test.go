package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/exporttest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

const (
	invalidSpanName = "invalid"
	// earlyDecisionTime is the delay before the processor decides a trace that is certain to be kept.
	earlyDecisionTime = 1800 * time.Millisecond
)

var errInvalidSpan = consumererror.NewPermanent(status.Error(codes.InvalidArgument, "invalid span"))

func rejectInvalidSpans(ctx context.Context, td ptrace.Traces) error {
	if slices.ContainsFunc(fixture.ListSpans(td), func(s ptrace.Span) bool { return s.Name() == invalidSpanName }) {
		return fixture.RespondAfter(ctx, 10*time.Millisecond, errInvalidSpan)
	}
	return fixture.RespondAfter(ctx, 10*time.Millisecond, nil)
}

// Each seed runs half of all status codes as consecutive outages, so every eight seeds cover each status with and without
// a backlog and new traffic.
func TestDeliverySimulation_NoBackendStatusLosesValidSpans(t *testing.T) {
	for seed := range *faultSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { runOutages(t, seed) })
		})
	}
}

func runOutages(t *testing.T, seed int) {
	random := rand.New(rand.NewPCG(uint64(seed), 2))
	hasBacklog := seed&2 == 0
	hasTraffic := seed&4 == 0
	var f *fixture.Fixture
	if random.IntN(2) == 0 {
		f, _ = fixtures.NewWithStorage(t, fixture.KeepAll, nil)
	} else {
		f = fixtures.New(t, fixture.KeepAll)
	}
	f.Start().SetBackend(rejectInvalidSpans)

	expectedNames := []string{}
	sentCount := 0
	send := func(spanCount int) {
		spans := make([]fixture.Span, spanCount)
		for i := range spans {
			sentCount++
			spans[i] = fixture.Span{TraceID: fixture.RandomID(sentCount), Name: invalidSpanName, Root: true}
			if random.IntN(50) > 0 {
				spans[i].Name = fmt.Sprint(sentCount)
				expectedNames = append(expectedNames, spans[i].Name)
			}
		}
		f.SendWithContext(fixture.NewClientContext("tenant", fmt.Sprint(random.IntN(2))), spans...)
	}
	for i, err := range exporttest.ListErrors() {
		if i%2 != seed%2 {
			continue
		}
		// Some outages begin in the middle of a bisection.
		send(20)
		fixture.AdvanceTime(earlyDecisionTime + time.Duration(random.IntN(300))*time.Millisecond)
		if hasBacklog {
			f.SetBackend(fixture.RejectAll(fixture.ErrBackendDown))
			send(20)
			fixture.AdvanceTime(3 * time.Second)
		}
		f.SetBackend(func(ctx context.Context, _ ptrace.Traces) error {
			return fixture.RespondAfter(ctx, 10*time.Millisecond, err)
		})
		duration := exporttest.DrawOutageDuration(random)
		for range 5 {
			if hasTraffic {
				send(1 + random.IntN(5))
			}
			fixture.AdvanceTime(duration / 5)
		}
		f.SetBackend(rejectInvalidSpans)
	}
	fixture.AdvanceTime(7 * time.Minute) // The longest backoff is 5 minutes, plus jitter.
	slices.Sort(expectedNames)
	assert.Equal(t, expectedNames, f.ExportedNames())
	assert.Equal(t, sentCount-len(expectedNames), f.ReadCount("spans_lost")+f.ReadCount("spans_undelivered"))
}
