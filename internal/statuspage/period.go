package statuspage

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

const (
	// periodTickCount is the number of labels on the time axis, excluding the one at its end.
	periodTickCount = 4
	// periodHeadroom is the top of the y axis relative to the largest value. It leaves space for the limit's label.
	periodHeadroom = 1.12
)

// periodChart is a line chart of the cumulative volume of a budget period, in an SVG view box of 100 by 100.
type periodChart struct {
	// Spent, Forecast and EvenPace are the points of polylines.
	Spent, Forecast, EvenPace string
	LimitY                    float64
	// UnrecordedWidth is the width of the interval before RecordedSince.
	UnrecordedWidth float64
	Ticks           []axisTick
	EndLabel        string
}

type axisTick struct {
	X     float64
	Label string
}

// periodScale converts times and volumes to the coordinates of a periodChart.
type periodScale struct {
	start, end time.Time
	maxVolume  float64
}

func (s periodScale) scaleTime(t time.Time) float64 {
	return min(100, max(0, 100*t.Sub(s.start).Seconds()/s.end.Sub(s.start).Seconds()))
}

func (s periodScale) scaleVolume(volume float64) float64 { return 100 - 100*volume/s.maxVolume }

func (s periodScale) formatPoint(t time.Time, volume float64) string {
	return fmt.Sprintf("%.2f,%.2f", s.scaleTime(t), s.scaleVolume(volume))
}

func newPeriodChart(period *observe.BudgetPeriod, now time.Time) periodChart {
	maxVolume := periodHeadroom * max(period.Limit, period.Spent, period.Forecast, math.SmallestNonzeroFloat64)
	scale := periodScale{start: period.Start, end: period.End, maxVolume: maxVolume}
	firstPoint := scale.formatPoint(period.RecordedSince, 0)
	currentPoint := scale.formatPoint(now, period.Spent)

	spentPoints := []string{firstPoint}
	var cumulativeVolume float64
	for hour, volume := range period.Hourly {
		cumulativeVolume += volume
		hourEnd := period.Start.Add(time.Duration(hour+1) * time.Hour)
		if hourEnd.After(period.RecordedSince) && hourEnd.Before(now) {
			spentPoints = append(spentPoints, scale.formatPoint(hourEnd, cumulativeVolume))
		}
	}
	chart := periodChart{
		Spent:           strings.Join(append(spentPoints, currentPoint), " "),
		Forecast:        currentPoint + " " + scale.formatPoint(period.End, period.Forecast),
		EvenPace:        firstPoint + " " + scale.formatPoint(period.End, period.Limit),
		LimitY:          scale.scaleVolume(period.Limit),
		UnrecordedWidth: scale.scaleTime(period.RecordedSince),
	}

	tickInterval, layout := 7*24*time.Hour, "Jan 2"
	if period.Period == "day" {
		tickInterval, layout = 6*time.Hour, "15:04"
	}
	for i := range periodTickCount {
		tickTime := period.Start.Add(time.Duration(i) * tickInterval)
		chart.Ticks = append(chart.Ticks, axisTick{X: scale.scaleTime(tickTime), Label: tickTime.UTC().Format(layout)})
	}
	chart.EndLabel = period.End.UTC().Format(layout)
	return chart
}
