package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

func formatArchive(directory string) string {
	return fmt.Sprintf("archive: {directory: %q}\n", directory)
}

func readArchiveFiles(directory string) string {
	var contents strings.Builder
	for _, path := range fixture.Must(filepath.Glob(filepath.Join(directory, "*"))) {
		contents.Write(fixture.Must(os.ReadFile(path)))
	}
	return contents.String()
}

func TestArchive_CompletesALateError(t *testing.T) {
	for name, settings := range map[string]string{
		"cached decision":  "",
		"evicted decision": "decision_cache: {non_sampled_cache_size: 0}\n",
	} {
		t.Run(name, func(t *testing.T) {
			config := formatArchive(t.TempDir()) + settings + "adjusted_count_attribute: count\n" + fixture.KeepErrorsAndTenth
			fixtures.RunWithLogs(t, config, func(t *testing.T, f *fixture.Fixture, logs *fixture.LogsPipeline) {
				job, other := fixture.LowID(1), fixture.LowID(2)
				f.Send(fixture.Span{TraceID: job, Name: "first", Root: true, TraceState: "ot=th:0,vendor=1"},
					fixture.Span{TraceID: other, Name: "other", Root: true})
				logs.Send(job, "started")
				logs.Send(other, "other")
				fixture.AdvanceTime(2 * time.Minute)
				f.Send(fixture.Span{TraceID: job, Name: "second", Attributes: map[string]string{"SampleRate": "10"}})
				fixture.AdvanceTime(2 * time.Minute)
				require.Empty(t, f.ExportedNames())

				f.Send(fixture.Span{TraceID: job, Name: "failure", Failed: true})
				fixture.AdvanceTime(3 * time.Second)
				decisions := f.DescribeDecisions()
				assert.Equal(t, []string{"failure", "first", "second"}, f.ExportedNames())
				assert.Equal(t, "errors restore vendor=1", decisions["first"])
				assert.Equal(t, "errors restore ", decisions["second"])
				assert.Contains(t, decisions["failure"], "ot=th:0")
				assert.Equal(t, []string{"started"}, logs.ExportedBodies())
				for _, span := range f.ExportedSpans() {
					assert.Equal(t, span.Name() == "failure", span.Attributes().AsRaw()["count"] != nil, span.Name())
					assert.NotContains(t, span.Attributes().AsRaw(), "SampleRate")
				}
				assert.Equal(t, 2, f.ReadCount("spans_restored", "cause=automatic"))
				assert.Equal(t, 3, f.ReadCount("spans_archived"))
				assert.InDelta(t, 223, f.ReadMetric("archive_reach"), 1)
				assert.Zero(t, f.ReadCount("traces_partial"))
				assert.Zero(t, f.ReadMetric("suggested_setting"))
			})
		})
	}
}

func TestArchive_ExcludesNeverSampleRulesButNotUnmatchedTraces(t *testing.T) {
	config := formatArchive(t.TempDir()) + fixture.KeepErrors + fixture.HealthRule
	fixtures.Run(t, config, func(t *testing.T, f *fixture.Fixture) {
		f.Send(fixture.Span{TraceID: fixture.LowID(1), Name: "ping", Root: true},
			fixture.Span{TraceID: fixture.LowID(2), Name: "unmatched", Root: true})
		fixture.AdvanceTime(fixture.AfterDelay)
		f.Send(fixture.Span{TraceID: fixture.LowID(1), Name: "late", Failed: true},
			fixture.Span{TraceID: fixture.LowID(2), Name: "late", Failed: true})
		fixture.AdvanceTime(time.Second)
		assert.Equal(t, []string{"late", "late", "unmatched"}, f.ExportedNames())
		assert.Equal(t, 1, f.ReadCount("traces_partial"))
	})
}

func TestArchive_ExportsNothingTwiceInADryRun(t *testing.T) {
	fixtures.Run(t, formatArchive(t.TempDir())+"dry_run: true\n"+fixture.KeepErrors, func(t *testing.T, f *fixture.Fixture) {
		f.Send(fixture.Span{TraceID: fixture.LowID(1), Name: "first", Root: true})
		fixture.AdvanceTime(fixture.AfterDelay)
		f.Send(fixture.Span{TraceID: fixture.LowID(1), Name: "late", Failed: true})
		fixture.AdvanceTime(time.Second)
		assert.Equal(t, []string{"first", "late"}, f.ExportedNames())
	})
}

func TestArchive_RestoresOnceAcrossRestartsWithEachTenantsCredential(t *testing.T) {
	directory := t.TempDir()
	config := formatArchive(directory) + "metadata_keys: [tenant, authorization]\n" + fixture.KeepErrors
	newContext := func(tenant string) context.Context {
		return fixture.NewClientContext("tenant", tenant, "authorization", "secret-"+tenant)
	}
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var exported []string
		runProcessor := func(span fixture.Span, tenants ...string) {
			f := fixtures.New(t, config).Start()
			f.SetBackend(func(ctx context.Context, td ptrace.Traces) error {
				mu.Lock()
				defer mu.Unlock()
				for _, span := range fixture.ListSpans(td) {
					exported = append(exported, span.Name()+fixture.FormatHeader(ctx, "tenant")+fixture.FormatHeader(ctx, "authorization"))
				}
				return nil
			})
			for _, tenant := range tenants {
				f.SendWithContext(newContext(tenant), span)
			}
			f.Shutdown() // It decides, archives and restores.
		}
		runProcessor(fixture.Span{TraceID: fixture.LowID(1), Name: "first"}, "a", "b")
		runProcessor(fixture.Span{TraceID: fixture.LowID(1), Name: "second"}, "a")
		runProcessor(fixture.Span{TraceID: fixture.LowID(1), Name: "failure", Failed: true}, "a", "b")
		runProcessor(fixture.Span{TraceID: fixture.LowID(1), Name: "again", Failed: true}, "a")
		assert.ElementsMatch(t, []string{
			"first[a][secret-a]", "first[b][secret-b]", "second[a][secret-a]",
			"failure[a][secret-a]", "failure[b][secret-b]", "again[a][secret-a]",
		}, exported)
	})
	assert.Contains(t, readArchiveFiles(directory), "authorization")
	assert.NotContains(t, readArchiveFiles(directory), "secret-")
}

func TestArchive_RepeatsARestoreThatACrashInterrupted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		directory, afterCrash := t.TempDir(), t.TempDir()
		f, storage := fixtures.NewWithStorage(t, formatArchive(directory)+fixture.KeepErrors, nil)
		f.Start().Send(fixture.Span{TraceID: fixture.LowID(1), Name: "first", Root: true})
		fixture.AdvanceTime(21 * time.Second)
		f.Send(fixture.Span{TraceID: fixture.LowID(1), Name: "failure", Failed: true})
		fixture.AdvanceTime(fixture.Tick)
		require.Equal(t, []string{"failure"}, f.ExportedNames())
		require.NoError(t, os.CopyFS(afterCrash, os.DirFS(directory)))

		restarted, _ := fixtures.NewWithStorage(t, formatArchive(afterCrash)+fixture.KeepErrors, storage.Snapshot())
		restarted.Start()
		fixture.AdvanceTime(time.Second)
		assert.Equal(t, []string{"first"}, restarted.ExportedNames())
	})
}

func TestArchive_RestoresForAFailingTenantStayWithinTheBuffer(t *testing.T) {
	const (
		bufferMiB  = 4
		traceCount = 30
	)
	config := formatArchive(t.TempDir()) + fmt.Sprintf("max_buffer_mib: %d\n", bufferMiB) + noDelay + fixture.KeepErrors
	fixtures.Run(t, config, func(t *testing.T, f *fixture.Fixture) {
		failing := fixture.NewClientContext("tenant", "failing")
		healthy := fixture.NewClientContext("tenant", "healthy")
		f.SetBackend(func(ctx context.Context, _ ptrace.Traces) error {
			if fixture.FormatHeader(ctx, "tenant") == "[failing]" {
				return fixture.ErrBackendDown
			}
			return nil
		})
		var failures []fixture.Span
		for i := range traceCount {
			id := fixture.RandomID(i)
			f.SendWithContext(failing, fixture.Span{TraceID: id, Root: true, Modify: fixture.WithPayload(200 << 10)})
			failures = append(failures, fixture.Span{TraceID: id, Failed: true})
			fixture.AdvanceTime(time.Second)
		}
		f.SendWithContext(failing, failures...)
		for i := range 40 {
			f.SendWithContext(healthy, fixture.Span{TraceID: fixture.RandomID(traceCount + i)})
			fixture.AdvanceTime(time.Second)
			require.Less(t, f.ReadCount("buffer_bytes"), bufferMiB<<20)
		}
		f.SetBackend(fixture.RejectAll(nil))
		fixture.AdvanceTime(30 * time.Second)
		assert.Len(t, f.ExportedSpans(), 2*traceCount)
	})
}

func TestArchive_AutomaticRestoresCountAgainstTheRulesLimit(t *testing.T) {
	const ceiling, jobsPerSecond, spansPerJob, seconds = 40, 4, 20, 150
	config := formatArchive(t.TempDir()) + fmt.Sprintf("rules:\n  - {name: errors, conditions: ['span.status.code == STATUS_CODE_ERROR'], "+
		"sampler: {type: always_sample, max_throughput: %d}}\n", ceiling)
	fixtures.Run(t, config, func(t *testing.T, f *fixture.Fixture) {
		const failureDelay = 25
		for second := range failureDelay + seconds {
			var spans []fixture.Span
			for job := second * jobsPerSecond; job < (second+1)*jobsPerSecond; job++ {
				for range spansPerJob {
					spans = append(spans, fixture.Span{TraceID: fixture.RandomID(job), Root: true})
				}
				if second >= failureDelay {
					spans = append(spans, fixture.Span{TraceID: fixture.RandomID(job - failureDelay*jobsPerSecond), Failed: true})
				}
			}
			f.Send(spans...)
			fixture.AdvanceTime(time.Second)
		}
		assert.InEpsilon(t, ceiling*seconds, f.Sink.SpanCount(), 0.2)
	})
}

func TestArchive_RejectsInvalidSettings(t *testing.T) {
	for setting, expected := range map[string]string{
		"archive: {}": "archive.directory is empty",
		"archive: {directory: a, max_size_mib: 0}":  "archive.max_size_mib is 0",
		"archive: {directory: a, max_age: 24}":      "archive.max_age is 24ns",
		"archive: {directory: a, max_size: 100000}": "max_size",
	} {
		_, err := fixtures.LoadConfig(setting + "\n" + fixture.KeepAll)
		require.ErrorContains(t, err, expected)
	}
	f := fixtures.New(t, formatArchive(fixture.WriteFile(t, filepath.Join(t.TempDir(), "file"), ""))+fixture.KeepAll)
	require.ErrorContains(t, f.Processor.Start(t.Context(), f.Host), "archive.directory")
}
