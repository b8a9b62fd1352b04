// Package intake evaluates each record once, on arrival. It converts a request to one summary per trace and to
// blocks of compressed OTLP bytes.
package intake

import (
	"cmp"
	"context"
	"fmt"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"
	"go.opentelemetry.io/collector/consumer/consumererror"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition"
)

// Request is a set of spans or log records. Prepare does not modify it, and retains no reference to it.
type Request interface {
	// Count returns the number of records.
	Count() int
	// MalformedCount returns the number of records that Prepare skipped because they cannot be decoded.
	MalformedCount() int
	marshal() ([]byte, error)
	// summarize calls b.addRecord or b.skipRecord once for each record in the result of marshal, in order.
	summarize(ctx context.Context, b *Batch, plan *EvaluationPlan, onError condition.ErrorHandler)
}

// Settings are the inputs of Prepare, besides the request.
type Settings struct {
	Origin block.Origin
	Plan   *EvaluationPlan
	// OnError is called for each condition whose evaluation fails.
	OnError condition.ErrorHandler
	Blocks  *block.Store
	// Counter, if set, receives each well-formed span.
	Counter SpanCounter
	// LikelyThreshold predicts the traces' thresholds. It affects only the layout of blocks.
	LikelyThreshold sampling.Threshold
}

// Prepare evaluates the plan on each record of request, and packs the records into blocks. The caller must add those
// to the store, or free them.
func Prepare(ctx context.Context, request Request, s Settings) (*Batch, error) {
	b := batchPool.Get().(*Batch)
	b.counter = cmp.Or[SpanCounter](s.Counter, NopCounter{})
	request.summarize(ctx, b, s.Plan, s.OnError)
	for i := range b.Parts {
		randomness := sampling.TraceIDToRandomness(b.Parts[i].ID)
		b.groups = append(b.groups, block.Group{IsLikelyKept: s.LikelyThreshold.ShouldSample(randomness)})
	}
	payload, err := request.marshal()
	if err == nil {
		b.Blocks, err = s.Blocks.Pack(block.Request{
			Origin: s.Origin, Payload: payload, GroupIndexes: b.indexByRecord, Groups: b.groups, Results: b.results,
		})
	}
	if err != nil {
		b.Release()
		return nil, consumererror.NewPermanent(fmt.Errorf("cannot encode the batch: %w", err))
	}
	for i := range b.Parts {
		part := &b.Parts[i]
		part.Chain = b.groups[i].Chain
		if part.Summary.Spans > 0 {
			part.Summary.Features = part.candidate.FeaturesWith(&part.features)
			part.Summary.Bytes = b.groups[i].Bytes
		}
	}
	return b, nil
}
