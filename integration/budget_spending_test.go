package integration

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

// These budgets lower no probability. The monthly one counts spans.
const (
	unreachedByteBudget    = "budget: {volume: 1TB, period: day}\n"
	unreachedMonthlyBudget = "budget: {volume: 1e12, period: month}\n"
)

var largeServiceName = strings.Repeat("long resource ", 50)

func sumExportedBytes(f *fixture.Fixture) (byteCount int) {
	for _, traces := range f.Sink.AllTraces() {
		byteCount += fixture.MeasureSize(traces)
	}
	return byteCount
}

func skipAtEndOfMonth(t *testing.T) {
	t.Helper()
	if time.Now().UTC().Month() != time.Now().Add(time.Minute).UTC().Month() {
		t.Skip("The budget's period would end during the test.")
	}
}

// A recovered backlog is exported at once, so more of its spans share a resource than in the exports before it.
func TestPeriodBudget_CountsRecoveredBacklogAsExported(t *testing.T) {
	const config = unreachedByteBudget + "rules: [{name: all, sampler: {type: probabilistic, sampling_percentage: 100}}]\n"
	synctest.Test(t, func(t *testing.T) {
		g, store := startWithStorage(t, config, nil)
		for index := range 25 * fixture.TicksPerSecond {
			g.Send(fixture.Span{TraceID: fixture.RandomID(index), Root: true, Service: largeServiceName})
			fixture.AdvanceTime(fixture.Tick)
		}
		g.Shutdown()

		restarted, _ := startWithStorage(t, config, store.Snapshot())
		restarted.Send(fixture.Span{TraceID: fixture.RandomID(0), SpanID: 1, Service: largeServiceName})
		fixture.AdvanceTime(fixture.AfterDelay + time.Second)
		require.Equal(t, 251, g.Sink.SpanCount()+restarted.Sink.SpanCount())
		assert.Equal(t, sumExportedBytes(g.Fixture)+sumExportedBytes(restarted.Fixture), restarted.ReadCount("budget_period_spent"))
	})
}

// The traces of a group are kept together, so they share a resource more often than independent traces do.
func TestPeriodBudgetSimulation_CountsGroupsAsExported(t *testing.T) {
	const (
		groupCount = 2000
		groupSize  = 4
		config     = unreachedByteBudget + fixture.GroupBySession + "decision_delay: 0s\n" +
			"rules: [{name: half, sampler: {type: probabilistic, sampling_percentage: 50}}]\n"
	)
	synctest.Test(t, func(t *testing.T) {
		g, _ := startWithStorage(t, config, nil)
		var spans []fixture.Span
		for index := range groupCount * groupSize {
			session := strconv.Itoa(index / groupSize)
			span := fixture.NewSessionSpan(index, session, "")
			span.Service = largeServiceName + session
			spans = append(spans, span)
		}
		g.Send(spans...)
		fixture.AdvanceTime(time.Second)
		// Dividing by the kept fraction removes the sampling error of the exports. That of the overhead's sample is 1.5%.
		keptFraction := float64(g.Sink.SpanCount()) / float64(len(spans))
		expectedBytes := float64(sumExportedBytes(g.Fixture)) / keptFraction / 2
		assert.InEpsilon(t, expectedBytes, g.ReadMetric("budget_period_spent"), 0.05)
	})
}

func TestPeriodBudget_CountsLateSpansOnceWhenTheirRuleKeepsLess(t *testing.T) {
	const config = "decision_delay: 0s\n" + dailyBudget + "rules:\n" +
		"  - {name: retries, conditions: ['span.name == \"retry\"'], sampler: {type: probabilistic, sampling_percentage: 25}}\n" +
		"  - {name: half, sampler: {type: probabilistic, sampling_percentage: 50}}\n"
	synctest.Test(t, func(t *testing.T) {
		g, _ := startWithStorage(t, config, nil)
		g.Send(fixture.Span{TraceID: fixture.HighID(1), Root: true})
		fixture.AdvanceTime(time.Second)
		g.Send(fixture.Span{TraceID: fixture.HighID(1), Name: "retry"})
		fixture.AdvanceTime(time.Second)
		assert.InDelta(t, 2*0.5, g.ReadMetric("budget_period_spent"), 1e-9)
	})
}

func TestFleet_CountsSpansOfStoppedMemberOnlyWhenItExportsThem(t *testing.T) {
	t.Parallel()
	skipAtEndOfMonth(t)
	const rules = noDelay + unreachedMonthlyBudget + "rules:\n" +
		"  - {name: pairs, conditions: ['trace.span_count == 2'], sampler: {type: always_sample, " + fixture.ShareByService + "}}\n"
	server, members := startFleet(t, rules)
	peer := members[0]
	config := fixture.FormatFleet(server.Endpoint, fixture.DefaultFleetSettings) + rules
	stopped, store := fixtures.NewWithStorage(t, config, nil)
	sendAndWaitForStore(server, stopped.Start(), fixture.Span{TraceID: fixture.HighID(1)})
	stopped.Shutdown()
	peer.Send(fixture.Span{TraceID: fixture.HighID(1), Root: true, Service: "checkout"})
	waitForMetric(t, 1, "spans_delivered", peer)
	peer.Shutdown()

	// A start reads the fleet's totals, and a single member reports them without an estimate for its peers.
	restarted, _ := fixtures.NewWithStorage(t, config, store.Snapshot())
	waitForMetric(t, 1, "spans_delivered", restarted.Start())
	waitForMetric(t, 2, "budget_period_spent", restarted)
	assert.Equal(t, 2, restarted.ReadCount("budget_period_share_spent", "value=checkout"))
}

// The late span raises the trace's probability from 25% to 100%, whether the first decision has kept or dropped it.
func TestPeriodBudget_CountsTraceOnceWhenLateSpanRaisesItsProbability(t *testing.T) {
	const config = "decision_delay: 0s\nbudget: {volume: 1e12, period: day, unit: traces}\nrules:\n" + fixture.ErrorsRule +
		"  - {name: quarter, sampler: {type: probabilistic, sampling_percentage: 25}}\n"
	for name, test := range map[string]struct {
		traceID            pcommon.TraceID
		traceState         string
		expectedFirstSpent float64
	}{
		"kept":               {fixture.HighID(1), "", 0.25},
		"dropped":            {fixture.LowID(1), "", 0.25},
		"upstream threshold": {fixture.HighID(1), "ot=th:8", 0.5},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, _ := startWithStorage(t, config, nil)
				for _, span := range []fixture.Span{{Root: true}, {SpanID: 1, Failed: true}, {SpanID: 2}} {
					span.TraceID = test.traceID
					span.TraceState = test.traceState
					g.Send(span)
					fixture.AdvanceTime(time.Second)
				}
				assert.InDelta(t, 1, g.ReadMetric("budget_period_spent"), 1e-9)
				assert.InDelta(t, test.expectedFirstSpent, g.ReadMetric("budget_period_rule_spent", "rule=quarter"), 1e-9)
			})
		})
	}
}

func TestFleet_CountsTraceOnceWhenLateSpansRaiseItsProbability(t *testing.T) {
	t.Parallel()
	skipAtEndOfMonth(t)
	const config = noDelay + "budget: {volume: 1e12, period: month, unit: traces}\n" + fixture.KeepErrors
	server, members := startFleet(t, config, config)
	sendAndWaitForStore(server, members[0], fixture.Span{TraceID: fixture.LowID(1), Root: true})
	waitUntilDrained(t, members[0])
	for _, member := range members {
		member.Send(fixture.Span{TraceID: fixture.LowID(1), SpanID: 1, Failed: true})
		waitForMetric(t, 1, "spans_delivered", member)
	}
	runOnEachMember(members, (*fixture.Fixture).Shutdown)

	// A single member reports the fleet's totals without an estimate for its peers.
	joined := fixtures.New(t, fixture.FormatFleet(server.Endpoint, fixture.DefaultFleetSettings)+config).Start()
	waitForMetric(t, 1, "budget_period_spent", joined)
}
