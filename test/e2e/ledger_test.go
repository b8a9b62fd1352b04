package e2e

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

// runHeader carries the run number, which counts the Collector's starts and reloads, on every export.
const runHeader = "x-run"

// secondMemberRun is the run number that the second fleet member always sends.
const secondMemberRun = 0

// sendResult is the response that a client received for a request.
type sendResult uint8

const (
	resultUnknown sendResult = iota
	resultAcknowledged
	resultRefused
)

func classifySendError(err error) sendResult {
	switch {
	case err == nil:
		return resultAcknowledged
	case strings.Contains(err.Error(), "retry later"):
		return resultRefused
	default:
		return resultUnknown
	}
}

// expectedDecision is the decision that the rules require for a trace.
type expectedDecision uint8

const (
	// eitherDecision means that the decision depends on which rules were active.
	eitherDecision expectedDecision = iota
	mustKeep
	mustDrop
)

type ledgerTrace struct {
	id               pcommon.TraceID
	tenant           string
	hasError         bool
	expectedDecision expectedDecision
	// actualDecision is the rule and tracestate of the delivered spans, or empty if none was delivered.
	actualDecision string
	// adjustedCount is that of its ot=th, or 0 if no span was delivered with one.
	adjustedCount float64
}

// ledgerEntry tracks one span or log record. A client's retry gets a new entry, so only the Collector can cause a
// duplicate.
type ledgerEntry struct {
	trace  *ledgerTrace
	result sendResult
	// isInvalid means that the sink rejects the span.
	isInvalid bool
	isLog     bool
	// deliveryRuns has the run number of each delivered copy.
	deliveryRuns []int
}

// mayPassWithoutItsTrace is true for a record that was restored, or that is a log record of the second fleet member. That
// member passes a log record whose trace is unknown to the fleet, as when the first was killed before it published the spans.
func (e *ledgerEntry) mayPassWithoutItsTrace() bool {
	return isRestoreTarget(e.trace.id) || e.isLog && slices.Equal(e.deliveryRuns, []int{secondMemberRun})
}

// ledger tracks each span and log record from client to sink. A span ID is the entry's index plus 1.
type ledger struct {
	mu      sync.Mutex // guards entries while clients run
	entries []*ledgerEntry
	// restoredCount counts the delivered spans that were restored.
	restoredCount int
}

func (l *ledger) addEntry(trace *ledgerTrace) (*ledgerEntry, pcommon.SpanID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := &ledgerEntry{trace: trace}
	l.entries = append(l.entries, e)
	return e, pcommon.SpanID(binary.BigEndian.AppendUint64(nil, uint64(len(l.entries))))
}

func (l *ledger) findEntry(id pcommon.SpanID) *ledgerEntry {
	return l.entries[binary.BigEndian.Uint64(id[:])-1]
}

func (l *ledger) recordRequest(t *testing.T, request collectortest.Request) {
	run, err := strconv.Atoi(strings.TrimPrefix(request.Header[runHeader][0], "run "))
	require.NoError(t, err)
	recordDelivery := func(id pcommon.SpanID) *ledgerEntry {
		e := l.findEntry(id)
		e.deliveryRuns = append(e.deliveryRuns, run)
		if e.trace.tenant != "" {
			for name, expected := range newTenantHeader(e.trace.tenant) {
				require.Equal(t, expected, request.Header[strings.ToLower(name)])
			}
		}
		return e
	}
	traces, err := collectortest.Requests{request}.DecodeTraces()
	require.NoError(t, err)
	for span := range traffic.Spans(traces) {
		e := recordDelivery(span.SpanID())
		if getAnnotation(span, "trigger") == "restore" {
			require.NotContains(t, span.TraceState().AsRaw(), "th:")
			l.restoredCount++
			continue
		}
		e.trace.adjustedCount = requireAdjustedCount(t, span)
		decision := getAnnotation(span, "rule") + " " + span.TraceState().AsRaw()
		if e.trace.actualDecision == "" {
			e.trace.actualDecision = decision
		}
		require.Equal(t, e.trace.actualDecision, decision, "trace %s was decided twice", e.trace.id)
	}
	logs, err := collectortest.Requests{request}.DecodeLogs()
	require.NoError(t, err)
	for _, record := range listLogRecords(logs) {
		recordDelivery(record.SpanID())
	}
}

// verifyDeliveries compares the delivered requests with the entries. killedRuns is the set of run numbers that
// SIGKILL may have ended; only those runs may cause duplicates.
func (l *ledger) verifyDeliveries(t *testing.T, delivered collectortest.Requests, killedRuns map[int]bool) {
	for _, request := range delivered {
		l.recordRequest(t, request)
	}
	violations := map[string]int{}
	resultCounts := map[sendResult]int{}
	var kept, duplicates int
	for _, e := range l.entries {
		resultCounts[e.result]++
		arrived := len(e.deliveryRuns) > 0
		traceKept := e.trace.actualDecision != ""
		switch {
		case arrived && e.result == resultRefused:
			violations["refused but delivered"]++
		case traceKept && e.trace.expectedDecision == mustDrop, arrived && !traceKept && !e.mayPassWithoutItsTrace():
			violations["delivered although its trace was dropped"]++
		case !arrived && !e.isInvalid && e.result == resultAcknowledged && (e.trace.expectedDecision == mustKeep || traceKept):
			violations["acknowledged and kept but not delivered"]++
		}
		if !arrived {
			continue
		}
		kept++
		slices.Sort(e.deliveryRuns)
		// After a kill during a restore, storage can deliver the records although the archive has not marked them.
		mayRepeatRestore := !traceKept && len(killedRuns) > 0
		for i, run := range e.deliveryRuns[:len(e.deliveryRuns)-1] {
			duplicates++
			if killedRuns[run] && run != e.deliveryRuns[i+1] {
				continue
			}
			if mayRepeatRestore {
				mayRepeatRestore = false
			} else {
				violations[fmt.Sprintf("duplicated after run %d without a kill", run)]++
			}
		}
	}
	t.Logf("%d records acknowledged, %d refused, %d unanswered; %d delivered, and %d duplicates",
		resultCounts[resultAcknowledged], resultCounts[resultRefused], resultCounts[resultUnknown], kept, duplicates)
	assert.Empty(t, violations)
	assert.Positive(t, kept)
	t.Logf("%d spans restored", l.restoredCount)
	l.verifyAdjustedCounts(t)
}
