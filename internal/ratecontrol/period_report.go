package ratecontrol

import (
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol/ledger"
)

// PeriodReport is the state of the current period, for the whole fleet.
type PeriodReport struct {
	PeriodConfig
	Start, RecordedSince, End time.Time
	// Limit is the proportion of the volume for the time from RecordedSince.
	Limit, Spent Volume
	// Hourly has the spending of each hour from Start, up to the current one.
	Hourly []float64
	ledger.Breakdown
	// Demand and Planned are parallel to RuleNames. They are for the rest of the period, without and with the budget.
	Demand, Planned []Volume
}

// ReportPeriod describes a budget that has a period. It changes no limit.
func (b *Budget) ReportPeriod(now time.Time) PeriodReport {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.period
	maxRate := Rate(1 / minMagnitude)
	if b.next != nil {
		maxRate = b.next.total
	}
	a := p.allocate(now, b.gatherDemands(now).sumByRank(b.countEqualParts()), maxRate)
	report := PeriodReport{
		PeriodConfig:  p.PeriodConfig,
		Start:         a.start,
		RecordedSince: a.recordedSince,
		End:           a.end,
		Limit:         a.limit,
		Spent:         a.spent,
		Breakdown:     p.view.ReadBreakdown(p.Period, now),
	}
	for hour := a.start; !hour.After(now); hour = hour.Add(time.Hour) {
		report.Hourly = append(report.Hourly, p.view.ReadSpent(ledger.Hour, hour))
	}
	for rank, forecast := range a.forecast {
		report.Demand = append(report.Demand, forecast.over(a.timeLeft))
		report.Planned = append(report.Planned, min(forecast, a.available[rank]).over(a.timeLeft))
	}
	return report
}
