// Package tracestate parses and rewrites W3C tracestate on top of pkg/sampling. That package's parser fails on
// any invalid member, and its writer enforces no limit. This package retains the valid members, and writes only
// what that parser accepts.
package tracestate

import (
	"slices"
	"strings"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"
)

// The limits of pkg/sampling's parser. longMemberBytes is the length above which W3C requires a member to be
// truncated first.
const (
	maxBytes        = 1024
	maxMembers      = 31
	maxOTelBytes    = 256
	longMemberBytes = 128
)

// otelPrefix begins the "ot" member, and thresholdPrefix its threshold field.
const (
	otelPrefix      = "ot="
	thresholdPrefix = "th:"
)

// State is a parsed tracestate.
type State struct {
	// OTel is the "ot" member.
	OTel sampling.OpenTelemetryTraceState
	// Malformed means that part of the text was invalid.
	Malformed bool
	vendors   []sampling.KV
}

// Parse returns the valid parts of a tracestate.
func Parse(text string) State {
	parsed, err := sampling.NewW3CTraceState(text)
	if err == nil {
		return State{OTel: *parsed.OTelValue(), vendors: parsed.ExtraValues()}
	}
	s := State{Malformed: true}
	for member := range strings.SplitSeq(text, ",") {
		member = strings.Trim(member, " \t")
		if fields, ok := strings.CutPrefix(member, otelPrefix); ok {
			s.OTel = parseValidOTelFields(fields)
		} else if parsed, err := sampling.NewW3CTraceState(member); err == nil && len(s.vendors) < maxMembers {
			s.vendors = append(s.vendors, parsed.ExtraValues()...)
		}
	}
	return s
}

// parseValidOTelFields returns the valid fields of an "ot" member. Within maxOTelBytes, th and rv take precedence.
func parseValidOTelFields(fields string) sampling.OpenTelemetryTraceState {
	var threshold, randomness string
	var others []string
	for field := range strings.SplitSeq(fields, ";") {
		switch parsed, err := sampling.NewOpenTelemetryTraceState(field); {
		case err != nil:
		case parsed.TValue() != "":
			threshold = field
		case parsed.RValue() != "":
			randomness = field
		case len(others) < maxOTelBytes:
			others = append(others, field)
		}
	}
	// An error means that no valid field remains. The result is then the zero value.
	otel, _ := sampling.NewOpenTelemetryTraceState(joinOTelFields(append([]string{threshold, randomness}, others...)))
	return otel
}

// joinOTelFields joins the non-empty fields, and skips each one that would exceed maxOTelBytes.
func joinOTelFields(fields []string) (joined string) {
	for _, field := range fields {
		switch {
		case joined == "":
			joined = field
		case field != "" && len(joined)+1+len(field) <= maxOTelBytes:
			joined += ";" + field
		}
	}
	return joined
}

// Raise sets ot=th to threshold, unless it is already higher. It removes an ot=rv below the resulting threshold:
// the span was not kept by that value, and a downstream sampler would drop it.
func (s *State) Raise(threshold sampling.Threshold) {
	_ = s.OTel.UpdateTValueWithSampling(threshold) // It fails only if ot=th is already higher.
	applied, _ := s.OTel.TValueThreshold()
	if randomness, explicit := s.OTel.RValueRandomness(); explicit && !applied.ShouldSample(randomness) {
		s.OTel.ClearRValue()
	}
}

// String encodes the state, with the "ot" member first. It omits other members as needed to
// stay within maxBytes and maxMembers.
func (s *State) String() string {
	fields := []string{"", ""}
	if th := s.OTel.TValue(); th != "" {
		fields[1] = thresholdPrefix + th
	}
	if rv := s.OTel.RValue(); rv != "" {
		fields[0] = "rv:" + rv
	}
	for _, other := range s.OTel.ExtraValues() {
		fields = append(fields, other.Key+":"+other.Value)
	}
	members := []string{otelPrefix + joinOTelFields(fields)}
	size := len(members[0])
	for _, vendor := range s.vendors {
		members = append(members, vendor.Key+"="+vendor.Value)
		size += 1 + len(members[len(members)-1])
	}
	for size > maxBytes || len(members) > maxMembers {
		removeIndex := len(members) - 1
		for i := 1; i < len(members) && size > maxBytes; i++ {
			if len(members[i]) > longMemberBytes {
				removeIndex = i
			}
		}
		size -= 1 + len(members[removeIndex])
		members = slices.Delete(members, removeIndex, removeIndex+1)
	}
	if members[0] == otelPrefix {
		members = members[1:]
	}
	return strings.Join(members, ",")
}
