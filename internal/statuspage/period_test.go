package statuspage

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

var testPeriodStart = time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC)

// newPeriodStatus returns the status at 09:00 of a day whose history begins at 06:00.
func newPeriodStatus() Status {
	return Status{
		Time: testPeriodStart.Add(9 * time.Hour),
		Budget: &observe.Budget{Unit: "bytes", Period: &observe.BudgetPeriod{
			Period: "day", Start: testPeriodStart, End: testPeriodStart.AddDate(0, 0, 1), RecordedSince: testPeriodStart.Add(6 * time.Hour),
			Volume: 4e9, Limit: 3e9, Spending: observe.Spending{Spent: 1.68e9, Forecast: 2.52e9},
			Hourly: []float64{6: 0.84e9, 8: 0.84e9, 9: 0},
		}},
	}
}

type staticSource struct {
	Source
	status Status
}

func (s staticSource) Status() Status { return s.status }

func renderPage(t *testing.T, status Status) string {
	t.Helper()
	recorder := httptest.NewRecorder()
	NewHandler(staticSource{status: status}).ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/", http.NoBody))
	require.Equal(t, http.StatusOK, recorder.Code, recorder.Body.String())
	return recorder.Body.String()
}

func TestPeriodChart_StartsAtRecordedSince(t *testing.T) {
	status := newPeriodStatus()
	chart := newPeriodChart(status.Budget.Period, status.Time)
	assert.Equal(t, "25.00,100.00 29.17,75.00 33.33,75.00 37.50,50.00", chart.Spent)
	assert.Equal(t, "37.50,50.00 100.00,25.00", chart.Forecast)
	assert.Equal(t, "25.00,100.00 100.00,10.71", chart.EvenPace)
	assert.InDelta(t, 10.71, chart.LimitY, 0.01)
	assert.InDelta(t, 25, chart.UnrecordedWidth, 0)
	assert.Equal(t, []axisTick{{0, "00:00"}, {25, "06:00"}, {50, "12:00"}, {75, "18:00"}}, chart.Ticks)
}

func TestPeriodChart_ExtendsAxisWhenSpentExceedsLimit(t *testing.T) {
	end := testPeriodStart.AddDate(0, 1, 0)
	chart := newPeriodChart(&observe.BudgetPeriod{
		Period: "month", Start: testPeriodStart, End: end, RecordedSince: testPeriodStart,
		Limit: 56, Spending: observe.Spending{Spent: 100, Forecast: 100},
	}, end.Add(time.Second))
	assert.Equal(t, "0.00,100.00 100.00,10.71", chart.Spent)
	assert.InDelta(t, 50, chart.LimitY, 0.01)
	assert.Equal(t, []axisTick{{0, "Feb 1"}, {25, "Feb 8"}, {50, "Feb 15"}, {75, "Feb 22"}}, chart.Ticks)
	assert.Equal(t, "Mar 1", chart.EndLabel)
}

func TestBudgetNotices_MissingHistoryIsNotAProblem(t *testing.T) {
	status := newPeriodStatus()
	status.Budget.Period.FirstRule = &observe.RuleDemand{Rule: "errors", Forecast: 3e9}
	status.addBudgetNotices()
	require.Len(t, status.Notices, 1)
	assert.Equal(t, "The budget has no history before Feb 1, 06:00 UTC.", status.Notices[0].What)
	assert.Contains(t, status.Notices[0].Effect, "3 GB of 4 GB")
	assert.Empty(t, status.Problems)
	assert.Equal(t, SeverityOK, status.Health().Severity)
}

func TestBudgetNotices_FirstRuleAboveLimitIsAProblem(t *testing.T) {
	status := newPeriodStatus()
	status.Budget.Period.RecordedSince = testPeriodStart
	status.Budget.Period.FirstRule = &observe.RuleDemand{Rule: "errors", Forecast: 3.5e9}
	status.addBudgetNotices()
	require.Len(t, status.Notices, 1)
	require.Len(t, status.Problems, 1)
	assert.Regexp(t, "“errors” alone .* reach 3.5 GB, and the limit is 3 GB", status.Problems[0])
	assert.Equal(t, SeverityError, status.Health().Severity)
	assert.NotContains(t, renderPage(t, status), "Since")
}

func TestPage_ShowsThroughputOnlyIfConfigured(t *testing.T) {
	status := newPeriodStatus()
	page := renderPage(t, status)
	assert.Contains(t, page, "<b>1.68 GB</b> of 3 GB spent")
	assert.NotContains(t, page, "Budget used")

	status.Budget.Throughput = 1024
	assert.Regexp(t, "(?s)Budget used.*Budget spent this day", renderPage(t, status))
}

func TestPage_ListsRulesThatSpentMost(t *testing.T) {
	status := newPeriodStatus()
	period := status.Budget.Period
	for i := range maxRules + 1 {
		period.Rules = append(period.Rules, observe.RuleSpending{Rule: fmt.Sprint("rule", i), Spending: observe.Spending{Spent: float64(i)}})
	}
	page := renderPage(t, status)
	assert.Contains(t, page, "the 100 of 101 rules")
	assert.Contains(t, page, "<b>rule100</b>")
	assert.NotContains(t, page, "<b>rule0</b>")
}

func TestIndicator_CatchAllWithMaxGoalFillsVolume(t *testing.T) {
	volume := newPeriodStatus().Budget
	for _, tt := range []struct {
		name       string
		budget     *observe.Budget
		goal       float64
		conditions []string
		expected   Indicator
	}{
		{"catch-all", volume, 100, nil, stateFillsBudget},
		{"lower goal", volume, 50, nil, stateCutByBudget},
		{"conditions", volume, 100, []string{"true"}, stateCutByBudget},
		{"no volume", &observe.Budget{Throughput: 1}, 100, nil, stateCutByBudget},
	} {
		rule := Rule{Rule: observe.Rule{Conditions: tt.conditions, Goal: &observe.Goal{Unit: "percent", Value: tt.goal}}}
		rule.Volume.SpansIn.PerSecond = 1
		rule.TracesLimited.Budget.PerSecond = 1
		assert.Equal(t, tt.expected, rule.computeIndicator(tt.budget), tt.name)
	}
}
