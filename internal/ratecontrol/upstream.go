package ratecontrol

import (
	"slices"
	"time"
)

const (
	// upstreamQuorum is the number of traces that must confirm an upstream probability. One trace, even if resent, does not.
	upstreamQuorum = 4
	// upstreamWindow is the time for which a trace counts towards the quorum. It spans several SDK exports.
	upstreamWindow = 30 * time.Second
)

// upstreamFilter rejects outliers among upstream probabilities. A span that arrives with a probability of one in a
// million stands for a million spans, and would distort a percentage goal and its fingerprint's weight for minutes.
type upstreamFilter struct {
	// lowest has the lowest recent probabilities in ascending order, and the newest first among equal ones.
	lowest []upstreamSample
}

type upstreamSample struct {
	probability Probability
	seenAt      time.Time
}

// observe adds new traces, and returns the lowest probability that has a quorum.
func (f *upstreamFilter) observe(now time.Time, traces []Trace) Probability {
	f.lowest = slices.DeleteFunc(f.lowest, func(s upstreamSample) bool { return now.Sub(s.seenAt) >= upstreamWindow })
	for i := range traces {
		if probability := traces[i].Upstream; probability < 1 {
			index := 0
			for index < len(f.lowest) && f.lowest[index].probability < probability {
				index++
			}
			f.lowest = slices.Insert(f.lowest, index, upstreamSample{probability: probability, seenAt: now})
			f.lowest = f.lowest[:min(len(f.lowest), upstreamQuorum)]
		}
	}
	if len(f.lowest) < upstreamQuorum {
		return 1
	}
	return f.lowest[upstreamQuorum-1].probability
}
