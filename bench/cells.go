package main

import (
	"cmp"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

// loadMode is the rate at which a cell sends spans.
type loadMode int

const (
	loadSteady    loadMode = iota // constant, at cell.rate
	loadSaturated                 // as fast as the Collector accepts spans
	loadIdle                      // no traffic
)

// cell is one benchmark case; the -cells flag selects by name. The zero value is the base case: generated traffic
// at 60,000 spans per second, in requests of 512 spans from four HTTP senders, with rules that keep errors and 10%
// of the other traces.
type cell struct {
	name, title string
	// isHeadline marks a cell that runs by default, with a longer hold time and window. The other cells run with
	// -matrix.
	isHeadline bool
	// referenceCell names the cell whose tail_sampling results also apply to this cell, because the two differ only in
	// a setting of adaptive_tail_sampling.
	referenceCell string

	recordingFile string
	shape         traffic.Shape
	batching      traffic.Batching
	load          loadMode
	rate          int
	senderCount   int
	grpc, gzip    bool
	tenantCount   int

	keepPercent     int
	ruleCount       int // including the catch-all rule
	fingerprint     []string
	extraSetting    string   // an additional YAML line for adaptive_tail_sampling
	samplerSettings []string // additional YAML lines for the catch-all rule's sampler
	// defaultWaits leaves the wait settings of all candidates unset.
	defaultWaits bool
	// spanMetrics enables span_metrics, and runs the connector of that name beside tail_sampling.
	spanMetrics bool
	storage     bool
	evicting    bool
	fleet       bool
	cores       int

	holdFactor int
	// holdTime is how long traces are buffered. With defaultWaits it is the longest wait of any candidate.
	holdTime, window time.Duration
}

const (
	dryRun   = "dry_run: true"
	otelDemo = "otel-demo.otlp.jsonl.gz"
	baseRate = 60_000
	// headlineBufferedSpans is the number of spans that a headline cell buffers, at any rate.
	headlineBufferedSpans = 600_000
	// tailSamplingDefaultWait is its decision_wait, and rootlessDefaultWait our trace_timeout plus decision_delay.
	tailSamplingDefaultWait = 30 * time.Second
	rootlessDefaultWait     = 80 * time.Second
)

var (
	stockSDKs        = traffic.Batching{StockSDKs: true}
	routeFingerprint = []string{`root.resource.attributes["service.name"]`, `root.name`}
	wideFingerprint  = []string{
		`any.attributes["service.name"]`, `any.attributes["http.route"]`, `any.attributes["rpc.method"]`,
		`any.attributes["db.system.name"]`, `any.attributes["k8s.pod.name"]`,
	}
)

// cells lists all benchmark cases. A cell sets a lower rate if tail_sampling cannot sustain baseRate on two cores.
var cells = []cell{
	{
		name: "deployed", title: "As deployed, generated", isHeadline: true,
		defaultWaits: true, batching: stockSDKs, grpc: true, gzip: true, rate: 40_000, holdTime: tailSamplingDefaultWait,
	},
	{
		name: "deployed-otel-demo", title: "As deployed, otel-demo", isHeadline: true, recordingFile: otelDemo,
		defaultWaits: true, batching: stockSDKs, grpc: true, gzip: true, rate: 40_000, holdTime: rootlessDefaultWait,
	},
	{
		name: "deployed-span-metrics", title: "As deployed, with span metrics", isHeadline: true, spanMetrics: true,
		defaultWaits: true, batching: stockSDKs, grpc: true, gzip: true, rate: 40_000, holdTime: tailSamplingDefaultWait,
	},
	{name: "generated", title: "Uncompressed HTTP, generated", isHeadline: true},
	{name: "otel-demo", title: "Uncompressed gRPC, otel-demo", isHeadline: true, recordingFile: otelDemo, rate: 40_000, grpc: true},
	{name: "trainticket", title: "Uncompressed HTTP, trainticket", isHeadline: true, recordingFile: "trainticket.otlp.jsonl.gz"},
	{name: "fleet", title: "Fleet of 3, against two tiers", isHeadline: true, fleet: true, senderCount: 6, rate: 30_000},

	{name: "base", title: "Base case"},
	{name: "gzip", title: "HTTP with gzip", gzip: true},
	{name: "request-1", title: "Requests of 1 span", batching: traffic.Batching{RequestSpans: 1}, rate: 4000},
	{name: "request-50", title: "Requests of 50 spans", batching: traffic.Batching{RequestSpans: 50}, rate: 40_000},
	{name: "request-8192", title: "Requests of 8,192 spans", batching: traffic.Batching{RequestSpans: 8192}},
	{name: "senders-1", title: "1 sender", senderCount: 1, rate: 40_000},
	{name: "senders-64", title: "64 senders", senderCount: 64},
	{name: "trace-1", title: "Traces of 1 span", shape: traffic.Shape{TraceSpans: 1}, rate: 30_000},
	{name: "trace-5000", title: "Traces of 5,000 spans", shape: traffic.Shape{TraceSpans: 5000}},
	{name: "span-100b", title: "Spans of 100 B", shape: traffic.Shape{SpanBytes: 100}},
	{
		name: "span-20kb", title: "Spans of 20 KB",
		shape: traffic.Shape{SpanBytes: 20_000}, batching: traffic.Batching{RequestSpans: 50}, rate: 3000,
	},
	{name: "large-resources", title: "Large resources", shape: traffic.Shape{LargeResources: true}, rate: 30_000},
	{name: "rootless", title: "40% rootless traces", shape: traffic.Shape{RootlessFraction: 0.4}},
	{name: "keep-1", title: "Keeping 1%", keepPercent: 1},
	{name: "keep-100", title: "Keeping 100%", keepPercent: 100, rate: 40_000},
	{name: "rules-1", title: "1 rule", ruleCount: 1},
	{name: "rules-10", title: "10 rules", ruleCount: 10, rate: 40_000},
	{name: "rules-20", title: "20 rules", ruleCount: 20, rate: 40_000},
	{name: "rules-100", title: "100 rules", ruleCount: 100, rate: 20_000},
	{name: "adaptive", title: "Adaptive default rule", referenceCell: "base", fingerprint: routeFingerprint},
	{name: "wide-fingerprint", title: "Five any. selectors", referenceCell: "base", fingerprint: wideFingerprint},
	{name: "span-names", title: "Fingerprints of span names", referenceCell: "base", fingerprint: []string{"span.name"}},
	{
		name: "group-by", title: "group_by", referenceCell: "base",
		fingerprint: routeFingerprint, extraSetting: `group_by: ['span.attributes["session.id"]']`,
	},
	{name: "follow-links", title: "follow_links", referenceCell: "base", fingerprint: routeFingerprint, extraSetting: "follow_links: true"},
	// The next two limits are just below what the rules would keep at baseRate, so that they take effect.
	{
		name: "share-by", title: "share_by", referenceCell: "base",
		fingerprint: routeFingerprint, samplerSettings: []string{"max_throughput: 5750", "share_by: [root.name]"},
	},
	{name: "budget", title: "budget", referenceCell: "base", fingerprint: routeFingerprint, extraSetting: "budget: {throughput: 6950}"},
	{name: "late", title: "Half of all spans late", batching: traffic.Batching{LateFraction: 0.5}},
	{name: "eviction", title: "Constant eviction", evicting: true},
	{name: "tenants", title: "1,000 tenants, requests of 50", tenantCount: 1000, batching: traffic.Batching{RequestSpans: 50}, rate: 40_000},
	{name: "storage", title: "Storage on", referenceCell: "base", storage: true},
	{
		name: "period-budget", title: "Storage on, budget for a day", referenceCell: "base", storage: true,
		fingerprint: routeFingerprint, extraSetting: "budget: {volume: 600e6, period: day}", samplerSettings: []string{"share_by: [root.name]"},
	},
	{
		name: "archive", title: "As deployed, archive on", referenceCell: "deployed", extraSetting: "archive: {directory: archive}",
		defaultWaits: true, batching: stockSDKs, grpc: true, gzip: true, rate: 40_000, holdTime: tailSamplingDefaultWait,
	},
	{name: "logs", title: "A log record for each span", batching: traffic.Batching{LogFraction: 1}, rate: 40_000},
	{name: "dry-run", title: "Dry run", referenceCell: "keep-100", extraSetting: dryRun, rate: 40_000},
	{name: "status-page", title: "Status page on", referenceCell: "base", extraSetting: `debug: {endpoint: "127.0.0.1:0"}`},
	{name: "held-10x", title: "Ten times the spans held", holdFactor: 10},
	{name: "saturated", title: "Highest rate, all cores", load: loadSaturated},
	{name: "saturated-1-core", title: "Highest rate, one core", load: loadSaturated, cores: 1},
	{name: "idle", title: "Idle", load: loadIdle},
}

// supportsContrib reports whether contrib's processor can run the cell. It has no fleet, no log sampling and no
// "trace." paths (which the second keep rule uses), and its default waits are different.
func (c cell) supportsContrib() bool {
	return c.referenceCell == "" && !c.fleet && !c.defaultWaits && c.batching.LogFraction == 0 && c.ruleCount <= 2
}

// withDefaults returns the cell with defaults in its unset fields. Flags in opts take precedence.
func (c cell) withDefaults(opts options) cell {
	holdTime := 3 * time.Second
	window := 5 * time.Second
	if c.isHeadline {
		holdTime = time.Duration(headlineBufferedSpans/cmp.Or(c.rate, baseRate)) * time.Second
		window = 12 * time.Second
	}
	if c.holdFactor > 0 || c.defaultWaits {
		window = time.Minute // Garbage collections are infrequent on a large heap.
	}
	c.holdTime = cmp.Or(opts.holdTime, c.holdTime, holdTime) * time.Duration(cmp.Or(c.holdFactor, 1))
	c.window = cmp.Or(opts.window, window)
	c.rate = cmp.Or(opts.rate, c.rate, baseRate)
	c.senderCount = cmp.Or(c.senderCount, 4)
	c.keepPercent = cmp.Or(c.keepPercent, 10)
	c.ruleCount = cmp.Or(c.ruleCount, 2)
	return c
}
