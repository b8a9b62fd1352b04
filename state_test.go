package adaptivetailsamplingprocessor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pipeline"
	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition/selector"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/periodic"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/servertest"
)

const (
	errorsAndRoutesConfig = `
rules:
  - {name: errors, conditions: ['span.status.code == STATUS_CODE_ERROR'], sampler: {type: always_sample, max_throughput: 1000000}}
  - name: routes
    conditions: ['span.name == "request"']
    sampler: {type: adaptive_percentage, goal_percentage: 20, adjustment_interval: 5s, fingerprint_attributes: ['span.attributes["route"]']}
`
)

// runWithStatus is fixtures.Run with the source of the status page. It starts no server, whose socket would stop virtual time.
func runWithStatus(t *testing.T, config string, test func(*testing.T, *fixture.Fixture, statuspage.Source)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		counter := statuspage.NewCounter(time.Now())
		defer periodic.Every(statuspage.SampleInterval, func() { counter.Sample(time.Now()) })()
		f := newObservedFixture(t, config, counter).Start()
		test(t, f, getEngine(f).newStatusSource(counter))
	})
}

func TestStatus_ShowsVolumeAndGoalOfEachRule(t *testing.T) {
	runWithStatus(t, errorsAndRoutesConfig, func(t *testing.T, f *fixture.Fixture, source statuspage.Source) {
		fixture.AdvanceTime(250 * time.Millisecond) // No decision then coincides with a sample.
		for second := range 60 {
			spans := make([]fixture.Span, 200)
			for i := range spans {
				spans[i] = fixture.Span{
					TraceID: fixture.RandomID(200*second + i), Root: true, Name: "request", Attributes: map[string]string{"route": "/busy"},
				}
			}
			spans[0].Failed = true
			spans[1].Name = "other"
			spans[2].Attributes["route"] = "/rare"
			f.Send(spans...)
			fixture.AdvanceTime(time.Second)
		}

		s := source.Status()
		assert.InDelta(t, 200, s.Volume.SpansIn.PerSecond, 1)
		assert.EqualValues(t, f.ReadCount("spans_kept"), s.Volume.SpansKept.Total)
		assert.EqualValues(t, len(f.ExportedSpans()), s.Delivery.Spans.Delivered.Total)
		assert.EqualValues(t, 60*200, s.Volume.SpansIn.Total+s.Buffer.Spans)
		assert.EqualValues(t, f.ReadCount("buffer_bytes"), s.Buffer.Bytes)
		assert.Nil(t, s.Fleet)

		require.Len(t, s.Rules, 3)
		failed := s.Rules[0]
		routes := s.Rules[1]
		unmatched := s.Rules[2]
		assert.Equal(t, map[string]string{"max_throughput": "1000000"}, failed.Settings)
		assert.Equal(t, "ceiling", failed.Goal.Kind)
		assert.InDelta(t, 1, failed.Volume.TracesKept.PerSecond, 0.01)
		assert.Equal(t, "_unmatched", unmatched.Name)
		assert.Zero(t, unmatched.Volume.SpansKept)

		assert.Equal(t, map[string]string{"goal_percentage": "20", "adjustment_interval": "5s"}, routes.Settings)
		assert.Equal(t, "goal", routes.Goal.Kind)
		assert.Equal(t, []string{"keeps all", "on goal", "drops all", "healthy"},
			[]string{failed.State, routes.State, unmatched.State, s.Health().State})
		assert.InDelta(t, 20, routes.Goal.Achieved, 2)
		probabilities := map[string]float64{}
		for _, fingerprint := range routes.Fingerprints {
			probabilities[fingerprint.Text] = fingerprint.Probability
		}
		assert.InDeltaMapValues(t, map[string]float64{"/busy": 0.2, "/rare": 1}, probabilities, 0.05)
	})
}

func TestStatus_ShowsDeliveryErrorsWithoutClientMetadata(t *testing.T) {
	config := fixture.KeepAll + "num_traces: 1\ndecision_delay: 2s\n" +
		"retry_on_failure: {initial_interval: 1s, max_interval: 1s, max_elapsed_time: 1s}\n"
	runWithStatus(t, config, func(t *testing.T, f *fixture.Fixture, source statuspage.Source) {
		refusal := errors.New("the token hunter2-secret has expired")
		f.SetBackend(func(context.Context, ptrace.Traces) error { return refusal })
		ctx := client.NewContext(t.Context(),
			client.Info{Metadata: client.NewMetadata(map[string][]string{"authorization": {"hunter2-secret"}})})
		f.SendWithContext(ctx, fixture.Span{TraceID: fixture.HighID(1)}, fixture.Span{TraceID: fixture.HighID(2)})
		fixture.AdvanceTime(time.Second / 2)

		s := source.Status()
		assert.True(t, s.Delivery.Spans.Failing)
		assert.EqualValues(t, 1, s.Delivery.Spans.Waiting)
		assert.EqualValues(t, 1, s.Buffer.TracesEvicted.Total)
		require.Len(t, s.Problems, 2)
		assert.Contains(t, s.Problems[0],
			"The exporter is rejecting kept spans. The error is: the next consumer returned: the token [redacted] has expired")
		assert.Contains(t, s.Problems[1], "under pressure")
		shown, err := json.Marshal([]any{s, source.Trace(fixture.HighID(1)), source.Trace(fixture.HighID(2))})
		require.NoError(t, err)
		assert.NotContains(t, string(shown), "hunter2")

		f.SetBackend(func(context.Context, ptrace.Traces) error { return consumererror.NewPermanent(refusal) })
		fixture.AdvanceTime(5 * time.Second)
		s = source.Status()
		assert.Equal(t,
			statuspage.SignalDelivery{
				Indicator: statuspage.Indicator{State: "losing", Severity: statuspage.SeverityError},
				Lost:      statuspage.CountAndRate{Total: 1, PerSecond: 0.2},
			},
			s.Delivery.Spans,
		)
		assert.Contains(t, s.Problems[0],
			"Kept spans are being lost. The error is: the next consumer returned: Permanent error: the token [redacted]")
	})
}

func TestStatus_ShowsStartTimeAndCauseOfBackendFailure(t *testing.T) {
	runWithStatus(t, fixture.KeepAll+"decision_delay: 0s\n", func(t *testing.T, f *fixture.Fixture, source statuspage.Source) {
		f.SetBackend(func(ctx context.Context, _ ptrace.Traces) error {
			timeout, cancel := context.WithTimeout(ctx, 30*time.Second)
			defer cancel()
			<-timeout.Done()
			return timeout.Err()
		})
		startTime := time.Now()
		f.Send(fixture.Span{TraceID: fixture.HighID(1), Root: true})
		fixture.AdvanceTime(2 * time.Second)
		assert.Empty(t, source.Status().Notices)

		for _, step := range []struct {
			delay        time.Duration
			state, cause string
		}{{2 * time.Second, "no answer", "The backend hangs"}, {2 * time.Minute, "timing out", "does not respond in time"}} {
			fixture.AdvanceTime(step.delay)
			s := source.Status()
			require.Len(t, s.Notices, 1)
			assert.Equal(t, step.state, s.Delivery.Spans.State)
			assert.Contains(t, s.Notices[0].Cause, step.cause)
			assert.WithinDuration(t, startTime, s.Notices[0].Since, time.Second)
		}

		f.SetBackend(func(context.Context, ptrace.Traces) error { return nil })
		fixture.AdvanceTime(10 * time.Minute) // Longer than the maximum backoff after timeouts.
		assert.Empty(t, source.Status().Notices)
	})
}

func TestStatus_ExplainsRulesFileErrors(t *testing.T) {
	path := fixture.WriteFile(t, filepath.Join(t.TempDir(), "rules.yaml"), fixture.KeepAll)
	runWithStatus(t, "rules_file: "+path, func(t *testing.T, _ *fixture.Fixture, source statuspage.Source) {
		startTime := time.Now()
		for _, test := range []struct{ text, expected string }{
			{"rules:\n  - name: a\n\tsampler: {}", "It is not valid YAML: check the indentation, quotes and brackets at line 2 or below."},
			{fixture.KeepAll + fixture.KeepAll, `Line 2 repeats the key "rules".`},
			{"- name: a", "It has no “rules:” at its top level."},
			{"rules: [{name: a, condition: b}]", "A rule has a setting that does not exist: condition."},
			{"rules: {name: a}", "“rules:” must be a list of rules, each starting with “- name:”."},
			{"rule: []", "Only “rules:” and “budget:” belong at its top level, and it has: rule."},
			{"budget: {volumes: 1}\n" + fixture.KeepAll, "The budget has a setting that does not exist: volumes."},
			{"rules: [{name: a, sampler: {goal: 1}}]", "rules[0].sampler has a setting that does not exist: goal."},
			{"rules: [{name: a, sampler: {goal_percentage: 10%}}]", "rules[0].sampler.goal_percentage must be a number."},
			{"rules: [{name: a, conditions: {a: b}}]", "rules[0].conditions has the wrong type."},
			{
				"rules: [{name: a, conditions: ['span.name = 1']}]",
				"rules[0] \"a\": conditions[0] `span.name = 1` is not valid OTTL: check its operators, quotes and brackets.",
			},
			{
				"rules: [{name: a, sampler: {type: probabilistic, sampling_percentage: 0}}]",
				`rules[0] "a": sampler.sampling_percentage is 0; use a value above 0 and up to 100.`,
			},
		} {
			fixture.WriteFile(t, path, test.text)
			fixture.AdvanceTime(2 * time.Second)
			s := source.Status()
			require.Len(t, s.Notices, 1)
			assert.Equal(t, test.expected, s.Notices[0].Cause, s.Notices[0].Error)
			assert.Contains(t, s.Notices[0].Effect, "The old rules, shown below, still apply")
			assert.WithinDuration(t, startTime, s.Notices[0].Since, time.Second)
			assert.Equal(t, "all", s.Rules[0].Name)
		}
		fixture.WriteFile(t, path, fixture.KeepAll)
		fixture.AdvanceTime(2 * time.Second)
		assert.Empty(t, source.Status().Notices)
	})
}

func TestStatus_ShowsStateOfEachRule(t *testing.T) {
	for sampler, expected := range map[string]string{
		"always_sample":                     "keeps all",
		"always_sample, max_throughput: 20": "at ceiling",
		"never_sample":                      "drops all",
		"probabilistic, sampling_percentage: 10, max_throughput: 50":   "fixed share",
		"adaptive_percentage, goal_percentage: 10, min_throughput: 80": "over goal",
		"adaptive_percentage, goal_percentage: 50, max_throughput: 5":  "at ceiling",
		"adaptive_throughput, goal_throughput: 30":                     "on goal",
		"adaptive_throughput, goal_throughput: 3000":                   "little traffic",
	} {
		runWithStatus(t, "rules: [{name: r, sampler: {type: "+sampler+"}}]", func(t *testing.T, f *fixture.Fixture, source statuspage.Source) {
			assert.Equal(t, "idle", source.Status().Rules[0].State)
			for second := range 60 {
				spans := make([]fixture.Span, 100)
				for i := range spans {
					spans[i] = fixture.Span{TraceID: fixture.RandomID(100*second + i), Root: true}
				}
				f.Send(spans...)
				fixture.AdvanceTime(time.Second)
			}
			assert.Equal(t, expected, source.Status().Rules[0].State, sampler)
			assert.Equal(t, expected == "at ceiling", strings.Contains(source.Trace(fixture.RandomID(3000)).Why, "was at its ceiling"), sampler)
		})
	}
}

func TestStatus_ShowsBudgetAndShares(t *testing.T) {
	config := "budget: {throughput: 100}\n" + fixture.KeepErrors +
		"  - {name: rest, sampler: {type: always_sample, " + fixture.ShareByService + "}}\n"
	runWithStatus(t, config, func(t *testing.T, f *fixture.Fixture, source statuspage.Source) {
		g := &fixture.Generator{Fixture: f}
		g.SendTraffic(60, map[string]int{"errors": 20, "<b>": 200, "quiet": 10})
		status := source.Status()
		assert.InEpsilon(t, 100, status.Budget.Kept, 0.03)
		assert.InEpsilon(t, 230, status.Budget.Unthrottled, 0.03)
		assert.Equal(t, []string{"keeps all", "fills budget"}, []string{status.Rules[0].State, status.Rules[1].State})

		page := httptest.NewRecorder()
		statuspage.NewHandler(source).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
		for _, expected := range []string{
			`of 100 spans/s · 2[23]\d\S*% wanted`,
			`gets <b>(79|80)\S* spans/s`,
			`&lt;b&gt;</code></td><td class="number">(19\d|20\d)</td><td class="number">(69|70)`,
		} {
			assert.Regexp(t, expected, page.Body.String())
		}
	})
}

func TestStatus_RendersMissingAndUniqueSelectors(t *testing.T) {
	const rules = `rules: [{name: r, sampler: {type: adaptive_percentage, goal_percentage: 10,
  fingerprint_attributes: [root.name, 'span.attributes["route"]', 'span.attributes["session.id"]']}}]`
	runWithStatus(t, rules, func(t *testing.T, f *fixture.Fixture, source statuspage.Source) {
		for n := range 300 {
			f.Send(fixture.NewSessionSpan(n, strconv.Itoa(n), "request"))
		}
		fixture.AdvanceTime(fixture.AfterDelay)
		page := httptest.NewRecorder()
		statuspage.NewHandler(source).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", http.NoBody))
		for _, expected := range []string{
			"check the rules",
			"route&#34;]</code> has been missing from every trace",
			"session.id&#34;]</code> has a different value in nearly every trace",
		} {
			assert.Contains(t, page.Body.String(), expected)
		}
	})
}

func TestStatus_UsesSameFingerprintHashAsSpans(t *testing.T) {
	runWithStatus(t, errorsAndRoutesConfig+"record_fingerprint: hash\n", func(t *testing.T, f *fixture.Fixture, source statuspage.Source) {
		for n := range byte(10) {
			f.Send(fixture.Span{TraceID: fixture.HighID(n), Root: true, Name: "request", Attributes: map[string]string{"route": "/private"}})
			fixture.AdvanceTime(fixture.AfterDelay)
		}
		hash := fixture.GetAnnotation(f.ExportedSpans()[0], "fingerprint")
		require.Len(t, hash, 16)
		assert.Equal(t, hash, source.Status().Rules[1].Fingerprints[0].Text)
		assert.Equal(t, &hash, source.Trace(fixture.HighID(0)).Decision.Fingerprint)
	})
}

func TestStatus_GivesSpecificAdviceForShareBy(t *testing.T) {
	const selectors = `['span.attributes["typo"]', root.name]`
	config := "rules: [{name: r, sampler: {type: adaptive_throughput, goal_throughput: 10, " +
		"fingerprint_attributes: " + selectors + ", share_by: " + selectors + "}}]"
	runWithStatus(t, config, func(t *testing.T, f *fixture.Fixture, source statuspage.Source) {
		for n := range 300 {
			f.Send(fixture.Span{TraceID: fixture.RandomID(n), Root: true, Name: strconv.Itoa(n)})
		}
		fixture.AdvanceTime(fixture.AfterDelay)

		get := func(path string) string {
			w := httptest.NewRecorder()
			statuspage.NewHandler(source).ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, http.NoBody))
			return w.Body.String()
		}
		assert.Regexp(t, `typo.*</code> has been missing.* try entry\.name.*`+
			`root\.name</code> has a different value.* such as a route.*`+
			`typo.*</code> in share_by has been missing.* that senders set it.*`+
			`root\.name</code> in share_by has a different value.* such as a team`, get("/"))
		assert.Equal(t, 2, strings.Count(get("/status.json"), `"setting": "share_by"`))
	})
}

func TestStatus_ShowsReceiverRefusalsForOneMinute(t *testing.T) {
	runWithStatus(t, fixture.KeepAll, func(t *testing.T, f *fixture.Fixture, source statuspage.Source) {
		observer := f.Processor.(*tailProcessor).Observer()
		sender := &net.IPAddr{IP: net.IPv4(192, 0, 2, 7)}
		startTime := time.Now()
		for range 2 {
			observer.RefusedUnread(pipeline.SignalTraces, observe.RefusedFull, nil)
			observer.Malformed(3, sender)
			fixture.AdvanceTime(40 * time.Second)
		}
		observer.RefusedUnread(pipeline.SignalLogs, observe.RefusedSlow, sender)

		s := source.Status()
		require.Len(t, s.Problems, 3)
		assert.Regexp(t, `refused 2 requests of traces unread\. Too many were in flight .* Add CPU`, s.Problems[0])
		assert.Regexp(t, `refused 1 request of logs unread, the latest from 192\.0\.2\.7\. .* too slowly .* network`, s.Problems[1])
		assert.Regexp(t, `skipped 6 malformed spans, the latest from 192\.0\.2\.7\. An ID .* Fix or upgrade the sender`, s.Problems[2])
		assert.Equal(t, startTime, s.Notices[2].Since)
		assert.Equal(t, "needs attention", s.Health().State)
		assert.Equal(t, 2, f.Logs.FilterMessageSnippet("cannot be decoded").FilterField(zap.Stringer("client", sender)).Len())

		fixture.AdvanceTime(61 * time.Second)
		s = source.Status()
		assert.Equal(t, "healthy", s.Health().State)
		assert.Equal(t,
			statuspage.Receiver{
				RefusedFull: statuspage.CountAndRate{Total: 2}, RefusedSlow: statuspage.CountAndRate{Total: 1},
				SpansMalformed: statuspage.CountAndRate{Total: 6},
			},
			s.Receiver,
		)
	})
}

// renderPage returns the body of a GET request to the status page.
func renderPage(source statuspage.Source, target string) string {
	recorder := httptest.NewRecorder()
	statuspage.NewHandler(source).ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, target, http.NoBody))
	return recorder.Body.String()
}

// sendRootSpans sends 100 one-span traces in each second from fromSecond up to toSecond.
func sendRootSpans(f *fixture.Fixture, fromSecond, toSecond int) {
	for second := fromSecond; second < toSecond; second++ {
		spans := make([]fixture.Span, 100)
		for i := range spans {
			spans[i] = fixture.Span{TraceID: fixture.RandomID(100*second + i), Root: true, Name: "request"}
		}
		f.Send(spans...)
		fixture.AdvanceTime(time.Second)
	}
}

func TestStatus_CoversRulesBeyondTheListLimit(t *testing.T) {
	var config strings.Builder
	config.WriteString("decision_delay: 1s\nrules:\n")
	for i := range 119 {
		fmt.Fprintf(&config, "  - {name: r%d, conditions: ['span.name == \"other\"'], sampler: {type: always_sample}}\n", i)
	}
	config.WriteString("  - {name: last, sampler: {type: always_sample, max_throughput: 5}}\n")
	runWithStatus(t, config.String(), func(t *testing.T, f *fixture.Fixture, source statuspage.Source) {
		sendRootSpans(f, 0, 10)

		assert.Contains(t, renderPage(source, "/"), `id="health" class="badge warn">check the rules<`)
		var status statuspage.Status
		require.NoError(t, json.Unmarshal([]byte(renderPage(source, "/status.json")), &status))
		assert.Equal(t, 120, status.RuleCount)
		require.Len(t, status.Rules, 100)
		assert.Equal(t, []string{"r0", "r98", "last"}, []string{status.Rules[0].Name, status.Rules[98].Name, status.Rules[99].Name})
		assert.Equal(t, "at ceiling", status.Rules[99].State)
	})
}

func TestStatus_ReportsFailingConditions(t *testing.T) {
	const condition = "ParseJSON(span.name) != nil"
	for label, config := range map[string]string{
		"json":                 "rules: [{name: json, conditions: ['" + condition + "'], sampler: {type: always_sample}}]",
		"unless":               "rules: [{name: unless, unless: ['" + condition + "'], sampler: {type: always_sample}}]",
		"_root_span_condition": fixture.KeepAll + "root_span_condition: '" + condition + "'",
	} {
		runWithStatus(t, config, func(t *testing.T, f *fixture.Fixture, source statuspage.Source) {
			failureTime := time.Now()
			f.Send(fixture.Span{TraceID: fixture.HighID(1), Root: true, Name: "private text"})
			fixture.AdvanceTime(9 * time.Minute)

			status := source.Status()
			expected := []statuspage.FailingCondition{{Rule: label, Condition: condition, LastError: failureTime}}
			assert.Equal(t, expected, status.FailingConditions)
			assert.Equal(t, "check the rules", status.Health().State, label)
			page := renderPage(source, "/")
			assert.Regexp(t, `(?s)id="failing-conditions".*`+label+`</b>: <code>ParseJSON`, page)
			assert.NotContains(t, page, "private text")

			fixture.AdvanceTime(2 * time.Minute)
			status = source.Status()
			assert.Equal(t, "healthy", status.Health().State, label)
		})
	}
}

func TestStatus_ClearsFailingConditionAfterReload(t *testing.T) {
	const rulesFormat = "rules: [{name: r, conditions: ['%s'], sampler: {type: always_sample}}]"
	path := fixture.WriteFile(t, filepath.Join(t.TempDir(), "rules.yaml"), fmt.Sprintf(rulesFormat, "ParseJSON(span.name) != nil"))
	runWithStatus(t, "rules_file: "+path, func(t *testing.T, f *fixture.Fixture, source statuspage.Source) {
		f.Send(fixture.Span{TraceID: fixture.HighID(1), Root: true, Name: "request"})
		require.Len(t, source.Status().FailingConditions, 1)

		fixture.WriteFile(t, path, fmt.Sprintf(rulesFormat, `span.name == "request"`))
		fixture.AdvanceTime(2 * time.Second)
		assert.Empty(t, source.Status().FailingConditions)
	})
}

func TestStatus_IgnoresVolumeOfPreviousRuleVersion(t *testing.T) {
	for _, test := range []struct{ before, edited, finalState string }{
		{"probabilistic, sampling_percentage: 10", "always_sample", "keeps all"},
		{"always_sample, max_throughput: 5", "always_sample", "keeps all"},
		{"always_sample", "never_sample", "drops all"},
	} {
		const rulesFormat = "rules: [{name: r, sampler: {type: %s}}]"
		path := fixture.WriteFile(t, filepath.Join(t.TempDir(), "rules.yaml"), fmt.Sprintf(rulesFormat, test.before))
		runWithStatus(t, "decision_delay: 5s\nrules_file: "+path, func(t *testing.T, f *fixture.Fixture, source statuspage.Source) {
			sendRootSpans(f, 0, 10)
			fixture.WriteFile(t, path, fmt.Sprintf(rulesFormat, test.edited))
			sendRootSpans(f, 10, 15)
			status := source.Status()
			assert.Equal(t, []string{"edited", "healthy"}, []string{status.Rules[0].State, status.Health().State}, test.before)

			sendRootSpans(f, 15, 30)
			assert.Equal(t, test.finalState, source.Status().Rules[0].State, test.before)
		})
	}
}

func TestStatus_ReportsTracesDroppedWithTheirGroup(t *testing.T) {
	const config = fixture.GroupBySession + "decision_delay: 1s\nrules: [{name: r, sampler: {type: always_sample, max_throughput: 20}}]"
	runWithStatus(t, config, func(t *testing.T, f *fixture.Fixture, source statuspage.Source) {
		const sessionCount = 1000
		var spike []fixture.Span
		for n := range sessionCount {
			spike = append(spike, fixture.NewSessionSpan(n, strconv.Itoa(n), ""))
		}
		f.Send(spike...)
		for n := range 30 {
			fixture.AdvanceTime(time.Second)
			f.Send(fixture.NewSessionSpan(sessionCount+n, strconv.Itoa(n), ""))
		}
		assert.Equal(t, "cut with groups", source.Status().Rules[0].State)
	})
}

func TestStatus_RecommendsEntrySpanWhenRootIsMissing(t *testing.T) {
	const rulesFormat = "rules: [{name: r, sampler: {type: adaptive_throughput, goal_throughput: 10, %s: [%s]}}]"
	for _, setting := range []string{"fingerprint_attributes", "share_by"} {
		for selector, faultCount := range map[string]int{"root.name": 1, "entry.name": 0} {
			runWithStatus(t, fmt.Sprintf(rulesFormat, setting, selector), func(t *testing.T, f *fixture.Fixture, source statuspage.Source) {
				f.SendRecording("no-root.jsonl")
				fixture.AdvanceTime(fixture.AfterTimeout)

				require.Len(t, source.Status().Rules[0].SelectorFaults, faultCount, selector)
				if faultCount > 0 {
					advice := `root\.name</code> in ` + setting + ` has been missing.*entry\.name.*match: entry_span`
					assert.Regexp(t, advice, renderPage(source, "/"))
				}
			})
		}
	}
}

func TestStatus_ShowsEntrySpanMatchMode(t *testing.T) {
	const rules = `rules: [{name: pings, match: entry_span, conditions: ['span.name == "ping"'], sampler: {type: never_sample}}]`
	runWithStatus(t, rules, func(t *testing.T, _ *fixture.Fixture, source statuspage.Source) {
		assert.Contains(t, renderPage(source, "/"), "on the entry span")
	})
}

func TestEngineFleet_ListsMembers(t *testing.T) {
	t.Parallel()
	assert.Nil(t, getEngine(fixtures.New(t, fixture.KeepAll).Start()).Fleet())

	config := fixture.FormatFleet(servertest.NewServer(t).Start().Endpoint, fixture.DefaultFleetSettings) + fixture.KeepAll
	firstMember := fixtures.New(t, config).Start()
	secondMember := fixtures.New(t, config).Start()
	first := getEngine(firstMember).Fleet()
	second := getEngine(secondMember).Fleet()
	assert.True(t, second.StoreUp)
	require.Len(t, second.Members, 2)
	for _, m := range second.Members {
		assert.WithinDuration(t, time.Now(), m.LastSeen, 20*time.Second)
		assert.Equal(t, !m.Self,
			slices.ContainsFunc(first.Members, func(other observe.Member) bool { return other.Self && other.Name == m.Name }))
	}
}

func TestStatus_ListsMissingAndUniqueSelectors(t *testing.T) {
	const selectors = `['span.attributes["typo"]', 'span.attributes["id"]', 'span.attributes["seldom"]', root.name]`
	config := "rules: [{name: r, sampler: {type: adaptive_percentage, goal_percentage: 5, fingerprint_attributes: " + selectors + "}}]"
	runWithStatus(t, config, func(t *testing.T, f *fixture.Fixture, page statuspage.Source) {
		assert.Empty(t, page.Status().Rules[0].SelectorFaults)
		for n := range 1500 {
			span := fixture.Span{
				TraceID: fixture.RandomID(n), Root: true, Name: fmt.Sprint(n % 50), Attributes: map[string]string{"id": fmt.Sprint(n)},
			}
			if n == 1400 {
				span.Attributes["seldom"] = "here"
			}
			f.Send(span)
		}
		fixture.AdvanceTime(fixture.AfterDelay)
		assert.Equal(t, []observe.SelectorProblem{
			{Setting: observe.InFingerprint, Selector: `span.attributes["typo"]`, Fault: selector.AlwaysMissing},
			{Setting: observe.InFingerprint, Selector: `span.attributes["id"]`, Fault: selector.NearlyUnique},
		}, page.Status().Rules[0].SelectorFaults)
	})
}
