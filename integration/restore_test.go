package integration

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/restore"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

// formatRestoreConfig keeps only errors, and decides a trace when its root span arrives.
func formatRestoreConfig(t *testing.T) string {
	return formatArchive(t.TempDir()) + statusPageSetting + noDelay + fixture.KeepErrors + fixture.HealthRule
}

// postRestore sends body to /restore, with headers given as alternating names and values.
func postRestore(f *fixture.Fixture, body string, headers ...string) (statusCode int, response string) {
	url := "http://" + findPageEndpoint(f) + "/restore"
	request := fixture.Must(http.NewRequestWithContext(f.T.Context(), http.MethodPost, url, strings.NewReader(body)))
	request.Close = true
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	resp, err := http.DefaultClient.Do(request)
	require.NoError(f.T, err)
	defer resp.Body.Close()
	return resp.StatusCode, string(fixture.Must(io.ReadAll(resp.Body)))
}

// requestRestore returns the counts of a successful request.
func requestRestore(f *fixture.Fixture, request statuspage.RestoreRequest) (result restore.Result) {
	statusCode, response := postRestore(f, string(fixture.Must(json.Marshal(request))))
	require.Equal(f.T, http.StatusOK, statusCode, response)
	require.NoError(f.T, json.Unmarshal([]byte(response), &result))
	require.True(f.T, result.Done)
	result.Done, result.Progress, result.MaxSpans, result.DryRun = false, 0, 0, false
	return result
}

func newIDRequest(ids ...pcommon.TraceID) (request statuspage.RestoreRequest) {
	for _, id := range ids {
		request.TraceIDs = append(request.TraceIDs, id.String())
	}
	return request
}

func fetchTraceState(f *fixture.Fixture, id pcommon.TraceID) (trace statuspage.Trace) {
	_, response := getPage(f, "/trace.json?trace_id="+id.String(), "")
	require.NoError(f.T, json.Unmarshal([]byte(response), &trace))
	return trace
}

func waitForExportedNames(f *fixture.Fixture, expected ...string) {
	f.T.Helper()
	waitUntil(f.T, func(c *assert.CollectT) { assert.Equal(c, expected, f.ExportedNames()) })
}

func newCustomerSpan(index byte, name, customer string) fixture.Span {
	return fixture.Span{TraceID: fixture.LowID(index), Name: name, Attributes: map[string]string{"customer": customer}}
}

func newRootSpan(index byte, name string) fixture.Span {
	return fixture.Span{TraceID: fixture.LowID(index), Name: name, Root: true}
}

const isAcme = `span.attributes["customer"] == "acme"`

func TestRestore_ByID(t *testing.T) {
	t.Parallel()
	f := fixtures.New(t, formatRestoreConfig(t)).Start()
	dropped, pending, excluded := fixture.LowID(1), fixture.LowID(2), fixture.LowID(3)
	f.Send(newRootSpan(1, "dropped"), fixture.Span{TraceID: pending, Name: "pending"}, newRootSpan(3, "ping"), newRootSpan(4, "other"))
	waitForMetric(t, 2, "spans_archived", f)
	assert.Equal(t, &statuspage.ArchivedTrace{State: statuspage.ArchiveArchived, Spans: 1}, fetchTraceState(f, dropped).Archive)
	assert.Equal(t, statuspage.ArchiveExcluded, fetchTraceState(f, excluded).Archive.State)

	request := newIDRequest(dropped, dropped, pending, excluded, fixture.LowID(9))
	expected := restore.Result{Traces: 1, Spans: 1, PendingTraces: 1, PendingSpans: 1, NotFound: 2}
	request.DryRun = true
	assert.Equal(t, expected, requestRestore(f, request))
	assert.Zero(t, f.ReadCount("spans_restored"))
	request.DryRun = false
	assert.Equal(t, expected, requestRestore(f, request))
	f.Send(newRootSpan(2, "root"))
	waitForExportedNames(f, "dropped", "pending", "root")

	assert.Equal(t, " restore ", f.DescribeDecisions()["dropped"])
	assert.Equal(t, restore.Result{AlreadyRestored: 2, NotFound: 2}, requestRestore(f, request))
	assert.Contains(t, fetchTraceState(f, dropped).Why, "It was restored")
	assert.Equal(t, 3, f.ReadCount("spans_restored", "cause=requested"))
}

func TestRestore_AcceptsAByteOrderMark(t *testing.T) {
	t.Parallel()
	f := fixtures.New(t, formatRestoreConfig(t)).Start()
	statusCode, response := postRestore(f, "\ufeff"+`{"trace_ids": ["1"]}`+"\r\n")
	assert.Equal(t, http.StatusOK, statusCode, response)
}

func TestRestore_OfAPendingTraceSurvivesARestart(t *testing.T) {
	t.Parallel()
	config := formatRestoreConfig(t)
	f, storage := fixtures.NewWithStorage(t, config, nil)
	f.Start().Send(newCustomerSpan(1, "pending", "acme"), newCustomerSpan(2, "other", "other"))
	result := requestRestore(f, statuspage.RestoreRequest{Conditions: []string{isAcme}})
	require.Equal(t, restore.Result{PendingTraces: 1, PendingSpans: 1}, result)
	f.Shutdown()

	restarted, _ := fixtures.NewWithStorage(t, config, storage.Snapshot())
	restarted.Start().Send(newRootSpan(1, "root"), newRootSpan(2, "other root"))
	waitForExportedNames(restarted, "pending", "root")
}

func TestRestore_ReportsTracesWithCorruptBlocks(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	f := fixtures.New(t, formatArchive(directory)+statusPageSetting+noDelay+fixture.KeepErrors).Start()
	f.Send(newCustomerSpan(1, "corrupt", "acme"), newRootSpan(2, "corrupt"))
	waitForMetric(t, 1, "spans_archived", f)
	f.Send(newRootSpan(1, "readable"))
	waitForMetric(t, 3, "spans_archived", f)
	path := fixture.Must(filepath.Glob(filepath.Join(directory, "*.segment")))[0]
	data := fixture.Must(os.ReadFile(path))
	const frameMarker = "\xf5ats"
	firstBlockOffset := bytes.Index(data[1:], []byte(frameMarker)) + 1
	data[firstBlockOffset+len(frameMarker)]++ // This byte is part of the checksum.
	require.NoError(t, os.WriteFile(path, data, 0o600))

	partial, lost := fixture.LowID(1), fixture.LowID(2)
	for range 2 {
		assert.Equal(t, restore.Result{IncompleteTraces: 1}, requestRestore(f, newIDRequest(lost)))
	}
	assert.NotEqual(t, statuspage.ArchiveRestored, fetchTraceState(f, lost).Archive.State)
	assert.EqualValues(t, 1, requestRestore(f, newIDRequest(partial)).IncompleteTraces)
	waitForExportedNames(f, "readable")
}

func TestRestore_ByConditionsReturnsWholeTraces(t *testing.T) {
	t.Parallel()
	f := fixtures.New(t, formatRestoreConfig(t)).Start()
	f.Send(newRootSpan(1, "checkout"), newRootSpan(2, "checkout"), newCustomerSpan(2, "other customer", "initech"),
		newRootSpan(3, "search"), newCustomerSpan(3, "other route", "acme"),
		newCustomerSpan(4, "pending", "acme"), fixture.Span{TraceID: fixture.LowID(4), Name: "checkout"})
	waitForMetric(t, 5, "spans_archived", f)
	f.Send(newCustomerSpan(1, "late", "acme"))
	waitForMetric(t, 6, "spans_archived", f)

	request := statuspage.RestoreRequest{Conditions: []string{isAcme, `span.name == "checkout"`, "trace.span_count == 2"}, Since: "1ns"}
	assert.Equal(t, restore.Result{PendingTraces: 1, PendingSpans: 2}, requestRestore(f, request))
	request.Since = "10m"
	assert.Equal(t, restore.Result{Traces: 1, Spans: 2, PendingTraces: 1, PendingSpans: 2}, requestRestore(f, request))
	f.Shutdown()
	assert.Equal(t, []string{"checkout", "checkout", "late", "pending"}, f.ExportedNames())
}

func TestRestore_StopsAtMaxSpansAndExportsEachSpanOnce(t *testing.T) {
	t.Parallel()
	const traceCount = 100
	f := fixtures.New(t, formatRestoreConfig(t)).Start()
	for i := range byte(traceCount) {
		f.Send(newCustomerSpan(i, fmt.Sprint("child ", i), "acme"), newRootSpan(i, fmt.Sprint("root ", i)))
	}
	waitForMetric(t, 2*traceCount, "spans_archived", f)
	request := statuspage.RestoreRequest{Conditions: []string{isAcme}, MaxSpans: new(int64(21))}
	assert.Equal(t, restore.Result{Traces: 10, Spans: 20, LimitReached: true}, requestRestore(f, request))

	var restoredSpans atomic.Int64
	var requests sync.WaitGroup
	for range 4 {
		requests.Go(func() {
			restoredSpans.Add(requestRestore(f, statuspage.RestoreRequest{Conditions: []string{isAcme}}).Spans)
		})
	}
	requests.Wait()
	f.Shutdown()
	assert.EqualValues(t, 2*traceCount-20, restoredSpans.Load())
	assert.Len(t, f.DescribeDecisions(), 2*traceCount)
	assert.Equal(t, 2*traceCount, f.Sink.SpanCount())
}

func TestRestore_NamesTheCauseOfAnInvalidRequest(t *testing.T) {
	t.Parallel()
	f := fixtures.New(t, formatRestoreConfig(t)).Start()
	for body, expected := range map[string]string{
		``:                                    "not a valid request",
		`{}`:                                  "either trace_ids or conditions",
		`{"trace_id": "1"}`:                   "unknown field",
		`{"trace_ids": ["1"]} x`:              "text follows",
		`{"trace_ids": ["1", "xyz"]}`:         "trace_ids[1]",
		`{"trace_ids": ["0"]}`:                "all zeros",
		`{"trace_ids": ["1"], "since": "1m"}`: "only to conditions",
		`{"trace_ids": ["1"], "conditions": ["true"]}`:                                     "either trace_ids or conditions",
		`{"conditions": ["span.nam == 1"]}`:                                                "conditions[0]",
		`{"conditions": ["trace.duration_percentile > 99"]}`:                               "not archived",
		`{"conditions": ["true"], "since": "10"}`:                                          "positive duration",
		`{"conditions": ["true"], "max_spans": 0}`:                                         "max_spans is 0",
		`{"trace_ids": [` + strings.Repeat(`"1",`, restore.MaxTraceIDs) + `"1"]}`:          "use up to 10000",
		`{"conditions": [` + strings.Repeat(`"true",`, restore.MaxConditions) + `"true"]}`: "use from 1 to 32",
	} {
		statusCode, response := postRestore(f, body, "Accept", statuspage.ProgressContentType)
		assert.Equal(t, http.StatusBadRequest, statusCode, expected)
		assert.Contains(t, response, expected)
	}
}

// allowAllAuthenticator is an authenticator extension that accepts every request.
type allowAllAuthenticator struct {
	component.StartFunc
	component.ShutdownFunc
}

func (allowAllAuthenticator) Authenticate(ctx context.Context, _ map[string][]string) (context.Context, error) {
	return ctx, nil
}

func TestRestore_RefusesForeignOriginsAndHosts(t *testing.T) {
	t.Parallel()
	const body = `{"trace_ids": ["1"]}`
	loopback := fixtures.New(t, formatRestoreConfig(t)).Start()
	withAuth := fixtures.New(t, formatArchive(t.TempDir())+fixture.KeepAll+"debug: {endpoint: '127.0.0.1:0', auth: {authenticator: allow}}")
	withAuth.Host.Extensions = map[component.ID]component.Component{component.MustNewID("allow"): allowAllAuthenticator{}}
	withAuth.Start()
	withoutArchive := fixtures.New(t, statusPageSetting+fixture.KeepAll).Start()
	for _, tt := range []struct {
		processor *fixture.Fixture
		headers   []string
		expected  int
	}{
		{loopback, []string{"Host", "localhost:55690", "Origin", "http://localhost:55690"}, http.StatusOK},
		{loopback, []string{"Host", "[::1]:55690"}, http.StatusOK},
		{loopback, []string{"Origin", "http://site.example"}, http.StatusForbidden},
		{loopback, []string{"Origin", "null"}, http.StatusForbidden},
		{loopback, []string{"Sec-Fetch-Site", "same-site"}, http.StatusForbidden},
		{loopback, []string{"Host", "rebound.example:55690", "Sec-Fetch-Site", "same-origin"}, http.StatusForbidden},
		{loopback, []string{"Host", "localhost.example"}, http.StatusForbidden},
		{withAuth, []string{"Host", "collector.example"}, http.StatusOK},
		{withAuth, []string{"Origin", "http://site.example"}, http.StatusForbidden},
		{withoutArchive, nil, http.StatusNotFound},
	} {
		statusCode, response := postRestore(tt.processor, body, tt.headers...)
		assert.Equal(t, tt.expected, statusCode, "%v: %s", tt.headers, response)
	}
}

func TestRestore_AnyMemberAnswersForTheFleet(t *testing.T) {
	t.Parallel()
	withoutPage := strings.Replace(formatRestoreConfig(t), statusPageSetting, "", 1)
	server, members := startFleet(t, formatRestoreConfig(t), formatRestoreConfig(t), withoutPage)
	waitForMetric(t, 3, "fleet_members", members...)
	empty, second, third := members[0], members[1], members[2]
	sendAndWaitForStore(server, second, newCustomerSpan(1, "by condition", "acme"), newCustomerSpan(2, "by ID", "initech"),
		newCustomerSpan(3, "late error", "initech"))
	assert.Equal(t, statuspage.StatePending, fetchTraceState(empty, fixture.LowID(1)).State)
	third.Send(newRootSpan(1, "checkout"), newRootSpan(2, "search"), newRootSpan(3, "job"))
	waitForMetric(t, 3, "spans_archived", second, third)

	trace := fetchTraceState(empty, fixture.LowID(1))
	assert.Equal(t, statuspage.StateDropped, trace.State)
	assert.EqualValues(t, 2, trace.Archive.Spans)
	assert.Equal(t, trace, fetchTraceState(second, fixture.LowID(1)))

	conditions := statuspage.RestoreRequest{Conditions: []string{isAcme, `span.name == "checkout"`}}
	assert.Equal(t, restore.Result{Traces: 1, Spans: 2}, requestRestore(empty, conditions))
	assert.Equal(t, restore.Result{Traces: 1, Spans: 2}, requestRestore(empty, newIDRequest(fixture.LowID(2))))
	empty.Send(fixture.Span{TraceID: fixture.LowID(3), Name: "failure", Failed: true})
	waitForExportedNames(second, "by ID", "by condition", "late error")
	waitForExportedNames(third, "checkout", "job", "search")
	waitUntil(t, func(c *assert.CollectT) {
		trace := fetchTraceState(second, fixture.LowID(3))
		assert.Equal(c, statuspage.StateKept, trace.State)
		assert.False(c, trace.Partial)
	})

	server.Kill()
	assert.Len(t, requestRestore(empty, newIDRequest(fixture.LowID(9))).FailedMembers, 2)
	assert.Len(t, fetchTraceState(empty, fixture.LowID(9)).FailedMembers, 2)
}

func TestArchive_MemberCompletesAnErrorFromItsDowntime(t *testing.T) {
	t.Parallel()
	config := formatRestoreConfig(t)
	server, members := startFleet(t, config, formatRestoreConfig(t))
	members[0].Send(newRootSpan(1, "job"))
	waitForMetric(t, 1, "spans_archived", members[0])
	members[0].Shutdown()
	members[1].Send(fixture.Span{TraceID: fixture.LowID(1), Name: "failure", Failed: true})
	waitUntil(t, func(c *assert.CollectT) { assert.NotEmpty(c, server.Keys("*announcements")) })

	restarted := fixtures.New(t, fixture.FormatFleet(server.Endpoint, fixture.DefaultFleetSettings)+config).Start()
	waitForExportedNames(restarted, "job")
}
