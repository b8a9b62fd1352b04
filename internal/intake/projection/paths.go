package projection

import (
	"slices"
	"unsafe"
)

// Paths lists the fields that the rules read. A span's IDs, timestamps, flags, kind, status code, tracestate and
// dropped counts are not listed: they are cheap, and always set.
type Paths struct {
	Resource, Scope, Span, Event Part
	// ResourceCache, if set, holds the resources that needed a full decode.
	ResourceCache *ResourceCache
}

// Part lists the fields that are read from a resource, a scope, a span or an event.
type Part struct {
	// Keys are the keys of the attributes that are read.
	Keys []string
	// KeyPatterns select further attributes.
	KeyPatterns []KeyPattern
	// Fields means that a field other than an attribute is read: a name, a version, a
	// schema URL, a status message, or any field of an event.
	Fields bool
	// Links means that the trace IDs of a span's links are read.
	Links bool
	// NeedsDecode means that the fields cannot be listed, so the whole message must be decoded.
	NeedsDecode bool
}

// KeyPattern selects attributes by their key.
type KeyPattern interface {
	// Match must not retain key.
	Match(key string) bool
}

// findKey returns key as a string, if p selects it.
func (p *Part) findKey(key []byte) (_ string, selected bool) {
	for _, listed := range p.Keys {
		if listed == string(key) {
			return listed, true
		}
	}
	for _, pattern := range p.KeyPatterns {
		if pattern.Match(unsafe.String(unsafe.SliceData(key), len(key))) {
			return string(key), true
		}
	}
	return "", false
}

func (p *Part) readsAttributes() bool { return len(p.Keys) > 0 || len(p.KeyPatterns) > 0 }

// AllPaths returns the Paths of a reader that can read any field.
func AllPaths() Paths {
	allFields := Part{NeedsDecode: true}
	return Paths{Resource: allFields, Scope: allFields, Span: allFields}
}

// Add sets p to the union of p and other.
func (p *Paths) Add(other Paths) {
	p.Resource.Add(other.Resource)
	p.Scope.Add(other.Scope)
	p.Span.Add(other.Span)
	p.Event.Add(other.Event)
}

// Add sets p to the union of p and other.
func (p *Part) Add(other Part) {
	if len(other.Keys) > 0 {
		p.Keys = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Keys, other.Keys))))
	}
	p.KeyPatterns = append(slices.Clip(p.KeyPatterns), other.KeyPatterns...)
	p.Fields = p.Fields || other.Fields
	p.Links = p.Links || other.Links
	p.NeedsDecode = p.NeedsDecode || other.NeedsDecode
}
