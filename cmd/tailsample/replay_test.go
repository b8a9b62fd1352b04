package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/cmd/tailsample/convert"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/cmd/tailsample/replay"
)

const (
	keepAllRules = "rules: [{name: all, sampler: {type: always_sample}}]\n"
	twoSamplers  = `
processors:
  batch:
  adaptive_tail_sampling: {rules: [{name: all, sampler: {type: always_sample}}]}
  adaptive_tail_sampling/none: {rules: [{name: none, sampler: {type: never_sample}}]}
`
	nativeAndTailSampling = `
processors:
  tail_sampling: {policies: [{name: old, type: always_sample}]}
  adaptive_tail_sampling: {rules: [{name: new, sampler: {type: always_sample}}]}
`
)

// setUpDirectory changes to a temporary directory that contains files, and traces.json with two traces of ten spans. It
// returns the content of traces.json.
func setUpDirectory(t *testing.T, files map[string]string) (recorded []byte) {
	t.Helper()
	t.Chdir(t.TempDir())
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for i := range byte(20) {
		span := spans.AppendEmpty()
		span.SetTraceID(pcommon.TraceID{15: 1 + i/10})
		span.SetParentSpanID(pcommon.SpanID{i % 10})
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(time.Unix(1.7e9, 0)))
	}
	recorded, err := new(ptrace.JSONMarshaler).MarshalTraces(traces)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile("traces.json", recorded, 0o600))
	for name, text := range files {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	return recorded
}

func runReplay(stdin []byte, args ...string) (stdout string, err error) {
	var out, messages bytes.Buffer
	root := newRootCommand()
	root.SetArgs(append([]string{"replay"}, args...))
	root.SetIn(bytes.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&messages)
	err = root.Execute()
	return out.String(), err
}

func replayAsJSON(t *testing.T, stdin []byte, args ...string) (result replay.Report) {
	t.Helper()
	out, err := runReplay(stdin, append(args, "--json")...)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(out), &result))
	return result
}

func TestReplay_ReportsInvalidArgumentsAndFiles(t *testing.T) {
	recorded := setUpDirectory(t, map[string]string{
		"rules.yaml":     keepAllRules,
		"two.yaml":       twoSamplers,
		"other.yaml":     "processors: {tail_sampling: {}}",
		"list.yaml":      "- a",
		"broken.yaml":    "a: 1\nb: [",
		"typo.yaml":      "num_trace: 1\n" + keepAllRules,
		"goal.yaml":      "rules: [{name: a, sampler: {type: adaptive_percentage}}]",
		"large.yaml":     strings.Repeat("#", maxConfigBytes+1),
		"names.yaml":     "rules_file: rules.yaml",
		"dangling.yaml":  "rules_file: missing.yaml",
		"truncated.json": "{}\n\n{\"resourceSpans\":[",
		"bad.json":       "{]",
		"template.yaml":  "a: {{ .Values.a }}",
	})
	for args, expected := range map[string]string{
		"traces.json":                                   "replay needs --config",
		"-c a -c b -c c":                                "--config is given 3 times",
		"-c missing.yaml traces.json":                   "missing.yaml: ",
		"-c other.yaml traces.json":                     `other.yaml: line 1: processor "tail_sampling": policies must be a list`,
		"-c list.yaml traces.json":                      "list.yaml: has no adaptive_tail_sampling processor",
		"-c template.yaml traces.json":                  "template.yaml: this looks like a Go template",
		"-c broken.yaml traces.json":                    "broken.yaml: yaml: line 2",
		"-c typo.yaml traces.json":                      "num_trace",
		"-c goal.yaml traces.json":                      `goal.yaml: rules[0] "a": sampler.goal_percentage is missing`,
		"-c large.yaml traces.json":                     "limit of 1 MiB",
		"-c dangling.yaml traces.json":                  "dangling.yaml: rules_file missing.yaml",
		"-c two.yaml traces.json":                       "set --processor to one of adaptive_tail_sampling, adaptive_tail_sampling/none",
		"-c two.yaml --processor batch traces.json":     `has no processor "batch"`,
		"-c two.yaml --processor a --processor b":       "give that file twice",
		"-c rules.yaml traces.json missing.json":        "missing.json",
		"-c rules.yaml .":                               ". is a directory",
		"-c rules.yaml truncated.json":                  "truncated.json: line 3: the last request is truncated",
		"-c rules.yaml traces.json bad.json":            "bad.json: line 1: invalid JSON",
		"-c rules.yaml":                                 "standard input: contains no spans",
		"-c rules.yaml --window-mib 0":                  "--window-mib is 0",
		"-c rules.yaml --export-interval -1s":           "--export-interval is -1s",
		"-c rules.yaml --export-interval 5":             "missing unit",
		"-c rules.yaml --top -1":                        "--top is -1",
		"-c rules.yaml -o - traces.json":                "require a file name",
		"-c rules.yaml -c rules.yaml -o kept":           "--output requires exactly one --config",
		"-c rules.yaml -o ./traces.json traces.json":    "would overwrite",
		"-c names.yaml --html rules.yaml traces.json":   "would overwrite",
		"-c rules.yaml -o same --html same traces.json": "would overwrite",
		"-c rules.yaml --html no/such/path traces.json": "--html no/such/path: ",
	} {
		out, err := runReplay(nil, strings.Fields(args)...)
		require.ErrorContains(t, err, expected, args)
		assert.Empty(t, out, args)
	}
	after, err := os.ReadFile("traces.json")
	require.NoError(t, err)
	assert.Equal(t, recorded, after)
}

func TestReplay_ConcatenatesFilesAndStandardInput(t *testing.T) {
	recorded := setUpDirectory(t, map[string]string{"rules.yaml": keepAllRules})
	var compressed bytes.Buffer
	compressor := gzip.NewWriter(&compressed)
	_, err := compressor.Write(recorded)
	require.NoError(t, err)
	require.NoError(t, compressor.Close())

	assert.EqualValues(t, 20, replayAsJSON(t, compressed.Bytes(), "-c", "rules.yaml").Input.Spans)
	total := replayAsJSON(t, compressed.Bytes(), "-c", "rules.yaml", "traces.json", "-").Configs[0].Total.In
	assert.EqualValues(t, 40, total.Spans)
	assert.EqualValues(t, 2, total.Traces)
}

func TestReplay_WritesKeptTracesAndIgnoresExternalSettings(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	setUpDirectory(t, map[string]string{"all.yaml": keepAllRules, "none.yaml": fmt.Sprintf(`
dry_run: true
storage: file_storage/absent
archive: {directory: "${env:ABSENT}", max_size_mib: 100}
debug: {endpoint: %[1]q}
fleet: {endpoint: %[1]q}
rules: [{name: none, sampler: {type: never_sample}}]`, listener.Addr())})

	replayAsJSON(t, nil, "-c", "none.yaml", "--output", "kept.json", "--html", "report.html", "traces.json")
	kept, err := os.ReadFile("kept.json")
	require.NoError(t, err)
	assert.Empty(t, kept)
	page, err := os.ReadFile("report.html")
	require.NoError(t, err)
	assert.Contains(t, string(page), "</html>")
	assert.Contains(t, string(page), "The archive of 100 MiB reaches back about")

	replayAsJSON(t, nil, "-c", "all.yaml", "--output", "kept.json", "traces.json")
	assert.EqualValues(t, 20, replayAsJSON(t, nil, "-c", "all.yaml", "kept.json").Input.Spans)
}

func TestReplay_ComparesTwoConfigurations(t *testing.T) {
	setUpDirectory(t, map[string]string{
		"two.yaml":   twoSamplers,
		"rules.yaml": keepAllRules,
		"old.yaml":   "num_traces: 9\nrules: [{name: old, sampler: {type: never_sample}}]",
	})

	out, err := runReplay(nil, "-c", "two.yaml", "-c", "two.yaml",
		"--processor", "adaptive_tail_sampling", "--processor", "adaptive_tail_sampling/none", "traces.json")
	require.NoError(t, err)
	assert.Contains(t, out, "== two.yaml (adaptive_tail_sampling/none) ==")
	assert.Regexp(t, `\nspans kept +20 +0 +-100.0%\n`, out)
	assert.Contains(t, out, "two.yaml (adaptive_tail_sampling/none) drops 2 of the 2 traces that two.yaml (adaptive_tail_sampling) keeps")

	rulesFile := replayAsJSON(t, nil, "-c", "old.yaml", "-c", "rules.yaml", "traces.json").Configs[1]
	assert.Equal(t, "all", rulesFile.Rules[0].Name)
	assert.EqualValues(t, 9, rulesFile.Current.NumTraces, "a rules file takes the other's settings")
}

func TestReplay_ComparesAFileWithItsConversion(t *testing.T) {
	old, err := filepath.Abs("convert/testdata/cases/configmap.yaml")
	require.NoError(t, err)
	download, err := filepath.Abs("testdata/jaeger-download.json")
	require.NoError(t, err)
	t.Chdir(t.TempDir())
	_, _, err = runConvertCommand("", old, "-o", "new.yaml")
	require.NoError(t, err)

	result := replayAsJSON(t, nil, "-c", old, "-c", "new.yaml", "--processor", "adaptive_tail_sampling", download)
	assert.Equal(t, replay.Overlap{KeptByBoth: 1}, result.Comparison.Overlap)
	assert.Equal(t, replay.ErrorTraces{Whole: 1}, result.Configs[0].ErrorTraces)
	assert.Contains(t, strings.Join(result.Configs[0].Problems(), "\n"), "was converted first")
	assert.False(t, result.Configs[1].Converted)
}

func TestReplay_IncludesConversionNotesInHTMLAndJSON(t *testing.T) {
	setUpDirectory(t, map[string]string{"old.yaml": `
policies:
  - {name: limited, type: rate_limiting, rate_limiting: {spans_per_second: 5}}
  - {name: "<b>", type: probabilistic, probabilistic: {sampling_percentage: 5, hash_salt: salt}}`})
	converted, err := convert.ExtractProcessors(strings.NewReader(readTextFile(t, "old.yaml")))
	require.NoError(t, err)
	require.NotEmpty(t, converted[0].Notes)

	notes := replayAsJSON(t, nil, "-c", "old.yaml", "--html", "report.html", "traces.json").Configs[0].ConversionNotes

	page := strings.ReplaceAll(readTextFile(t, "report.html"), "<wbr>", "")
	assert.NotContains(t, page, "<b>")
	require.Len(t, notes, len(converted[0].Notes))
	for i, expected := range converted[0].Notes {
		assert.Equal(t, replay.ConversionNote{Line: expected.Line, Text: expected.Text}, notes[i])
		assert.Contains(t, html.UnescapeString(page), fmt.Sprintf("Line %d: %s", expected.Line, expected.Text))
	}
}

func readTextFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func TestReplay_WarnsAboutPercentagesAfterAHeadSampler(t *testing.T) {
	recorded := setUpDirectory(t, map[string]string{
		"old.yaml": "policies: [{name: some, type: probabilistic, probabilistic: {sampling_percentage: 5}}]",
	})
	const warning = "had already reduced this traffic to 25%. " +
		"Percentages are of the traffic before it; the old sampler's were of what arrived"
	headSampled := bytes.ReplaceAll(recorded, []byte(`"traceId"`), []byte(`"traceState":"ot=th:c;rv:ffffffffffffff","traceId"`))
	out, err := runReplay(headSampled, "-c", "old.yaml")
	require.NoError(t, err)
	assert.Contains(t, out, warning)

	out, err = runReplay(recorded, "-c", "old.yaml")
	require.NoError(t, err)
	assert.NotContains(t, out, "had already reduced")
}

func TestReplay_ReadsBackendDownloads(t *testing.T) {
	const rules = `rules: [{name: a, conditions: ['resource.attributes["service.name"] == "bakery"'], sampler: {type: always_sample}}]`
	config := filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(config, []byte(rules), 0o600))
	errorTraceCounts := map[string]int64{"jaeger-download.json": 1, "zipkin-v2.json": 0, "tempo-api.json": 0, "grafana-download.json": 0}
	for file, errorTraceCount := range errorTraceCounts {
		result := replayAsJSON(t, nil, "-c", config, "testdata/"+file)
		assert.EqualValues(t, 1, result.Input.Spans, file)
		assert.EqualValues(t, 1, result.Configs[0].Total.Kept.Spans, file)
		assert.Equal(t, replay.ErrorTraces{Whole: errorTraceCount}, result.Configs[0].ErrorTraces, file)
	}

	out, err := runReplay(nil, "-c", config, "testdata/still-being-written.jsonl", "-")
	require.NoError(t, err)
	assert.Contains(t, out, "Replayed 2 spans")
	assert.Contains(t, out, "testdata/still-being-written.jsonl: line 3: the last request is truncated")
	assert.Contains(t, out, "standard input: contains no spans")
}
