package main

import (
	"embed"
	"text/template"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

const (
	// saturatedRate exceeds the spans per second of any candidate. It is used to size num_traces.
	saturatedRate = 2_000_000
	// tailSamplingLag is the mean time by which tail_sampling exceeds decision_wait, because it decides once per
	// second. The waits of adaptive_tail_sampling are extended by the same amount.
	tailSamplingLag = 500 * time.Millisecond
)

//go:embed configs
var configFiles embed.FS

var configTemplates = template.Must(template.ParseFS(configFiles, "configs/*.yaml"))

// templateData is the input of the templates in configs/.
type templateData struct {
	Sink, Store, Pprof string
	Backends           []string

	Hold, HoldAfterRoot         time.Duration // for tail_sampling
	TraceTimeout, DecisionDelay time.Duration // for adaptive_tail_sampling
	NumTraces, TracesPerSecond  int

	Rules                       []keepRule
	KeepPercent                 int
	Strategy                    string
	Fingerprint, Sampler        []string
	Setting                     string
	Storage, Logs, DefaultWaits bool
	// SpanMetrics is the settings of span metrics, or empty if they are disabled.
	SpanMetrics string
}

func newTemplateData(c cell, target candidate, recording *traffic.Recording) templateData {
	data := templateData{
		Hold:            c.holdTime,
		TracesPerSecond: c.rate*len(recording.Traces)/recording.SpanCount + 1,
		Rules:           buildKeepRules(c.ruleCount - 1),
		KeepPercent:     c.keepPercent,
		Strategy:        "trace-complete",
		Fingerprint:     c.fingerprint,
		Setting:         c.extraSetting,
		Sampler:         c.samplerSettings,
		Storage:         c.storage,
		DefaultWaits:    c.defaultWaits,
		Logs:            c.batching.LogFraction > 0,
	}
	if c.spanMetrics {
		data.SpanMetrics = "{dimensions: [{name: http.route}], exemplars: {enabled: true}, metrics_flush_interval: 15s}"
	}
	if target == spanIngest {
		data.Strategy = "span-ingest"
	}

	// A root span must not shorten the hold time, so decision_delay makes up nearly all of it. Only in the rootless
	// cell do all candidates decide earlier after a root span.
	data.DecisionDelay = c.holdTime + tailSamplingLag - 100*time.Millisecond
	if c.shape.RootlessFraction > 0 {
		data.HoldAfterRoot = time.Second
		data.DecisionDelay = time.Second + tailSamplingLag - 100*time.Millisecond
	}
	data.TraceTimeout = c.holdTime + tailSamplingLag - data.DecisionDelay

	bufferedTraces := int(float64(data.TracesPerSecond) * c.holdTime.Seconds())
	switch {
	case c.evicting:
		data.NumTraces = bufferedTraces / 2
	case c.load == loadSaturated:
		data.NumTraces = bufferedTraces * saturatedRate / c.rate
	default:
		data.NumTraces = 2*bufferedTraces + 3*data.TracesPerSecond
	}
	return data
}
