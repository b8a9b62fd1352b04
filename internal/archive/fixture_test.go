package archive

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

// eventCounts is a Reporter.
type eventCounts struct {
	mu                         sync.Mutex // guards all fields below
	archivedSpans, corruptions int
	skippedSpans               map[observe.SkipReason]int
	writeErr                   error
}

func (c *eventCounts) withLock(update func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	update()
}

func (c *eventCounts) Archived(spanCount, _ int64) {
	c.withLock(func() { c.archivedSpans += int(spanCount) })
}

func (c *eventCounts) ArchiveSkipped(spanCount, _ int64, reason observe.SkipReason) {
	c.withLock(func() { c.skippedSpans[reason] += int(spanCount) })
}

func (c *eventCounts) ArchiveWritten(err error) { c.withLock(func() { c.writeErr = err }) }

func (c *eventCounts) ArchiveCorrupt(count int) { c.withLock(func() { c.corruptions += count }) }

// archiveFixture is an open archive.
type archiveFixture struct {
	*Archive
	tb     testing.TB
	events *eventCounts
	close  func()
}

func newSettings(path string) Settings {
	return Settings{
		Directory:      path,
		MaxBytes:       4 << 30,
		MaxAge:         24 * time.Hour,
		MaxQueuedBytes: 64 << 20,
		Tenants:        tenant.NewPolicy(tenant.Settings{Archive: true}),
		Reporter:       &eventCounts{skippedSpans: map[observe.SkipReason]int{}},
	}
}

func openFixture(tb testing.TB, settings Settings) *archiveFixture {
	tb.Helper()
	a, err := Open(settings)
	require.NoError(tb, err)
	f := &archiveFixture{Archive: a, tb: tb, events: settings.Reporter.(*eventCounts)}
	f.close = sync.OnceFunc(func() { require.NoError(tb, a.Close(context.Background())) })
	tb.Cleanup(f.close)
	return f
}

// bufferedTrace is the records of a trace in a request, as the buffer holds them.
type bufferedTrace struct {
	Trace
	chain block.Chain
}

// packRequest returns the traces of td, in order of their first span.
func packRequest(sender tenant.Tenant, td ptrace.Traces) (traces []bufferedTrace) {
	indexByID := map[pcommon.TraceID]int32{}
	var groupIndexes []int32
	for _, span := range fixture.ListSpans(td) {
		index, found := indexByID[span.TraceID()]
		if !found {
			index = int32(len(traces))
			indexByID[span.TraceID()] = index
			traces = append(traces, bufferedTrace{Trace: Trace{ID: span.TraceID()}})
		}
		traces[index].SpanCount++
		groupIndexes = append(groupIndexes, index)
	}
	groups := make([]block.Group, len(traces))
	payload := fixture.Must(new(ptrace.ProtoMarshaler).MarshalTraces(td))
	request := block.Request{Origin: block.Origin{Tenant: sender}, Payload: payload, GroupIndexes: groupIndexes, Groups: groups}
	fixture.Must(new(block.Store).Pack(request))
	for i := range traces {
		traces[i].chain = groups[i].Chain
	}
	return traces
}

// buildTraces returns one request with the traces fixture.RandomID(first) onwards. Each has one span, named by its index.
func (f *archiveFixture) buildTraces(first, count, payloadBytes int) []bufferedTrace {
	spans := make([]fixture.Span, count)
	for i := range spans {
		spans[i] = fixture.Span{TraceID: fixture.RandomID(first + i), Name: fmt.Sprint(first + i), Modify: fixture.WithPayload(payloadBytes)}
	}
	return packRequest(f.settings.Tenants.FromContext(fixture.NewClientContext("tenant", "acme")), fixture.NewTraces(spans...))
}

func (f *archiveFixture) enqueueTraces(traces []bufferedTrace) {
	f.Add(time.Now(), func(yield func(Trace, block.Chain) bool) {
		for _, t := range traces {
			if !yield(t.Trace, t.chain) {
				return
			}
		}
	})
	f.Commit()
}

func (f *archiveFixture) dropTraces(traces ...bufferedTrace) {
	f.enqueueTraces(traces)
	require.NoError(f.tb, f.Flush(context.Background()))
}

// findEntries returns the entries of the traces fixture.RandomID(first) onwards.
func (f *archiveFixture) findEntries(first, count int) []Entry {
	ids := make([]pcommon.TraceID, count)
	for i := range ids {
		ids[i] = fixture.RandomID(first + i)
	}
	entries, err := f.Find(ids)
	require.NoError(f.tb, err)
	return entries
}

// readSpanNames returns the sorted names of the spans of those entries that are not restored.
func (f *archiveFixture) readSpanNames(entries []Entry) (names []string) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Restored })
	require.NoError(f.tb, f.ReadRecords(entries, func(records Records) error {
		td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(records.Payload)
		for _, span := range fixture.ListSpans(td) {
			names = append(names, span.Name())
		}
		return err
	}))
	slices.Sort(names)
	return names
}

func (f *archiveFixture) scanEntries(since time.Time) (all []Entry) {
	for cursor := (Cursor{}); !cursor.Done; {
		entries, next, err := f.Scan(since, cursor)
		require.NoError(f.tb, err)
		all = append(all, entries...)
		cursor = next
	}
	return all
}

// copyDirectory returns a copy of the files in path, which is what a kill at this time would leave.
func copyDirectory(tb testing.TB, path string) string {
	copied := filepath.Join(tb.TempDir(), "copy")
	require.NoError(tb, os.CopyFS(copied, os.DirFS(path)))
	return copied
}

func listFiles(path, extension string) []string {
	return fixture.Must(filepath.Glob(filepath.Join(path, "*"+extension)))
}

func measureDirectory(path string) (bytes int64) {
	for _, file := range listFiles(path, "") {
		bytes += fixture.Must(os.Stat(file)).Size()
	}
	return bytes
}
