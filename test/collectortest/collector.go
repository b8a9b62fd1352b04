// Package collectortest runs a built Collector on loopback, and provides OTLP senders and an OTLP sink for it. The
// tests, the demo and the benchmark use it.
package collectortest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/servertest"
)

// BinaryEnv is the environment variable that holds the path of the built Collector.
const BinaryEnv = "ADAPTIVE_COLLECTOR"

// endpointsConfig is merged over every configuration, so that any file runs unchanged on free ports. It keeps the
// metric names of a default Collector.
const endpointsConfig = `
receivers:
  %s:
    protocols:
      grpc: {endpoint: %q}
      http: {endpoint: %q}
service:
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus:
                {host: 127.0.0.1, port: %s, without_scope_info: true, without_type_suffix: true, without_units: true}
`

// Options configures a Collector process.
type Options struct {
	// Binary is the path of the Collector executable.
	Binary string
	// Config is the configuration as YAML. Start assigns free ports to the metrics endpoint and to the receiver, which
	// is otlp_sampling if Config has it and otherwise otlp. The log level must be info or debug, because Start waits
	// for an info message.
	Config string
	// Overlays are additional YAML documents, merged over Config in order.
	Overlays []string
	// UseSamplingReceiver replaces otlp and adaptive_tail_sampling with otlp_sampling.
	UseSamplingReceiver bool
	// Args and Env (as KEY=value) are appended to the arguments and the environment of the process.
	Args, Env []string
	// Dir is the working directory.
	Dir string
}

// Collector is a running Collector. Its endpoints stay the same across restarts.
type Collector struct {
	*servertest.Process
	// Options are read again by Restart.
	Options Options
	// GRPCEndpoint, HTTPEndpoint and MetricsEndpoint are each host:port.
	GRPCEndpoint, HTTPEndpoint, MetricsEndpoint string
	// StatusEndpoint is a free host:port, which a configuration can read as ${env:STATUS_ENDPOINT}.
	StatusEndpoint string
}

// Start runs a Collector and returns when it is ready. If the process exits first, the error contains its log.
func Start(opts Options) (*Collector, error) {
	endpoints, err := servertest.ReserveEndpoints(4)
	if err != nil {
		return nil, err
	}
	c := &Collector{Options: opts, GRPCEndpoint: endpoints[0], HTTPEndpoint: endpoints[1], MetricsEndpoint: endpoints[2]}
	c.StatusEndpoint = endpoints[3]
	if err := c.Restart(); err != nil {
		return nil, err
	}
	return c, nil
}

// Restart kills the process, if it is running, and starts a new one with an empty log.
func (c *Collector) Restart() error {
	if c.Process != nil {
		c.Kill()
	}
	documents := append([]string{c.Options.Config}, c.Options.Overlays...)
	receiver := "otlp"
	if strings.Contains(c.Options.Config, " otlp_sampling:") {
		receiver = "otlp_sampling"
	} else if c.Options.UseSamplingReceiver {
		overrides, err := convertToSamplingReceiver(documents)
		if err != nil {
			return err
		}
		receiver = "otlp_sampling"
		documents = []string{overrides}
	}
	documents = append(documents, fmt.Sprintf(endpointsConfig, receiver, c.GRPCEndpoint, c.HTTPEndpoint, servertest.Port(c.MetricsEndpoint)))
	cmd := exec.Command(c.Options.Binary, c.Options.Args...)
	cmd.Dir = c.Options.Dir
	cmd.Env = slices.Concat(os.Environ(), []string{"STATUS_ENDPOINT=" + c.StatusEndpoint}, c.Options.Env)
	for _, document := range documents {
		cmd.Args = append(cmd.Args, "--config", "yaml:"+document)
	}
	process, err := servertest.StartCollectorProcess(cmd)
	if err != nil {
		return err
	}
	c.Process = process
	return nil
}

// Reload sends SIGHUP and returns once the Collector is ready again.
func (c *Collector) Reload() error {
	startCount := strings.Count(c.Log(), servertest.CollectorReadyText)
	if err := c.Signal(syscall.SIGHUP); err != nil {
		return err
	}
	return c.WaitForLog(servertest.CollectorReadyText, startCount+1)
}

// RequireBinary returns the path of the built Collector, and skips the test if BinaryEnv is not set.
func RequireBinary(tb testing.TB) string {
	tb.Helper()
	binary := os.Getenv(BinaryEnv)
	if binary == "" {
		tb.Skipf("needs a built Collector: run `make test`, or `make collector` and set %s to the binary's absolute path", BinaryEnv)
	}
	return binary
}

// Run is Start for tests. It provides defaults for opts.Binary and opts.Dir, kills the Collector when the test
// ends, and prints its log if the test failed.
func Run(tb testing.TB, opts Options) *Collector {
	tb.Helper()
	if opts.Binary == "" {
		opts.Binary = RequireBinary(tb)
	}
	if opts.Dir == "" {
		opts.Dir = tb.TempDir()
	}
	c, err := Start(opts)
	if errors.Is(err, ErrNeedsProcessor) {
		tb.Skip(err)
	} else if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		c.Kill()
		if tb.Failed() {
			tb.Logf("Collector log:\n%s", c.Log())
		}
	})
	return c
}
