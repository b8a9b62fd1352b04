package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/cmd/tailsample/replay"
)

const (
	maxWindowMiB      = 1 << 20
	maxExportInterval = time.Hour
)

type replayFlags struct {
	configs, processors []string
	json, trustClocks   bool
	output, html        string
	windowMiB, top      int
	exportInterval      time.Duration
}

func newReplayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay --config CONFIG FILE...",
		Short: "Run recorded traces through the processor and report what it keeps",
		Long: `Replay runs recorded traces through the real processor, much faster than real
time, and reports what each rule kept, and would export in a 30-day month. Spans
arrive as SDKs would export them.

FILE is what the Collector's file exporter writes (JSON Lines or protobuf; plain,
gzip or zstd), an OTLP request body, or JSON downloaded from Jaeger, Zipkin, Tempo
or Grafana. "-", or no FILE, is standard input.

CONFIG is a Collector configuration, the processor's block, or a rules file. One
for tail_sampling or Refinery is converted first. The storage, archive, fleet
and debug endpoint that it names are not used.`,
		Example: `  tailsample replay --config collector.yaml traces.jsonl.gz
  tailsample replay --config old.yaml --config new.yaml --html report.html traces.jsonl`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.configs, "config", "c", nil, "the configuration `FILE`; give two to compare them")
	flags.StringArrayVar(&f.processors, "processor", nil, "the processor's `ID`, if a configuration has several; give two for one each")
	flags.BoolVar(&f.json, "json", false, "print the report as JSON")
	flags.StringVarP(&f.output, "output", "o", "", "write the kept traces to `FILE`, as OTLP JSON Lines")
	flags.StringVar(&f.html, "html", "", "write the report, with charts, to `FILE`")
	flags.DurationVar(&f.exportInterval, "export-interval", replay.DefaultExportInterval,
		"the time between two exports of a process; with 0, each span arrives at its end time")
	flags.BoolVar(&f.trustClocks, "trust-clocks", false, "do not correct clock skew from the order of the recording")
	flags.IntVar(&f.windowMiB, "window-mib", 64, "the memory limit for sorting spans by end time, in MiB")
	flags.IntVar(&f.top, "top", 10, "how many of the busiest and of the rarest fingerprints and shares to show")
	return cmd
}

func (f *replayFlags) validate() error {
	switch {
	case len(f.configs) == 0:
		return errors.New("replay needs --config, with a Collector configuration or a rules file")
	case len(f.configs) > 2:
		return fmt.Errorf("--config is given %d times; give one, or two to compare them", len(f.configs))
	case len(f.processors) > len(f.configs):
		return errors.New("--processor is given more often than --config; to compare two processors of one file, give that file twice")
	case f.output != "" && len(f.configs) > 1:
		return errors.New("--output requires exactly one --config, but two are given")
	case f.output == "-" || f.html == "-":
		return errors.New("--output and --html require a file name, not \"-\"; the report is written to standard output")
	case f.windowMiB < 1 || f.windowMiB > maxWindowMiB:
		return fmt.Errorf("--window-mib is %d; use a number from 1 to %d", f.windowMiB, maxWindowMiB)
	case f.exportInterval < 0 || f.exportInterval > maxExportInterval:
		return fmt.Errorf("--export-interval is %v; use a duration from 0 to 1h", f.exportInterval)
	case f.top < 0:
		return fmt.Errorf("--top is %d; use 0 or more", f.top)
	}
	return nil
}

func (f *replayFlags) run(cmd *cobra.Command, files []string) error {
	if err := f.validate(); err != nil {
		return err
	}
	subjects, err := loadSubjects(cmd.Context(), f.configs, f.processors, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	input, err := newRecording(files, cmd.InOrStdin(), cmd.ErrOrStderr())
	if err != nil {
		return err
	}

	// The first signal cancels the replay, so that the temporary files are removed. A second signal terminates the process.
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	// Create the output files first, so that an invalid path is reported before a long replay.
	outputs := outputFiles{inputPaths: slices.Concat(files, f.configs), stdin: cmd.InOrStdin()}
	for _, subject := range subjects {
		outputs.inputPaths = append(outputs.inputPaths, subject.Config.RulesFile)
	}
	defer outputs.discard()
	subjects[0].Kept, err = outputs.createFile("--output", f.output)
	if err != nil {
		return err
	}
	htmlFile, err := outputs.createFile("--html", f.html)
	if err != nil {
		return err
	}

	result, err := replay.Run(ctx, replay.Options{
		Subjects:       subjects,
		ExportInterval: f.exportInterval,
		WindowBytes:    int64(f.windowMiB) << 20,
		Top:            f.top,
		TrustClocks:    f.trustClocks,
	}, input.readRequests)
	input.progress.clearLine()
	if err != nil {
		return err
	}
	result.Input.FileWarnings = input.fileWarnings
	if htmlFile != nil {
		if err := result.WriteHTML(htmlFile); err != nil {
			return err
		}
	}
	if err := outputs.commit(); err != nil {
		return err
	}
	if !f.json {
		return result.WriteText(cmd.OutOrStdout())
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}
