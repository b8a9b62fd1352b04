package deploy

import (
	"bytes"
	"flag"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/servertest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"

	"github.com/stretchr/testify/require"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// requireProgram returns the path of the executable name, and skips the test if it is not on PATH.
func requireProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skip(err)
	}
	return path
}

// requireEnvPath returns the path in an environment variable, and skips the test if the variable is not set.
func requireEnvPath(t *testing.T, variable string) string {
	t.Helper()
	path := os.Getenv(variable)
	if path == "" {
		t.Skipf("needs %s; see CONTRIBUTING.md", variable)
	}
	return path
}

// runCommand runs a command that must succeed, with input on stdin, and returns its stdout.
func runCommand(t *testing.T, input, name string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Stdin = strings.NewReader(input)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s: %s", cmd, &stderr)
	return string(output)
}

const (
	// waitTimeout bounds each wait. It is long enough that only a hang reaches it.
	waitTimeout  = 2 * time.Minute
	pollInterval = 50 * time.Millisecond
	// sinkOverlay adapts the exporter to the sink, which has no TLS.
	sinkOverlay = `exporters: {otlp_grpc: {tls: {insecure: true}, timeout: 0s}}`
)

func TestMain(m *testing.M) {
	// These tests mostly wait for a Collector's timers, so the default for -parallel is higher than the number of
	// cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// sendAndClose sends one request, and closes sender.
func sendAndClose(t *testing.T, sender *collectortest.Sender, traces ptrace.Traces, header collectortest.Header) {
	defer sender.Close()
	require.NoError(t, sender.SendTraces(t.Context(), traces, header))
}

// fetchURL sends a GET request. If that fails, it returns status 0 and the error text as the body.
func fetchURL(url string) (status int, body string) {
	response, err := http.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

// newErrorTrace returns a single-span error trace, which every example keeps.
func newErrorTrace(id byte) ptrace.Traces {
	traces := ptrace.NewTraces()
	span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID(pcommon.TraceID{id})
	span.SetSpanID(pcommon.SpanID{id})
	span.Status().SetCode(ptrace.StatusCodeError)
	return traces
}

func startSink(t *testing.T) *collectortest.Sink {
	sink, err := collectortest.StartSink()
	require.NoError(t, err)
	t.Cleanup(sink.Close)
	return sink
}

func countSpans(t *testing.T, sink *collectortest.Sink) int {
	traces, err := sink.Requests().DecodeTraces()
	require.NoError(t, err)
	return traces.SpanCount()
}

func startProcess(t *testing.T, cmd *exec.Cmd, readyText string) {
	process, err := servertest.StartProcess(cmd, readyText)
	require.NoError(t, err)
	killAtCleanup(t, cmd.Path, process)
}

// killAtCleanup also prints the log of process, under name, if the test has failed.
func killAtCleanup(t *testing.T, name string, process *servertest.Process) {
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Logf("%s:\n%s", name, process.Log())
		}
	})
}

func allocateEndpoints(t *testing.T, n int) []string {
	endpoints, err := servertest.ReserveEndpoints(n)
	require.NoError(t, err)
	return endpoints
}
