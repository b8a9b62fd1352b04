// Package wire reads, splits and joins OTLP protobuf payloads without decoding them.
// It accepts whatever pdata's decoder does, and gives it the same meaning.
//
// Traces and logs have the same layout, so a record here is a span or a log record:
//
//	payload     1: resource group, repeated
//	  resource group  1: resource  2: scope group, repeated  3: schema URL
//	    scope group     1: scope     2: record, repeated       3: schema URL
//
// That layout is the payload's framing. The contents of a resource, a scope or a record are validated only when
// they are parsed, so a malformed one does not affect the others.
package wire

import (
	"errors"
	"hash/crc32"
	"hash/maphash"
	"slices"
)

const (
	resourceGroupTag = 1<<3 | delimited
	subjectTag       = 1<<3 | delimited // A group's resource or scope.
	childTag         = 2<<3 | delimited
	schemaURLTag     = 3<<3 | delimited
	// deprecatedChildTag holds the scope groups of a resource group that has no childTag field.
	deprecatedChildTag = 1000<<3 | delimited
)

// ErrMalformed reports a payload whose framing is malformed.
var ErrMalformed = errors.New("malformed OTLP payload: a field is truncated or has the wrong wire type")

// Record is one encoded span or log record. It points into its payload.
type Record struct {
	Bytes    []byte
	envelope *envelope
}

// Resource returns the same pointer for all the records of a resource group.
func (r Record) Resource() *Header { return r.envelope.resource }

// Scope returns the same pointer for all the records of a scope group.
func (r Record) Scope() *Header { return &r.envelope.scope }

// ResourceHash returns the CRC-32 of the record's encoded resource header.
func (r Record) ResourceHash() uint32 {
	h := r.envelope.resource
	return crc32.Update(crc32.ChecksumIEEE(h.before), crc32.IEEETable, h.after)
}

// envelope is the resource and scope of a record. It is allocated once for each
// scope group, and its resource once for each resource group, so equal pointers mean
// equal contents.
type envelope struct {
	resource *Header
	scope    Header
}

// Header holds a group's fields other than its children: the resource or scope, and the schema URL.
type Header struct {
	// before is the first field, and after holds the others. Usually one field precedes the group's children and at
	// most one follows them, so both can point into the payload.
	before, after []byte
}

func (h *Header) addField(field []byte) {
	field = slices.Clip(field) // A later append must not write to the payload.
	switch {
	case h.before == nil:
		h.before = field
	case h.after == nil:
		h.after = field
	default:
		h.after = append(h.after, field...)
	}
}

// Hash returns a hash of the encoded header.
func (h *Header) Hash(seed maphash.Seed) uint64 {
	return maphash.Comparable(seed, [2]uint64{maphash.Bytes(seed, h.before), maphash.Bytes(seed, h.after)})
}

func (h *Header) size() int { return len(h.before) + len(h.after) }

func (h *Header) appendTo(dst []byte) []byte {
	return append(append(dst, h.before...), h.after...)
}

func (h *Header) equals(joined []byte) bool {
	n := len(h.before)
	return len(joined) == h.size() && string(joined[:n]) == string(h.before) && string(joined[n:]) == string(h.after)
}

// Count validates the framing of payload, and returns its number of records.
func Count(payload []byte) (recordCount int, err error) {
	err = Each(payload, func(Record) { recordCount++ })
	return recordCount, err
}

// Each calls visit with every record of payload, in order. It returns ErrMalformed at the first framing error,
// possibly after some calls of visit.
func Each(payload []byte, visit func(Record)) error {
	f := fieldReader{message: payload}
	for f.next() {
		if f.tag == resourceGroupTag {
			f.require(visitResourceGroup(f.bytes(), visit))
		} else {
			f.skipUnknown(1, 1)
		}
	}
	if f.failed {
		return ErrMalformed
	}
	return nil
}

func visitResourceGroup(group []byte, visit func(Record)) (valid bool) {
	resource := new(Header)
	scopeGroupTag := deprecatedChildTag
	f := fieldReader{message: group}
	for f.next() {
		switch f.tag {
		case subjectTag, schemaURLTag:
			resource.addField(f.encodedField())
		case childTag:
			scopeGroupTag = childTag
		case deprecatedChildTag:
		default:
			f.require(f.tag.number() != deprecatedChildTag.number())
			f.skipUnknown(1, 3)
		}
	}
	if f.failed {
		return false
	}
	for f = (fieldReader{message: group}); f.next(); {
		if f.tag == scopeGroupTag {
			f.require(visitScopeGroup(f.bytes(), resource, visit))
		}
	}
	return !f.failed
}

func visitScopeGroup(group []byte, resource *Header, visit func(Record)) (valid bool) {
	shared := &envelope{resource: resource}
	f := fieldReader{message: group}
	for f.next() {
		switch f.tag {
		case subjectTag, schemaURLTag:
			shared.scope.addField(f.encodedField())
		case childTag:
		default:
			f.skipUnknown(1, 3)
		}
	}
	if f.failed {
		return false
	}
	for f = (fieldReader{message: group}); f.next(); {
		if f.tag == childTag {
			visit(Record{Bytes: f.bytes(), envelope: shared})
		}
	}
	return true
}
