package adaptivetailsamplingprocessor

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

func forEachPage(t *testing.T, check func(t *testing.T, path, text string)) {
	for _, path := range slices.Concat(fixture.Must(filepath.Glob("*.md")), fixture.Must(filepath.Glob("docs/*.md"))) {
		t.Run(path, func(t *testing.T) { check(t, path, string(fixture.Must(os.ReadFile(path)))) })
	}
}

func TestDocs_ConfigurationExamplesLoad(t *testing.T) {
	loadedCount := 0
	forEachPage(t, func(t *testing.T, _, text string) {
		for _, example := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(text, -1) {
			var document struct {
				Processors yaml.Node
				Rules      yaml.Node
				Root       string `yaml:"root_span_condition"`
			}
			require.NoError(t, yaml.Unmarshal([]byte(example[1]), &document))
			block := example[1]
			switch {
			case document.Processors.Kind == yaml.MappingNode:
				block = string(fixture.Must(yaml.Marshal(document.Processors.Content[1])))
			case document.Rules.IsZero() && document.Root == "":
				continue // The example configures another component.
			default:
				block += "storage: file_storage\n" // A rules file may depend on it.
			}
			if !strings.Contains(block, "rules:") {
				block += fixture.KeepAll
			}
			_, err := loadConfig(block)
			require.NoError(t, err, example[1])
			loadedCount++
		}
	})
	assert.Greater(t, loadedCount, 10)
}

func TestDocs_RelativeLinksResolve(t *testing.T) {
	forEachPage(t, func(t *testing.T, path, text string) {
		for _, link := range regexp.MustCompile(`\]\(([^)#:]+)[)#]`).FindAllStringSubmatch(text, -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(path), link[1]))
			assert.NoError(t, err)
		}
	})
}

func TestDocs_ReferenceListsEverySetting(t *testing.T) {
	reference := string(fixture.Must(os.ReadFile("docs/configuration.md")))
	for settings, prefix := range map[reflect.Type]string{
		reflect.TypeFor[Config]():              "",
		reflect.TypeFor[RuleConfig]():          "rules[].",
		reflect.TypeFor[SamplerConfig]():       "",
		reflect.TypeFor[EvictionConfig]():      "eviction.",
		reflect.TypeFor[DecisionCacheConfig](): "decision_cache.",
		reflect.TypeFor[BudgetConfig]():        "budget.",
		reflect.TypeFor[ArchiveConfig]():       "archive.",
		reflect.TypeFor[LogsConfig]():          "logs.",
		reflect.TypeFor[FleetConfig]():         "fleet.",
		reflect.TypeFor[SentinelConfig]():      "fleet.sentinel.",
	} {
		for field := range settings.Fields() {
			name := field.Tag.Get("mapstructure")
			assert.Contains(t, reference, "`"+prefix+name)
		}
	}
}
