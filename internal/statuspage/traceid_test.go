package statuspage

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	testTraceID  = "4bf92f3577b34da6a3ce929d0e0e4736"
	otherTraceID = "0af7651916cd43dd8448eb211c80319c"
)

var traceIDQueries = []struct{ name, query, expectedID, expectedError string }{
	{name: "plain", query: testTraceID, expectedID: testTraceID},
	{name: "upper case", query: strings.ToUpper(testTraceID), expectedID: testTraceID},
	{name: "spaces and a line end", query: " 4bf92f35 77b34da6\u00a0a3ce929d 0e0e4736\r\n", expectedID: testTraceID},
	{name: "quoted", query: `"` + testTraceID + `"`, expectedID: testTraceID},
	{name: "0x", query: "0x" + testTraceID, expectedID: testTraceID},
	{name: "as a UUID", query: "4bf92f35-77b3-4da6-a3ce-929d0e0e4736", expectedID: testTraceID},
	{name: "64 bits", query: "a3ce929d0e0e4736", expectedID: "0000000000000000a3ce929d0e0e4736"},
	{name: "traceparent", query: "00-" + testTraceID + "-00f067aa0ba902b7-01", expectedID: testTraceID},
	{name: "traceparent header", query: "Traceparent: 00-" + testTraceID + "-00f067aa0ba902b7-01", expectedID: testTraceID},
	{name: "byte-order mark", query: "\ufeffA3CE929D0E0E4736\r\n", expectedID: "0000000000000000a3ce929d0e0e4736"},
	{name: "no leading zero", query: testTraceID[1:], expectedID: "0" + testTraceID[1:]},
	{name: "64 bits and no leading zero", query: "3ce929d0e0e4736", expectedID: "000000000000000003ce929d0e0e4736"},
	{name: "labelled", query: "trace_id=" + testTraceID, expectedID: testTraceID},
	{name: "labelled and short", query: "TraceID: 3ce929d0e0e4736", expectedID: "000000000000000003ce929d0e0e4736"},
	{name: "labelled UUID", query: "trace.id=4bf92f35-77b3-4da6-a3ce-929d0e0e4736", expectedID: testTraceID},
	{
		name:       "log line",
		query:      "disk 100% full request=" + otherTraceID + " span_id=00f067aa0ba902b7 trace_id=" + testTraceID + " retry=1",
		expectedID: testTraceID,
	},
	{name: "JSON", query: `{"spanId": "00f067aa0ba902b7", "traceId": "` + testTraceID + `"}`, expectedID: testTraceID},
	{
		name:       "Jaeger URL",
		query:      "http://localhost:16686/trace/" + testTraceID[1:] + "?uiFind=00f067aa0ba902b7",
		expectedID: "0" + testTraceID[1:],
	},
	{name: "Zipkin URL", query: "http://localhost:9411/zipkin/traces/a3ce929d0e0e4736", expectedID: "0000000000000000a3ce929d0e0e4736"},
	{
		name:       "query parameter",
		query:      "https://example.com/" + otherTraceID + "/trace?trace_id=" + testTraceID + "&span=00f067aa0ba902b7",
		expectedID: testTraceID,
	},
	{
		name: "Grafana URL",
		query: "https://example.com/explore?panes=" +
			url.QueryEscape(`{"a":{"queries":[{"queryType":"traceql","query":"`+testTraceID+`"}]}}`),
		expectedID: testTraceID,
	},
	{name: "Jaeger header", query: "uber-trace-id: " + testTraceID + ":00f067aa0ba902b7:0:1", expectedID: testTraceID},
	{name: "B3 header", query: "b3: " + testTraceID + "-00f067aa0ba902b7-1", expectedID: testTraceID},
	{name: "X-Ray header", query: "X-Amzn-Trace-Id: Root=1-4bf92f35-77b34da6a3ce929d0e0e4736;Sampled=1", expectedID: testTraceID},
	{name: "repeated ID", query: testTraceID + " " + testTraceID, expectedID: testTraceID},
	{name: "two different IDs", query: testTraceID + " " + otherTraceID, expectedError: "several trace IDs"},
	{name: "empty", query: " ", expectedError: "has 0 digits"},
	{name: "too long", query: testTraceID + "0", expectedError: "has 33 digits"},
	{name: "not hex", query: testTraceID[:9] + "é" + testTraceID[10:], expectedError: "has no trace ID"},
	{name: "a letter for a digit", query: "o" + testTraceID[1:], expectedError: "has no trace ID"},
	{name: "a URL without one", query: "https://example.com/traces/add", expectedError: "has no trace ID"},
	{name: "zeros", query: strings.Repeat("0", 32), expectedError: "all zeros"},
	{name: "oversized query", query: strings.Repeat("a", maxQueryBytes+1), expectedError: "longer than 4096 bytes"},
}

func TestParseTraceID_AcceptsPastedFormats(t *testing.T) {
	for _, tt := range traceIDQueries {
		t.Run(tt.name, func(t *testing.T) {
			id, _, err := parseTraceID(tt.query)
			if tt.expectedError != "" {
				require.ErrorContains(t, err, tt.expectedError)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, tt.expectedID, id.String())
		})
	}
}

func FuzzParseTraceID(f *testing.F) {
	for _, tt := range traceIDQueries {
		f.Add(tt.query)
	}
	f.Fuzz(func(t *testing.T, query string) {
		if id, _, err := parseTraceID(query); err == nil {
			reparsed, _, err := parseTraceID(id.String())
			require.NoError(t, err)
			require.Equal(t, id, reparsed)
		}
	})
}
