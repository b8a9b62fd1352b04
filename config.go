package adaptivetailsamplingprocessor

import (
	"cmp"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/fleet"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/spanmetrics"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// Config configures the processor. docs/configuration.md describes each setting.
type Config struct {
	// The waits and NumTraces are nil if unset, which differs from any value.
	TraceTimeout      *time.Duration `mapstructure:"trace_timeout"`
	DecisionDelay     *time.Duration `mapstructure:"decision_delay"`
	RootSpanCondition string         `mapstructure:"root_span_condition"`
	EarlyDecision     bool           `mapstructure:"early_decision"`
	LateSpans         LateSpanPolicy `mapstructure:"late_spans"`

	NumTraces     *int                `mapstructure:"num_traces"`
	SpanLimit     int                 `mapstructure:"span_limit"`
	MaxBufferMiB  int                 `mapstructure:"max_buffer_mib"`
	Eviction      EvictionConfig      `mapstructure:"eviction"`
	DecisionCache DecisionCacheConfig `mapstructure:"decision_cache"`

	Rules             []RuleConfig                          `mapstructure:"rules"`
	RulesFile         string                                `mapstructure:"rules_file"`
	Budget            configoptional.Optional[BudgetConfig] `mapstructure:"budget"`
	GroupBy           []string                              `mapstructure:"group_by"`
	FollowLinks       bool                                  `mapstructure:"follow_links"`
	Randomness        RandomnessSource                      `mapstructure:"randomness"`
	RecordFingerprint FingerprintRecord                     `mapstructure:"record_fingerprint"`
	DryRun            bool                                  `mapstructure:"dry_run"`
	Logs              LogsConfig                            `mapstructure:"logs"`

	SpanMetrics configoptional.Optional[SpanMetricsConfig] `mapstructure:"span_metrics"`

	RecordAttributes []RecordedAttribute `mapstructure:"record_attributes"`
	// ScaleSampleRate updates the SampleRate, sampleRate and _sample_rate attributes of kept spans.
	ScaleSampleRate        bool   `mapstructure:"scale_sample_rate"`
	AdjustedCountAttribute string `mapstructure:"adjusted_count_attribute"`
	ProbabilityAttribute   string `mapstructure:"probability_attribute"`

	// MetadataKeys narrows the client metadata that is carried. Nil carries all.
	MetadataKeys []string `mapstructure:"metadata_keys"`
	// CredentialKeys names headers that are always carried and never stored.
	CredentialKeys []string `mapstructure:"credential_keys"`
	// MaxConcurrentRequests bounds each pipeline's exports in flight.
	MaxConcurrentRequests int `mapstructure:"max_concurrent_requests"`
	// TenantKeys names the headers, and the auth attributes as auth.<name>, that identify a tenant.
	TenantKeys      []string                  `mapstructure:"tenant_keys"`
	RetryOnFailure  configretry.BackOffConfig `mapstructure:"retry_on_failure"`
	Storage         *component.ID             `mapstructure:"storage"`
	DrainOnShutdown bool                      `mapstructure:"drain_on_shutdown"`

	Archive configoptional.Optional[ArchiveConfig] `mapstructure:"archive"`

	// FleetTracker names an extension whose member count divides every throughput. It excludes Fleet.
	FleetTracker *component.ID `mapstructure:"fleet_tracker"`

	Fleet configoptional.Optional[FleetConfig]             `mapstructure:"fleet"`
	Debug configoptional.Optional[confighttp.ServerConfig] `mapstructure:"debug"`

	// isReplay is true if nothing has to survive a restart.
	isReplay bool
}

// ForReplay returns a copy of c in which budget.volume needs neither storage nor fleet. It is exported for this repository's commands.
func (c *Config) ForReplay() *Config {
	copied := *c
	copied.isReplay = true
	return &copied
}

// FleetConfig joins Collectors through a Valkey or Redis server.
type FleetConfig = fleet.Config

// SentinelConfig finds that server through Sentinels.
type SentinelConfig = fleet.SentinelConfig

// RuleConfig routes the traces that meet its conditions to a sampler.
type RuleConfig struct {
	Name       string        `mapstructure:"name"`
	Match      MatchMode     `mapstructure:"match"`
	Conditions []string      `mapstructure:"conditions"`
	Unless     []string      `mapstructure:"unless"`
	Sampler    SamplerConfig `mapstructure:"sampler"`
	// ExpiresAt is nil for a permanent rule.
	ExpiresAt *time.Time `mapstructure:"expires_at"`
}

// EvictionConfig says how a trace is decided when the buffer is full.
type EvictionConfig struct {
	Policy             EvictionPolicy `mapstructure:"policy"`
	SamplingPercentage float64        `mapstructure:"sampling_percentage"`
}

// DecisionCacheConfig sizes the caches that late spans follow. 0 disables one.
type DecisionCacheConfig struct {
	SampledCacheSize    int `mapstructure:"sampled_cache_size"`
	NonSampledCacheSize int `mapstructure:"non_sampled_cache_size"`
}

// LogsConfig applies when the processor is also in a logs pipeline.
type LogsConfig struct {
	// AlwaysKeep lists OTTL log conditions, any of which passes a record at once.
	AlwaysKeep []string `mapstructure:"always_keep"`
}

// MatchMode says which spans must meet a rule's conditions: any, the same one, or the entry span.
type MatchMode string

// LateSpanPolicy says whether spans that come after a decision can change it.
type LateSpanPolicy string

// EvictionPolicy names a way of deciding evicted traces.
type EvictionPolicy string

// RandomnessSource says where the randomness of a trace without ot=rv comes from.
type RandomnessSource string

// FingerprintRecord says how kept spans show their fingerprint.
type FingerprintRecord string

// The values of the settings above.
const (
	MatchAnySpan   MatchMode = "any_span"
	MatchSameSpan  MatchMode = "same_span"
	MatchEntrySpan MatchMode = "entry_span"

	LateRejudge LateSpanPolicy = "rejudge"
	LateFollow  LateSpanPolicy = "follow"

	EvictEvaluate      EvictionPolicy = "evaluate"
	EvictProbabilistic EvictionPolicy = "probabilistic"

	RandomnessAuto    RandomnessSource = "auto"
	RandomnessTraceID RandomnessSource = "trace_id"
	RandomnessHash    RandomnessSource = "hash"

	RecordNone  FingerprintRecord = "none"
	RecordValue FingerprintRecord = "value"
	RecordHash  FingerprintRecord = "hash"
)

// The defaults of decision_delay and trace_timeout. SDKs export every 5 s, each process at its own phase.
// The delay allows for that, for an agent's batching, and for work that outlives its
// request by a few seconds.
const (
	DefaultDecisionDelay = 20 * time.Second
	DefaultTraceTimeout  = 60 * time.Second
)

const defaultRootSpanCondition = "IsRootSpan()"

func createDefaultConfig() component.Config {
	return &Config{
		RootSpanCondition: defaultRootSpanCondition,
		LateSpans:         LateRejudge,
		SpanLimit:         10_000,
		MaxBufferMiB:      256,
		Eviction:          EvictionConfig{Policy: EvictEvaluate},
		DecisionCache:     DecisionCacheConfig{SampledCacheSize: 50_000, NonSampledCacheSize: 100_000},
		Randomness:        RandomnessAuto,
		RecordFingerprint: RecordNone,
		RecordAttributes:  []RecordedAttribute{AttributeRule, AttributeTrigger},
		ScaleSampleRate:   true,
		Logs: LogsConfig{AlwaysKeep: []string{
			`log.severity_number >= SEVERITY_NUMBER_WARN`,
			`log.severity_number == SEVERITY_NUMBER_UNSPECIFIED and ` +
				`IsMatch(log.severity_text, "(?i)^(warn|err|severe|crit|alert|emerg|fatal|panic)")`,
		}},
		MaxConcurrentRequests: 128,
		RetryOnFailure: configretry.BackOffConfig{
			Enabled:             true,
			InitialInterval:     time.Second,
			MaxInterval:         5 * time.Second,
			Multiplier:          1.5,
			RandomizationFactor: 0.2,
		},
		SpanMetrics: configoptional.Default(spanmetrics.DefaultConfig()),
		Budget:      configoptional.Default(BudgetConfig{}),
		Fleet:       configoptional.Default(fleet.DefaultConfig()),
		Debug:       configoptional.Default(confighttp.NewDefaultServerConfig()),
		Archive:     configoptional.Default(newDefaultArchiveConfig()),
	}
}

func (c *Config) waits() observe.Waits {
	return observe.Waits{
		DecisionDelay: valueOrDefault(c.DecisionDelay, DefaultDecisionDelay),
		TraceTimeout:  valueOrDefault(c.TraceTimeout, DefaultTraceTimeout),
	}
}

// cycleInterval returns the interval between decision cycles: a quarter of the shortest wait, from 5 ms to 100 ms.
func (c *Config) cycleInterval() time.Duration {
	waits := c.waits()
	shortest := cmp.Or(waits.DecisionDelay, waits.TraceTimeout)
	return min(max(shortest/4, 5*time.Millisecond), 100*time.Millisecond)
}

func (c *Config) maxBufferBytes() int64 { return int64(c.MaxBufferMiB) << 20 }

// maxUncompressedBytes returns how much may wait for delivery without compression. With a backend that
// keeps up, that is everything. With storage it is nothing, since export batches are stored as they are.
func (c *Config) maxUncompressedBytes() int64 {
	if c.Storage != nil {
		return 0
	}
	return min(c.maxBufferBytes()/32, 8<<20)
}

// TenantSettings is exported for otlpsamplingreceiver.
func (c *Config) TenantSettings() tenant.Settings {
	return tenant.Settings{
		MetadataKeys:   c.MetadataKeys,
		CredentialKeys: c.CredentialKeys,
		TenantKeys:     c.TenantKeys,
		Storage:        c.Storage != nil,
		Archive:        c.Archive.HasValue(),
	}
}

func (c *Config) sharesDecisions() bool { return c.Fleet.HasValue() && c.Fleet.Get().ShareDecisions }
