package condition

import (
	"context"
	"slices"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/ottl"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake/projection"
)

// projectedFields are the fields that a projection can set, besides attributes. Any other path requires a full
// decode of its message, so a path that a later OTTL version adds is slow but correct.
var projectedFields = []string{
	"name", "version", "schema_url", "status", "kind", "flags", "trace_state", "trace_id", "span_id", "parent_span_id",
	"start_time", "start_time_unix_nano", "end_time", "end_time_unix_nano", "time", "time_unix_nano", "event_index",
	"dropped_attributes_count", "dropped_events_count", "dropped_links_count",
}

// addPath adds one path of a span or event condition to u.
func (u *pathUsage) addPath(path ottl.Path[*Trace]) {
	paths := &u.paths
	partsByContext := map[string]*projection.Part{
		"resource":              &paths.Resource,
		"scope":                 &paths.Scope,
		"instrumentation_scope": &paths.Scope,
		"span":                  &paths.Span,
		"spanevent":             &paths.Event,
	}
	part := &paths.Span
	if contextPart := partsByContext[path.Name()]; contextPart != nil && path.Next() != nil {
		part = contextPart
		path = path.Next()
	}
	key := getLiteralKey(path)
	isAttribute := path.Name() == "attributes" && key != nil
	u.readsNonAttribute = u.readsNonAttribute || !isAttribute || part != &paths.Span && part != &paths.Resource
	switch {
	case path.Name() == "otelcol": // It reads the request's context.
	case isAttribute:
		part.Add(projection.Part{Keys: []string{*key}})
	case path.Name() == "status" && path.Next() != nil && path.Next().Name() == "code": // It is always set, unlike status.message.
	case slices.Contains(projectedFields, path.Name()):
		part.Fields = true
	default:
		part.NeedsDecode = true
	}
}

// getLiteralKey returns the first key of path, or nil if there is no key or it is an expression.
func getLiteralKey(path ottl.Path[*Trace]) *string {
	if keys := path.Keys(); len(keys) > 0 {
		if key, err := keys[0].String(context.Background(), nil); err == nil {
			return key
		}
	}
	return nil
}
