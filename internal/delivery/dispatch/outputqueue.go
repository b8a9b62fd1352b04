package dispatch

import (
	"context"
	"errors"

	"go.opentelemetry.io/collector/pipeline"
	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant/quota"
)

// outputQueue is an output's delivery queue. As its delivery.Reporter, it forwards the result
// of each batch to the journal, the quotas and the observer.
type outputQueue struct {
	*delivery.Queue
	signal   pipeline.Signal
	journal  Journal
	quotas   *quota.Table
	observer observe.Observer
	logger   *zap.Logger
}

func (o *outputQueue) drainAndStop(ctx context.Context) {
	undeliveredCount := o.Drain(ctx)
	o.Stop()
	switch {
	case undeliveredCount == 0:
	case o.journal.IsDurable():
		o.logger.Warn("Stopping with undelivered "+o.signal.String()+"; they stay in storage for the next start",
			zap.Int64("records", undeliveredCount))
	default:
		cause := errors.New("the next consumer did not accept them before shutdown; set storage to keep them")
		o.Lost(observe.LossShutdown, int(undeliveredCount), cause)
	}
}

func (o *outputQueue) Delivered(records int) { o.observer.Delivered(o.signal, records) }

func (o *outputQueue) Lost(reason observe.Loss, records int, cause error) {
	o.observer.Lost(o.signal, records, reason, cause)
}

func (o *outputQueue) Retrying(cause error) { o.observer.Retrying(cause) }

func (o *outputQueue) AwaitingCredentials() {
	o.logger.Warn("Kept "+o.signal.String()+" from storage are waiting for a request with their credentials",
		zap.Duration("at_most", delivery.CredentialTimeout))
}

// Replaced writes immediately, so that only the exports in flight are duplicated after a crash.
// The journal reports and retries a failed write.
func (o *outputQueue) Replaced(removed, added []*block.ExportBatch) {
	o.journal.ReplaceBatches(removed, added)
	_ = o.journal.Write()
	o.quotas.AddUndelivered(removed[0].Origin, block.SumExportFootprints(added...)-block.SumExportFootprints(removed...))
	for _, batch := range removed {
		batch.Free()
	}
}
