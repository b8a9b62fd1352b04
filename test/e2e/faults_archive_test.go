package e2e

import (
	"context"
	"math"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage"
)

// restoreTargetCondition matches the traces of isRestoreTarget.
const restoreTargetCondition = `IsMatch(span.trace_id.string, "^[0-3]")`

// isRestoreTarget selects the quarter of all traces that the fault tests restore. No other dropped trace may be delivered.
func isRestoreTarget(id pcommon.TraceID) bool { return id[0] < 0x40 }

// pickRestoreTargets returns some random restore targets among the traces sent so far, so that many are requested repeatedly.
func (l *ledger) pickRestoreTargets(random *rand.Rand) (ids []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for range min(len(l.entries), 100) {
		if id := l.entries[random.IntN(len(l.entries))].trace.id; isRestoreTarget(id) {
			ids = append(ids, id.String())
		}
	}
	return ids
}

// requestRestores sends restores to endpoint until stop is closed. A fault can make any of them fail.
func (f *faultTest) requestRestores(endpoint string, random *rand.Rand, stop <-chan struct{}) {
	for {
		select {
		case <-stop:
			return
		case <-time.After(randomDuration(random, time.Second)):
		}
		request := statuspage.RestoreRequest{TraceIDs: f.ledger.pickRestoreTargets(random)}
		if random.IntN(3) == 0 {
			request = statuspage.RestoreRequest{Conditions: []string{restoreTargetCondition}, Since: "5s"}
		}
		// A call to a member that is killed and restarted would otherwise wait for a minute.
		ctx, cancel := context.WithTimeout(f.t.Context(), 5*time.Second)
		_, _ = requestRestore(ctx, endpoint, request)
		cancel()
	}
}

// killAndCorruptArchive truncates one file of the archive, and overwrites a byte of another.
func (f *faultTest) killAndCorruptArchive() {
	f.Kill()
	paths := f.listArchiveFiles()
	for i := range min(len(paths), 2) {
		path := paths[f.random.IntN(len(paths))]
		data, err := os.ReadFile(path)
		require.NoError(f.t, err)
		if len(data) == 0 {
			continue
		}
		if offset := f.random.IntN(len(data)); i == 0 {
			data = data[:offset]
		} else {
			data[offset]++
		}
		writeFile(f.t, path, string(data))
	}
	f.injectKill()
}

// injectFullDisk makes the writes of storage and of the archive fail for a moment, as on a volume that they share.
func (f *faultTest) injectFullDisk() {
	if freeSpace, ok := f.fillDisk(); ok {
		f.hadFullDisk = true
		time.Sleep(randomDuration(f.random, time.Second))
		freeSpace()
	}
}

// verifyAdjustedCounts compares the acknowledged spans with the sum of their adjusted counts, within four standard deviations.
func (l *ledger) verifyAdjustedCounts(t *testing.T) {
	spanCounts := map[*ledgerTrace]float64{}
	for _, e := range l.entries {
		if !e.isLog && !e.isInvalid && e.result == resultAcknowledged {
			spanCounts[e.trace]++
		}
	}
	var sent, estimate, variance float64
	for trace, spanCount := range spanCounts {
		sent += spanCount
		estimate += spanCount * trace.adjustedCount
		variance += spanCount * spanCount * trace.adjustedCount * max(trace.adjustedCount-1, 0)
	}
	assert.InDelta(t, sent, estimate, 4*math.Sqrt(variance), "the sum of adjusted counts")
}
