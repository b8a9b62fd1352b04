package spanmetrics

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// unknownService is the service name of a resource that has none, as in OpenTelemetry's SDKs.
const unknownService = "unknown_service"

// resourceKey identifies a resource by the attributes that resource_metrics_key_attributes selects.
type resourceKey uint64

// seriesKey identifies a series by its resourceKey and its attributes.
type seriesKey uint64

// spanResource is the resource of some spans in a request.
type spanResource struct {
	key         resourceKey
	serviceName string
	// attributes belongs to the request.
	attributes pcommon.Map
}

// dimension is a configured attribute of a series. Its value belongs to a request or to the schema.
type dimension struct {
	key       string
	value     pcommon.Value
	isPresent bool
}

// seriesIdentifier computes the keys of a sequence of spans, without allocating.
type seriesIdentifier struct {
	*schema
	resource spanResource
	// inherited has the values that apply if a span lacks the attribute: first one for each of namedDimensions, and then
	// the resource attributes that match a glob.
	inherited []dimension
	// dimensions belongs to the span that was last identified.
	dimensions []dimension
	// hashInput is the encoded identity of that span. Its first resourceInputSize bytes depend only on the resource.
	hashInput         []byte
	resourceInputSize int
}

// setResource sets the resource of the following spans.
func (s *seriesIdentifier) setResource(attributes pcommon.Map) {
	s.resource = spanResource{key: s.hashResource(attributes), serviceName: unknownService, attributes: attributes}
	if name, ok := attributes.Get(serviceNameKey); ok {
		s.resource.serviceName = sanitizeText(name.Str())
	}
	s.hashInput = binary.LittleEndian.AppendUint64(s.hashInput[:0], uint64(s.resource.key))
	if s.hasServiceName {
		s.hashInput = appendText(s.hashInput, s.resource.serviceName)
	}
	s.resourceInputSize = len(s.hashInput)
	s.inherited = s.appendNamed(s.inherited[:0], attributes, s.namedDimensions)
	s.inherited = s.appendGlobMatches(s.inherited, attributes)
}

// identifySpan returns the key of a span's series, and sets s.dimensions.
func (s *seriesIdentifier) identifySpan(span ptrace.Span) seriesKey {
	input := s.hashInput[:s.resourceInputSize]
	if s.hasSpanName {
		input = appendText(input, sanitizeText(span.Name()))
	}
	if s.hasSpanKind {
		input = append(input, findNameIndex(spanKindNames, span.Kind()))
	}
	if s.hasStatusCode {
		input = append(input, findNameIndex(statusCodeNames, span.Status().Code()))
	}
	s.collectDimensions(span.Attributes())
	for i := range s.dimensions {
		if d := &s.dimensions[i]; d.isPresent {
			input = appendText(input, d.key)
			input = appendValueAsText(input, d.value)
		}
	}
	s.hashInput = input
	return seriesKey(maphash.Bytes(s.seed, input))
}

// collectDimensions sets s.dimensions. An attribute of the span takes precedence over one of its resource.
func (s *seriesIdentifier) collectDimensions(attributes pcommon.Map) {
	namedCount := len(s.namedDimensions)
	s.dimensions = s.appendNamed(s.dimensions[:0], attributes, s.inherited[:namedCount])
	if len(s.globs) == 0 {
		return
	}
	s.dimensions = s.appendGlobMatches(s.dimensions, attributes)
	s.dimensions = append(s.dimensions, s.inherited[namedCount:]...)
	matches := s.dimensions[namedCount:]
	slices.SortStableFunc(matches, func(a, b dimension) int { return strings.Compare(a.key, b.key) })
	matches = slices.CompactFunc(matches, func(a, b dimension) bool { return a.key == b.key })
	s.dimensions = s.dimensions[:namedCount+len(matches)]
}

// appendNamed appends each of fallbacks to list, with its value in attributes if there is one.
func (*schema) appendNamed(list []dimension, attributes pcommon.Map, fallbacks []dimension) []dimension {
	for _, d := range fallbacks {
		if value, ok := attributes.Get(d.key); ok {
			d.value = value
			d.isPresent = true
		}
		list = append(list, d)
	}
	return list
}

func (s *schema) appendGlobMatches(list []dimension, attributes pcommon.Map) []dimension {
	if len(s.globs) == 0 {
		return list
	}
	for key, value := range attributes.All() {
		if s.matchesGlob(key) {
			list = append(list, dimension{key: sanitizeText(key), value: value, isPresent: true})
		}
	}
	return list
}

// hashResource returns a key that does not depend on the order of attributes.
func (s *schema) hashResource(attributes pcommon.Map) resourceKey {
	if len(s.resourceKeys) == 0 {
		return resourceKey(s.hashMap(attributes))
	}
	var sum uint64
	for _, key := range s.resourceKeys {
		if value, ok := attributes.Get(key); ok {
			sum += s.hashAttribute(key, value)
		}
	}
	return resourceKey(sum)
}

func (s *schema) hashMap(attributes pcommon.Map) (sum uint64) {
	for key, value := range attributes.All() {
		sum += s.hashAttribute(key, value)
	}
	return sum
}

func (s *schema) hashAttribute(key string, value pcommon.Value) uint64 {
	return s.combineHashes(maphash.String(s.seed, key), s.hashValue(value))
}

func (s *schema) hashValue(value pcommon.Value) uint64 {
	var content uint64
	switch value.Type() {
	case pcommon.ValueTypeStr:
		return maphash.String(s.seed, value.Str())
	case pcommon.ValueTypeInt:
		content = uint64(value.Int())
	case pcommon.ValueTypeDouble:
		content = math.Float64bits(value.Double())
	case pcommon.ValueTypeMap:
		content = s.hashMap(value.Map())
	case pcommon.ValueTypeSlice:
		for _, element := range value.Slice().All() {
			content = s.combineHashes(content, s.hashValue(element))
		}
	default:
		content = maphash.String(s.seed, value.AsString())
	}
	return s.combineHashes(uint64(value.Type()), content)
}

func (s *schema) combineHashes(first, second uint64) uint64 {
	return maphash.Comparable(s.seed, [2]uint64{first, second})
}

// appendText appends text and its length, so that different sequences of texts have different encodings.
func appendText(input []byte, text string) []byte {
	input = append(input, text...)
	return binary.LittleEndian.AppendUint32(input, uint32(len(text)))
}

// appendValueAsText is appendText for an attribute's value. The integer 200 and the string "200" are one series, as they
// are in the connector and in Prometheus.
func appendValueAsText(input []byte, value pcommon.Value) []byte {
	if value.Type() != pcommon.ValueTypeInt {
		return appendText(input, sanitizeText(value.AsString()))
	}
	start := len(input)
	input = strconv.AppendInt(input, value.Int(), 10)
	return binary.LittleEndian.AppendUint32(input, uint32(len(input)-start))
}

// sanitizeText replaces invalid UTF-8, for which a backend would reject every export that contains the series.
func sanitizeText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, string(utf8.RuneError))
}

// These are indexed by OTLP's enum values. The last entry is for any undefined value.
var (
	spanKindNames = []string{
		"SPAN_KIND_UNSPECIFIED", "SPAN_KIND_INTERNAL", "SPAN_KIND_SERVER", "SPAN_KIND_CLIENT", "SPAN_KIND_PRODUCER", "SPAN_KIND_CONSUMER", "",
	}
	statusCodeNames = []string{"STATUS_CODE_UNSET", "STATUS_CODE_OK", "STATUS_CODE_ERROR", ""}
)

func findNameIndex[T ~int32](names []string, value T) uint8 {
	return uint8(min(uint32(value), uint32(len(names)-1)))
}
