package spanmetrics

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision/tracestate"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake/projection"
)

// Table has a row for each span of one request. It is not safe for concurrent use.
//
// Rows are not grouped by series, because a request from an agent has nearly as many series as spans, and grouping
// would double the map lookups.
type Table struct {
	generator  *Generator
	identifier seriesIdentifier
	resources  []spanResource
	rows       []row
	// dimensions holds the configured attributes of all rows.
	dimensions []rowAttribute

	// These cache the last parsed tracestate, because consecutive spans often have the same one.
	traceState    string
	adjustedCount float64
}

// row is one span.
type row struct {
	key seriesKey
	// duration is in the histogram's unit.
	duration      float64
	adjustedCount float64
	bucket        int32
	resourceIndex int32

	// These are needed only to create the series. Table.dimensions[dimensionsStart:dimensionsEnd] belongs to this row.
	spanName                       string
	dimensionsStart, dimensionsEnd int32
	kindIndex, statusIndex         uint8
}

// rowAttribute is an attribute that holds a string or an integer without an allocation.
type rowAttribute struct {
	key       string
	valueType pcommon.ValueType
	text      string
	integer   int64
	// other is the result of pcommon.Value.AsRaw for any other type.
	other any
}

func newRowAttribute(d *dimension) rowAttribute {
	a := rowAttribute{key: d.key, valueType: d.value.Type()}
	switch a.valueType {
	case pcommon.ValueTypeStr:
		a.text = d.value.Str()
	case pcommon.ValueTypeInt:
		a.integer = d.value.Int()
	default:
		a.other = d.value.AsRaw()
	}
	return a
}

func (a *rowAttribute) toAttribute() attribute {
	switch a.valueType {
	case pcommon.ValueTypeStr:
		return attribute{a.key, a.text}
	case pcommon.ValueTypeInt:
		return attribute{a.key, a.integer}
	default:
		return attribute{a.key, a.other}
	}
}

// ListPaths returns the fields that a Table reads.
func (c *Config) ListPaths() projection.Paths {
	s := newSchema(c)
	paths := projection.Paths{Resource: projection.Part{NeedsDecode: true}, Span: projection.Part{Fields: s.hasSpanName}}
	for _, d := range s.namedDimensions {
		paths.Span.Keys = append(paths.Span.Keys, d.key)
	}
	for _, pattern := range s.globs {
		paths.Span.KeyPatterns = append(paths.Span.KeyPatterns, pattern)
	}
	return paths
}

func newTable(g *Generator) *Table {
	return &Table{generator: g, identifier: seriesIdentifier{schema: g.schema}, adjustedCount: 1}
}

// SetResource sets the resource of the following spans. It must stay valid and unchanged until the table is released.
func (t *Table) SetResource(resource pcommon.Resource) {
	t.identifier.setResource(resource.Attributes())
	t.resources = append(t.resources, t.identifier.resource)
}

// AddSpan counts a span. It retains only strings of span, until the table is released.
func (t *Table) AddSpan(span ptrace.Span) {
	key := t.identifier.identifySpan(span)
	dimensionsStart := len(t.dimensions)
	for i := range t.identifier.dimensions {
		if d := &t.identifier.dimensions[i]; d.isPresent {
			t.dimensions = append(t.dimensions, newRowAttribute(d))
		}
	}
	if text := span.TraceState().AsRaw(); text != t.traceState {
		t.traceState = text
		t.adjustedCount = tracestate.ParseStrictAdjustedCount(text)
	}
	nanoseconds := measureNanoseconds(span)
	t.rows = append(t.rows, row{
		key:             key,
		duration:        t.identifier.convertToUnit(nanoseconds),
		adjustedCount:   t.adjustedCount,
		bucket:          int32(t.identifier.findBucket(nanoseconds)),
		resourceIndex:   int32(len(t.resources) - 1),
		spanName:        span.Name(),
		dimensionsStart: int32(dimensionsStart),
		dimensionsEnd:   int32(len(t.dimensions)),
		kindIndex:       findNameIndex(spanKindNames, span.Kind()),
		statusIndex:     findNameIndex(statusCodeNames, span.Status().Code()),
	})
}

// listAttributes returns the attributes of a row's series, other than InstanceIDKey.
func (t *Table) listAttributes(s *row) []attribute {
	list := make([]attribute, 0, len(builtInDimensions)+int(s.dimensionsEnd-s.dimensionsStart))
	if t.identifier.hasServiceName {
		list = append(list, attribute{serviceNameKey, t.resources[s.resourceIndex].serviceName})
	}
	if t.identifier.hasSpanName {
		list = append(list, attribute{spanNameKey, s.spanName})
	}
	if t.identifier.hasSpanKind {
		list = append(list, attribute{spanKindKey, spanKindNames[s.kindIndex]})
	}
	if t.identifier.hasStatusCode {
		list = append(list, attribute{statusCodeKey, statusCodeNames[s.statusIndex]})
	}
	for _, d := range t.dimensions[s.dimensionsStart:s.dimensionsEnd] {
		list = append(list, d.toAttribute())
	}
	return list
}

// reset empties the table, and clears every reference to its request.
func (t *Table) reset() {
	t.resources = clearSlice(t.resources)
	t.rows = clearSlice(t.rows)
	t.dimensions = clearSlice(t.dimensions)
	t.traceState = ""
	t.adjustedCount = 1
	t.identifier.resource = spanResource{}
	t.identifier.inherited = clearSlice(t.identifier.inherited)
	t.identifier.dimensions = clearSlice(t.identifier.dimensions)
}

func clearSlice[T any](list []T) []T {
	clear(list)
	return list[:0]
}
