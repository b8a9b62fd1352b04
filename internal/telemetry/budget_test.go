package telemetry

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/pipeline"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/metadata"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// budgetSource has only a budget.
type budgetSource struct {
	observe.Source
	budget observe.Budget
}

func (budgetSource) Buffer() observe.Buffer { return observe.Buffer{} }
func (budgetSource) Delivery(pipeline.Signal) (observe.Backlog, bool) {
	return observe.Backlog{}, false
}
func (budgetSource) Advice() []observe.Advice  { return nil }
func (budgetSource) Rules() []observe.Rule     { return nil }
func (s budgetSource) Budget() *observe.Budget { return &s.budget }

// collectBudgetGauges returns the value of each budget series, keyed by its name after "budget_" and its labels.
func collectBudgetGauges(t *testing.T, budget observe.Budget) map[string]float64 {
	t.Helper()
	provider := componenttest.NewTelemetry()
	defer func() { require.NoError(t, provider.Shutdown(t.Context())) }()
	telemetry, err := New(component.NewID(metadata.Type), provider.NewTelemetrySettings())
	require.NoError(t, err)
	_, err = telemetry.RegisterGauges(budgetSource{budget: budget})
	require.NoError(t, err)

	var collected metricdata.ResourceMetrics
	require.NoError(t, provider.Reader.Collect(t.Context(), &collected))
	values := map[string]float64{}
	for _, metric := range collected.ScopeMetrics[0].Metrics {
		if _, name, found := strings.Cut(metric.Name, "_budget_"); found {
			for _, point := range metric.Data.(metricdata.Gauge[float64]).DataPoints {
				values[name+" "+point.Attributes.Encoded(attribute.DefaultEncoder())] = point.Value
			}
		}
	}
	return values
}

func TestGauges_OmitPeriodWithoutVolume(t *testing.T) {
	actual := collectBudgetGauges(t, observe.Budget{Throughput: 5, Unit: "spans"})
	assert.Equal(t, map[string]float64{"limit unit=spans": 5}, actual)
}

func TestGauges_DescribePeriodAndOmitLimitWithoutThroughput(t *testing.T) {
	start := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	actual := collectBudgetGauges(t, observe.Budget{Unit: "bytes", Period: &observe.BudgetPeriod{
		Period: "day", Start: start, RecordedSince: start.Add(6 * time.Hour), Volume: 100, Limit: 75,
		Spending:  observe.Spending{Spent: 30, Forecast: 74},
		FirstRule: &observe.RuleDemand{Rule: "errors", Forecast: 25},
		Rules: []observe.RuleSpending{
			{Rule: "errors", Spending: observe.Spending{Spent: 10, Forecast: 24}},
			{Rule: "default", Spending: observe.Spending{Spent: 20, Forecast: 50}, Shares: []observe.ShareSpending{
				{Value: "team\xff", Spending: observe.Spending{Spent: 19, Forecast: 49}},
			}},
		},
	}})
	assert.Equal(t, map[string]float64{
		"period_unrecorded period=day":                                              21600,
		"period_limit period=day,unit=bytes":                                        75,
		"period_spent period=day,unit=bytes":                                        30,
		"period_forecast period=day,unit=bytes":                                     74,
		"period_first_rule_forecast period=day,rule=errors,unit=bytes":              25,
		"period_rule_spent period=day,rule=errors,unit=bytes":                       10,
		"period_rule_forecast period=day,rule=errors,unit=bytes":                    24,
		"period_rule_spent period=day,rule=default,unit=bytes":                      20,
		"period_rule_forecast period=day,rule=default,unit=bytes":                   50,
		"period_share_spent period=day,rule=default,unit=bytes,value=team\uFFFD":    19,
		"period_share_forecast period=day,rule=default,unit=bytes,value=team\uFFFD": 49,
	}, actual)
}

func TestBudgetSaved_ReportsProblemUntilSuccess(t *testing.T) {
	core, logs := observer.New(zap.ErrorLevel)
	settings := componenttest.NewNopTelemetrySettings()
	settings.Logger = zap.New(core)
	telemetry, err := New(component.NewID(metadata.Type), settings)
	require.NoError(t, err)

	cause := errors.New("disk full")
	telemetry.BudgetSaved(cause)
	telemetry.BudgetSaved(cause)
	problems := telemetry.Health.Problems()
	require.Len(t, problems, 1)
	assert.Equal(t, observe.SubsystemBudget, problems[0].Subsystem)
	require.ErrorIs(t, problems[0].Cause, cause)
	assert.Equal(t, 1, logs.Len(), "the log is rate-limited")

	telemetry.BudgetSaved(nil)
	assert.Empty(t, telemetry.Health.Problems())
}
