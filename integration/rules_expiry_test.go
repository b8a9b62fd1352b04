package integration

import (
	"fmt"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/processor/processortest"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

func formatExpiringRules(expiresAt string) string {
	return fmt.Sprintf("rules:\n  - {name: incident, expires_at: %s, sampler: {type: always_sample}}\n", expiresAt) + fixture.MillionthRule
}

func TestExpiresAt_AppliesToTracesThatBeginBeforeIt(t *testing.T) {
	unquoted := formatExpiringRules("2000-01-01T00:01:00Z") // Virtual time starts at midnight UTC on that day.
	for name, config := range map[string]string{
		"unquoted":   unquoted,
		"quoted":     formatExpiringRules("'2000-01-01T01:01:00+01:00'"),
		"rules file": "rules_file: " + fixture.WriteFile(t, filepath.Join(t.TempDir(), "rules.yaml"), unquoted),
	} {
		t.Run(name, func(t *testing.T) {
			fixtures.Run(t, "decision_delay: 20s\n"+config, func(t *testing.T, f *fixture.Fixture) {
				fixture.AdvanceTime(59 * time.Second)
				f.Send(newRootSpan(1, "before"))
				fixture.AdvanceTime(1500 * time.Millisecond)
				f.Send(newRootSpan(2, "after"))
				fixture.AdvanceTime(fixture.AfterDelay)
				assert.Equal(t, []string{"before"}, f.ExportedNames())
				assert.Equal(t, 1, f.Logs.FilterMessageSnippet("has expired").Len())
				assert.Zero(t, f.Logs.FilterMessageSnippet("unreachable").Len())
			})
		})
	}
}

func TestExpiresAt_RejectsInvalidRules(t *testing.T) {
	for config, expected := range map[string]string{
		formatExpiringRules("30m"):                   "RFC 3339",
		formatExpiringRules("'2030-01-01T00:00:00'"): "with its zone",
		"rules: [{name: only, expires_at: 2030-01-01T00:00:00Z, sampler: {type: always_sample}}]": "add a rule without it",
	} {
		_, err := fixtures.LoadConfig(config)
		require.ErrorContains(t, err, expected)
	}
}

func TestExpiresAt_IsShownOnTheStatusPage(t *testing.T) {
	for offset, expected := range map[time.Duration]string{30 * time.Minute: "Expires in ", -time.Minute: "Expired, and safe to delete"} {
		f := fixtures.New(t, statusPageSetting+formatExpiringRules(time.Now().Add(offset).Format(time.RFC3339))).Start()
		_, page := getPage(f, "/", "")
		assert.Contains(t, page, expected)
	}
}

func TestRulesFile_StartUsesTheLastValidRulesFromStorage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := fixture.WriteFile(t, filepath.Join(t.TempDir(), "rules.yaml"), formatKeepByName("first"))
		config := "rules_file: " + path
		f, storage := fixtures.NewWithStorage(t, config, nil)
		f.Start()
		for _, text := range []string{formatKeepByName("second"), "rules: ["} {
			fixture.WriteFile(t, path, text)
			fixture.AdvanceTime(time.Second)
		}
		f.Shutdown()

		f, _ = fixtures.NewWithStorage(t, config, storage.Snapshot())
		f.Start().Send(newRootSpan(1, "first"), newRootSpan(2, "second"))
		fixture.AdvanceTime(fixture.AfterDelay)
		assert.Equal(t, []string{"second"}, f.ExportedNames())
		require.ErrorContains(t, f.Host.StatusError(), path)
		assert.Zero(t, f.ReadCount("rules_file_valid"))

		_, err := f.Factory.CreateTraces(t.Context(), processortest.NewNopSettings(f.Factory.Type()), f.Config, consumertest.NewNop())
		require.ErrorContains(t, err, path, "the validate command still rejects the file")
		withoutBackup, _ := fixtures.NewWithStorage(t, config, nil)
		require.ErrorContains(t, withoutBackup.Processor.Start(t.Context(), withoutBackup.Host), "no earlier valid rules")

		fixture.WriteFile(t, path, formatKeepByName("third"))
		fixture.AdvanceTime(time.Second)
		assert.Equal(t, 1, f.ReadCount("rules_file_valid"))
	})
}

func TestRuleThrottled_NamesTheKeepRuleThatTheBudgetCuts(t *testing.T) {
	config := "budget: {throughput: 20}\nrules:\n" +
		"  - {name: incident, conditions: ['span.name == \"acme\"'], sampler: {type: always_sample}}\n" + fixture.ErrorsRule + fixture.RestRule
	fixtures.Run(t, config, func(t *testing.T, f *fixture.Fixture) {
		sendTraffic := func(firstSecond, incidentRate int) {
			for second := firstSecond; second < firstSecond+60; second++ {
				var spans []fixture.Span
				for i := range incidentRate + 40 {
					spans = append(spans, fixture.Span{TraceID: fixture.RandomID(100*second + i), Root: true, Failed: i < 5})
					if i >= 40 {
						spans[i].Name = "acme"
					}
				}
				f.Send(spans...)
				fixture.AdvanceTime(time.Second)
			}
		}
		sendTraffic(0, 0)
		assert.Zero(t, f.ReadCount("rule_throttled"), "a catch-all that fills the budget is not reported")
		sendTraffic(60, 40)
		assert.Equal(t, 1, f.ReadCount("rule_throttled", "rule=errors"))
	})
}
