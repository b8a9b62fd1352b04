package integration

import (
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"
	"github.com/stretchr/testify/assert"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

// goalTolerance is three standard deviations for 400 traces, the minimum that a rule keeps.
const goalTolerance = 0.15

// pause is an interval in which delivery is expected to make no progress.
type pause struct{ start, until time.Duration }

func (r *faultRun) assertGuarantees() {
	assert.Empty(r.t, r.unexpectedRefusals, "healthy tenants were refused")
	r.assertRecords()
	r.assertJobs()
	r.assertGoals()
	r.assertLag()
	if r.Storage {
		assert.NotContains(r.t, r.storage.JoinValues(), "secret-")
	}
	assert.NotContains(r.t, readArchiveFiles(r.archiveDirectory), "secret-")
}

// findExportedSpan returns any exported span of the trace that was not restored.
func (t *sentTrace) findExportedSpan() (_ deliveredCopy, ok bool) {
	for _, record := range t.records {
		if !record.isLog && len(record.copies) > 0 && !record.copies[0].isRestored {
			return record.copies[0], true
		}
	}
	return deliveredCopy{}, false
}

func (r *faultRun) assertRecords() {
	violations := map[string]int{}
	for _, record := range r.backend.records {
		for i, delivered := range record.copies {
			switch {
			case !record.acknowledged:
				violations["refused, but delivered"]++
			case delivered.tenant != "["+record.trace.tenant+"]":
				violations["delivered as another tenant"]++
			case delivered.isRestored && delivered.traceState != "":
				violations["restored with a tracestate"]++
			case i > 0 && (delivered.run == record.copies[i-1].run || record.copies[i-1].hasResponse):
				violations["duplicated, but not in flight at a crash or shutdown"]++
			}
		}
		// The recovered records of faultyTenant stay in the buffer if it never sends its token again.
		if record.trace.rule == "" || record.trace.tenant == faultyTenant && r.backend.run > 1 {
			continue
		}
		first, kept := record.trace.findExportedSpan()
		switch isDelivered := len(record.copies) > 0; {
		case record.trace.mayBeEvicted && record.trace.rule == "errors" && (!record.failed && !r.Archive || r.Ceiling):
			// An eviction may have dropped this record before the failed span arrived.
		case !isDelivered && record.acknowledged && !record.invalid && (kept || record.trace.rule == "errors" && !r.Ceiling):
			violations["acknowledged, of a kept trace, and lost"]++
		case isDelivered && record.isLog && !kept && r.BufferMiB == 256:
			violations["a log record of a dropped trace"]++
		case isDelivered && !record.isLog && !record.trace.mayBeEvicted &&
			(record.copies[0].traceState != first.traceState || record.copies[0].rule != record.trace.rule):
			violations["decided twice, or by the wrong rule"]++
		}
	}
	assert.Empty(r.t, violations)
}

// computeMinVolume returns the lowest span count that meets throughput in a run, except during excludedTime.
func computeMinVolume(throughput float64, excludedTime time.Duration) float64 {
	return throughput * ((1-goalTolerance)*trafficDuration.Seconds() - excludedTime.Seconds())
}

// assertCeilingIsUsed checks that the rule "errors" keeps every trace or reaches errorCeiling, except while it compensates
// for the unbounded trace. The rule has no share_by, so that trace uses the same ceiling as the healthy tenants.
func (r *faultRun) assertCeilingIsUsed() {
	start, duration := r.computeCompensation()
	isFailureInCompensation := func(record *sentRecord) bool {
		return record.failed && record.arrivedAt >= start && record.arrivedAt < start+duration
	}
	var sent, kept float64
	for _, trace := range r.traces {
		if trace.rule != "errors" || slices.ContainsFunc(trace.records, isFailureInCompensation) {
			continue
		}
		sent += spansPerTrace
		if _, ok := trace.findExportedSpan(); ok {
			kept += spansPerTrace
		}
	}
	r.t.Logf("errors: %.0f of %.0f spans kept, apart from %v of compensation", kept, sent, duration)
	minKept := min((1-goalTolerance)*sent, computeMinVolume(errorCeiling, r.idleTime+duration))
	assert.GreaterOrEqual(r.t, kept, minKept, "the spans kept under the ceiling of errors")
}

// computeCompensation returns the interval in which errorCeiling may keep less because of the unbounded trace. It starts when
// that trace is due, and lasts twice its expected volume ÷ errorCeiling. It is empty if the trace reaches
// span_limit, since the growth cap must then make that volume negligible. Refusals can end the trace below span_limit.
func (r *faultRun) computeCompensation() (start, duration time.Duration) {
	var expectedSpanCount float64
	spanCount := 0
	start = trafficDuration
	for _, record := range r.backend.records {
		// The trace has the highest randomness, so it is exported with any threshold.
		if record.trace.id == unboundedTraceID && len(record.copies) > 0 {
			spanCount++
			expectedSpanCount += 1 / record.copies[0].parseAdjustedCount()
			start = min(start, record.arrivedAt+adaptivetailsamplingprocessor.DefaultDecisionDelay)
		}
	}
	if spanCount >= r.tracesPipeline.Config.(*adaptivetailsamplingprocessor.Config).SpanLimit {
		return start, 0
	}
	return start, time.Duration(2 * expectedSpanCount / errorCeiling * float64(time.Second))
}

func (c deliveredCopy) parseAdjustedCount() float64 {
	state := fixture.Must(sampling.NewW3CTraceState(c.traceState))
	return state.OTelValue().AdjustedCount()
}

// assertGoals compares each rule's kept spans of healthy tenants with its goal, and their adjusted counts with the spans sent.
func (r *faultRun) assertGoals() {
	sent := map[string]float64{}
	kept := map[string]float64{}
	adjustedCounts := map[string]float64{}
	variance := map[string]float64{}
	for _, trace := range r.traces {
		sent[trace.rule] += spansPerTrace
		if delivered, ok := trace.findExportedSpan(); ok {
			kept[trace.rule] += spansPerTrace
			adjustedCount := spansPerTrace * delivered.parseAdjustedCount()
			adjustedCounts[trace.rule] += adjustedCount
			variance[trace.rule] += adjustedCount * (adjustedCount - spansPerTrace)
		}
	}
	goals := map[string]float64{"errors": sent["errors"], "rest": sent["rest"] * restPercentage / 100}
	if r.Ceiling {
		goals["errors"] = min(goals["errors"], errorCeiling*trafficDuration.Seconds())
	}
	if r.Throughput {
		goals["rest"] = restThroughput * trafficDuration.Seconds()
	}
	for rule, goal := range goals {
		r.t.Logf("%s: kept ÷ goal = %.2f, adjusted count ÷ sent = %.2f", rule, kept[rule]/goal,
			adjustedCounts[rule]/sent[rule])
		switch {
		case rule == "errors" && r.Ceiling:
			r.assertCeilingIsUsed()
		case rule == "rest" && r.Throughput:
			assert.GreaterOrEqual(r.t, kept[rule], computeMinVolume(restThroughput, r.idleTime), "the goal of %s", rule)
		default:
			assert.GreaterOrEqual(r.t, kept[rule]/goal, 1-goalTolerance, "the goal of %s", rule)
		}
		assert.LessOrEqual(r.t, kept[rule]/goal, 1+goalTolerance, "the goal of %s", rule)
		// The tolerance is three standard deviations, plus 2% for evicted traces that lack some spans.
		assert.InDelta(r.t, sent[rule], adjustedCounts[rule], 3*math.Sqrt(variance[rule])+sent[rule]/50, "the adjusted count of %s", rule)
	}
}

// assertLag checks the delivery lag, measured from the time that a span's trace became due or from the end of a pause.
func (r *faultRun) assertLag() {
	lags := []time.Duration{0} // The initial 0 covers a run in which eviction exports every span before it is due.
	for _, trace := range r.traces {
		for _, record := range trace.records {
			if trace.tenant == faultyTenant || len(record.copies) == 0 || record.copies[0].isRestored {
				continue
			}
			due := max(trace.records[0].arrivedAt+adaptivetailsamplingprocessor.DefaultDecisionDelay, record.arrivedAt)
			receivedAt := record.copies[0].receivedAt
			for _, p := range r.pauses {
				if p.start < receivedAt {
					due = max(due, p.until)
				}
			}
			if receivedAt >= due {
				lags = append(lags, receivedAt-due)
			}
		}
	}
	slices.Sort(lags)
	median := lags[len(lags)/2]
	maxLag := lags[len(lags)-1]
	r.t.Logf("lag: median %v, maximum %v; %d requests", median, maxLag, r.backend.requestCount)
	if r.InvalidSpanResponse == "retryable" { // Valid spans wait for their batch's retries, and then for each bisection.
		assert.LessOrEqual(r.t, maxLag, 90*time.Second, "the maximum lag")
		return
	}
	maxMedianLag := 2*r.Latency + 2*stepDuration
	if r.Flaky && r.InvalidSpanResponse == "permanent" { // A bisection needs so many requests that one of them is often rejected.
		maxMedianLag += time.Second
	}
	assert.LessOrEqual(r.t, median, maxMedianLag, "the median lag")
	if !r.Flaky && r.InvalidSpanResponse == "accepted" {
		bisectionCount := time.Duration(bits.Len(uint(512 << 10 / r.SizeLimit)))
		assert.LessOrEqual(r.t, maxLag, (6+bisectionCount)*r.Latency+time.Second, "the maximum lag")
	}
}
