package monitoring

import (
	"fmt"
	"testing"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

// The first rule matches every trace, and the traffic would spend the volume within a minute.
const overBudgetRules = `
budget: {volume: 10MB, period: month}
rules:
  - {name: first, conditions: ['trace.span_count > 0'], sampler: {type: always_sample}}
`

const fleetPrometheusConfig = `
global: {scrape_interval: 500ms, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs: [{job_name: fleet, static_configs: [{targets: [%q, %q]}]}]
`

func TestMonitoring_CountsPeriodOfFleetOnce(t *testing.T) {
	t.Parallel()
	active := startSampler(t, overBudgetRules, "")
	idle := startSampler(t, overBudgetRules, fmt.Sprintf("fleet: {endpoints: [%q]}", active.store.Endpoint))
	prometheus := collectortest.RunPrometheus(t,
		fmt.Sprintf(fleetPrometheusConfig, writeShortenedAlerts(t), active.MetricsEndpoint, idle.MetricsEndpoint))
	active.sendTraffic(t.Context(), t, traffic.Shape{})

	const prefix = collectortest.ProcessorPrefix
	dashboard := loadDashboard(t, ".*", "1m")
	spentQuery := dashboard.findQuery(t, "Period budget", "spent this {{period}} ({{unit}})")
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		require.Len(t, runQuery(t, prometheus, prefix+"budget_period_spent > 0"), 2, "the idle member reports the fleet's spending")
		assert.NotEmpty(t, runQuery(t, prometheus, fmt.Sprintf("%s == on () max(%sbudget_period_spent)", spentQuery, prefix)))

		alerts := runQuery(t, prometheus, `ALERTS{alertname="TailSamplingFirstRuleOverBudget",alertstate="firing"}`)
		require.Len(t, alerts, 1)
		assert.Equal(t, model.LabelValue("first"), alerts[0].Metric["rule"])
	}, waitTimeout, pollInterval)

	assert.Empty(t, runQuery(t, prometheus, prefix+"budget_limit"), "the budget has no throughput")
	assert.NotEmpty(t, runQuery(t, prometheus, dashboard.findQuery(t, "Budget", "kept ({{unit}})")))
	assert.Len(t, runQuery(t, prometheus, prefix+"budget_period_unrecorded > 0"), 2, "this is the fleet's first start")
}
