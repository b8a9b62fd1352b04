package wire

import "encoding/binary"

// The fields of OTLP's KeyValue and AnyValue.
const (
	keyTag      = 1<<3 | delimited
	valueTag    = 2<<3 | delimited
	keyIndexTag = 3<<3 | varint

	stringTag      = 1<<3 | delimited
	boolTag        = 2<<3 | varint
	intTag         = 3<<3 | varint
	doubleTag      = 4<<3 | fixed64
	arrayTag       = 5<<3 | delimited
	mapTag         = 6<<3 | delimited
	bytesTag       = 7<<3 | delimited
	stringIndexTag = 8<<3 | varint

	elementTag = 1<<3 | delimited // An element of an ArrayValue or a KeyValueList.
)

// maxDepth is pdata's limit on the nesting depth of the messages in one attribute.
const maxDepth = 100

// Kind is the type of an attribute's value.
type Kind uint8

// The kinds whose values an Attribute holds. Maps and bytes have other Kind values.
const (
	KindEmpty  Kind = 0
	KindString      = Kind(stringTag)
	KindBool        = Kind(boolTag)
	KindInt         = Kind(intTag)
	KindDouble      = Kind(doubleTag)
	KindArray       = Kind(arrayTag)
)

// Attribute is a parsed key and value. It points into its payload.
type Attribute struct {
	Key  []byte
	Kind Kind
	// Text holds a string value, or an encoded array. Bits holds a boolean, an integer or a double.
	Text []byte
	Bits uint64
}

func appendAttribute(attributes []Attribute, f *fieldReader) []Attribute {
	attributes = append(attributes, Attribute{})
	f.require(attributes[len(attributes)-1].read(f.bytes()))
	return attributes
}

func (a *Attribute) read(message []byte) (valid bool) {
	if a.parseShort(message) {
		return true
	}
	*a = Attribute{}
	return a.parseKeyValue(message, 0)
}

// parseShort is the fast path for a key with a string or integer value, in which every length is one byte. Such
// attributes make up most of a span, and this halves the cost of validating it. It returns false for any other
// encoding.
func (a *Attribute) parseShort(message []byte) bool {
	if len(message) < 6 || len(message) >= 0x80 || int(message[1]) > len(message)-4 {
		return false
	}
	key := message[:2+message[1]]
	value := message[2+message[1]:]
	if int(value[1]) != len(value)-2 {
		return false
	}
	if tag(key[0]) == valueTag { // SDKs write the key first; Collectors write the value first.
		key, value = value, key
	}
	if tag(key[0]) != keyTag || tag(value[0]) != valueTag || len(value) < 4 {
		return false
	}
	a.Key = key[2:]
	a.Kind = Kind(value[2])
	switch a.Kind {
	case KindString:
		a.Text = value[4:]
		return int(value[3]) == len(a.Text)
	case KindInt:
		var size int
		a.Bits, size = binary.Uvarint(value[3:])
		return size == len(value)-3
	default:
		return false
	}
}

func (a *Attribute) parseKeyValue(message []byte, depth int) (valid bool) {
	f := fieldReader{message: message}
	f.require(depth < maxDepth)
	for f.next() {
		switch f.tag {
		case keyTag:
			a.Key = f.bytes()
		case valueTag:
			f.require(a.parseValue(f.bytes(), depth+1))
		case keyIndexTag:
		default:
			f.skipUnknown(1, 3)
		}
	}
	return !f.failed
}

// parseValue keeps the last of several values, as protobuf does with a oneof.
func (a *Attribute) parseValue(message []byte, depth int) (valid bool) {
	f := fieldReader{message: message}
	f.require(depth < maxDepth)
	for f.next() {
		switch f.tag {
		case stringTag:
			a.Text = f.bytes()
		case boolTag, intTag, doubleTag, bytesTag, stringIndexTag:
			a.Bits = f.integer
		case arrayTag, mapTag:
			a.Text = f.bytes()
			f.require(validateElements(f.bytes(), f.tag, depth+1))
		default:
			f.skipUnknown(1, 8)
			continue
		}
		a.Kind = Kind(f.tag)
	}
	return !f.failed
}

// ListElements returns the elements of a valid attribute of KindArray. They have no keys.
func (a *Attribute) ListElements() (elements []Attribute) {
	for f := (fieldReader{message: a.Text}); f.next(); {
		if f.tag == elementTag {
			elements = append(elements, Attribute{})
			elements[len(elements)-1].parseValue(f.bytes(), 0)
		}
	}
	return elements
}

func validateElements(message []byte, containerTag tag, depth int) (valid bool) {
	var element Attribute
	f := fieldReader{message: message}
	f.require(depth < maxDepth)
	for f.next() {
		switch {
		case f.tag != elementTag:
			f.skipUnknown(1, 1)
		case containerTag == mapTag:
			f.require(element.parseKeyValue(f.bytes(), depth+1))
		default:
			f.require(element.parseValue(f.bytes(), depth+1))
		}
	}
	return !f.failed
}
