package delivery

import (
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
)

// maxRequestSize bounds a batch and a request. gRPC servers accept 4 MiB by default.
const maxRequestSize = 512 << 10

// Packer joins consecutive records of one origin into batches. The zero value is ready.
type Packer struct {
	// UncompressedAllowance is how many more bytes may stay uncompressed.
	UncompressedAllowance int64

	origin  block.Origin
	builder wire.Builder
	batches []*block.ExportBatch
}

// Add copies a record into a batch.
func (p *Packer) Add(origin block.Origin, r wire.Record) {
	if p.builder.Records() > 0 && (origin.Compare(p.origin) != 0 || p.builder.Overflows(r, maxRequestSize)) {
		p.sealBatch()
	}
	p.origin = origin
	p.builder.Add(r)
}

// Finish returns the batches, and empties the packer.
func (p *Packer) Finish() []*block.ExportBatch {
	p.sealBatch()
	batches := p.batches
	p.batches = nil
	p.origin = block.Origin{}
	return batches
}

func (p *Packer) sealBatch() {
	records := p.builder.Records()
	if records == 0 {
		return
	}
	payload := p.builder.Finish()
	p.UncompressedAllowance -= int64(len(payload))
	pack := wire.Pack
	if p.UncompressedAllowance >= 0 {
		pack = wire.PackUncompressed
	}
	p.batches = append(p.batches, block.NewExportBatch(p.origin, pack(payload), records))
}
