package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReplay_FindsTheProcessorSettings(t *testing.T) {
	t.Setenv("REPLAY_RULE", "from-env")
	t.Setenv("REPLAY_TRACES", "77")
	for _, test := range []struct {
		name, config, rule string
		numTraces          int64
		args               []string
	}{
		{name: "rules file", config: keepAllRules, rule: "all", numTraces: 0},
		{
			name:      "rules file, which is not expanded",
			config:    "rules: [{name: a$$, sampler: {type: always_sample}}]",
			rule:      "a$$",
			numTraces: 0,
		},
		{name: "block", config: "num_traces: 9\nrules: [{name: a$$, sampler: {type: always_sample}}]", rule: "a$", numTraces: 9},
		{
			name:      "block of rules with a variable",
			config:    `rules: [{name: "${env:REPLAY_RULE}", sampler: {type: always_sample}}]`,
			rule:      "from-env",
			numTraces: 0,
		},
		{name: "block under its ID", config: "adaptive_tail_sampling/x:\n  " + keepAllRules, rule: "all", numTraces: 0},
		{name: "block that names a rules file", config: "rules_file: rules.yaml", rule: "all", numTraces: 0},
		{
			name:      "Operator resource",
			config:    "spec:\n config:\n  processors:\n   adaptive_tail_sampling:\n    " + keepAllRules,
			rule:      "all",
			numTraces: 0,
		},
		{
			name:      "block from a file",
			config:    "processors:\n  adaptive_tail_sampling: ${file:rules.yaml}",
			rule:      "all",
			numTraces: 0,
		},
		{
			name:      "chosen processor",
			config:    twoSamplers,
			args:      []string{"--processor", "adaptive_tail_sampling/none"},
			rule:      "none",
			numTraces: 0,
		},
		{
			name:      "sampling receiver",
			config:    "receivers:\n  otlp_sampling:\n    protocols: {grpc: }\n    sampling:\n      " + keepAllRules,
			rule:      "all",
			numTraces: 0,
		},
		{
			name: "string in a later document",
			config: "kind: Role\nrules: [a]\n---\nitems:\n- data:\n    c.yaml: |\n" +
				"      processors:\n        adaptive_tail_sampling:\n          " + keepAllRules,
			rule: "all",
		},
		{
			name:   "second of one ID",
			config: twoSamplers + "---\nprocessors: {adaptive_tail_sampling/none: {rules_file: rules.yaml}}",
			args:   []string{"--processor", "adaptive_tail_sampling/none#2"},
			rule:   "all",
		},
		{
			name:   "tail_sampling with a variable",
			config: `policies: [{name: "${env:REPLAY_RULE}", type: always_sample}]`,
			rule:   "from-env",
		},
		{name: "native sampler beside tail_sampling", config: nativeAndTailSampling, rule: "new"},
		{
			name:   "tail_sampling beside a native sampler",
			config: nativeAndTailSampling,
			args:   []string{"--processor", "tail_sampling"},
			rule:   "old",
		},
		{
			name:   "Refinery's chart",
			config: "rules: {Samplers: {__default__: {DeterministicSampler: {SampleRate: 1}}}}",
			rule:   "default",
		},
		{
			name:   "Alloy",
			config: `otelcol.processor.tail_sampling "a" { policy { name = "old"` + "\n" + `type = "always_sample" } }`,
			rule:   "old",
		},
		{name: "byte-order mark and CRLF", config: "\ufeffnum_traces: 9\r\n" + keepAllRules, rule: "all", numTraces: 9},
		{name: "Collector configuration with variables and secrets", rule: "unset", numTraces: 77, config: `
exporters: {otlp: {headers: {key: "${vault:key}"}}}
processors:
  adaptive_tail_sampling:
    num_traces: ${REPLAY_TRACES}
    fleet: {password: "${file:/no/such/secret}"}
    rules: [{name: "${env:REPLAY_UNSET:-unset}", sampler: {type: always_sample}}]`},
	} {
		t.Run(test.name, func(t *testing.T) {
			setUpDirectory(t, map[string]string{"c.yaml": test.config, "rules.yaml": keepAllRules})
			actual := replayAsJSON(t, nil, append(test.args, "--config", "c.yaml", "traces.json")...).Configs[0]
			assert.Equal(t, test.rule, actual.Rules[0].Name)
			assert.EqualValues(t, 20, actual.Rules[0].In.Spans)
			assert.Equal(t, test.numTraces, actual.Current.NumTraces)
		})
	}
}

func TestReplay_ConvertsFilesThatAConfigurationReferences(t *testing.T) {
	setUpDirectory(t, nil)
	require.NoError(t, os.Mkdir("conf", 0o700))
	require.NoError(t, os.WriteFile("conf/old.yaml", []byte("processors:\n  tail_sampling:\n    policies: ${file:policies.yaml}\n"), 0o600))
	require.NoError(t, os.WriteFile("conf/policies.yaml", []byte("- {name: included, type: always_sample}\n"), 0o600))

	assert.Equal(t, "included", replayAsJSON(t, nil, "-c", "conf/old.yaml", "traces.json").Configs[0].Rules[0].Name)
}

func TestReplay_RulesFileOverridesOnlyTheRulesAndItsBudget(t *testing.T) {
	setUpDirectory(t, map[string]string{
		"block.yaml":    "num_traces: 9\nbudget: {throughput: 100}\n" + keepAllRules,
		"rules.yaml":    keepAllRules,
		"budgeted.yaml": "budget: {throughput: 200}\n" + keepAllRules,
	})
	for path, expectedThroughput := range map[string]int{"rules.yaml": 100, "budgeted.yaml": 200} {
		actual := replayAsJSON(t, nil, "-c", "block.yaml", "-c", path, "traces.json").Configs[1]
		assert.EqualValues(t, 9, actual.Current.NumTraces, path)
		assert.InDelta(t, expectedThroughput, actual.Budget.Goal, 0, path)
	}
}

func TestReplay_AcceptsAVolumeWithoutStorageOrFleet(t *testing.T) {
	const rules = "budget: {volume: 2TB, period: month}\n" + keepAllRules
	setUpDirectory(t, map[string]string{
		"rules.yaml":   rules,
		"storage.yaml": "storage: file_storage\n" + rules,
		"file.yaml":    "rules_file: rules.yaml",
	})
	for _, path := range []string{"rules.yaml", "storage.yaml", "file.yaml"} {
		actual := replayAsJSON(t, nil, "-c", path, "traces.json").Configs[0]
		assert.EqualValues(t, 20, actual.Total.Kept.Spans, path)
		assert.Nil(t, actual.Budget, "%s has no budget.throughput", path)
	}
}
