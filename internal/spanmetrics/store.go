package spanmetrics

import (
	"fmt"
	"hash/maphash"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// overflowAttributes are those of a series that counts the spans above a limit, as in OpenTelemetry's SDKs.
var overflowAttributes = attributeList{{"otel.metric.overflow", true}}

// resourceOverhead is the memory of a resource in bytes, with that of its service and owner, apart from attributes and series.
const resourceOverhead = 1024

// store holds the series of one metrics pipeline.
//
// Two limits bound it. A resource has at most seriesLimit active series. Memory is divided by a dynamic threshold: a
// service may grow while it uses less than is free, so that one service cannot take more than half. Spans above either
// limit are counted in an overflow series.
type store struct {
	*schema
	instanceID string
	// seriesLimit is 0 if there is none.
	seriesLimit int
	maxBytes    int64

	mu            sync.Mutex // guards all fields below, and everything that they refer to
	owners        map[tenant.Key]*owner
	usedTargets   map[prometheusTarget]bool
	usedBytes     int64
	resourceCount int
	overflows     overflowLog
}

// owner is a tenant. Its metrics are exported separately, with its client metadata.
type owner struct {
	key tenant.Key
	// client belongs to the latest request.
	client    tenant.Tenant
	resources map[resourceKey]*resource
	services  map[string]*service
	export    exportState
}

// service accounts for the memory of the resources that have one service name.
type service struct {
	name      string
	usedBytes int64
}

type resource struct {
	// These are immutable. size is the approximate memory in bytes, without that of series.
	key        resourceKey
	attributes attributeList
	size       int64
	service    *service
	instanceID string
	// target is nil if another resource had the same prometheusTarget.
	target *prometheusTarget

	series      map[seriesKey]*series
	activeCount int
	// overflow is nil until a span exceeds a limit.
	overflow *series
	lastSeen time.Time
}

// prometheusTarget has the resource attributes that become the labels job and instance. Prometheus ignores the others.
type prometheusTarget struct{ namespace, name, instance string }

func newStore(s *schema, instanceID string, seriesLimit int, maxBytes int64) *store {
	return &store{
		schema:      s,
		instanceID:  instanceID,
		seriesLimit: seriesLimit,
		maxBytes:    maxBytes,
		owners:      map[tenant.Key]*owner{},
		usedTargets: map[prometheusTarget]bool{},
		overflows:   overflowLog{},
	}
}

// merge adds the spans of t. It returns the number of them that exceeded a limit, and the service of one.
func (s *store) merge(t *Table, key tenant.Key, client tenant.Tenant, now time.Time) (overflowCount int, serviceName string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.findOrAddOwner(key, client)
	var r *resource
	var isAdmitted bool
	for i := range t.rows {
		span := &t.rows[i]
		source := &t.resources[span.resourceIndex]
		if i == 0 || span.resourceIndex != t.rows[i-1].resourceIndex {
			r, isAdmitted = s.findOrAddResource(o, source, o.key == key)
			r.lastSeen = now
		}
		var target *series
		if isAdmitted {
			target = s.findOrAddSeries(r, t, span, now)
		}
		if target == nil {
			target = s.findOrAddOverflowSeries(r, now)
			overflowCount++
			serviceName = source.serviceName
			s.overflows.recordSpan(serviceName, !s.isAtSeriesLimit(r), now)
		}
		target.addRow(span)
	}
	return overflowCount, serviceName
}

// findOrAddOwner returns the owner of a request. If there is no memory for a new one, it returns the anonymous owner.
func (s *store) findOrAddOwner(key tenant.Key, client tenant.Tenant) *owner {
	if s.owners[key] == nil && s.usedBytes >= s.maxBytes {
		client = tenant.Anonymous()
		key = client.Key()
	}
	o := s.owners[key]
	if o == nil {
		o = &owner{key: key, resources: map[resourceKey]*resource{}, services: map[string]*service{}}
		o.export.semaphore = make(chan struct{}, 1)
		s.owners[key] = o
	}
	o.client = client
	return o
}

// findOrAddResource returns the resource for source. If there is no memory for it, or if o is not the owner of source,
// isAdmitted is false and the result is a resource that has only a service name and an overflow series.
func (s *store) findOrAddResource(o *owner, source *spanResource, isOwner bool) (_ *resource, isAdmitted bool) {
	if !isOwner {
		return s.findOrAddOverflowResource(o, unknownService), false
	}
	if r := o.resources[source.key]; r != nil {
		return r, true
	}
	if s.hasMemoryFor(o.services[source.serviceName], 0) {
		attributes, size := cloneAttributes(listAttributes(source.attributes))
		if s.hasMemoryFor(o.services[source.serviceName], size) {
			return s.addResource(o, source.key, source.serviceName, attributes, size), true
		}
	}
	name := source.serviceName
	if o.resources[s.hashOverflowResource(name)] == nil && s.usedBytes+int64(len(name)) >= s.maxBytes {
		name = unknownService
	}
	return s.findOrAddOverflowResource(o, name), false
}

func (s *store) findOrAddOverflowResource(o *owner, serviceName string) *resource {
	key := s.hashOverflowResource(serviceName)
	if r := o.resources[key]; r != nil {
		return r
	}
	attributes, size := cloneAttributes([]attribute{{serviceNameKey, serviceName}})
	return s.addResource(o, key, serviceName, attributes, size)
}

func (s *schema) hashOverflowResource(serviceName string) resourceKey {
	return resourceKey(maphash.String(s.seed, serviceName))
}

// hasMemoryFor reports whether svc may use size more bytes. A nil svc uses none yet.
func (s *store) hasMemoryFor(svc *service, size int64) bool {
	if svc != nil {
		size += svc.usedBytes
	}
	return size < s.maxBytes-s.usedBytes
}

func (s *store) accountMemory(svc *service, size int64) {
	svc.usedBytes += size
	s.usedBytes += size
}

func (s *store) addResource(o *owner, key resourceKey, serviceName string, attributes attributeList, attributesSize int64) *resource {
	if o.services[serviceName] == nil {
		name := cloneText(serviceName)
		o.services[name] = &service{name: name}
	}
	r := &resource{
		key:        key,
		attributes: attributes,
		// The size includes the overflow series, so that it can always be added.
		size:       attributesSize + resourceOverhead + int64(o.client.Size()) + s.estimateSeriesSize(),
		service:    o.services[serviceName],
		instanceID: s.instanceID,
		series:     map[seriesKey]*series{},
	}
	// Prometheus would mix the counters of resources that have the same target, such as replicas without a
	// service.instance.id. A suffix on the instance ID keeps them separate, without adding an attribute.
	if target := findPrometheusTarget(attributes); s.usedTargets[target] {
		r.instanceID = fmt.Sprintf("%s/%016x", s.instanceID, s.combineHashes(uint64(key), maphash.Comparable(s.seed, o.key)))
	} else {
		s.usedTargets[target] = true
		r.target = &target
	}
	o.resources[key] = r
	s.resourceCount++
	s.accountMemory(r.service, r.size)
	return r
}

func findPrometheusTarget(attributes attributeList) prometheusTarget {
	values := pcommon.NewMap()
	attributes.copyTo(values)
	getText := func(key string) string {
		if value, ok := values.Get(key); ok {
			return value.AsString()
		}
		return ""
	}
	return prometheusTarget{namespace: getText("service.namespace"), name: getText(serviceNameKey), instance: getText("service.instance.id")}
}

func (s *store) removeResource(o *owner, r *resource) {
	for _, entry := range r.series {
		s.removeSeries(r, entry)
	}
	if r.target != nil {
		delete(s.usedTargets, *r.target)
	}
	delete(o.resources, r.key)
	s.resourceCount--
	s.accountMemory(r.service, -r.size)
	if r.service.usedBytes == 0 {
		delete(o.services, r.service.name)
	}
}

func (s *store) isAtSeriesLimit(r *resource) bool {
	return s.seriesLimit > 0 && r.activeCount >= s.seriesLimit
}

// findOrAddSeries returns the active series of span, or nil if that would exceed a limit.
func (s *store) findOrAddSeries(r *resource, t *Table, span *row, now time.Time) *series {
	found := r.series[span.key]
	if found != nil && found.isActive {
		return found
	}
	if s.isAtSeriesLimit(r) {
		return nil
	}
	if found == nil {
		if !s.hasMemoryFor(r.service, s.estimateSeriesSize()) {
			return nil
		}
		attributes, size := cloneAttributes(t.listAttributes(span))
		size += s.estimateSeriesSize()
		if !s.hasMemoryFor(r.service, size) {
			return nil
		}
		found = s.newSeries(span.key, attributes, size, now)
		r.series[span.key] = found
		s.accountMemory(r.service, size)
	}
	found.isActive = true
	r.activeCount++
	return found
}

func (s *store) findOrAddOverflowSeries(r *resource, now time.Time) *series {
	if r.overflow == nil {
		r.overflow = s.newSeries(0, overflowAttributes, s.estimateSeriesSize(), now)
	}
	return r.overflow
}

func (s *store) removeSeries(r *resource, removed *series) {
	r.deactivateSeries(removed)
	delete(r.series, removed.key)
	s.accountMemory(r.service, -removed.size)
}

func (r *resource) deactivateSeries(s *series) {
	if s.isActive {
		s.isActive = false
		r.activeCount--
	}
}

// listSeries returns all series of r, including its overflow series.
func (r *resource) listSeries() []*series {
	list := make([]*series, 0, len(r.series)+1)
	for _, s := range r.series {
		list = append(list, s)
	}
	if r.overflow != nil {
		list = append(list, r.overflow)
	}
	return list
}

func (r *resource) countUnexported() (spanCount uint64) {
	for _, s := range r.listSeries() {
		spanCount += s.countUnexported()
	}
	return spanCount
}
