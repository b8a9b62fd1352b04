// Command demo sends traces through a built Collector and prints a summary of the output.
// `make demo` and `make demo-fleet` run it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/cmd/tailsample/report"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

const (
	spansPerSecond = 10_000
	// maxRecordedSpans bounds memory use, because the demo holds its entire input in memory.
	maxRecordedSpans = 500_000
	progressInterval = 5 * time.Second
)

// lateFailures applies to generated traffic only. Traces from a file are sent unchanged.
var lateFailures = traffic.LateFailures{AsyncFraction: 0.01, JobFraction: 0.004, RetryFraction: 0.002}

type demo struct {
	binary, configPath, tracesPath string
	generatedSpans                 int
	fleet                          bool
	out                            io.Writer
	// speedup and overlays shorten the run in tests.
	speedup  float64
	overlays []string
}

func main() {
	d := demo{out: os.Stdout}
	flag.StringVar(&d.binary, "collector", os.Getenv(collectortest.BinaryEnv), "path of the built Collector")
	flag.StringVar(&d.configPath, "config", "examples/demo.yaml", "path of the Collector's configuration")
	flag.StringVar(&d.tracesPath, "traces", "", "a file of recorded traces to send, instead of generated ones")
	flag.IntVar(&d.generatedSpans, "spans", 150_000, "number of spans to generate")
	flag.BoolVar(&d.fleet, "fleet", false, "run three Collectors that share a local Valkey or Redis")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := d.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func (d demo) run(ctx context.Context) error {
	if d.binary == "" {
		return errors.New("-collector is not set: run `make demo`, or pass the path of a built Collector")
	}
	input, err := d.loadInput()
	if err != nil {
		return err
	}
	recording := traffic.NewRecording(input, traffic.Batching{StockSDKs: true})

	deployment, err := d.startDeployment()
	defer deployment.close()
	if err != nil {
		return err
	}
	if err := d.sendTraffic(ctx, recording, deployment); err != nil {
		return err
	}
	d.printf("Waiting for the last decisions\n")
	waitForDecisions := func() error { return deployment.waitForDecisions(ctx) }
	if err := d.runWithProgress(ctx, deployment, func() string { return "" }, waitForDecisions); err != nil {
		return err
	}
	metrics, output, err := deployment.stopAndCollect(ctx)
	if err != nil {
		return err
	}

	result := summarizeRun(recording, input, output, metrics)
	if d.fleet {
		result.deduplicateDroppedTraces(len(recording.Traces))
	}
	d.printf("\n%s\n", report.Rules(result.rules))
	if d.fleet {
		d.printFleetThroughput(result, float64(recording.SpanCount)/spansPerSecond)
	}
	d.printAccuracy(result)
	return d.printFailures(result)
}

func (d demo) loadInput() (ptrace.Traces, error) {
	if d.tracesPath == "" {
		d.printf("Generating the traces of a web shop, with async work, retries and 45 s jobs that fail\n")
		traces := traffic.Generate(traffic.Shape{}, d.generatedSpans)
		traffic.AddLateFailures(traces, lateFailures)
		return traces, nil
	}
	d.printf("Reading %s\n", d.tracesPath)
	traces, err := traffic.Load(d.tracesPath, maxRecordedSpans)
	if spans := traces.SpanCount(); spans >= maxRecordedSpans {
		d.printf("Using its first %s spans; `tailsample replay` takes files of any size\n", report.Count(spans))
	}
	return traces, err
}

// sendTraffic plays recording once, and distributes the requests round-robin over the Collectors.
func (d demo) sendTraffic(ctx context.Context, recording *traffic.Recording, deployment *deployment) error {
	d.printf("Sending %s spans of %s traces over OTLP, %s a second.\n",
		report.Count(recording.SpanCount), report.Count(len(recording.Traces)), report.Count(spansPerSecond))
	d.printf("As with stock SDKs, a span is exported up to 5 s after it ends, so this lasts until the longest trace is over.\n")
	var senders []traffic.SendFunc
	for _, collector := range deployment.collectors {
		sender := collectortest.NewHTTPSender(collector.HTTPEndpoint)
		defer sender.Close()
		senders = append(senders, sender.Send)
	}
	var sent atomic.Int64
	formatRemaining := func() string { return report.Count(int64(recording.SpanCount)-sent.Load()) + " spans yet to be sent, " }
	return d.runWithProgress(ctx, deployment, formatRemaining, func() error {
		options := traffic.PlayOptions{SpansPerSecond: spansPerSecond, Iterations: 1, Speedup: d.speedup, SentSpans: &sent}
		return recording.Play(ctx, options, senders...)
	})
}

// runWithProgress calls work, and prints the pending span count every progressInterval until it returns.
func (d demo) runWithProgress(ctx context.Context, deployment *deployment, prefix func() string, work func() error) error {
	done := make(chan error)
	go func() { done <- work() }()
	for progress := time.Tick(progressInterval); ; {
		select {
		case <-progress:
			// Ignore a scrape error: if a Collector is unreachable, work returns an error too.
			if pending, err := deployment.countPendingSpans(ctx); err == nil {
				d.printf("  %s%s spans wait for a decision\n", prefix(), report.Count(pending))
			}
		case err := <-done:
			return err
		}
	}
}
