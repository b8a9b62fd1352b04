package spanmetrics

import (
	"cmp"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
)

const (
	// scopeName is the connector's, since it becomes the label otel_scope_name.
	scopeName = "spanmetricsconnector"
	// maxRequestBytes bounds the sum of the memory sizes of a request's series and resources. The encoded request is at
	// most about twice as large, so it is within gRPC's default limit of 4 MiB.
	maxRequestBytes = 3 << 19
)

// request is a part of one owner's metrics at one time.
type request struct {
	schema  *schema
	time    time.Time
	metrics pmetric.Metrics
	size    int64
	// spanCount is the sum of the calls metric.
	spanCount uint64
	// counts has the value of calls of each cumulative series.
	counts []seriesCount

	// calls and duration are the metrics of resource, which is the last in metrics.
	resource        *resource
	calls, duration pmetric.Metric
}

type seriesCount struct {
	series *series
	count  uint64
}

func newRequest(s *schema, now time.Time) *request {
	return &request{schema: s, time: now, metrics: pmetric.NewMetrics()}
}

func (q *request) isFull() bool { return q.size >= maxRequestBytes }

// addSeries adds the data points of s. callCount is the value of the calls metric.
func (q *request) addSeries(r *resource, s *series, callCount uint64) {
	if r != q.resource {
		q.addResource(r)
	}
	q.size += s.size
	q.spanCount += callCount
	if !q.schema.isDelta() {
		q.counts = append(q.counts, seriesCount{s, callCount})
	}
	calls := q.calls.Sum().DataPoints().AppendEmpty()
	calls.SetIntValue(int64(callCount))
	q.setCommonFields(calls, s)
	if len(s.exemplars) > 0 {
		// Prometheus exposes one exemplar for a counter, so only the latest is attached.
		appendExemplars(calls.Exemplars(), sortByDelivery(s.exemplars)[len(s.exemplars)-1:])
	}
	switch q.schema.histogram {
	case histogramExplicit:
		q.addExplicitPoint(s)
	case histogramExponential:
		q.addExponentialPoint(s)
	}
}

func (q *request) addResource(r *resource) {
	q.resource = r
	q.size += r.size
	group := q.metrics.ResourceMetrics().AppendEmpty()
	r.attributes.copyTo(group.Resource().Attributes())
	scope := group.ScopeMetrics().AppendEmpty()
	scope.Scope().SetName(scopeName)

	q.calls = scope.Metrics().AppendEmpty()
	q.calls.SetName(q.schema.callsName)
	q.calls.SetEmptySum().SetAggregationTemporality(q.schema.temporality)
	q.calls.Sum().SetIsMonotonic(true)
	if q.schema.histogram == histogramNone {
		return
	}
	q.duration = scope.Metrics().AppendEmpty()
	q.duration.SetName(q.schema.durationName)
	q.duration.SetUnit(q.schema.unitName)
	if q.schema.histogram == histogramExplicit {
		q.duration.SetEmptyHistogram().SetAggregationTemporality(q.schema.temporality)
	} else {
		q.duration.SetEmptyExponentialHistogram().SetAggregationTemporality(q.schema.temporality)
	}
}

// dataPoint is what the data points of all metric types have in common.
type dataPoint interface {
	Attributes() pcommon.Map
	SetStartTimestamp(pcommon.Timestamp)
	SetTimestamp(pcommon.Timestamp)
}

func (q *request) setCommonFields(point dataPoint, s *series) {
	point.SetStartTimestamp(pcommon.NewTimestampFromTime(s.start))
	point.SetTimestamp(pcommon.NewTimestampFromTime(q.time))
	s.attributes.copyTo(point.Attributes())
	if q.schema.hasInstanceID {
		point.Attributes().PutStr(InstanceIDKey, q.resource.instanceID)
	}
}

func (q *request) addExplicitPoint(s *series) {
	point := q.duration.Histogram().DataPoints().AppendEmpty()
	q.setCommonFields(point, s)
	point.SetCount(s.count)
	point.SetSum(s.sum)
	point.ExplicitBounds().FromRaw(q.schema.exportedBounds)
	point.BucketCounts().FromRaw(s.bucketCounts)
	appendExemplars(point.Exemplars(), sortByDelivery(s.exemplars))
}

func (q *request) addExponentialPoint(s *series) {
	point := q.duration.ExponentialHistogram().DataPoints().AppendEmpty()
	q.setCommonFields(point, s)
	histogram := s.exponential
	point.SetCount(histogram.Count())
	point.SetSum(histogram.Sum())
	if histogram.Count() > 0 {
		point.SetMin(histogram.Min())
		point.SetMax(histogram.Max())
	}
	point.SetScale(histogram.Scale())
	point.SetZeroCount(histogram.ZeroCount())
	buckets := histogram.Positive() // A duration is never negative.
	point.Positive().SetOffset(buckets.Offset())
	point.Positive().BucketCounts().EnsureCapacity(int(buckets.Len()))
	for i := range buckets.Len() {
		point.Positive().BucketCounts().Append(buckets.At(i))
	}
	appendExemplars(point.Exemplars(), sortByDelivery(s.exemplars))
}

// sortByDelivery returns a copy of exemplars in the order that Prometheus requires within a series.
func sortByDelivery(exemplars []exemplar) []exemplar {
	sorted := slices.Clone(exemplars)
	slices.SortStableFunc(sorted, func(a, b exemplar) int { return cmp.Compare(a.deliveredAt, b.deliveredAt) })
	return sorted
}

func appendExemplars(target pmetric.ExemplarSlice, exemplars []exemplar) {
	target.EnsureCapacity(len(exemplars))
	for _, e := range exemplars {
		added := target.AppendEmpty()
		added.SetTraceID(e.traceID)
		added.SetSpanID(e.spanID)
		added.SetTimestamp(e.deliveredAt)
		added.SetDoubleValue(e.duration)
	}
}
