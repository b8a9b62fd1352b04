package replay

import (
	"encoding/binary"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// countExport adds the size of an export request, as uncompressed OTLP protobuf, to the total and to the rules and
// shares that kept its spans. The spans of a resource share the size of that resource and its scopes equally.
func (a *aggregator) countExport(traces ptrace.Traces) {
	var marshaler ptrace.ProtoMarshaler
	a.exportedBytes += int64(marshaler.TracesSize(traces))
	for _, resource := range traces.ResourceSpans().All() {
		sharedBytes := computeFieldSize(marshaler.ResourceSpansSize(resource))
		var spanHistories []*traceHistory
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				spanBytes := computeFieldSize(marshaler.SpanSize(span))
				sharedBytes -= spanBytes
				// A span without a trace ID has no rule.
				if h := a.histories.findDecided(span.TraceID()); h != nil && h.rule != "" {
					a.addExportedBytes(h, spanBytes)
					spanHistories = append(spanHistories, h)
				}
			}
		}
		for _, h := range spanHistories {
			a.addExportedBytes(h, sharedBytes/float64(len(spanHistories)))
		}
	}
}

func (a *aggregator) addExportedBytes(h *traceHistory, bytes float64) {
	a.getRuleStats(h.rule).exportedBytes += bytes
	if h.share != nil {
		h.share.exportedBytes += bytes
	}
}

// computeFieldSize adds the one-byte tag and the length prefix to the size of a protobuf message.
func computeFieldSize(messageSize int) float64 {
	var buffer [binary.MaxVarintLen64]byte
	return float64(1 + binary.PutUvarint(buffer[:], uint64(messageSize)) + messageSize)
}

// measureGoalVolumes returns the kept and the offered volume in a goal's unit. A goal in bytes counts exported bytes,
// so the offered bytes are scaled by the overhead that the kept ones had.
func measureGoalVolumes(flow Flow, exportedBytes float64, unit string) (kept, offered float64) {
	kept = flow.Kept.selectUnit(unit)
	offered = flow.In.selectUnit(unit)
	if unit != "bytes" || kept == 0 {
		return kept, offered
	}
	return exportedBytes, offered * exportedBytes / kept
}
