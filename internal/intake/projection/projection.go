// Package projection presents encoded spans to code that uses pdata, without fully decoding them. It sets only
// the fields that the rules read, on one reused span.
//
// Strings are copied, so no value that a reader retains points into the payload.
package projection

import (
	"math"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
)

// View is a span with its scope and resource. Resource does not contain Scope, and Scope does not contain Span.
type View struct {
	Resource ptrace.ResourceSpans
	Scope    ptrace.ScopeSpans
	Span     ptrace.Span
	// NewResource and NewScope mean that the resource or scope differs from that of the previous view.
	NewResource, NewScope bool
}

// Projector turns records into views. Reusing one saves allocations.
type Projector struct {
	paths *Paths
	// Each field of view is the same field of reused, unless that message needed a full decode.
	view, reused View
	span         wire.Span
	subject      wire.Subject
	strings      stringCache

	// resource and scope are the headers of the previous record.
	resource, scope               *wire.Header
	isResourceValid, isScopeValid bool
}

// New returns a Projector.
func New() *Projector {
	return &Projector{reused: View{Resource: ptrace.NewResourceSpans(), Scope: ptrace.NewScopeSpans(), Span: ptrace.NewSpan()}}
}

// Each calls visit for every record of a payload, with a view that is valid during the
// call. The view is nil if pdata could not decode the span, its scope or its resource.
func (p *Projector) Each(payload []byte, paths *Paths, visit func(*View)) error {
	p.paths = paths
	defer p.reset()
	return wire.Each(payload, func(r wire.Record) {
		if r.Resource() != p.resource {
			p.resource = r.Resource()
			p.view.NewResource = true
			p.isResourceValid = p.projectResource()
		}
		if r.Scope() != p.scope {
			p.scope = r.Scope()
			p.view.NewScope = true
			p.isScopeValid = p.projectScope()
		}
		if !p.isResourceValid || !p.isScopeValid || !p.projectSpan(r.Bytes) {
			visit(nil)
			return
		}
		visit(&p.view)
		p.view.NewResource = false
		p.view.NewScope = false
	})
}

// reset clears every reference to the payload.
func (p *Projector) reset() {
	p.paths = nil
	p.resource = nil
	p.scope = nil
	p.view = View{}
	p.span = wire.Span{Attributes: resetSlice(p.span.Attributes), Events: resetSlice(p.span.Events)}
	p.subject = wire.Subject{Attributes: resetSlice(p.subject.Attributes)}
}

// resetSlice empties list and retains its array, unless an unusually large span has grown it beyond maxCapacity.
func resetSlice[T any](list []T) []T {
	const maxCapacity = 256
	if cap(list) > maxCapacity {
		return nil
	}
	clear(list[:cap(list)])
	return list[:0]
}

func (p *Projector) projectResource() (valid bool) {
	source := &p.subject
	target := p.reused.Resource
	part := &p.paths.Resource
	if part.NeedsDecode || !source.ParseResource(p.resource) || !p.setAttributes(target.Resource().Attributes(), source.Attributes, part) {
		p.view.Resource, valid = p.paths.ResourceCache.decode(p.resource)
		return valid
	}
	target.Resource().SetDroppedAttributesCount(source.DroppedAttributes)
	if p.paths.Resource.Fields {
		target.SetSchemaUrl(reuseString(source.SchemaURL, target.SchemaUrl()))
	}
	p.view.Resource = target
	return true
}

func (p *Projector) projectScope() (valid bool) {
	source := &p.subject
	target := p.reused.Scope
	if !source.ParseScope(p.scope) {
		return false
	}
	scope := target.Scope()
	if !p.setAttributes(scope.Attributes(), source.Attributes, &p.paths.Scope) {
		decoded, valid := decodeView(wire.WrapHeaders(new(wire.Header), p.scope))
		p.view.Scope = decoded.Scope
		return valid
	}
	scope.SetDroppedAttributesCount(source.DroppedAttributes)
	if p.paths.Scope.Fields {
		scope.SetName(reuseString(source.Name, scope.Name()))
		scope.SetVersion(reuseString(source.Version, scope.Version()))
		target.SetSchemaUrl(reuseString(source.SchemaURL, target.SchemaUrl()))
	}
	p.view.Scope = target
	return true
}

func (p *Projector) projectSpan(record []byte) (valid bool) {
	source := &p.span
	target := p.reused.Span
	if !source.Parse(record) {
		return false
	}
	if !p.setAttributes(target.Attributes(), source.Attributes, &p.paths.Span) ||
		!p.setEvents(target.Events(), source.Events, &p.paths.Event) {
		decoded, valid := decodeView(wire.WrapRecord(record))
		p.view.Span = decoded.Span
		return valid
	}
	target.SetTraceID(source.TraceID)
	target.SetSpanID(source.SpanID)
	target.SetParentSpanID(source.ParentSpanID)
	target.SetStartTimestamp(pcommon.Timestamp(source.Start))
	target.SetEndTimestamp(pcommon.Timestamp(source.End))
	target.SetFlags(source.Flags)
	target.SetKind(ptrace.SpanKind(source.Kind))
	target.Status().SetCode(ptrace.StatusCode(source.StatusCode))
	target.TraceState().FromRaw(reuseString(source.TraceState, target.TraceState().AsRaw()))
	target.SetDroppedAttributesCount(source.DroppedAttributes)
	target.SetDroppedEventsCount(source.DroppedEvents)
	target.SetDroppedLinksCount(source.DroppedLinks)
	if p.paths.Span.Fields {
		target.SetName(p.strings.intern(source.Name))
		target.Status().SetMessage(reuseString(source.StatusMessage, target.Status().Message()))
	}
	if target.Links().Len() > 0 {
		target.Links().RemoveIf(func(ptrace.SpanLink) bool { return true })
	}
	if p.paths.Span.Links {
		for _, id := range source.LinkedTraces {
			target.Links().AppendEmpty().SetTraceID(id)
		}
	}
	p.view.Span = target
	return true
}

// setEvents projects the events that part needs. It returns false if the span needs a full decode instead.
func (p *Projector) setEvents(target ptrace.SpanEventSlice, source []wire.Event, part *Part) bool {
	if target.Len() > 0 {
		target.RemoveIf(func(ptrace.SpanEvent) bool { return true })
	}
	if !part.Fields && !part.NeedsDecode && !part.readsAttributes() {
		return true
	}
	for i := range source {
		event := target.AppendEmpty()
		event.SetTimestamp(pcommon.Timestamp(source[i].Time))
		event.SetName(string(source[i].Name))
		event.SetDroppedAttributesCount(source[i].DroppedAttributes)
		if !p.setAttributes(event.Attributes(), source[i].Attributes, part) {
			return false
		}
	}
	return true
}

// setAttributes projects the attributes that part selects. It returns false if their message needs a full decode
// instead: part.NeedsDecode is set, or a value contains a map or bytes.
func (p *Projector) setAttributes(target pcommon.Map, source []wire.Attribute, part *Part) bool {
	if target.Len() > 0 {
		target.RemoveIf(func(string, pcommon.Value) bool { return true }) // Unlike Clear, it keeps the capacity.
	}
	if part.NeedsDecode || !part.readsAttributes() {
		return !part.NeedsDecode
	}
	for i := range source {
		a := &source[i]
		key, selected := part.findKey(a.Key)
		if !selected {
			continue
		}
		// For duplicate keys, pdata returns the first value.
		if value, duplicate := target.GetOrPutEmpty(key); !duplicate && !p.setValue(value, a) {
			return false
		}
	}
	return true
}

// setValue projects the value of source. It returns false if that contains a map or bytes.
func (p *Projector) setValue(target pcommon.Value, source *wire.Attribute) bool {
	switch source.Kind {
	case wire.KindEmpty:
	case wire.KindString:
		target.SetStr(p.strings.intern(source.Text))
	case wire.KindInt:
		target.SetInt(int64(source.Bits))
	case wire.KindBool:
		target.SetBool(source.Bits != 0)
	case wire.KindDouble:
		target.SetDouble(math.Float64frombits(source.Bits))
	case wire.KindArray:
		return p.setElements(target.SetEmptySlice(), source.ListElements())
	default:
		return false
	}
	return true
}

func (p *Projector) setElements(target pcommon.Slice, source []wire.Attribute) bool {
	for i := range source {
		if !p.setValue(target.AppendEmpty(), &source[i]) {
			return false
		}
	}
	return true
}

// reuseString converts encoded to a string. It allocates only if the result differs from previous.
func reuseString(encoded []byte, previous string) string {
	if string(encoded) == previous {
		return previous
	}
	return string(encoded)
}

// decodeView fully decodes a payload that has one span.
func decodeView(payload []byte) (_ View, valid bool) {
	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(payload)
	if err != nil {
		return View{}, false
	}
	resource := td.ResourceSpans().At(0)
	scope := resource.ScopeSpans().At(0)
	return View{Resource: resource, Scope: scope, Span: scope.Spans().At(0)}, true
}
