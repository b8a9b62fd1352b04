package delivery

import (
	"cmp"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// request is the batches of one export. Their tenants have the same key.
type request struct {
	batches           []*block.ExportBatch
	size, recordCount int

	history failureHistory
	// isQuarantined is true if the content is the likely cause of the failures. Such a request is never merged.
	isQuarantined bool
	// parent is the bisection that produced the request, or nil.
	parent *bisection
}

// bisection is shared by the two halves of a failed request. Queue.mu guards it.
type bisection struct {
	size, acceptedHalves int
	// failureKind is the result that caused the bisection.
	failureKind resultKind
	// tenantWasHealthy is false if the request may have failed in an outage.
	tenantWasHealthy bool
}

// isolatesRejection reports whether the backend rejected the whole request, and then accepted one half. b may be nil.
func (b *bisection) isolatesRejection() bool {
	return b != nil && b.failureKind == resultRejected && b.tenantWasHealthy && b.acceptedHalves > 0
}

// withFailure adds a failure to the history, and quarantines the request if that failure is selective. tenantSuccess
// is the start of the tenant's latest successful export before this attempt, and pipelineSuccess that of any tenant.
func (r request) withFailure(failure result, tenantSuccess, pipelineSuccess time.Time) request {
	isSelective := r.history.count > 0 && !tenantSuccess.Before(r.history.lastAt)
	r.history = r.history.withFailure(failure, pipelineSuccess)
	if isSelective {
		r.history.isSelective = true
		r.isQuarantined = r.isQuarantined || failure.kind != resultThrottled // A rate limit fails requests of any content.
	}
	return r
}

// withBisection returns the request in the state that its halves inherit: quarantined, with only the time of its first failure.
func (r request) withBisection(failureKind resultKind, tenantWasHealthy bool) request {
	r.parent = &bisection{size: r.size, failureKind: failureKind, tenantWasHealthy: tenantWasHealthy}
	r.isQuarantined = true
	r.history = failureHistory{firstAt: r.history.firstAt}
	return r
}

// withBatches returns a request with the same history and other batches.
func (r request) withBatches(batches ...*block.ExportBatch) request {
	result := request{batches: batches, history: r.history, isQuarantined: r.isQuarantined, parent: r.parent}
	for _, b := range batches {
		result.size += b.PayloadSize()
		result.recordCount += b.Records
	}
	return result
}

// withPayload returns a request with the same history and a subset of the records.
func (r request) withPayload(payload []byte, recordCount int) request {
	if recordCount == 0 {
		return r.withBatches()
	}
	newest := r.batches[len(r.batches)-1]
	batch := block.NewExportBatch(newest.Origin, wire.Pack(payload), recordCount)
	batch.EnqueuedAt = newest.EnqueuedAt
	return r.withBatches(batch)
}

func (r request) tenant() tenant.Tenant { return r.batches[0].Tenant }

// unpack returns the OTLP payload, and reuses buffer. Concatenated payloads decode as one.
func (r request) unpack(buffer []byte) ([]byte, error) {
	buffer = buffer[:0]
	for _, b := range r.batches {
		part, err := b.Unpack(buffer[len(buffer):])
		if err != nil {
			return nil, err
		}
		buffer = append(buffer, part...)
	}
	return buffer, nil
}

// bisect halves a request of several records. It splits between batches if it can, which changes nothing in storage.
func (r request) bisect() ([]request, error) {
	if middle := len(r.batches) / 2; middle > 0 {
		return []request{r.withBatches(r.batches[:middle]...), r.withBatches(r.batches[middle:]...)}, nil
	}
	first, firstErr := r.filterRecords(func(index int) bool { return index < r.recordCount/2 })
	second, secondErr := r.filterRecords(func(index int) bool { return index >= r.recordCount/2 })
	if err := cmp.Or(firstErr, secondErr); err != nil {
		return nil, err
	}
	return []request{first, second}, nil
}

// filterRecords returns a request with the records whose index satisfies predicate. It fails if there is none.
func (r request) filterRecords(predicate func(index int) bool) (request, error) {
	payload, err := r.unpack(nil)
	if err != nil {
		return request{}, err
	}
	var matches wire.Builder
	index := 0
	err = wire.Each(payload, func(record wire.Record) {
		if predicate(index) {
			matches.Add(record)
		}
		index++
	})
	matchCount := matches.Records()
	if err != nil || matchCount == 0 {
		return request{}, wire.ErrMalformed
	}
	return r.withPayload(matches.Finish(), matchCount), nil
}
