package deploy

import (
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc/codes"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/servertest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
)

func TestPod_ServesOnPodIPDuringOutage(t *testing.T) {
	t.Parallel()
	forEachExample(t, func(t *testing.T, _, _, objects string) {
		for _, ip := range []string{"127.0.0.1", "::1"} {
			t.Run(ip, func(t *testing.T) {
				t.Parallel()
				sink := startSink(t)
				sink.Fail(codes.Unavailable)
				// Nothing listens on the store's endpoint, so a fleet also has a store outage.
				p := startPod(t, parseWorkload(t, objects), ip, sink, allocateEndpoints(t, 1)[0])
				grpc, err := collectortest.NewGRPCSender(p.addresses["4317"])
				require.NoError(t, err)
				sendAndClose(t, grpc, newErrorTrace(1), nil)
				sendAndClose(t, collectortest.NewHTTPSender(p.addresses["4318"]), newErrorTrace(2), nil)
				require.Eventually(t, func() bool {
					_, metrics := p.fetchPath(p.metricsPort, "/metrics")
					return strings.Contains(metrics, collectortest.ProcessorPrefix+"spans_kept{")
				}, waitTimeout, pollInterval)
				for _, probe := range []probe{p.Startup, p.Readiness, p.Liveness} {
					status, body := p.fetchPath(probe.Get.Port, probe.Get.Path)
					assert.Equal(t, http.StatusOK, status, body)
				}
				sink.Recover()
				require.Eventually(t, func() bool { return countSpans(t, sink) == 2 }, waitTimeout, pollInterval)
			})
		}
	})
}

func TestPod_FleetMemberDrainsPendingSpansOnScaleDown(t *testing.T) {
	t.Parallel()
	sink := startSink(t)
	store := servertest.NewServer(t, "requirepass "+secretValue).Start()
	p := startPod(t, parseWorkload(t, readFile(t, buildExamplePath("manifests", "fleet"))), "127.0.0.1", sink, store.Endpoint)
	// This span stays pending because its trace has no root. It has the highest randomness, so any rule keeps it.
	pending := newErrorTrace(1)
	span := pending.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)
	span.Status().SetCode(ptrace.StatusCodeUnset)
	span.SetParentSpanID(pcommon.SpanID{9})
	span.TraceState().FromRaw("ot=rv:ffffffffffffff")
	sendAndClose(t, collectortest.NewHTTPSender(p.addresses["4318"]), pending, nil)
	// Waiting for this span's delivery also gives the Collector time to install its signal handlers.
	sendAndClose(t, collectortest.NewHTTPSender(p.addresses["4318"]), newErrorTrace(2), nil)
	require.Eventually(t, func() bool { return countSpans(t, sink) == 1 }, waitTimeout, pollInterval)
	require.NoError(t, p.Stop())
	assert.Equal(t, 2, countSpans(t, sink))
}

// secretValue is the value of every Kubernetes Secret.
const secretValue = "from-a-secret"

// pod is a Collector process with the environment that the kubelet would give it, on free ports.
type pod struct {
	workload
	*servertest.Process
	addresses map[string]string // maps a port in the example to the actual host:port
}

func startPod(t *testing.T, w workload, ip string, sink *collectortest.Sink, store string) *pod {
	listener, err := net.Listen("tcp", net.JoinHostPort(ip, "0"))
	if err != nil {
		t.Skip(err) // Some machines have no IPv6.
	}
	require.NoError(t, listener.Close())
	p := &pod{workload: w, addresses: map[string]string{}}
	var replacements []string
	for _, port := range []string{"4317", "4318", "8888", "13133"} {
		freePort := servertest.Port(allocateEndpoints(t, 1)[0])
		p.addresses[port] = net.JoinHostPort(ip, freePort)
		replacements = append(replacements, "]:"+port, "]:"+freePort, "port: "+port, "port: "+freePort)
	}
	config := strings.NewReplacer(replacements...).Replace(w.config)
	cmd := exec.Command(collectortest.RequireBinary(t), "--config", "yaml:"+config, "--config", "yaml:"+sinkOverlay)
	for _, variable := range w.Env {
		value := variable.Value
		if variable.From.Field.Path == "status.podIP" {
			value = ip
		} else if variable.From.Secret.Name != "" {
			value = secretValue
		}
		cmd.Env = append(cmd.Env, variable.Name+"="+value)
	}
	cmd.Env = append(cmd.Env, "OTLP_BACKEND="+sink.Endpoint, "VALKEY_ENDPOINT="+store, "STORAGE_DIR="+t.TempDir())
	cmd.Env = append(cmd.Env, "STATUS_ENDPOINT=127.0.0.1:0")
	p.Process, err = servertest.StartCollectorProcess(cmd)
	require.NoError(t, err)
	killAtCleanup(t, "Collector", p.Process)
	return p
}

func (p *pod) fetchPath(port, path string) (status int, body string) {
	return fetchURL(fmt.Sprint("http://", p.addresses[port], path))
}
