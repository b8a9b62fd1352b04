package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runRestore runs the command against a server with a fixed response. It returns the output and the request's body.
func runRestore(t *testing.T, statusCode int, response string, args ...string) (stdout, requestBody string, _ error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "POST /sampler/restore Bearer key", r.Method+" "+r.URL.Path+" "+r.Header.Get("Authorization"))
		body, _ := io.ReadAll(r.Body)
		requestBody = string(body)
		w.WriteHeader(statusCode)
		_, _ = io.WriteString(w, response)
	}))
	var out strings.Builder
	cmd := newRootCommand()
	cmd.SetOut(&out)
	endpoint := server.Listener.Addr().String() + "/sampler/"
	cmd.SetArgs(append([]string{"restore", "--endpoint", endpoint, "-H", "Authorization: Bearer key"}, args...))
	err := cmd.ExecuteContext(t.Context())
	server.Close()
	return out.String(), requestBody, err
}

func TestRestore_SendsConditionsAndPrintsTheFinalResult(t *testing.T) {
	const response = `{"traces": 1}
{"done": true, "dry_run": true, "traces": 2, "spans": 9, "limit_reached": true, "max_spans": 10}`
	stdout, body, err := runRestore(t, http.StatusOK, response,
		"--where", `IsMatch(name, "a,b")`, "--since", "10m", "--max-spans", "10", "--dry-run")
	require.NoError(t, err)
	assert.JSONEq(t, `{"conditions": ["IsMatch(name, \"a,b\")"], "since": "10m", "max_spans": 10, "dry_run": true}`, body)
	assert.Equal(t, "Would restore 2 traces with 9 spans.\nMore traces match than the limit of 10 spans allows; raise --max-spans.\n", stdout)
}

func TestRestore_SendsEachLineOfTheArgumentsAsAnID(t *testing.T) {
	_, body, err := runRestore(t, http.StatusOK, `{"done": true}`, "\ufeff\r\nA1\r\n\r\nb2\r\n", "\r", "trace_id c3")
	require.NoError(t, err)
	assert.JSONEq(t, `{"trace_ids": ["A1", "b2", "trace_id c3"]}`, body)
}

func TestRestore_FailsUnlessTheRequestWasFullyServed(t *testing.T) {
	for _, tt := range []struct {
		statusCode         int
		response, expected string
		args               []string
	}{
		{http.StatusOK, "", "either trace IDs or --where", nil},
		{http.StatusOK, "", "apply only to --where", []string{"1", "--since", "1m"}},
		{http.StatusBadRequest, `{"error": "trace_ids[0] is invalid"}`, "400 Bad Request: trace_ids[0] is invalid", []string{"x"}},
		{http.StatusUnauthorized, "Unauthorized\n", "401 Unauthorized", []string{"1"}},
		{http.StatusOK, `{"traces": 1}`, "ended without a result", []string{"1"}},
		{http.StatusOK, `{"error": "the Collector is stopping"}`, "is stopping", []string{"1"}},
		{http.StatusOK, `{"done": true, "incomplete_traces": 2}`, "records of 2 traces were not restored", []string{"1"}},
		{http.StatusOK, `{"done": true, "not_found": 1}`, "does not have 1 trace", []string{"1"}},
		{http.StatusOK, `{"done": true, "failed_members": ["b: it has no archive"]}`, "b: it has no archive", []string{"1"}},
	} {
		_, _, err := runRestore(t, tt.statusCode, tt.response, tt.args...)
		require.ErrorContains(t, err, tt.expected)
	}
}
