package deploy

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

const (
	repositoryDir = "../.."
	kubernetesDir = repositoryDir + "/examples/kubernetes"
)

// Each format is a directory that has one file for each topology.
var (
	formats    = []string{"manifests", "helm", "operator"}
	topologies = []string{"single", "fleet"}
)

// receiverTopology uses otlp_sampling instead of otlp and the processor. Only the operator format has it.
const receiverTopology = "receiver"

func buildExamplePath(format, topology string) string {
	return filepath.Join(kubernetesDir, format, topology+".yaml")
}

// forEachExample runs test as a parallel subtest with the Kubernetes objects of each example, as YAML.
func forEachExample(t *testing.T, test func(t *testing.T, format, topology, objects string)) {
	for _, format := range formats {
		formatTopologies := topologies
		if format == "operator" {
			formatTopologies = append(slices.Clone(topologies), receiverTopology)
		}
		for _, topology := range formatTopologies {
			t.Run(format+"/"+topology, func(t *testing.T) {
				t.Parallel()
				file := buildExamplePath(format, topology)
				if format == "helm" {
					helm := requireProgram(t, "helm")
					chart := requireEnvPath(t, "HELM_CHART")
					test(t, format, topology, runCommand(t, "", helm, "template", "sampler", chart, "--values", file))
				} else {
					test(t, format, topology, readFile(t, file))
				}
			})
		}
	}
}

func TestExamples_HaveSameConfigInEveryFormat(t *testing.T) {
	t.Parallel()
	for _, topology := range topologies {
		expected := parseWorkload(t, readFile(t, buildExamplePath("manifests", topology))).config
		assert.YAMLEq(t, expected, parseWorkload(t, readFile(t, buildExamplePath("operator", topology))).config, topology)
		var values struct {
			Config yaml.Node `yaml:"alternateConfig"`
		}
		require.NoError(t, yaml.Unmarshal([]byte(readFile(t, buildExamplePath("helm", topology))), &values))
		assert.YAMLEq(t, expected, marshalYAML(t, &values.Config), topology)
	}
}

func TestPod_SettingsMatchCollectorConfig(t *testing.T) {
	t.Parallel()
	var manifest struct {
		Dist struct{ Name, Version string }
	}
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, repositoryDir+"/collector/manifest.yaml")), &manifest))
	forEachExample(t, func(t *testing.T, _, topology, objects string) {
		w := parseWorkload(t, objects)
		assert.Equal(t, manifest.Dist.Name+":"+manifest.Dist.Version, w.Image)

		const maxShutdownSeconds = 25
		assert.Greater(t, w.gracePeriodSeconds, w.Lifecycle.PreStop.Sleep.Seconds+maxShutdownSeconds)

		var config struct {
			Processors struct {
				Limiter struct {
					Limit int `yaml:"limit_mib"`
					Spike int `yaml:"spike_limit_mib"`
				} `yaml:"memory_limiter"`
			}
		}
		require.NoError(t, yaml.Unmarshal([]byte(w.config), &config))
		limiter := config.Processors.Limiter
		var goLimits []int
		for _, variable := range w.Env {
			if variable.Name == "GOMEMLIMIT" {
				goLimits = append(goLimits, parseMiB(t, variable.Value))
			}
		}
		require.Len(t, goLimits, 1)
		if topology != receiverTopology {
			assert.Equal(t, limiter.Limit-limiter.Spike, goLimits[0])
		}
		const maxBufferMiB = 256 // Both limits count only the Go heap, and most of the buffer is outside it.
		assert.Less(t, max(limiter.Limit, goLimits[0])+maxBufferMiB, parseMiB(t, w.Resources.Limits.Memory))

		if topology != "fleet" {
			assert.Equal(t, 1, w.replicas)
			return
		}
		assert.True(t, w.hasDisruptionBudget)
		assert.Contains(t, w.config, "max_connection_age:")
	})
}

func parseMiB(t *testing.T, quantity string) int {
	number, _, _ := strings.Cut(quantity, "Mi")
	n, err := strconv.Atoi(number)
	require.NoError(t, err)
	return n
}
