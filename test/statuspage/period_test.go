package statuspage

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/browsertest"
)

// periodSource has a monthly budget, with HTML markup in the names of a rule and of a share.
type periodSource struct{ statuspage.Source }

func (periodSource) Status() statuspage.Status {
	start := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	spending := observe.Spending{Spent: 1.25e12, Forecast: 1.5e12}
	return statuspage.Status{
		Time: start.AddDate(0, 0, 20),
		Rules: []statuspage.Rule{{Rule: observe.Rule{
			Name: markup, Shares: &observe.Shares{Largest: []observe.Share{{Value: markup, Weight: 5}}},
		}}},
		Budget: &observe.Budget{Unit: "bytes", Period: &observe.BudgetPeriod{
			Period: "month", Start: start, End: start.AddDate(0, 1, 0), RecordedSince: start.AddDate(0, 0, 3),
			Limit: 2e12, Spending: spending,
			Rules: []observe.RuleSpending{{Rule: markup, Spending: spending, Shares: []observe.ShareSpending{
				{Value: markup, Weight: 5, Spending: spending},
				{Value: strings.Repeat("é", 300)},
			}}},
		}},
	}
}

func TestStatusPage_ShowsBudgetPeriodInNarrowWindow(t *testing.T) {
	server := httptest.NewServer(statuspage.NewHandler(periodSource{}))
	defer server.Close()
	page := browsertest.Open(t, server.URL, browsertest.Window{Width: 320})

	assert.Equal(t, markup+"\t5\t1.25 TB\t1.5 TB", page.Eval(`document.querySelector(".spending .share").innerText`))
	assert.Equal(t, "null", page.Eval(`document.getElementById("users")`), "user-controlled text must be escaped")
	// The spent line covers 17 of 31 days.
	assert.Equal(t, "55", page.Eval(`Math.round(document.querySelector("polyline.spent").getBBox().width)`))
	assert.False(t, page.Overflows())
	assert.Empty(t, page.Errors)
}
