package dispatch

import (
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision/tracestate"
)

// maxCachedTraceStates bounds a traceStateCache within one extraction task.
const maxCachedTraceStates = 4096

// traceStateCache memoizes rewriteTraceState, since a decision cycle has few distinct inputs.
type traceStateCache map[traceStateKey]outgoingTraceState

type traceStateKey struct {
	incoming  string
	threshold sampling.Threshold
	// rValue is zero unless explicit is set.
	rValue   sampling.Randomness
	explicit bool
}

// outgoingTraceState is the tracestate that a kept span is exported with.
type outgoingTraceState struct {
	text string
	// incomingCount and adjustedCount are those of the span's ot=th before and after the decision.
	incomingCount, adjustedCount float64
	// malformed means that the incoming tracestate did not parse completely.
	malformed bool
}

// rewrite applies d to a span's tracestate.
func (c traceStateCache) rewrite(incoming []byte, d *decision.Decision) outgoingTraceState {
	var rValue sampling.Randomness
	if d.HasExplicitRandomness {
		rValue = d.Randomness
	}
	// A conversion to string inside the index expression does not allocate.
	if state, found := c[traceStateKey{string(incoming), d.Threshold, rValue, d.HasExplicitRandomness}]; found {
		return state
	}
	if len(c) >= maxCachedTraceStates {
		clear(c)
	}
	key := traceStateKey{string(incoming), d.Threshold, rValue, d.HasExplicitRandomness}
	state := rewriteTraceState(key)
	c[key] = state
	return state
}

func rewriteTraceState(key traceStateKey) outgoingTraceState {
	state := tracestate.Parse(key.incoming)
	incomingCount := max(state.OTel.AdjustedCount(), 1) // It is 0 without ot=th.
	state.Raise(key.threshold)
	if key.explicit && state.OTel.RValue() == "" {
		state.OTel.SetRValue(key.rValue)
	}
	return outgoingTraceState{
		text:          state.String(),
		incomingCount: incomingCount,
		adjustedCount: state.OTel.AdjustedCount(),
		malformed:     state.Malformed,
	}
}
