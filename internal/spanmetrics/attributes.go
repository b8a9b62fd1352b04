package spanmetrics

import (
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// attributeOverhead is the memory of an attribute in bytes, apart from its text.
const attributeOverhead = 64

// attribute is a key and a value that do not depend on a request. It is much smaller than an entry of a pcommon.Map.
type attribute struct {
	key string
	// value is the result of pcommon.Value.AsRaw.
	value any
}

// attributeList is immutable.
type attributeList []attribute

func (l attributeList) copyTo(target pcommon.Map) {
	target.EnsureCapacity(len(l) + 1) // The caller may add InstanceIDKey.
	for _, a := range l {
		_ = target.PutEmpty(a.key).FromRaw(a.value) // It accepts every result of AsRaw.
	}
}

// cloneAttribute returns a deep copy with valid UTF-8, and its approximate memory in bytes.
func cloneAttribute(key string, value any) (_ attribute, size int64) {
	value, size = cloneValue(value)
	return attribute{key: cloneText(key), value: value}, size + int64(len(key))
}

func cloneValue(value any) (_ any, size int64) {
	size = attributeOverhead
	switch typed := value.(type) {
	case string:
		return cloneText(typed), size + int64(len(typed))
	case []byte:
		return typed, size + int64(len(typed))
	case []any:
		elements := make([]any, len(typed))
		for i, element := range typed {
			var elementSize int64
			elements[i], elementSize = cloneValue(element)
			size += elementSize
		}
		return elements, size
	case map[string]any:
		entries := make(map[string]any, len(typed))
		for key, element := range typed {
			entry, entrySize := cloneAttribute(key, element)
			entries[entry.key] = entry.value
			size += entrySize
		}
		return entries, size
	default:
		return value, size
	}
}

// cloneText copies text, so that it does not keep a request's memory alive.
func cloneText(text string) string { return strings.Clone(sanitizeText(text)) }

// cloneAttributes returns a deep copy of attributes, and its approximate memory in bytes.
func cloneAttributes(attributes []attribute) (list attributeList, size int64) {
	list = make(attributeList, len(attributes))
	for i, a := range attributes {
		var attributeSize int64
		list[i], attributeSize = cloneAttribute(a.key, a.value)
		size += attributeSize
	}
	return list, size
}

func listAttributes(attributes pcommon.Map) []attribute {
	list := make([]attribute, 0, attributes.Len())
	for key, value := range attributes.All() {
		list = append(list, attribute{key, value.AsRaw()})
	}
	return list
}
