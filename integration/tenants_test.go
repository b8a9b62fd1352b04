package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

// keepHalf keeps a trace with high randomness, but only after the full default decision_delay.
const keepHalf = "randomness: trace_id\nrules: [{name: half, sampler: {type: probabilistic, sampling_percentage: 50}}]\n"

// newSenderTraceID returns a trace ID with high randomness that is unique to sender and n.
func newSenderTraceID(sender byte, n int) (id [16]byte) {
	id = fixture.HighID(sender)
	id[1] = byte(n >> 8)
	id[2] = byte(n)
	return id
}

func TestTenantsSimulation_HealthyTenantIsIsolatedFromFaultyTenant(t *testing.T) {
	reject := func(ctx context.Context) error {
		return fixture.RespondAfter(ctx, 200*time.Millisecond, errors.New("over-quota-inc is over its quota"))
	}
	respondSlowly := func(ctx context.Context) error { return fixture.RespondAfter(ctx, time.Minute, nil) }
	for name, test := range map[string]struct {
		keys    string
		backend func(context.Context) error
		tokens  int
		// The faulty tenant sends size bytes per tick. Its backend fails from faultStartTick, and the healthy tenant sends from
		// healthyStartTick.
		size, faultStartTick, healthyStartTick int
	}{
		"rejected":                                  {"[]", reject, 1, 10_000, 0, 0},
		"rejected, and fills the buffer":            {"[]", reject, 1, 100_000, 0, 0},
		"rejected before the healthy tenant starts": {"[]", reject, 1, 100_000, 0, 300},
		"rejected after initial success":            {"[]", reject, 1, 10_000, 300, 0},
		"slow":                                      {"[]", respondSlowly, 1, 50_000, 0, 0},
		"100 tokens":                                {"[tenant]", reject, 100, 50_000, 0, 0},
		"a new token each time":                     {"[tenant]", respondSlowly, 1000, 50_000, 0, 0},
		"100 tokens, no tenant_keys":                {"[]", respondSlowly, 100, 10_000, 0, 0},
		"a new token each time, and no key":         {"[]", reject, 1000, 10_000, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fixtures.Run(t, "max_buffer_mib: 4\ntenant_keys: "+test.keys+"\n"+keepHalf, func(t *testing.T, f *fixture.Fixture) {
				startTime := time.Now()
				tick := 100 * time.Millisecond
				sentAt := func(td ptrace.Traces) time.Time { return fixture.ListSpans(td)[0].StartTimestamp().AsTime() }
				f.SetBackend(func(ctx context.Context, td ptrace.Traces) error {
					if fixture.FormatHeader(ctx, "tenant") == "[healthy]" {
						assert.InDelta(t, 20.1, time.Since(sentAt(td)).Seconds(), 0.11, "the trace is decided after exactly decision_delay")
					} else if time.Since(startTime) >= time.Duration(test.faultStartTick)*tick {
						return test.backend(ctx)
					}
					return fixture.RespondAfter(ctx, 200*time.Millisecond, nil)
				})
				const ticks = 900
				for n := range ticks {
					clientContext := fixture.NewClientContext("tenant", "over-quota-inc", "authorization", fmt.Sprint(n%test.tokens))
					faultyContext, cancel := context.WithTimeout(clientContext, tick/2)
					_ = f.Processor.ConsumeTraces(faultyContext,
						fixture.NewTraces(fixture.Span{TraceID: newSenderTraceID(1, n), Root: true, Modify: fixture.WithPayload(test.size)}))
					cancel()
					if n >= test.healthyStartTick {
						td := fixture.NewTraces(fixture.Span{TraceID: newSenderTraceID(2, n), Name: "healthy", Root: true})
						now := time.Now()
						fixture.ListSpans(td)[0].SetStartTimestamp(pcommon.NewTimestampFromTime(now))
						require.NoError(t, f.Processor.ConsumeTraces(fixture.NewClientContext("tenant", "healthy"), td))
						require.Equal(t, now, time.Now())
					}
					fixture.AdvanceTime(tick)
					require.LessOrEqual(t, f.ReadCount("buffer_bytes"), 4<<20)
				}
				fixture.AdvanceTime(fixture.AfterDelay + time.Second)
				assert.Equal(t, ticks-test.healthyStartTick, strings.Count(fmt.Sprint(f.ExportedNames()), "healthy"))
				assert.Positive(t, f.ReadCount("spans_refused", "reason=backlog"))
				assert.NotContains(t, fmt.Sprint(f.Logs.All()), "over-quota-inc")
			})
		})
	}
}

// A span that the backend always rejects stays undelivered, but must not mark its tenant as backlogged.
func TestQuota_OneRejectedSpanDoesNotReduceTenantQuota(t *testing.T) {
	fixtures.Run(t, "max_buffer_mib: 4\n"+keepHalf, func(t *testing.T, f *fixture.Fixture) {
		f.SetBackend(func(ctx context.Context, td ptrace.Traces) error {
			if slices.ContainsFunc(fixture.ListSpans(td), func(s ptrace.Span) bool { return s.Name() != "healthy" }) {
				return fixture.RespondAfter(ctx, 200*time.Millisecond, fixture.ErrBackendDown)
			}
			return fixture.RespondAfter(ctx, 200*time.Millisecond, nil)
		})
		f.SendWithContext(fixture.NewClientContext("tenant", "healthy"), fixture.Span{Name: "stuck"})
		for n := range 30 {
			request := fixture.NewTraces(fixture.Span{
				TraceID: newSenderTraceID(2, n), Name: "healthy", Root: true, Modify: fixture.WithPayload(100_000),
			})
			require.NoError(t, f.Processor.ConsumeTraces(fixture.NewClientContext("tenant", "healthy"), request))
			for i := range 10 {
				faultyContext, cancel := context.WithTimeout(fixture.NewClientContext("tenant", "rejected"), 50*time.Millisecond)
				_ = f.Processor.ConsumeTraces(faultyContext,
					fixture.NewTraces(fixture.Span{TraceID: newSenderTraceID(1, 10*n+i), Root: true, Modify: fixture.WithPayload(40_000)}))
				cancel()
				fixture.AdvanceTime(500 * time.Millisecond)
			}
		}
		fixture.AdvanceTime(fixture.AfterDelay)
		assert.Len(t, f.ExportedSpans(), 30)
	})
}

func TestQuota_OnlyTenantUsesTheWholeBufferWhileHealthy(t *testing.T) {
	for hasOutage, expectedFraction := range map[bool]float64{false: 0.93, true: 0.83} {
		fixtures.Run(t, "max_buffer_mib: 4\ndecision_delay: 1h\ntrace_timeout: 1h\n"+keepHalf, func(t *testing.T, f *fixture.Fixture) {
			send := func(s fixture.Span) {
				f.SendWithContext(fixture.NewClientContext("tenant", "only"), s)
				fixture.AdvanceTime(100 * time.Millisecond)
			}
			send(fixture.Span{}) // It has no trace ID, so it is delivered at once.
			for n := 0; f.ReadCount("traces_evicted") == 0; n++ {
				send(fixture.Span{TraceID: fixture.LowID(byte(n)), Modify: fixture.WithPayload(20_000)})
				if hasOutage && n == 120 {
					f.SetBackend(fixture.RejectAll(fixture.ErrBackendDown))
					send(fixture.Span{})
				}
			}
			assert.InDelta(t, expectedFraction, f.ReadMetric("buffer_bytes")/(4<<20), 0.03)
		})
	}
}

func TestQuotaSimulation_LogsDoNotEvictSpans(t *testing.T) {
	for name, withSpans := range map[string]bool{"on a trace with no spans": false, "on a pending trace": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := fixtures.New(t, "max_buffer_mib: 4\n"+keepHalf)
				var exportedCount atomic.Int64
				logs := fixture.Must(
					f.Factory.CreateLogs(t.Context(), f.Settings, f.Config, fixture.Must(consumer.NewLogs(func(ctx context.Context, ld plog.Logs) error {
						exportedCount.Add(int64(ld.LogRecordCount()))
						return fixture.RespondAfter(ctx, 200*time.Millisecond, nil)
					}))),
				)
				require.NoError(t, logs.Start(t.Context(), f.Start().Host))
				if withSpans {
					f.Send(fixture.Span{TraceID: fixture.LowID(1)})
				}
				for n := range 300 {
					require.NoError(t, logs.ConsumeLogs(t.Context(), fixture.NewLogsWithPayload(fixture.LowID(1), 100_000)))
					f.Send(fixture.Span{TraceID: newSenderTraceID(2, n), Root: true, Modify: fixture.WithPayload(10_000)})
					fixture.AdvanceTime(100 * time.Millisecond)
					require.InDelta(t, 20, f.ReadMetric("wait", "setting=decision_delay"), 0, "the default must not be shortened")
				}
				assert.Zero(t, f.ReadCount("traces_evicted"))
				assert.Greater(t, exportedCount.Load(), int64(280))
				require.NoError(t, logs.Shutdown(t.Context()))
				assert.Equal(t, 300, int(exportedCount.Load())+f.ReadCount("log_records_dropped"))
				f.Shutdown()
				assert.Len(t, f.ExportedSpans(), 300)
			})
		})
	}
}

// requireToken returns a backend that accepts only requests with token.
func requireToken(token string) func(context.Context, ptrace.Traces) error {
	return func(ctx context.Context, _ ptrace.Traces) error {
		if fixture.FormatHeader(ctx, "authorization") != "["+token+"]" {
			return consumererror.NewPermanent(status.Error(codes.Unauthenticated, "invalid token"))
		}
		return nil
	}
}

func newAuthenticatedContext(name, token string) context.Context {
	info := client.FromContext(fixture.NewClientContext("tenant", "acme", "authorization", token))
	info.Auth = fixture.AuthSubject(name)
	return client.NewContext(context.Background(), info)
}

func TestTenants_RecoveredSpansWaitForCredential(t *testing.T) {
	for keys, accepted := range map[string]string{"[]": "secret", "[tenant]": "secret", "[auth.subject]": "renewed"} {
		synctest.Test(t, func(t *testing.T) {
			config := "tenant_keys: " + keys + "\n" + keepHalf
			f, store := fixtures.NewWithStorage(t, config, nil)
			f.Start().SetBackend(fixture.RejectAll(fixture.ErrBackendDown))
			for n, name := range []string{"undelivered", "pending"} {
				request := fixture.NewTraces(fixture.Span{TraceID: newSenderTraceID(1, n), Name: name, Root: true})
				require.NoError(t, f.Processor.ConsumeTraces(newAuthenticatedContext("ann", "secret"), request))
				fixture.AdvanceTime(15 * time.Second)
			}
			for range 2 {
				f.Shutdown()
				require.NotContains(t, store.JoinValues(), "secret")
				f, store = fixtures.NewWithStorage(t, config, store.Snapshot())
				f.SetBackend(requireToken(accepted))
				f.Start()
			}
			sendAs := func(ctx context.Context) {
				f.SendWithContext(ctx, fixture.Span{TraceID: fixture.LowID(1)})
				fixture.AdvanceTime(time.Minute)
			}
			sendAs(newAuthenticatedContext("eve", "renewed"))
			sendAs(fixture.NewClientContext("tenant", "acme", "auth.subject", "ann", "authorization", "renewed"))
			assert.Empty(t, f.ExportedSpans())
			sendAs(newAuthenticatedContext("ann", accepted))
			assert.Equal(t, []string{"pending", "undelivered"}, f.ExportedNames(), keys)
			assert.Zero(t, f.ReadCount("spans_lost"))
			assert.NotContains(t, store.JoinValues(), accepted)
		})
	}
}

func TestTenants_RenewedTokenRequiresAuthSubject(t *testing.T) {
	for keys, delivered := range map[string]int{"[auth.subject]": 30, "[tenant]": 10} {
		fixtures.Run(t, "tenant_keys: "+keys+"\n"+keepHalf, func(t *testing.T, f *fixture.Fixture) {
			for n := range 30 {
				token := fmt.Sprint("token-", n/10)
				f.SetBackend(requireToken(token))
				request := fixture.NewTraces(fixture.Span{TraceID: newSenderTraceID(1, n), Root: true})
				require.NoError(t, f.Processor.ConsumeTraces(newAuthenticatedContext("ann", token), request))
				fixture.AdvanceTime(time.Second)
			}
			fixture.AdvanceTime(time.Minute)
			assert.Len(t, f.ExportedSpans(), delivered, keys)
		})
	}
}

func TestStorage_CrashDuringBisectionDeliversExactlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rejectSpan5 := func(ctx context.Context, td ptrace.Traces) error {
			if slices.ContainsFunc(fixture.ListSpans(td), func(s ptrace.Span) bool { return s.Name() == "5" }) {
				return fixture.RespondAfter(ctx, time.Second, errInvalidSpan)
			}
			return fixture.RespondAfter(ctx, time.Second, nil)
		}
		f, store := fixtures.NewWithStorage(t, "decision_delay: 0s\n"+fixture.KeepAll, nil)
		f.Start().SetBackend(rejectSpan5)
		var spans []fixture.Span
		for n := range 8 {
			spans = append(spans, fixture.Span{TraceID: fixture.HighID(1), Name: fmt.Sprint(n), Root: true})
		}
		f.Send(spans...)
		fixture.AdvanceTime(500 * time.Millisecond)
		var delivered [][]string
		var crashes []map[string][]byte
		for range 5 {
			delivered = append(delivered, f.ExportedNames())
			crashes = append(crashes, store.Snapshot())
			fixture.AdvanceTime(time.Second)
		}
		for i, before := range delivered {
			restarted, _ := fixtures.NewWithStorage(t, fixture.KeepAll, crashes[i])
			restarted.SetBackend(rejectSpan5)
			restarted.Start()
			fixture.AdvanceTime(time.Minute) // A shutdown would leave the spans in storage if a random backoff is long.
			restarted.Shutdown()
			assert.ElementsMatch(t, strings.Fields("0 1 2 3 4 6 7"), append(before, restarted.ExportedNames()...))
		}
	})
}
