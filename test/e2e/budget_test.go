package e2e

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

var budgetRunTime = flag.Duration("budgetruntime", 20*time.Second, "time for which the test of a period budget sends traffic")

func TestPeriodBudget_BackendReceivesVolumeAcrossRestart(t *testing.T) {
	t.Parallel()
	startTime := time.Now().UTC()
	if startTime.Day() != startTime.Add(*budgetRunTime+time.Minute).Day() {
		t.Skip("The budget's period would end during the test.")
	}
	const bytesPerSecond = 500_000
	// Without a delay, all that is sent is decided during the test.
	overlay := fmt.Sprintf(`
processors:
  adaptive_tail_sampling:
    decision_delay: 0s
    budget: {volume: %dMB, period: day}
`, bytesPerSecond*86400/1_000_000)
	f := startFixture(t, readExample(t, "monthly-budget.yaml"), sinkOverlay, overlay)
	builder := newSpanBuilder(1)
	errorCount := 0
	// A busy machine delays the sender, which then demands less than the limit.
	var usableBytes float64
	sendFor := func(duration time.Duration) (seconds float64) {
		sendStart := time.Now()
		lastSend := sendStart
		for tick := time.Tick(100 * time.Millisecond); time.Since(sendStart) < duration; <-tick {
			markError(builder.addRoot("failed"))
			errorCount++
			batch := builder.buildRootBatch("successful", 500, 300)
			f.send(batch)
			usableBytes += min(bytesPerSecond*time.Since(lastSend).Seconds(), float64(new(ptrace.ProtoMarshaler).TracesSize(batch)))
			lastSend = time.Now()
		}
		return time.Since(sendStart).Seconds()
	}
	seconds := sendFor(*budgetRunTime / 2)
	f.waitForDecisions()
	require.NoError(t, f.Reload())
	f.grpc = f.dialGRPC()
	seconds += sendFor(*budgetRunTime / 2)
	f.waitForDecisions()
	reportedBytes := f.readMetric("budget_period_spent")
	kept := f.stopAndCollect()

	receivedBytes := (&ptrace.ProtoMarshaler{}).TracesSize(kept)
	t.Logf("In %.1f s the backend received %d bytes. The mean rate gives %.0f, and budget_period_spent is %d.",
		seconds, receivedBytes, bytesPerSecond*seconds, reportedBytes)
	assert.Len(t, groupByName(kept)["failed"], errorCount)
	// About 20,000 kept traces have a sampling error of 0.7%. Each start may use one more second of the limit.
	assert.InEpsilon(t, receivedBytes, reportedBytes, 0.03)
	assert.Less(t, float64(receivedBytes), 1.2*bytesPerSecond*seconds)
	assert.Greater(t, float64(receivedBytes), 0.8*usableBytes)
}
