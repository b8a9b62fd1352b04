package e2e

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

const (
	debugRecipe        = "A debug flag that forces a keep"
	spanMetricsRecipe  = "Span metrics behind the sampler"
	serviceGraphRecipe = "A service graph"
)

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

// readRecipes returns the YAML block of each section of docs/cookbook.md, by heading.
func readRecipes(t *testing.T) map[string]string {
	found := map[string]string{}
	page := strings.ReplaceAll(readFile(t, repositoryDir, "docs", "cookbook.md"), "\r\n", "\n")
	for _, section := range strings.Split(page, "\n## ")[1:] {
		title, _, _ := strings.Cut(section, "\n")
		blocks := yamlBlock.FindAllStringSubmatch(section, -1)
		require.Len(t, blocks, 1, "recipe %q must have exactly one YAML block", title)
		found[title] = blocks[0][1]
	}
	return found
}

func TestCookbook_RecipesBehaveAsDocumented(t *testing.T) {
	t.Parallel()
	checks := map[string]func(*testing.T, *fixture){
		"Errors":                                   checkErrors,
		"Slow traces":                              checkSlowTraces,
		"Health checks":                            checkHealthChecks,
		debugRecipe:                                checkDebugFlag,
		"A throughput goal for each tenant":        checkTenantBudgets,
		"A ceiling for an error spike":             checkErrorSpike,
		"Fair shares for teams":                    checkFairShares,
		"One budget for all rules":                 checkGlobalBudget,
		"Complete conversations and user sessions": checkConversations,
		"Producers with their consumers":           checkLinks,
		"Rare code paths":                          checkRarePaths,
		spanMetricsRecipe:                          assertSpanMetricsAreAccurate,
		serviceGraphRecipe:                         checkServiceGraph,
		"Forcing a keep from the client":           checkForcedKeep,
	}
	page := readRecipes(t)
	require.ElementsMatch(t, slices.Collect(maps.Keys(checks)), slices.Collect(maps.Keys(page)))
	for title, check := range checks {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			documents := []string{baseConfig, page[title]}
			switch title {
			case spanMetricsRecipe:
				documents = readSpanMetricsRecipe(t)
			case serviceGraphRecipe:
				documents = readServiceGraphRecipe(t)
			}
			if title != debugRecipe { // That recipe's behaviour depends on the default decision_delay.
				documents = append(documents, shortDelays)
			}
			check(t, startFixture(t, append(documents, sinkOverlay, longTraceTimeout)...))
		})
	}
}

// assertAllKeptBy checks that there are expectedCount spans, and that rule kept each with probability 1.
func assertAllKeptBy(t *testing.T, rule string, expectedCount int, spans []traffic.Span) {
	t.Helper()
	assert.Len(t, spans, expectedCount, "spans kept by %s", rule)
	for _, span := range spans {
		require.Equal(t, rule, getAnnotation(span, "rule"), span.Name())
		require.Equal(t, "ot=th:0", span.TraceState().AsRaw())
	}
}

func checkErrors(t *testing.T, f *fixture) {
	builder := newSpanBuilder(1)
	for range 20 {
		markError(builder.addChild(builder.addRoot("status").TraceID(), "status"))
		builder.addRoot("exception").Events().AppendEmpty().SetName("exception")
		builder.addRoot("5xx").Attributes().PutInt("http.response.status_code", 503)
		builder.addRoot("5xx").Attributes().PutStr("http.response.status_code", "503")
	}
	for range 2000 {
		builder.addRoot("successful").Attributes().PutInt("http.response.status_code", 404)
	}
	f.send(builder.takeBatch())
	assert.Zero(t, f.readMetric("ottl_eval_errors"))
	kept := groupByName(f.stopAndCollect())
	assertAllKeptBy(t, "errors", 40, kept["status"])
	assertAllKeptBy(t, "errors", 40, kept["5xx"])
	assertAllKeptBy(t, "exceptions", 20, kept["exception"])
	assert.InDelta(t, 200, len(kept["successful"]), 70)
}

func checkSlowTraces(t *testing.T, f *fixture) {
	builder := newSpanBuilder(1)
	for range 500 {
		setDuration(builder.addRoot("lookup"), 10*time.Millisecond)
		setDuration(builder.addRoot("report"), time.Second)
	}
	// This trace ID has the lowest randomness, so the trace is dropped before its slow span arrives.
	overrun := builder.addRootWithID(pcommon.TraceID{1}, "overrun").TraceID()
	f.send(builder.takeBatch())
	f.waitForDecisions()
	setDuration(builder.addChild(overrun, "overrun"), 10*time.Minute)
	lookup := builder.addRoot("lookup")
	report := builder.addRoot("report")
	setDuration(lookup, 300*time.Millisecond)
	setDuration(report, 300*time.Millisecond)
	// The root span is short, but its asynchronous child is long.
	setDuration(builder.addChild(builder.addRoot("enqueue").TraceID(), "enqueue"), 6*time.Second)
	f.send(builder.takeBatch())

	kept := f.stopAndCollect()
	keptByName := groupByName(kept)
	assertAllKeptBy(t, "slow", 2, keptByName["enqueue"])
	assertAllKeptBy(t, "slow", 1, keptByName["overrun"])
	for _, span := range keptByName["overrun"] {
		assert.Equal(t, "late", getAnnotation(span, "trigger"))
	}
	outliers := spanCounts{}
	for span := range traffic.Spans(kept) {
		if getAnnotation(span, "rule") == "slowest-of-endpoint" {
			outliers[span.SpanID()]++
		}
	}
	assert.Equal(t, spanCounts{lookup.SpanID(): 1}, outliers)
}

func checkHealthChecks(t *testing.T, f *fixture) {
	builder := newSpanBuilder(1)
	addRequest := func(name, path string) traffic.Span {
		root := builder.addRoot(name)
		root.Attributes().PutStr("url.path", path)
		return traffic.Span{Span: builder.addChild(root.TraceID(), name)}
	}
	for range 500 {
		addRequest("probe", "/healthz")
		addRequest("probe", "/readyz")
		proxied := builder.addChild(builder.generateTraceID(), "probe") // Its parent is never exported.
		proxied.Attributes().PutStr("url.path", "/healthz")
		addRequest("lookalike", "/healthz-report")
		addRequest("caller", "/checkout").Attributes().PutStr("url.path", "/healthz")
	}
	markError(addRequest("failed probe", "/healthz").Span)
	f.send(builder.takeBatch())
	kept := groupByName(f.stopAndCollect())
	assert.Empty(t, kept["probe"])
	assertAllKeptBy(t, "errors", 2, kept["failed probe"])
	assert.NotEmpty(t, kept["lookalike"])
	assert.NotEmpty(t, kept["caller"])
}

func checkDebugFlag(t *testing.T, f *fixture) {
	builder := newSpanBuilder(1)
	asBool := builder.generateTraceID()
	asText := builder.generateTraceID()
	builder.addChild(asBool, "flagged").Attributes().PutBool("debug", true)
	builder.addChild(asText, "flagged").Attributes().PutStr("debug", "true")
	builder.addChild(builder.generateTraceID(), "unflagged").Attributes().PutBool("debug", false)
	f.send(builder.takeBatch())
	f.waitForMetric(2, "spans_delivered") // Delivered although no root has arrived and trace_timeout is 1h.
	assert.Equal(t, 1, f.readMetric("spans_pending"))

	builder.addRootWithID(asBool, "flagged")
	f.send(builder.takeBatch())
	flagged := groupByName(f.stopAndCollect())["flagged"]
	assertAllKeptBy(t, "debug", 3, flagged)
	for _, span := range flagged {
		assert.Equal(t, "early", getAnnotation(span, "trigger"))
	}
}

func checkForcedKeep(t *testing.T, f *fixture) {
	builder := newSpanBuilder(1)
	for range 20 {
		root := builder.addRoot("forced")
		root.TraceState().FromRaw("ot=rv:ffffffffffffff")
		builder.addChild(root.TraceID(), "forced")
		builder.addRoot("other")
	}
	f.send(builder.takeBatch())
	kept := groupByName(f.stopAndCollect())
	assert.Empty(t, kept["other"])
	require.Len(t, kept["forced"], 40)
	assert.InEpsilon(t, 10_000, requireAdjustedCount(t, kept["forced"][0]), 0.001)
}

// sendRounds sends 40 batches that fillBatch builds, and waits for the decisions after each. It returns the number
// of seconds of throughput that a sampler could use for them.
func sendRounds(f *fixture, builder *spanBuilder, fillBatch func()) (seconds float64) {
	startTime := time.Now()
	for range 40 {
		fillBatch()
		f.send(builder.takeBatch())
		f.waitForDecisions()
	}
	// Add 2 s for the burst allowance that a sampler accumulates while idle.
	return time.Since(startTime).Seconds() + 2
}

func checkTenantBudgets(t *testing.T, f *fixture) {
	builder := newSpanBuilder(1)
	// These counts exceed the throughput goals even if a round takes several seconds on a loaded machine.
	perRound := map[string]int{"acme": 2000, "noisy": 2000, "quiet": 5}
	seconds := sendRounds(f, builder, func() {
		for _, tenant := range []string{"acme", "noisy", "quiet"} {
			for range perRound[tenant] {
				builder.addRoot(tenant).Attributes().PutStr("tenant.id", tenant)
			}
		}
	})
	kept := groupByName(f.stopAndCollect())
	assert.Less(t, float64(len(kept["acme"])), 1.2*500*seconds)
	assert.Less(t, float64(len(kept["noisy"])+len(kept["quiet"])), 1.2*200*seconds)
	assert.Greater(t, len(kept["acme"]), len(kept["noisy"]))
	assertEstimatedCount(t, 40*perRound["acme"], kept["acme"])
	assertEstimatedCount(t, 40*perRound["noisy"], kept["noisy"])
	keptFraction := func(tenant string) float64 { return float64(len(kept[tenant])) / float64(40*perRound[tenant]) }
	assert.Greater(t, keptFraction("quiet"), 2*keptFraction("noisy"))
}

func checkErrorSpike(t *testing.T, f *fixture) {
	builder := newSpanBuilder(1)
	for range 20 {
		markError(builder.addRoot("baseline"))
	}
	f.send(builder.takeBatch())
	f.waitForDecisions()
	seconds := sendRounds(f, builder, func() {
		for range 1000 {
			markError(builder.addRoot("spike"))
		}
	})
	kept := groupByName(f.stopAndCollect())
	assertAllKeptBy(t, "errors", 20, kept["baseline"])
	assert.Less(t, float64(len(kept["spike"])), 1.2*200*seconds)
	assertEstimatedCount(t, 40*1000, kept["spike"])
}

func checkFairShares(t *testing.T, f *fixture) {
	builder := newSpanBuilder(1)
	perRound := map[string]int{"large": 2000, "medium": 400, "quiet": 1}
	seconds := sendRounds(f, builder, func() {
		for _, team := range []string{"large", "medium", "quiet"} {
			for range perRound[team] {
				builder.addRoot(team).Attributes().PutStr("team", team)
			}
		}
	})
	kept := groupByName(f.stopAndCollect())
	large := float64(len(kept["large"]))
	medium := float64(len(kept["medium"]))
	assert.Less(t, large+medium, 1.2*200*seconds)
	assert.InDelta(t, large, medium, 4*math.Sqrt(large+medium), "four standard errors")
	assert.GreaterOrEqual(t, len(kept["quiet"]), 36)
	assertEstimatedCount(t, 40*perRound["large"], kept["large"])
}

func checkGlobalBudget(t *testing.T, f *fixture) {
	builder := newSpanBuilder(1)
	seconds := sendRounds(f, builder, func() {
		markError(builder.addRoot("failed"))
		for range 2000 {
			builder.addRoot("successful")
		}
	})
	kept := groupByName(f.stopAndCollect())
	assertAllKeptBy(t, "errors", 40, kept["failed"])
	assert.Less(t, float64(len(kept["successful"])), 1.2*500*seconds)
	assert.Greater(t, float64(len(kept["successful"])), 0.5*500*(seconds-2))
	assertEstimatedCount(t, 40*2000, kept["successful"])
}

// assertGroupsAreComplete sends 400 groups of 4 traces, and checks that each group is kept or dropped entirely. The
// second trace of group 0 has an error. addToGroup receives each root span and the ID of the group's previous
// trace.
func assertGroupsAreComplete(t *testing.T, f *fixture, addToGroup func(builder *spanBuilder, root ptrace.Span, before pcommon.TraceID)) {
	const (
		groups = 400
		size   = 4
	)
	builder := newSpanBuilder(1)
	last := make([]pcommon.TraceID, groups)
	for member := range size {
		for i := range groups {
			root := builder.addRoot(fmt.Sprint("group-", i))
			addToGroup(builder, root, last[i])
			if i == 0 && member == 1 {
				markError(root)
			}
			last[i] = root.TraceID()
		}
		if member > 0 { // Send the first two traces together, so that the first is still pending.
			f.send(builder.takeBatch())
			f.waitForDecisions()
		}
	}
	kept := countByName(f.stopAndCollect())
	maps.DeleteFunc(kept, func(name string, _ int) bool { return strings.HasSuffix(name, " call") })
	assert.InDelta(t, groups/5, len(kept), 30)
	assert.Contains(t, kept, "group-0")
	for name, traces := range kept {
		require.Equal(t, size, traces, name)
	}
}

func checkConversations(t *testing.T, f *fixture) {
	assertGroupsAreComplete(t, f, func(builder *spanBuilder, root ptrace.Span, _ pcommon.TraceID) {
		builder.addChild(root.TraceID(), root.Name()+" call").Attributes().PutStr("gen_ai.conversation.id", root.Name())
	})
}

func checkLinks(t *testing.T, f *fixture) {
	assertGroupsAreComplete(t, f, func(_ *spanBuilder, root ptrace.Span, before pcommon.TraceID) {
		if !before.IsEmpty() {
			root.Links().AppendEmpty().SetTraceID(before)
		}
	})
}

func checkRarePaths(t *testing.T, f *fixture) {
	builder := newSpanBuilder(1)
	f.waitUntil("8 spans of the rare path to be kept with an adjusted count of at most 1.1", func() bool {
		for n := range 1000 {
			if root := builder.addRoot("GET /"); n%500 == 0 {
				builder.addChild(root.TraceID(), "fallback")
			}
		}
		f.send(builder.takeBatch())
		f.waitForDecisions()
		time.Sleep(time.Second / 2)
		isDownsampled := func(span traffic.Span) bool { return requireAdjustedCount(t, span) > 1.1 }
		return len(slices.DeleteFunc(groupByName(f.decodeDelivered())["fallback"], isDownsampled)) >= 8
	})
	assert.InDelta(t, 0.05, float64(f.readMetric("spans_kept"))/float64(f.readMetric("spans_received")), 0.02)
}
