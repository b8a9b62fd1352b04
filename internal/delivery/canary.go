package delivery

import (
	"context"
	"math"
	"slices"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// needsCanary reports whether the next attempt exports one record instead of the whole request. After a denial, the
// whole request would fail again for either cause. One record usually fails only if the credentials are invalid.
func (r request) needsCanary() bool {
	return r.history.lastKind == resultDenied && r.recordCount > 1
}

// exportCanary exports one record of r. If that fails, all of r remains, so that retries never multiply requests.
func exportCanary(ctx context.Context, e Exporter, r request, client tenant.Tenant) result {
	batchIndex, recordIndex := r.locateRecord(selectCanaryIndex(r.history.count, r.recordCount))
	batch := r.withBatches(r.batches[batchIndex])
	canary, err := batch.filterRecords(func(index int) bool { return index == recordIndex })
	if err != nil {
		return e.export(ctx, r, client) // It reports the undecodable records.
	}
	outcome := e.export(ctx, canary, client)
	if outcome.remaining.recordCount > 0 {
		outcome.remaining = r
		return outcome
	}
	// The payload is valid, so an error means that the batch has no other record. The result is then empty.
	others, _ := batch.filterRecords(func(index int) bool { return index != recordIndex })
	outcome.remaining = r.withBatches(slices.Concat(r.batches[:batchIndex], others.batches, r.batches[batchIndex+1:])...)
	outcome.remaining.history = r.history.withAcceptedCanary()
	return outcome
}

// selectCanaryIndex spreads consecutive canaries evenly over a request, by the golden ratio's low-discrepancy sequence.
func selectCanaryIndex(failureCount, recordCount int) int {
	_, fraction := math.Modf(float64(failureCount) * math.Phi)
	return int(fraction * float64(recordCount))
}

// locateRecord converts an index in the request to the index of a batch, and an index in that batch.
func (r request) locateRecord(index int) (batchIndex, recordIndex int) {
	for index >= r.batches[batchIndex].Records {
		index -= r.batches[batchIndex].Records
		batchIndex++
	}
	return batchIndex, index
}
