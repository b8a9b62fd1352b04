package spanmetrics

import (
	"context"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// minIdleTimeout is Prometheus' lookback period, after which it treats a series without samples as absent.
const minIdleTimeout = 5 * time.Minute

// Reporter receives the events of a Generator. It must be safe for concurrent use.
type Reporter interface {
	// SpanMetricsOverflowed reports spans that were counted in an overflow series. serviceName is that of one of them.
	SpanMetricsOverflowed(spanCount int, serviceName string)
	SpanMetricsExportFailed(cause error)
	// SpanMetricsLost reports spans that the exported metrics will never include.
	SpanMetricsLost(spanCount int64, cause error)
}

// Settings configures a Generator.
type Settings struct {
	// Config must be valid.
	Config *Config
	// Collector is the resource of the Collector's own telemetry. It can set InstanceIDKey.
	Collector pcommon.Resource
	Tenants   tenant.Policy
	// MaxBytes bounds the memory of the series of each Output.
	MaxBytes int64
	// MaxConcurrentRequests bounds the exports in flight of each Output.
	MaxConcurrentRequests int
	// MaxHold is the maximum time from a span's arrival to its decision, which its exemplar must wait for.
	MaxHold time.Duration
	// WouldKeepAttribute names the span attribute that holds the decision in a dry run. Otherwise it is empty.
	WouldKeepAttribute string
	// IsInvalidRequest reports whether an export failed because of its content, so that a retry would fail too.
	IsInvalidRequest func(error) bool
	Reporter         Reporter
}

// Generator computes the span metrics of one traces pipeline. After the last call of AddOutput, it is safe for concurrent use.
type Generator struct {
	settings   Settings
	schema     *schema
	instanceID string
	outputs    []*Output
	tables     sync.Pool
}

// New returns a generator without outputs.
func New(settings Settings) *Generator {
	g := &Generator{settings: settings, schema: newSchema(settings.Config), instanceID: uuid.NewString()}
	if id, ok := settings.Collector.Attributes().Get(InstanceIDKey); ok {
		g.instanceID = id.AsString()
	}
	g.tables.New = func() any { return newTable(g) }
	return g
}

// AddOutput adds a metrics pipeline. Each has its own series, so that a retry in one does not repeat data in another.
func (g *Generator) AddOutput(next consumer.Metrics) *Output {
	cfg := g.settings.Config
	output := &Output{
		settings:    &g.settings,
		next:        next,
		store:       newStore(g.schema, g.instanceID, cfg.AggregationCardinalityLimit, g.settings.MaxBytes),
		expiry:      expiryPolicy{configured: cfg.MetricsExpiration, idleTimeout: minIdleTimeout + g.settings.MaxHold},
		exportSlots: make(chan struct{}, g.settings.MaxConcurrentRequests),
	}
	g.outputs = append(g.outputs, output)
	return output
}

// NewTable returns an empty table for one request. The caller must release it.
func (g *Generator) NewTable() *Table { return g.tables.Get().(*Table) }

// Commit adds the spans of t to the metrics. ctx is that of their request, which must have been accepted.
func (t *Table) Commit(ctx context.Context) {
	g := t.generator
	if len(t.rows) == 0 {
		return
	}
	key, client := g.settings.Tenants.FindOwner(ctx)
	for i, output := range g.outputs {
		overflowCount, serviceName := output.merge(t, key, client)
		if overflowCount > 0 && i == 0 { // All outputs have the same limits.
			g.settings.Reporter.SpanMetricsOverflowed(overflowCount, summary.Truncate(serviceName, maxServiceNameBytes))
		}
	}
}

// Release makes t available for reuse.
func (t *Table) Release() {
	t.reset()
	t.generator.tables.Put(t)
}

// Status returns the current problems.
func (g *Generator) Status() observe.SpanMetrics {
	status := observe.SpanMetrics{SeriesLimit: g.settings.Config.AggregationCardinalityLimit, IsDelta: g.schema.isDelta()}
	for _, output := range g.outputs {
		output.updateStatus(&status)
	}
	return status
}
