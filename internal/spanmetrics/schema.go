package spanmetrics

import (
	"hash/maphash"
	"math"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/expohisto/structure"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// defaultBucketMilliseconds are the connector's default bucket bounds.
var defaultBucketMilliseconds = []time.Duration{2, 4, 6, 8, 10, 50, 100, 200, 400, 800, 1000, 1400, 2000, 5000, 10_000, 15_000}

type histogramKind uint8

const (
	histogramNone histogramKind = iota
	histogramExplicit
	histogramExponential
)

// schema is a valid Config, compiled. It is immutable.
type schema struct {
	seed maphash.Seed

	callsName, durationName string
	temporality             pmetric.AggregationTemporality

	resourceKeys []string
	// namedDimensions holds the default values. A dimension without a default has an absent value.
	namedDimensions []dimension
	globs           []keyGlob
	// These are false for the entries of exclude_dimensions.
	hasServiceName, hasSpanName, hasSpanKind, hasStatusCode, hasInstanceID bool

	histogram histogramKind
	unitName  string
	unit      time.Duration
	// bounds are the upper bounds of explicit buckets in nanoseconds, and exportedBounds the same in unit.
	bounds         []uint64
	exportedBounds []float64
	exponential    structure.Config
	// maxBuckets is the maximum number of counts in a histogram.
	maxBuckets int
	// maxExemplars is the maximum number of exemplars of a series. It is 0 if they are disabled.
	maxExemplars int
}

func newSchema(cfg *Config) *schema {
	isIncluded := func(name string) bool { return !slices.Contains(cfg.ExcludeDimensions, name) }
	prefix := cfg.Namespace
	if prefix != "" {
		prefix += "."
	}
	s := &schema{
		seed:           maphash.MakeSeed(),
		callsName:      prefix + "calls",
		durationName:   prefix + "duration",
		temporality:    pmetric.AggregationTemporalityCumulative,
		resourceKeys:   cfg.ResourceMetricsKeyAttributes,
		hasServiceName: isIncluded(serviceNameKey),
		hasSpanName:    isIncluded(spanNameKey),
		hasSpanKind:    isIncluded(spanKindKey),
		hasStatusCode:  isIncluded(statusCodeKey),
		hasInstanceID:  isIncluded(InstanceIDKey),
	}
	if cfg.AggregationTemporality == temporalityDelta {
		s.temporality = pmetric.AggregationTemporalityDelta
	}
	for _, d := range cfg.Dimensions {
		s.addDimension(d)
	}
	s.setHistogram(&cfg.Histogram)
	if cfg.Exemplars.Enabled {
		s.maxExemplars = s.findBucket(math.MaxUint64) + 1
		if limit := cfg.Exemplars.MaxPerDataPoint; limit != nil {
			s.maxExemplars = min(s.maxExemplars, *limit)
		}
	}
	return s
}

func (s *schema) addDimension(d Dimension) {
	switch {
	case d.Glob != "":
		pattern, _ := compileGlob(d.Glob) // Validate has compiled it.
		s.globs = append(s.globs, pattern)
	case d.Default != nil:
		s.namedDimensions = append(s.namedDimensions, dimension{key: d.Name, value: pcommon.NewValueStr(*d.Default), isPresent: true})
	default:
		s.namedDimensions = append(s.namedDimensions, dimension{key: d.Name})
	}
}

func (s *schema) setHistogram(cfg *HistogramConfig) {
	s.unitName = strings.ToLower(cfg.Unit)
	s.unit = durationByUnit[s.unitName]
	switch {
	case cfg.Disable:
	case cfg.Exponential.HasValue():
		s.histogram = histogramExponential
		s.maxBuckets = int(cfg.Exponential.Get().MaxSize)
		if s.maxBuckets == 0 {
			s.maxBuckets = int(structure.DefaultMaxSize)
		}
		s.exponential = structure.NewConfig(structure.WithMaxSize(int32(s.maxBuckets)))
	case cfg.Explicit.HasValue():
		s.setBounds(cfg.Explicit.Get().Buckets, time.Nanosecond)
	default:
		s.setBounds(defaultBucketMilliseconds, time.Millisecond)
	}
}

func (s *schema) setBounds(bounds []time.Duration, multiplier time.Duration) {
	s.histogram = histogramExplicit
	s.maxBuckets = len(bounds) + 1
	for _, bound := range bounds {
		nanoseconds := uint64(bound * multiplier)
		s.bounds = append(s.bounds, nanoseconds)
		s.exportedBounds = append(s.exportedBounds, s.convertToUnit(nanoseconds))
	}
}

func (s *schema) isDelta() bool { return s.temporality == pmetric.AggregationTemporalityDelta }

func (s *schema) convertToUnit(nanoseconds uint64) float64 {
	return float64(nanoseconds) / float64(s.unit)
}

// findBucket returns the index of a duration's explicit bucket. Exponential buckets change with the histogram's scale,
// so for those it returns the index of a power of two, which is used only to select exemplars.
func (s *schema) findBucket(nanoseconds uint64) int {
	if s.histogram == histogramExponential {
		return bits.Len64(nanoseconds / uint64(time.Microsecond))
	}
	index, _ := slices.BinarySearch(s.bounds, nanoseconds)
	return index
}

func (s *schema) matchesGlob(key string) bool {
	return slices.ContainsFunc(s.globs, func(pattern keyGlob) bool { return pattern.Match(key) })
}

// measureNanoseconds returns the duration of span, or 0 if it ends before it starts.
func measureNanoseconds(span ptrace.Span) uint64 {
	start := span.StartTimestamp()
	return uint64(max(span.EndTimestamp(), start) - start)
}
