package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

func TestQuickstart_LogsKeptSpans(t *testing.T) {
	t.Parallel()
	f := startFixture(t, readExample(t, "quickstart.yaml"))
	builder := newSpanBuilder(1)
	markError(builder.addRoot("my-first-error"))
	f.send(builder.takeBatch())
	require.NoError(t, f.WaitForLog("my-first-error", 1))
	assert.Contains(t, f.Log(), attributePrefix+"rule=keep-errors")
}

func TestDryRun_DropsNoSpans(t *testing.T) {
	t.Parallel()
	f := startFixture(t, readExample(t, "dry-run.yaml"), sinkOverlay, shortDelays)
	const requests = 3000
	f.sendRouteTraffic(requests)
	f.waitForDecisions()
	kept := f.readMetric("spans_kept")
	wouldKeep := map[string]int{}
	for span := range traffic.Spans(f.stopAndCollect()) {
		wouldKeep[getAnnotation(span, "would_keep")]++
		require.Empty(t, span.TraceState().AsRaw())
		require.NotEmpty(t, getAnnotation(span, "probability"))
	}
	assert.Equal(t, map[string]int{"true": kept, "false": requests - kept}, wouldKeep)
	assert.Less(t, kept, requests/4)
}

func TestLogs_FollowTraceDecisions(t *testing.T) {
	t.Parallel()
	f := startFixture(t, readExample(t, "logs.yaml"), sinkOverlay, shortDelays, longTraceTimeout, buildOverlay(`drain_on_shutdown: true`))
	builder := newSpanBuilder(1)
	// TraceID{1} has the lowest randomness, so it is kept only at probability 1.
	kept := builder.generateTraceID()
	dropped := pcommon.TraceID{1}
	absent := builder.generateTraceID()
	sendLogs := func(when string) {
		logs, records := newLogs()
		add := func(body string, id pcommon.TraceID) plog.LogRecord {
			record := records.AppendEmpty()
			record.Body().SetStr(body + " " + when)
			record.SetTraceID(id)
			return record
		}
		add("kept", kept)
		add("dropped", dropped)
		add("absent", absent)
		add("untraced", pcommon.TraceID{})
		add("warning", dropped).SetSeverityNumber(plog.SeverityNumberWarn)
		add("audit", dropped).Attributes().PutBool("audit", true)
		require.NoError(t, f.grpc.SendLogs(t.Context(), logs, nil))
	}
	takeBodies := func() (bodies []string) {
		logs, err := f.sink.TakeRequests().DecodeLogs()
		require.NoError(t, err)
		for _, record := range listLogRecords(logs) {
			bodies = append(bodies, record.Body().Str())
		}
		return bodies
	}

	sendLogs("early")
	f.waitForMetric(3, "log_records_delivered")
	assert.ElementsMatch(t, []string{"untraced early", "warning early", "audit early"}, takeBodies())

	markError(builder.addRootWithID(kept, "error"))
	builder.addRootWithID(dropped, "successful")
	f.send(builder.buildRootBatch("successful", 1000, 0))
	f.waitForDecisions()
	sendLogs("late")
	f.waitForMetric(8, "log_records_delivered")
	assert.ElementsMatch(t, []string{"kept early", "kept late", "untraced late", "warning late", "audit late"}, takeBodies())

	require.NoError(t, f.Stop())
	assert.ElementsMatch(t, []string{"absent early", "absent late"}, takeBodies())
}

func TestLogs_RequireTracesPipeline(t *testing.T) {
	skipIfSamplingReceiver(t)
	t.Parallel()
	f := startFixture(t, readExample(t, "logs.yaml"))
	f.Options.Overlays = []string{`service: {pipelines: {traces: {processors: []}}}`}
	require.ErrorContains(t, f.Restart(), "add it to a traces pipeline too")
}

func TestRulesFile_ReloadsOnConfigMapUpdate(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	// Update the file as the kubelet does: rules.yaml is a symlink through ..data, which is replaced by a rename.
	version := 0
	publishRules := func(rules string) {
		version++
		directory := fmt.Sprint("..", version)
		writeFile(t, f.resolvePath(filepath.Join(directory, "rules.yaml")), rules)
		require.NoError(t, os.Symlink(directory, f.resolvePath("..data_tmp")))
		require.NoError(t, os.Rename(f.resolvePath("..data_tmp"), f.resolvePath("..data")))
		require.NoError(t, os.RemoveAll(f.resolvePath(fmt.Sprint("..", version-1))))
	}
	first := readExample(t, "rules/live.yaml")
	publishRules(first)
	require.NoError(t, os.Symlink("..data/rules.yaml", f.resolvePath("rules.yaml")))
	f.env = append(f.env, "RULES_FILE="+f.resolvePath("rules.yaml"))
	f.start(readExample(t, "live-rules.yaml"), sinkOverlay, longTraceTimeout)

	builder := newSpanBuilder(1)
	pending := builder.generateTraceID()
	markError(builder.addChild(pending, "begun before"))
	f.send(builder.takeBatch())

	publishRules(strings.ReplaceAll(first, "keep-errors", "renamed"))
	f.waitForMetric(1, "rules_file_reloads", "outcome", "applied")
	builder.addRootWithID(pending, "ended after")
	markError(builder.addRoot("after the change"))
	f.send(builder.takeBatch())

	publishRules(strings.ReplaceAll(first, "always_sample", "sometimes"))
	require.NoError(t, f.WaitForLog("The rules file was rejected", 1))
	assert.Zero(t, f.readMetric("rules_file_valid"))
	markError(builder.addRoot("after a bad change"))
	f.send(builder.takeBatch())

	assert.Equal(t, map[string][]string{
		"begun before": {"keep-errors"}, "ended after": {"keep-errors"},
		"after the change": {"renamed"}, "after a bad change": {"renamed"},
	}, groupRulesByName(f.stopAndCollect()))
	assert.Equal(t, 1, strings.Count(f.Log(), "The rules file was rejected"))

	require.NoError(t, f.Restart(), "the example has storage, which holds the last valid rules")
	assert.Zero(t, f.readMetric("rules_file_valid"))
	markError(builder.addRoot("after a restart"))
	f.send(builder.takeBatch())
	assert.Equal(t, []string{"renamed"}, groupRulesByName(f.stopAndCollect())["after a restart"])
}
