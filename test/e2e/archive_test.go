package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/restore"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/browsertest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

// dropUnmatchedRules drops and archives every trace without an error.
var dropUnmatchedRules = buildOverlay(`rules: [{name: errors,
  conditions: [span.status.code == STATUS_CODE_ERROR], sampler: {type: always_sample}}]`)

// requestRestore returns an error if the Collector is unreachable, or does not complete the request.
func requestRestore(ctx context.Context, endpoint string, body statuspage.RestoreRequest) (result restore.Result, _ error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return result, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+endpoint+"/restore", bytes.NewReader(encoded))
	if err != nil {
		return result, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&result); err != nil || !result.Done {
		return result, errors.Join(err, fmt.Errorf("%s: %s", response.Status, result.Error))
	}
	return result, nil
}

// listArchiveFiles returns the segments and indexes of production.yaml's archive.
func (f *fixture) listArchiveFiles() []string {
	paths, err := filepath.Glob(f.resolvePath("storage/archive/*.*"))
	require.NoError(f.tb, err)
	return paths
}

// fillDisk makes the Collector's writes to files fail until freeSpace is called. ok is false if prlimit is missing.
func (f *fixture) fillDisk() (freeSpace func(), ok bool) {
	if _, err := exec.LookPath("prlimit"); err != nil {
		return nil, false
	}
	setSoftLimit := func(limit string) {
		output, err := exec.Command("prlimit", "--pid", fmt.Sprint(f.Pid()), "--fsize="+limit+":").CombinedOutput()
		require.NoError(f.tb, err, "%s", output)
	}
	setSoftLimit("100")
	return func() { setSoftLimit("unlimited") }, true
}

func TestArchive_CompletesALateErrorAfterAKill(t *testing.T) {
	t.Parallel()
	f := startFixture(t, readExample(t, "production.yaml"), sinkOverlay, shortDelays, dropUnmatchedRules)
	builder := newSpanBuilder(1)
	job, other := builder.generateTraceID(), builder.generateTraceID()
	builder.addRootWithID(job, "request")
	builder.addChild(job, "step")
	builder.addRootWithID(other, "other")
	f.send(builder.takeBatch())
	f.waitForMetric(3, "spans_archived")
	f.killAndRestart()

	markError(builder.addChild(job, "failure"))
	f.send(builder.takeBatch())
	f.waitForMetric(3, "spans_delivered")
	result, err := requestRestore(t.Context(), f.StatusEndpoint, statuspage.RestoreRequest{TraceIDs: []string{job.String(), other.String()}})
	require.NoError(t, err)
	assert.Equal(t, restore.Result{Done: true, Progress: 1, Traces: 1, Spans: 1, AlreadyRestored: 1}, result)
	assert.Equal(t, 4, f.stopAndCollect().SpanCount())
}

func TestArchive_SkipsRecordsWhileTheDiskIsFull(t *testing.T) {
	t.Parallel()
	f := startFixture(t, readExample(t, "production.yaml"), sinkOverlay, shortDelays, dropUnmatchedRules, buildOverlay(`storage: null`))
	builder := newSpanBuilder(1)
	freeSpace, ok := f.fillDisk()
	if !ok {
		t.Skip("prlimit is not on PATH")
	}
	markError(builder.addRootWithID(builder.generateTraceID(), "kept"))
	f.send(builder.buildRootBatch("skipped", 10, 100))
	f.waitForMetric(10, "archive_records_skipped", "reason", "write_error")
	f.waitForMetric(1, "spans_delivered")
	freeSpace()

	f.send(builder.buildRootBatch("archived", 10, 100))
	f.waitForMetric(10, "spans_archived")
	result, err := requestRestore(t.Context(), f.StatusEndpoint, statuspage.RestoreRequest{Conditions: []string{"true"}})
	require.NoError(t, err)
	assert.EqualValues(t, 10, result.Spans)
	assert.Zero(t, f.readMetric("archive_corrupt_reads"))
}

func TestArchive_RestoresFromTheStatusPage(t *testing.T) {
	t.Parallel()
	f := startFixture(t, readExample(t, "production.yaml"), sinkOverlay, shortDelays, dropUnmatchedRules)
	builder := newSpanBuilder(1)
	id := pcommon.TraceID{1, 15: 1}
	builder.addRootWithID(id, "request")
	f.send(builder.takeBatch())
	f.waitForMetric(1, "spans_archived")

	page := browsertest.Open(t, "http://"+f.StatusEndpoint+"/?trace_id="+id.String(), browsertest.Window{})
	page.Click("#restore", func() {})
	page.WaitFor(`document.body.innerText.includes("Dropped, and restored") && !document.getElementById("restore")`)
	assert.Equal(t, 1, f.stopAndCollect().SpanCount())
}

// BenchmarkArchiveSize reports the archive's size as a fraction of the OTLP requests, with every trace dropped.
// The requests have 512 spans, or are those that the recorded processes' SDKs would send at 5,000 spans a second in total.
func BenchmarkArchiveSize(b *testing.B) {
	dropAllRules := buildOverlay(`rules: [{name: none, conditions: ['false'], sampler: {type: always_sample}}]`)
	for name, loadRecording := range recordingLoaders {
		for batchingName, batching := range map[string]traffic.Batching{"batched": {}, "sdk": {StockSDKs: true}} {
			b.Run(name+"/"+batchingName, func(b *testing.B) {
				batches, err := loadRecording()
				if errors.Is(err, fs.ErrNotExist) {
					b.Skip("the recording is absent")
				}
				require.NoError(b, err)
				input := ptrace.NewTraces()
				for _, batch := range batches {
					copied := ptrace.NewTraces()
					batch.CopyTo(copied)
					copied.ResourceSpans().MoveAndAppendTo(input.ResourceSpans())
				}
				f := startFixture(b, readExample(b, "production.yaml"), sinkOverlay, dropAllRules, buildOverlay(`storage: null`))
				var otlpBytes, diskBytes int64
				send := func(ctx context.Context, request collectortest.Request) error {
					otlpBytes += int64(len(request.Body))
					return f.http.Send(ctx, request)
				}
				const speedup = 20
				options := traffic.PlayOptions{Iterations: 1, SpansPerSecond: 5000 * speedup, Speedup: speedup}
				require.NoError(b, traffic.NewRecording(input, batching).Play(b.Context(), options, send))
				time.Sleep(time.Second)
				require.NoError(b, f.Stop())
				for _, path := range f.listArchiveFiles() {
					info, err := os.Stat(path)
					require.NoError(b, err)
					diskBytes += info.Size()
				}
				b.ReportMetric(float64(diskBytes)/float64(otlpBytes), "disk/otlp")
				b.ReportMetric(float64(diskBytes)/float64(input.SpanCount()), "disk-B/span")
			})
		}
	}
}
