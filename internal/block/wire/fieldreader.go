package wire

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
)

// tag is a protobuf field tag: the field number shifted left by 3, plus the wire type.
type tag uint64

const (
	varint     = tag(protowire.VarintType)
	fixed64    = tag(protowire.Fixed64Type)
	delimited  = tag(protowire.BytesType)
	startGroup = tag(protowire.StartGroupType)
	endGroup   = tag(protowire.EndGroupType)
	fixed32    = tag(protowire.Fixed32Type)
)

func (t tag) number() protowire.Number { return protowire.Number(t >> 3) }

func (t tag) wireType() tag { return t & 7 }

// fieldReader iterates over the fields of one protobuf message. Kept records are eventually decoded by pdata, so
// it accepts exactly what pdata accepts. protowire does not: pdata ignores the excess bits of varints and field
// numbers, and skips groups differently.
type fieldReader struct {
	message []byte
	// The current field is message[start:end]. If it is delimited, integer is the
	// length of its value; otherwise integer is its value.
	tag        tag
	start, end int
	integer    uint64
	failed     bool
}

// next advances to the next field. It returns false at the end of the message, and after a failure.
func (f *fieldReader) next() bool {
	rest := f.message[f.end:]
	if len(rest) == 0 {
		return false
	}
	f.start = f.end
	f.tag = tag(rest[0])
	if f.tag < 8 || f.tag >= 0x80 {
		f.tag = f.readTag()
		return f.readValue(f.tag.wireType())
	}
	// Fast paths: most fields are delimited, and have a one-byte tag and a length of one or two bytes.
	isDelimited := f.tag.wireType() == delimited
	switch {
	case isDelimited && len(rest) > 1 && rest[1] < 0x80:
		f.integer = uint64(rest[1])
		f.end += 2 + int(f.integer)
	case isDelimited && len(rest) > 2 && rest[2] < 0x80:
		f.integer = uint64(rest[1]&0x7f) | uint64(rest[2])<<7
		f.end += 3 + int(f.integer)
	default:
		f.end++
		return f.readValue(f.tag.wireType())
	}
	return f.end <= len(f.message) || f.fail()
}

// bytes returns the value of a delimited field.
func (f *fieldReader) bytes() []byte { return f.message[f.end-int(f.integer) : f.end] }

// encodedField returns the current field, including its tag.
func (f *fieldReader) encodedField() []byte { return f.message[f.start:f.end] }

// skipUnknown ignores an unknown field. The message's known fields are numbered first to last; if the current
// field has one of those numbers, its wire type is wrong and the reader fails.
func (f *fieldReader) skipUnknown(first, last protowire.Number) {
	f.require(f.tag.number() < first || f.tag.number() > last)
}

func (f *fieldReader) require(valid bool) {
	if !valid {
		f.fail()
	}
}

// fail marks the message as malformed and stops the iteration. It always returns false.
func (f *fieldReader) fail() bool {
	f.failed = true
	f.end = len(f.message)
	f.integer = 0
	return false
}

func (f *fieldReader) readTag() tag {
	t := tag(f.readVarint())
	f.require(t.number() > 0)
	return tag(t.number())<<3 | t.wireType()
}

// readValue reads the value of the current field. Like pdata, it ends a protobuf group at its first value, and
// requires at least one byte after every tag.
func (f *fieldReader) readValue(wireType tag) bool {
	for depth := 0; f.end < len(f.message); wireType = f.readTag().wireType() {
		rest := f.message[f.end:]
		switch {
		case wireType == varint:
			f.integer = f.readVarint()
			return !f.failed
		case wireType == fixed64 && len(rest) >= 8:
			f.integer = binary.LittleEndian.Uint64(rest)
			f.end += 8
			return true
		case wireType == fixed32 && len(rest) >= 4:
			f.integer = uint64(binary.LittleEndian.Uint32(rest))
			f.end += 4
			return true
		case wireType == delimited:
			f.integer = f.readVarint()
			if f.failed || f.integer > uint64(len(f.message)-f.end) {
				return f.fail()
			}
			f.end += int(f.integer)
			return true
		case wireType == startGroup:
			depth++
		case wireType == endGroup && depth > 0:
			depth--
			if depth == 0 {
				return true
			}
		default:
			return f.fail()
		}
	}
	return f.fail()
}

func (f *fieldReader) readVarint() (value uint64) {
	for shift := uint(0); shift < 64 && f.end < len(f.message); shift += 7 {
		b := f.message[f.end]
		f.end++
		value |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return value
		}
	}
	f.fail()
	return 0
}
