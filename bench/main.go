// Command bench measures Collector processes with adaptive_tail_sampling and with tail_sampling, on the same
// traffic, policy and hold time. It requires Linux. `make bench ARGS=...` runs it from the repository root.
//
// Candidates alternate, because CPU time drifts between runs. Traces get new IDs on each repetition of a recording.
// tail_sampling decides once per second, so our waits are set to give the same hold time. contrib's processor runs with
// our waits and rules and the exporter settings of tail_sampling. It skips the cases with a fleet, logs, default waits,
// more than two rules, or a changed setting of ours.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/cmd/tailsample/report"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/servertest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

const maxRecordedSpans = 200_000

type options struct {
	collector, baseline, recordingsDir string
	contrib                            string
	resultsFile, profileDir            string
	cells, candidates                  string
	matrix, list, render, serial       bool
	holdTime, window                   time.Duration
	rate, runs                         int
}

func (o options) isProfiling() bool { return o.profileDir != "" || o.serial }

func main() {
	var opts options
	flag.BoolVar(&opts.matrix, "matrix", false, "run the matrix of short cells, against both modes of tail_sampling (over an hour)")
	flag.StringVar(&opts.cells, "cells", "", "run these cells: names or patterns, such as `grpc,rules-*`")
	flag.StringVar(&opts.candidates, "contestants", "", "run these of `receiver,processor,tail_sampling,span-ingest,contrib,"+
		"baseline,baseline-receiver` (default: all that have a binary, but span-ingest only in the matrix's cells)")
	flag.BoolVar(&opts.list, "list", false, "list the cells")
	flag.DurationVar(&opts.holdTime, "hold", 0,
		"time for which traces are buffered, in whole seconds (default: enough for 600,000 spans, and 3s in the matrix)")
	flag.DurationVar(&opts.window, "window", 0,
		"duration of the measurement, in whole seconds (default 1m as deployed, 5s in the matrix, and otherwise 12s)")
	flag.IntVar(&opts.rate, "rate", 0, "spans per second (default: the cell's, 60,000 at most)")
	flag.StringVar(&opts.profileDir, "profile", "",
		"save each run's CPU and heap profiles in this `directory`; such runs are not written to the results file")
	flag.BoolVar(&opts.serial, "serial", false, "time the serial part of the decision cycles; such runs are not written to the results file")
	flag.StringVar(&opts.resultsFile, "results", ".build/bench/results.jsonl", "the `file` that each result is appended to")
	flag.BoolVar(&opts.render, "render", false,
		"measure nothing, and print the last -runs results of each kind in that file as Markdown")
	flag.IntVar(&opts.runs, "runs", 3, "number of runs of each candidate in a cell; the candidates alternate")
	flag.StringVar(&opts.baseline, "baseline", "", "also run the receiver and the processor of this other `binary`, built like -collector")
	flag.StringVar(&opts.contrib, "contrib", "", "also run contrib's processor from this `binary`, built from bench/manifest-contrib.yaml")
	flag.StringVar(&opts.recordingsDir, "recordings", "../shared/traces",
		"the `directory` of recorded traces; cells whose file is absent are skipped")
	flag.StringVar(&opts.collector, "collector", ".build/bench/otelcol-bench", "the Collector built from bench/manifest.yaml")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := runCommand(ctx, opts)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func runCommand(ctx context.Context, opts options) (err error) {
	var results []result
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; choose cells with -cells", flag.Arg(0))
	case opts.list:
		for _, c := range cells {
			fmt.Printf("%-18s %s\n", c.name, c.title)
		}
		return nil
	case opts.render:
		results, err = readResults(opts.resultsFile)
	default:
		results, err = measureAll(ctx, opts)
	}
	if len(results) == 0 {
		return err
	}
	fmt.Print(renderMarkdown(buildComparisons(results, opts.runs)))
	return err
}

// measureAll runs every job. It continues after a failed run, and returns the successful results and the joined
// errors.
func measureAll(ctx context.Context, opts options) (results []result, failures error) {
	jobs, err := planJobs(opts)
	if err != nil {
		return nil, err
	}
	for _, binary := range []*string{&opts.collector, &opts.baseline, &opts.contrib} {
		*binary, err = filepath.Abs(*binary)
		if err != nil {
			return nil, err
		}
	}
	printProgress("Whole processes on %d cores, which the senders and the backend share. The reference is tail_sampling, in its\n"+
		"better mode where both ran. CPU is measured in a window of steady state.\n\n", runtime.NumCPU())
	defer printProgress("\n")
	for i, j := range jobs {
		c := j.cell
		printProgress("[%d/%d] %s: %s hold, %s window\n", i+1, len(jobs), c.name, c.holdTime, c.window)
		recording, err := buildRecording(opts, c)
		if errors.Is(err, fs.ErrNotExist) {
			printProgress("  skipped: %v\n", err)
			continue
		} else if err != nil {
			return results, errors.Join(failures, err)
		}
		for _, target := range slices.Repeat(j.candidates, opts.runs) {
			debug.FreeOSMemory() // Collect this process's garbage now, instead of during the measurement.
			printProgress("  %-18s", target)
			r, err := measureCandidate(ctx, opts, c, target, recording)
			if err == nil && !opts.isProfiling() {
				err = appendResult(opts.resultsFile, r)
			}
			switch {
			case ctx.Err() != nil:
				return results, context.Cause(ctx)
			case errors.Is(err, servertest.ErrNoStore):
				printProgress("skipped: %v\n", err)
			case err != nil:
				printProgress("failed\n")
				failures = errors.Join(failures, fmt.Errorf("%s, %s: %w", c.name, target, err))
			default:
				printProgress("%6.2f µs a span %6s MiB %8s spans/s  kept %6s  %s\n", r.MicrosPerSpan,
					report.Count(r.PeakMiB), report.Count(r.Rate), report.Percent(r.KeptFraction, 1), strings.Join(r.Notes, "; "))
				results = append(results, r)
			}
		}
	}
	return results, failures
}

// buildRecording loads or generates the traffic of a cell. One iteration of generated traffic lasts about one
// second.
func buildRecording(opts options, c cell) (*traffic.Recording, error) {
	if c.recordingFile == "" {
		return traffic.NewRecording(traffic.Generate(c.shape, c.rate), c.batching), nil
	}
	traces, err := traffic.Load(filepath.Join(opts.recordingsDir, c.recordingFile), maxRecordedSpans)
	if err != nil {
		return nil, err
	}
	return traffic.NewRecording(traces, c.batching), nil
}

func printProgress(format string, args ...any) { fmt.Fprintf(os.Stderr, format, args...) }
