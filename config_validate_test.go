package adaptivetailsamplingprocessor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

func TestValidate_ErrorNamesSettingAndRemedy(t *testing.T) {
	formatRule := func(fields string) string {
		return "rules: [{name: r, sampler: {type: always_sample}, " + fields + "}]"
	}
	formatSelector := func(text string) string {
		return "rules: [{name: r, sampler: {type: adaptive_percentage, goal_percentage: 1, fingerprint_attributes: ['" + text + "']}}]"
	}
	for _, test := range []struct{ config, expected string }{
		{"dry_run: true", "rules is empty; add at least one rule"},
		{fixture.KeepAll + "rules_file: rules.yaml", "both rules and rules_file are set"},
		{fixture.KeepAll + "trace_timeout: 0s", "trace_timeout is 0s; use a duration"},
		{fixture.KeepAll + "trace_timeout: 30", "trace_timeout is 30ns; use a duration from 1ms to a year, with its unit"},
		{fixture.KeepAll + "decision_delay: -1s", "decision_delay is -1s; use 0, or"},
		{fixture.KeepAll + "num_traces: 0", "num_traces is 0; use a number above 0"},
		{fixture.KeepAll + "span_limit: -1", "span_limit is -1"},
		{fixture.KeepAll + "max_buffer_mib: 0", "max_buffer_mib is 0"},
		{fixture.KeepAll + "decision_cache: {sampled_cache_size: -1}", "decision_cache.sampled_cache_size is -1"},
		{fixture.KeepAll + "eviction: {policy: oldest}", `eviction.policy is "oldest"; use one of evaluate, probabilistic`},
		{fixture.KeepAll + "eviction: {policy: probabilistic}", "eviction.sampling_percentage is 0; use a value above 0"},
		{fixture.KeepAll + "eviction: {sampling_percentage: 500}", "eviction.sampling_percentage is 500"},
		{fixture.KeepAll + "randomness: Hash", `randomness is "Hash"; use one of auto, trace_id, hash`},
		{fixture.KeepAll + "record_fingerprint: raw", "use one of none, value, hash"},
		{fixture.KeepAll + "retry_on_failure: {initial_interval: 0s}", "retry_on_failure.initial_interval is 0s"},
		{fixture.KeepAll + "metadata_keys: ['']", "metadata_keys is empty"},
		{fixture.KeepAll + "root_span_condition: 'Nope()'", "root_span_condition `Nope()` is not a valid OTTL condition"},
		{fixture.KeepAll + "root_span_condition: trace.has_root == true", "use span paths"},
		{fixture.KeepAll + "logs: {always_keep: ['span.name == \"\"']}", "logs.always_keep[0]"},
		{fixture.KeepAll + "decision_wait: 1s", "decision_wait is a setting of tail_sampling; `tailsample convert FILE`"},
		{"policies: [{name: errors, type: status_code}]", "policies is a setting of tail_sampling; `tailsample convert FILE`"},
		{"rules: [{name: errors, type: status_code}]", "if this is a policy, `tailsample convert FILE`"},
		{fixture.KeepAll + "budget: 2000", "budget is 2000; use a map"},
		{fixture.KeepAll + "decision_dealy: 1s", "decision_dealy"},
		{fixture.KeepAll + "budget: {}", "budget.throughput is 0; use a value above 0, or set budget.volume"},
		{fixture.KeepAll + "budget: {volume: 2TB, period: month}", "budget.volume is set without storage or fleet"},
		{fixture.KeepAll + "budget: {volume: 2TB}", `budget.period is ""; use day or month`},
		{fixture.KeepAll + "budget: {volume: 5, period: week}", `budget.period is "week"; use day or month`},
		{fixture.KeepAll + "budget: {throughput: 5, period: day}", "budget.volume is 0; use a value above 0"},
		{fixture.KeepAll + "budget: {volume: -2GB, period: day}", "budget.volume is -2e+09; use a value above 0"},
		{fixture.KeepAll + "budget: {volume: 2TB, period: day, unit: spans}", `volume is "2TB" and unit is "spans"`},
		{fixture.KeepAll + "budget: {volume: '1,5TB', period: day}", `volume is "1,5TB"; use a number`},
		{fixture.KeepAll + "budget: {volume: 20M, period: day}", `volume is "20M"; use a number`},
		{fixture.KeepAll + "budget: {volume: 2TB, peroid: day}", "peroid"},
		{"rules: [{name: a, sampler: {type: always_sample, share_weights: {a: 2}}}]", "sampler.share_weights has no values to weigh"},
		{
			"rules: [{name: a, sampler: {type: always_sample, max_throughput: 5, share_by: [root.name], share_weights: {a: 0}}}]",
			`sampler.share_weights["a"] is 0; use a value above 0`,
		},
		{fixture.KeepAll + "budget: {throughput: .nan}", "budget.throughput is NaN; use"},
		{fixture.KeepAll + "budget: {throughput: 5, unit: events}", `budget.unit is "events"; use one of spans, traces, bytes`},
		{"rules: [{name: a, sampler: {type: always_sample, share_by: [root.name]}}]", "sampler.share_by has nothing to divide"},
		{"rules: [{name: a, sampler: {type: never_sample, share_by: [root.name]}}]", "sampler.share_by does not apply to type never_sample"},
		{"rules: [{name: a, sampler: {type: always_sample, share_by: [team]}}]", "sampler.share_by[0] is `team`; use"},
		{fixture.KeepAll + "late_spans: keep", `late_spans is "keep"; use one of rejudge, follow`},
		{fixture.KeepAll + `root_span_condition: span.kind == "SERVER"`, "SPAN_KIND_SERVER"},
		{fixture.KeepAll + `logs: {always_keep: ['log.severity_number == "ERROR"']}`, "SEVERITY_NUMBER_ERROR"},
		{formatRule(`conditions: ['span.status.code == "ERROR"']`), "STATUS_CODE_ERROR"},

		{"rules: [{sampler: {type: always_sample}}]", `rules[0] "": name is empty`},
		{"rules: [{name: _mine, sampler: {type: always_sample}}]", `rules[0] "_mine": name starts with "_"`},
		{
			"rules: [{name: a, sampler: {type: always_sample}}, {name: a, sampler: {type: never_sample}}]",
			`rules[1] "a": name is also that of rules[0]`,
		},
		{"rules: [{name: r, sampler: {type: probabilistic, sampling_percentage: 0}}]", `rules[0] "r": sampler.sampling_percentage is 0; use`},
		{formatRule("match: same_span"), "match is set on a rule with no conditions"},
		{formatRule("match: all, conditions: ['true']"), `match is "all"; use one of any_span, same_span`},
		{formatRule("conditions: ['true', 'span.nope == 1']"), "rules[0] \"r\": conditions[1] `span.nope == 1` is not a valid OTTL condition"},
		{formatRule("conditions: ['not trace.has_root']"), "as in trace.has_root == true"},
		{formatRule("conditions: ['trace.duration > \"2s\"']"), `as in trace.duration > Duration("2s")`},
		{formatRule("conditions: ['trace.duration >= 500']"), "it is a duration, not a number"},
		{formatRule("unless: ['']"), "unless[0]"},
		{formatRule("conditions: ['trace.size > 1']"), "use trace.duration, trace.duration_percentile"},
		{formatRule("conditions: ['trace.span_count > 1 and span.kind == SPAN_KIND_SERVER']"), "list them as two conditions"},
		{formatRule("conditions: ['IsRootSpan() or trace.has_root == true']"), "mixes trace paths with span paths"},
		{
			formatRule("conditions: ['resource.attributes[\"a\"][0] == 1 and trace.duration > Duration(\"1s\")']"),
			"mixes trace paths with span paths",
		},
		{formatSelector(`resource.name`), "use <scope>"},
		{formatSelector(`scope.kind`), "use <scope>"},
		{formatSelector(`name`), "use <scope>"},
		{formatSelector(`span.metadata["a"]`), "use <scope>"},
		{formatSelector(`otelcol.client.attributes["a"]`), "use <scope>"},
		{formatSelector(`otelcol.client.metadata["X-Api-Key"]`), "a header that may hold a credential"},
		{
			fixture.KeepAll + `group_by: ['otelcol.client.metadata["authorization"]']`,
			"group_by[0] is `otelcol.client.metadata[\"authorization\"]`, a header that may",
		},
		{"storage: disk\nmetadata_keys: []\n" + formatSelector(`otelcol.client.metadata["team"]`), `add "team" to metadata_keys`},
		{formatSelector(`service.name`), "sampler.fingerprint_attributes[0] is `service.name`; use <scope>"},
		{formatSelector(`attributes["a"]`), "use <scope>"},
		{formatSelector(`span.attributes[""]`), "use <scope>"},
		{formatSelector(`span.attributes["a"]["b"]`), "use <scope>"},
	} {
		_, err := loadConfig(test.config)
		assert.ErrorContains(t, err, test.expected, test.config)
	}
}

func TestValidate_RejectsInvalidFleetSettings(t *testing.T) {
	for settings, expected := range map[string]string{
		`{}`:                                                  "endpoints is empty",
		`{endpoints: [valkey]}`:                               `endpoints[0] is "valkey"; use host:port`,
		`{endpoints: ["a:1", "b:99999"]}`:                     `endpoints[1] is "b:99999"`,
		`{endpoints: ["redis://u:hunter2@a"]}`:                "endpoints[0] is a URL",
		`{endpoints: ["a:1"], timeout: 5}`:                    "timeout is 5ns",
		`{endpoints: ["a:1"], decision_ttl: 0s}`:              "decision_ttl is 0s",
		`{endpoints: ["a:1"], sentinel: {password: hunter2}}`: "sentinel.master_name is empty",
		`{endpoints: ["a:1"], tls: {min_version: "9"}}`:       "TLS",
	} {
		_, err := loadConfig(fixture.KeepAll + "fleet: " + settings)
		require.ErrorContains(t, err, expected)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestValidate_RejectsFleetTrackerWithFleet(t *testing.T) {
	_, err := loadConfig("fleet_tracker: redis_fleet_tracker\n" + fixture.KeepAll + "fleet: {endpoints: ['127.0.0.1:6379']}")
	assert.ErrorContains(t, err, "fleet_tracker is redis_fleet_tracker; use either fleet_tracker or fleet")
}

func TestValidate_RequiresDebugEndpoint(t *testing.T) {
	for _, debug := range []string{"debug:", "debug: {}", "debug: {endpoint: ''}"} {
		_, err := loadConfig(fixture.KeepAll + debug)
		assert.ErrorContains(t, err, "debug.endpoint is empty", debug)
	}
}
