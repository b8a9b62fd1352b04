package dispatch

import (
	"sync/atomic"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
)

// exportSizes has an element for each trace of one decision cycle.
type exportSizes []exportSize

// exportSize is one trace's part of an export. Several extraction tasks can add to it.
type exportSize struct {
	// selected means that the trace is measured.
	selected bool
	spans    atomic.Int64
	// incomingBytes is the size of the spans as they arrived, and spanBytes that of their exported fields.
	incomingBytes, spanBytes atomic.Int64
	// groupBytes is for resources and scopes. The first span under each is charged for it.
	groupBytes atomic.Int64
}

// reset begins a decision cycle of traceCount traces, with none selected.
func (s *exportSizes) reset(traceCount int) { *s = append((*s)[:0], make(exportSizes, traceCount)...) }

// exportMeter measures the OTLP that the selected traces of one extraction task are exported as.
type exportMeter struct {
	sizes exportSizes
	// origin is that of the last span. Spans of different tenants are exported separately.
	origin  block.Origin
	counter wire.SizeCounter
}

// add counts record, which has annotatedSize bytes once annotated, if the trace at index is selected.
func (m *exportMeter) add(origin block.Origin, index int, record wire.Record, annotatedSize int) {
	size := &m.sizes[index]
	if !size.selected {
		return
	}
	if origin.Tenant.Key() != m.origin.Tenant.Key() {
		m.origin = origin
		m.counter.Reset()
	}
	spanBytes, groupBytes := m.counter.Add(record, annotatedSize)
	size.spans.Add(1)
	size.incomingBytes.Add(int64(len(record.Bytes)))
	size.spanBytes.Add(int64(spanBytes))
	size.groupBytes.Add(int64(groupBytes))
}
