package main

import (
	"errors"
	"fmt"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/cmd/tailsample/report"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

func (d demo) printFleetThroughput(result runSummary, seconds float64) {
	for _, rule := range result.rules {
		if rule.Name == fleetRule {
			d.printf("The rule %s kept %s spans a second; its goal is %s for the whole fleet.\n",
				rule.Name, report.Count(float64(rule.SpansKept)/seconds), report.Count(fleetGoal))
		}
	}
}

// printAccuracy compares the span count estimated from the adjusted counts with the input span count.
func (d demo) printAccuracy(result runSummary) {
	total := report.Total(result.rules)
	estimateError := total.Rebuilt.Count - float64(total.SpansIn)
	verdict := "within the"
	switch {
	case max(estimateError, -estimateError) <= total.Rebuilt.Margin()+0.5:
	case result.sampledTraces < 30:
		verdict = "with too few traces sampled to know the"
	default:
		verdict = "OUTSIDE the"
	}
	d.printf("The rebuilt count is off by %s, %s sampling error (three standard errors).\n\n",
		report.Percent(max(estimateError, -estimateError), float64(total.SpansIn)), verdict)
}

// printFailures prints how many error traces of each kind were exported completely. It returns an error unless all were.
func (d demo) printFailures(result runSummary) error {
	var all failureCount
	for _, kind := range []struct {
		traffic.Failure
		text string
	}{
		{traffic.RequestFailure, "the request failed"},
		{traffic.DownstreamFailure, "a downstream span failed, and the request succeeded"},
		{traffic.AsyncFailure, "async work failed after the request had ended"},
		{traffic.JobFailure, "a long job failed"},
		{traffic.RetryFailure, "a retry failed after the trace had been decided"},
	} {
		if count := result.failures[kind.Failure]; count.sent > 0 {
			d.printf("  %s of %s whole where %s\n", report.Count(count.complete), report.Count(count.sent), kind.text)
			all = failureCount{all.sent + count.sent, all.complete + count.complete}
		}
	}
	if result.restoredSpans > 0 {
		d.printf("The archive restored %s dropped spans of traces that failed late.\n", report.Count(result.restoredSpans))
	}
	d.printf("%s of %s traces with an error left whole.\n", report.Count(all.complete), report.Count(all.sent))
	if all.complete < all.sent {
		return errors.New("some traces with an error were dropped or only partly exported")
	}
	return nil
}

func (d demo) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(d.out, format, args...) // An output error cannot be reported anywhere.
}
