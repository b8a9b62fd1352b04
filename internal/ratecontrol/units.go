package ratecontrol

import (
	"math"
	"sync/atomic"
	"time"
)

// Probability is the probability of keeping a trace, out of the population before any upstream sampling.
type Probability float64

// Volume is an amount of traffic in one [Unit].
type Volume float64

// Rate is a [Volume] per second.
type Rate float64

// atomicRate is a [Rate] that is safe for concurrent use.
type atomicRate struct{ bits atomic.Uint64 }

func (a *atomicRate) load() Rate { return Rate(math.Float64frombits(a.bits.Load())) }

func (a *atomicRate) store(r Rate) { a.bits.Store(math.Float64bits(float64(r))) }

// seconds is a duration. Unlike a time.Duration, it cannot overflow when it is the quotient of a Volume and a Rate.
type seconds float64

// minMagnitude and its inverse bound every configured rate and weight, so that sums and quotients stay finite and positive.
const minMagnitude = 1e-30

func clamp[T ~float64](value, low, high T) T { return min(max(value, low), high) }

func clampMagnitude[T ~float64](value T) T { return clamp(value, minMagnitude, 1/minMagnitude) }

// divideOrZero returns 0 for a denominator of 0.
func divideOrZero[T ~float64](numerator, denominator T) float64 {
	if denominator == 0 {
		return 0
	}
	return float64(numerator / denominator)
}

// secondsBetween returns 0 if end is before start.
func secondsBetween(start, end time.Time) seconds { return seconds(max(end.Sub(start).Seconds(), 0)) }

func (r Rate) over(duration seconds) Volume { return Volume(r) * Volume(duration) }

func (r Rate) times(factor float64) Rate { return r * Rate(factor) }

func (v Volume) times(factor float64) Volume { return v * Volume(factor) }

// per returns 0 for a duration of 0.
func (v Volume) per(duration seconds) Rate { return Rate(divideOrZero(v, Volume(duration))) }

// durationAt returns the time in which rate accumulates v.
func (v Volume) durationAt(rate Rate) seconds { return seconds(v) / seconds(clampMagnitude(rate)) }

// Unit is what a throughput counts. The zero value is Spans.
type Unit int

// The units.
const (
	Spans Unit = iota
	Traces
	Bytes
)

// Size is an amount of traffic in every unit.
type Size struct {
	Traces, Spans, Bytes int64
}

// In returns the size in one unit.
func (s Size) In(unit Unit) Volume {
	switch unit {
	case Traces:
		return Volume(s.Traces)
	case Bytes:
		return Volume(s.Bytes)
	default:
		return Volume(s.Spans)
	}
}
