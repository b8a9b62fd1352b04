package main

type candidate string

const (
	receiver         candidate = "receiver"
	processor        candidate = "processor"
	baseline         candidate = "baseline" // the processor of another build
	baselineReceiver candidate = "baseline-receiver"
	tailSampling     candidate = "tail_sampling"
	spanIngest       candidate = "span-ingest" // tail_sampling's other mode
	contrib          candidate = "contrib"     // contrib's adaptive_tail_sampling
)

var allCandidates = []candidate{receiver, baselineReceiver, processor, baseline, tailSampling, spanIngest, contrib}

func (c candidate) isTailSampling() bool { return c == tailSampling || c == spanIngest }

func (c candidate) isBaseline() bool { return c == baseline || c == baselineReceiver }
