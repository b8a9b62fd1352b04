package statuspage

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// ByteOrderMark starts many text files that were written on Windows.
const ByteOrderMark = "\ufeff"

const (
	// maxQueryBytes is large enough for a Grafana URL, which embeds a JSON query.
	maxQueryBytes = 4096
	queryRemedy   = "paste up to 32 hex digits, a traceparent, or a URL or log line that has one trace ID"
	idDigitCount  = 32
	uuidPattern   = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`
)

var (
	// idPatterns match a trace ID within other text, in order of decreasing specificity.
	idPatterns = []*regexp.Regexp{
		regexp.MustCompile(`\b[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}\b`), // A traceparent.
		regexp.MustCompile(`\b1-([0-9a-f]{8}-[0-9a-f]{24})\b`),                        // AWS X-Ray's form.
		regexp.MustCompile(`trace[-_. ]?id[\\"'\s]*[=:\s][\\"'\s]*(?:0x)?(` + uuidPattern + `|[0-9a-f]{1,32})\b`),
		regexp.MustCompile(`/traces?/(` + uuidPattern + `|[0-9a-f]{12,32})\b`),
		regexp.MustCompile(`\b([0-9a-f]{28,32})\b`),
	}
	bareIDPattern    = regexp.MustCompile(`^(?:0x)?([0-9a-f]*)$`)
	separatorRemover = strings.NewReplacer(`"`, "", "'", "", "`", "", "-", "", ByteOrderMark, "")
)

// parseTraceID extracts a trace ID from pasted text, and returns how many hex digits it had. It pads a short ID,
// because some backends omit leading zeros and OTLP pads a 64-bit ID with them.
func parseTraceID(query string) (id pcommon.TraceID, digitCount int, err error) {
	if len(query) > maxQueryBytes {
		return id, 0, fmt.Errorf("the text is longer than %d bytes; %s", maxQueryBytes, queryRemedy)
	}
	text, err := extractHexDigits(query)
	if err != nil {
		return id, 0, fmt.Errorf("%w; %s", err, queryRemedy)
	}
	_, err = hex.Decode(id[:], []byte(padWithZeros(text)))
	if err == nil && id.IsEmpty() {
		err = errors.New("an ID of all zeros is invalid; spans that have it are forwarded unchanged")
	}
	return id, len(text), err
}

func padWithZeros(digits string) string {
	return strings.Repeat("0", idDigitCount-len(digits)) + digits
}

func extractHexDigits(text string) (string, error) {
	if unescaped, err := url.QueryUnescape(text); err == nil { // A log line can contain a % that is not an escape.
		text = unescaped
	}
	text = strings.ToLower(text)
	bare := bareIDPattern.FindStringSubmatch(separatorRemover.Replace(strings.Join(strings.Fields(text), "")))
	if bare != nil && bare[1] != "" && len(bare[1]) <= idDigitCount {
		return bare[1], nil
	}
	for _, pattern := range idPatterns {
		var found []string
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			found = append(found, separatorRemover.Replace(match[1]))
		}
		if slices.ContainsFunc(found, func(other string) bool { return padWithZeros(other) != padWithZeros(found[0]) }) {
			return "", errors.New("the text has several trace IDs")
		}
		if found != nil {
			return found[0], nil
		}
	}
	if bare != nil {
		return "", fmt.Errorf("the trace ID has %d digits", len(bare[1]))
	}
	return "", errors.New("the text has no trace ID")
}
