package integration

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/multierr"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

func TestDelivery_RetriesRejectedBatchUntilAccepted(t *testing.T) {
	fixtures.Run(t, "decision_delay: 0s\n"+fixture.KeepAll, func(t *testing.T, f *fixture.Fixture) {
		var attempts []time.Time
		f.SetBackend(func(_ context.Context, td ptrace.Traces) error {
			attempts = append(attempts, time.Now())
			fixture.ListSpans(td)[0].SetName("modified by the consumer")
			return fixture.ErrBackendDown
		})
		f.Send(fixture.Span{TraceID: fixture.HighID(1), Root: true, Name: "a"})
		fixture.AdvanceTime(10 * time.Minute)
		assert.InEpsilon(t, time.Second, attempts[1].Sub(attempts[0]), 0.201)
		assert.InEpsilon(t, 5*time.Second, attempts[90].Sub(attempts[89]), 0.201)
		assert.NotEqual(t, attempts[91].Sub(attempts[90]), attempts[90].Sub(attempts[89]), "jitter")
		assert.Equal(t, len(attempts), f.ReadCount("delivery_retries"))
		assert.LessOrEqual(t, f.Logs.Len(), 61)
		require.Error(t, f.Host.StatusError())

		f.SetBackend(nil)
		fixture.AdvanceTime(7 * time.Second)
		assert.Equal(t, []string{"a"}, f.ExportedNames())
		assert.Zero(t, f.ReadCount("spans_lost"))
		assert.NoError(t, f.Host.StatusError())
	})
}

func TestDelivery_RetriesOrLosesBatchByErrorType(t *testing.T) {
	permanent := consumererror.NewPermanent(fixture.ErrBackendDown)
	partial := consumererror.NewTraces(fixture.ErrBackendDown, fixture.NewTraces(fixture.Span{TraceID: fixture.HighID(1), Name: "b"}))
	tests := map[string]struct {
		retry        string
		err          error
		failureCount int32
		resent       []string
		lossReason   string
	}{
		"a partial failure resends the failed spans": {err: partial, failureCount: 1, resent: []string{"b"}},
		"a permanent error is retried":               {err: permanent, failureCount: 4, resent: []string{"a", "b"}},
		"two permanent branches of a fan-out":        {err: multierr.Append(permanent, permanent), failureCount: 1, resent: []string{"a", "b"}},
		"joined branches of a connector": {
			err: errors.Join(permanent, fixture.ErrBackendDown), failureCount: 1, resent: []string{"a", "b"},
		},
		"a permanent error with retries disabled": {retry: "enabled: false", err: permanent, failureCount: 1, lossReason: "permanent_error"},
		"retries disabled": {
			retry: "enabled: false", err: fixture.ErrBackendDown, failureCount: 1, lossReason: "retries_exhausted",
		},
		"max_elapsed_time expires": {
			retry: "max_elapsed_time: 10s", err: fixture.ErrBackendDown, failureCount: 1000, lossReason: "retries_exhausted",
		},
		"one permanent branch of a fan-out": {
			err: multierr.Append(permanent, fixture.ErrBackendDown), failureCount: 1, resent: []string{"a", "b"},
		},
		"one partial branch of a fan-out": {
			err: multierr.Append(partial, fixture.ErrBackendDown), failureCount: 1, resent: []string{"a", "b"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			fixtures.Run(t, "retry_on_failure: {"+test.retry+"}\n"+fixture.KeepAll, func(t *testing.T, f *fixture.Fixture) {
				var calls atomic.Int32
				f.SetBackend(func(context.Context, ptrace.Traces) error {
					if calls.Add(1) <= test.failureCount {
						return test.err
					}
					return nil
				})
				f.Send(fixture.Span{TraceID: fixture.HighID(1), Root: true, Name: "a"}, fixture.Span{TraceID: fixture.HighID(1), Name: "b"})
				fixture.AdvanceTime(time.Minute)
				assert.ElementsMatch(t, test.resent, f.ExportedNames())
				assert.Zero(t, f.ReadCount("buffer_bytes"))
				if test.lossReason == "" {
					assert.Equal(t, 2, f.ReadCount("spans_delivered"))
					return
				}
				assert.Equal(t, 2, f.ReadCount("spans_lost", "reason="+test.lossReason))
				assert.Equal(t, 1, f.Logs.FilterMessageSnippet("were lost").Len())
			})
		})
	}
}

func TestDelivery_DeniedSpanDoesNotDelayItsRequestAmongSeveralCredentials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const config = "tenant_keys: [tenant]\ndecision_delay: 0s\n" + fixture.KeepAll
		f, store := fixtures.NewWithStorage(t, config, nil)
		f.Start().SetBackend(func(_ context.Context, td ptrace.Traces) error {
			if slices.ContainsFunc(fixture.ListSpans(td), func(s ptrace.Span) bool { return s.Name() == "denied" }) {
				return consumererror.NewPermanent(status.Error(codes.PermissionDenied, "blocked by the firewall"))
			}
			return nil
		})
		const tokenCount = 4
		spans := slices.Repeat([]fixture.Span{{TraceID: fixture.HighID(1), Root: true, Name: "valid"}}, 20)
		spans[7].Name = "denied"
		for token := range tokenCount {
			f.SendWithContext(fixture.NewClientContext("tenant", "a", "authorization", fmt.Sprint(token)), spans...)
		}
		fixture.AdvanceTime(5 * time.Second)
		assert.Len(t, f.ExportedSpans(), tokenCount*(len(spans)-1))
		assert.Equal(t, tokenCount, f.ReadCount("spans_undelivered"))
		f.Shutdown()

		f, _ = fixtures.NewWithStorage(t, config, store.Snapshot())
		f.Start()
		fixture.AdvanceTime(delivery.CredentialTimeout + time.Second)
		assert.Equal(t, slices.Repeat([]string{"denied"}, tokenCount), f.ExportedNames(), "storage has only the undelivered spans")
		f.Shutdown()
	})
}

func TestDelivery_BlockedConsumerAppliesBackpressureWithoutBlockingDecisions(t *testing.T) {
	fixtures.Run(t, "max_buffer_mib: 1\ndecision_delay: 0s\n"+fixture.KeepAll, func(t *testing.T, f *fixture.Fixture) {
		resume := make(chan struct{})
		f.SetBackend(func(context.Context, ptrace.Traces) error {
			<-resume
			return nil
		})
		accepted := 0
		for n := range 100 {
			td := fixture.NewTraces(fixture.Span{TraceID: fixture.RandomID(n), Root: true, Modify: fixture.WithPayload(20_000)})
			td.MarkReadOnly()
			if err := f.Processor.ConsumeTraces(t.Context(), td); err == nil {
				accepted++
			} else {
				require.False(t, consumererror.IsPermanent(err))
			}
			fixture.AdvanceTime(100 * time.Millisecond)
		}
		assert.InDelta(t, 25, accepted, 2, "half of max_buffer_mib")
		assert.Equal(t, accepted, f.ReadCount("traces_sampled"))
		assert.Equal(t, accepted, f.ReadCount("spans_undelivered"))
		assert.Equal(t, 100-accepted, f.ReadCount("spans_refused", "reason=backlog"))
		close(resume)
		fixture.AdvanceTime(3 * time.Second)
		assert.Len(t, f.ExportedSpans(), accepted)
		assert.NoError(t, f.Host.StatusError())
	})
}

func TestDelivery_ExportsEachSpanWithItsClientMetadata(t *testing.T) {
	for keys, expected := range map[string][]string{
		"":                          {"[a] [eu] [] <nil>: a1 a2", "[a] [us] [] <nil>: a3", "[b] [eu] [] <nil>: b1", "[b] [eu] [] ann: b2"},
		"metadata_keys: [Tenant]\n": {"[a] [] [] <nil>: a1 a2 a3", "[b] [] [] <nil>: b1", "[b] [] [] ann: b2"},
		"metadata_keys: []\n":       {"[] [] [] <nil>: a1 a2 a3 b1", "[] [] [] ann: b2"},
	} {
		fixtures.Run(t, keys+fixture.KeepAll, func(t *testing.T, f *fixture.Fixture) {
			for _, sent := range []struct{ name, tenant, region string }{
				{"a1", "a", "eu"}, {"b1", "b", "eu"}, {"a2", "a", "eu"}, {"b2", "b", "eu"}, {"a3", "a", "us"},
			} {
				ctx := fixture.NewClientContext("tenant", sent.tenant, "region", sent.region, "content-length", sent.name, "x-request-id", sent.name)
				info := client.FromContext(ctx)
				if sent.name == "b2" {
					info.Auth = fixture.AuthSubject("ann")
				}
				request := fixture.NewTraces(fixture.Span{TraceID: fixture.HighID(1), Name: sent.name})
				require.NoError(t, f.Processor.ConsumeTraces(client.NewContext(t.Context(), info), request))
			}
			f.Shutdown()
			var actual []string
			for i, ctx := range f.Sink.Contexts() {
				var names []string
				for _, span := range fixture.ListSpans(f.Sink.AllTraces()[i]) {
					names = append(names, span.Name())
				}
				slices.Sort(names)
				line := fmt.Sprintf("%s %s %s %v:", fixture.FormatHeader(ctx, "tenant"), fixture.FormatHeader(ctx, "region"),
					fixture.FormatHeader(ctx, "content-length"), client.FromContext(ctx).Auth)
				for _, name := range names {
					line += " " + name
				}
				actual = append(actual, line)
			}
			assert.ElementsMatch(t, expected, actual, keys)
		})
	}
}

func TestDelivery_LogsOutageDoesNotRefuseSpans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := fixtures.New(t, "max_buffer_mib: 1\ndecision_delay: 0s\n"+fixture.KeepAll)
		logs := fixture.Must(f.Factory.CreateLogs(t.Context(), f.Settings, f.Config, consumertest.NewErr(fixture.ErrBackendDown)))
		require.NoError(t, logs.Start(t.Context(), f.Start().Host))
		for n := range 100 {
			_ = logs.ConsumeLogs(t.Context(), fixture.NewLogsWithPayload(pcommon.TraceID{}, 20_000))
			f.Send(fixture.Span{TraceID: fixture.RandomID(n), Root: true})
			fixture.AdvanceTime(100 * time.Millisecond)
		}
		assert.Positive(t, f.ReadCount("log_records_refused"))
		require.NoError(t, logs.Shutdown(t.Context()))
		assert.Len(t, f.ExportedSpans(), 100)
	})
}

func TestDelivery_BoundsGoroutinesWithUniqueHeaders(t *testing.T) {
	fixtures.Run(t, fixture.KeepAll, func(t *testing.T, f *fixture.Fixture) {
		resume := make(chan struct{})
		f.SetBackend(func(context.Context, ptrace.Traces) error {
			<-resume
			return nil
		})
		before := runtime.NumGoroutine()
		for n := range 1000 {
			request := fixture.NewTraces(fixture.Span{TraceID: fixture.RandomID(n), Root: true})
			require.NoError(t, f.Processor.ConsumeTraces(fixture.NewClientContext("nonce", fmt.Sprint(n)), request))
		}
		fixture.AdvanceTime(fixture.AfterDelay)
		assert.Less(t, runtime.NumGoroutine(), before+100)
		close(resume)
		fixture.AdvanceTime(0)
		assert.Len(t, f.Sink.AllTraces(), 1000)
		assert.Zero(t, f.ReadCount("buffer_bytes"))
	})
}
