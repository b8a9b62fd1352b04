package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/cmd/tailsample/report"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/restore"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage/figure"
)

// maxErrorBodyBytes bounds what is quoted from a response that is not a result.
const maxErrorBodyBytes = 8 << 10

type restoreOptions struct {
	endpoint string
	headers  []string
	request  statuspage.RestoreRequest
	maxSpans int64
}

func newRestoreCommand() *cobra.Command {
	var options restoreOptions
	cmd := &cobra.Command{
		Use:   "restore {ID... | --where CONDITION}",
		Short: "Restore dropped traces from a Collector's archive",
		Long: `Restore makes a running Collector export dropped traces from its archive, so that
they appear in its backend. Any member of a fleet restores for all.

An ID can also be a traceparent, or a URL or log line that has one trace ID.
A condition is OTTL, as in a rule. It selects whole traces, including those that
are still pending. No span is restored twice, so a request can be repeated.`,
		Example: `  tailsample restore --endpoint http://localhost:55690 4bf92f3577b34da6a3ce929d0e0e4736
  tailsample restore --where 'span.attributes["customer.id"] == "acme"' --since 10m --dry-run`,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.request.TraceIDs = splitLines(args)
			if cmd.Flags().Changed("max-spans") {
				options.request.MaxSpans = &options.maxSpans
			}
			return options.run(cmd)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.endpoint, "endpoint", "http://localhost:55690", "`URL` of the Collector's debug.endpoint")
	flags.StringArrayVar(&options.request.Conditions, "where", nil, "restore traces that match `CONDITION`; if repeated, all must match")
	flags.StringVar(&options.request.Since, "since", "", "with --where, search the drops of the last `DURATION` (default: the whole archive)")
	flags.Int64Var(&options.maxSpans, "max-spans", restore.DefaultMaxSpans, "with --where, restore at most `N` spans")
	flags.BoolVar(&options.request.DryRun, "dry-run", false, "count what would be restored")
	flags.StringArrayVarP(&options.headers, "header", "H", nil, "send `'NAME: VALUE'`, such as a credential for debug.auth")
	return cmd
}

// splitLines returns the lines of args that are not blank, so that the contents of a file of IDs can be passed as they are.
func splitLines(args []string) (lines []string) {
	for line := range strings.Lines(strings.Join(args, "\n")) {
		if line = strings.TrimSpace(strings.TrimPrefix(line, statuspage.ByteOrderMark)); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

func (o *restoreOptions) run(cmd *cobra.Command) error {
	request, err := o.buildHTTPRequest(cmd.Context())
	if err != nil {
		return err
	}
	// A redirect could take the headers to another server.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("%w; check that --endpoint is the Collector's debug.endpoint", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return readResponseError(response)
	}
	progress := progressReporter{out: cmd.ErrOrStderr(), isTerminal: isTerminal(cmd.ErrOrStderr()), lastUpdate: time.Now()}
	result, err := readResults(response.Body, func(r restore.Result) {
		progress.printLine(fmt.Sprintf("Searched %.0f%%: %s", 100*r.Progress, formatRestoredCounts(r)))
	})
	progress.clearLine()
	if err != nil {
		return err
	}
	printRestoreResult(cmd.OutOrStdout(), result)
	return checkRestoreResult(result)
}

func (o *restoreOptions) buildHTTPRequest(ctx context.Context) (*http.Request, error) {
	hasIDs := len(o.request.TraceIDs) > 0
	switch {
	case hasIDs == (len(o.request.Conditions) > 0):
		return nil, errors.New("restore takes either trace IDs or --where CONDITION")
	case hasIDs && (o.request.Since != "" || o.request.MaxSpans != nil):
		return nil, errors.New("--since and --max-spans apply only to --where")
	}
	endpoint := o.endpoint
	if !strings.Contains(endpoint, "://") {
		endpoint = "http://" + endpoint
	}
	address, err := url.Parse(endpoint)
	if err != nil || address.Host == "" {
		return nil, errors.New("--endpoint is not a URL; use one such as http://localhost:55690")
	}
	body, err := json.Marshal(o.request)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.JoinPath("restore").String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", statuspage.ProgressContentType)
	for _, header := range o.headers {
		name, value, found := strings.Cut(header, ":")
		if !found { // The error omits the text, which may be a credential.
			return nil, errors.New("a --header has no colon; use 'NAME: VALUE'")
		}
		request.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	return request, nil
}

func readResponseError(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBodyBytes)) // A partial body is still informative.
	var result restore.Result
	if json.Unmarshal(body, &result) != nil || result.Error == "" {
		result.Error = strings.TrimSpace(string(body))
	}
	return fmt.Errorf("%s: %s", response.Status, report.Printable(result.Error))
}

// readResults calls onProgress with each result before the final one, which it returns.
func readResults(body io.Reader, onProgress func(restore.Result)) (restore.Result, error) {
	for decoder := json.NewDecoder(body); ; {
		var result restore.Result
		if err := decoder.Decode(&result); err != nil {
			return result, fmt.Errorf("the response ended without a result (%w); repeat the command to continue", err)
		}
		if result.Done || result.Error != "" {
			return result, nil
		}
		onProgress(result)
	}
}

func formatRestoredCounts(r restore.Result) string {
	counts := figure.Plural(r.Traces, "trace") + " with " + figure.Plural(r.Spans, "span")
	if r.LogRecords > 0 {
		counts += " and " + figure.Plural(r.LogRecords, "log record")
	}
	return counts
}

func printRestoreResult(out io.Writer, r restore.Result) {
	verb := "Restored"
	if r.DryRun {
		verb = "Would restore"
	}
	fmt.Fprintf(out, "%s %s.\n", verb, formatRestoredCounts(r))
	if r.PendingTraces > 0 {
		fmt.Fprintf(out, "Still pending, and restored if dropped: %s with %s so far.\n",
			figure.Plural(r.PendingTraces, "trace"), figure.Plural(r.PendingSpans, "span"))
	}
	if r.AlreadyRestored > 0 {
		fmt.Fprintf(out, "Already restored: %s.\n", figure.Plural(r.AlreadyRestored, "trace"))
	}
	if r.ConditionErrors > 0 {
		fmt.Fprintf(out, "%s of a condition failed, and counted as false.\n", figure.Plural(r.ConditionErrors, "evaluation"))
	}
	if r.LimitReached {
		fmt.Fprintf(out, "More traces match than the limit of %s allows; raise --max-spans.\n", figure.Plural(r.MaxSpans, "span"))
	}
}

// checkRestoreResult returns an error unless every archive was searched and every trace was found.
func checkRestoreResult(r restore.Result) error {
	switch {
	case r.Error != "":
		return errors.New(report.Printable(r.Error))
	case len(r.FailedMembers) > 0:
		return fmt.Errorf("these members were not covered: %s", report.Printable(strings.Join(r.FailedMembers, "; ")))
	case r.IncompleteTraces > 0:
		return fmt.Errorf("records of %s were not restored: they have aged out or are corrupt", figure.Plural(r.IncompleteTraces, "trace"))
	case r.NotFound > 0:
		return fmt.Errorf("the archive does not have %s; such a trace was kept, has aged out or never arrived, and the status page may say which",
			figure.Plural(r.NotFound, "trace"))
	default:
		return nil
	}
}
