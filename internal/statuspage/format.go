package statuspage

import (
	"html/template"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage/figure"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// visibleRowCount is the number of rows of a fingerprint or share table that are not collapsed.
const visibleRowCount = 6

// templateFuncs are the functions that page.html calls.
var templateFuncs = template.FuncMap{
	"formatCount":           figure.Count[int64],
	"formatNumber":          figure.Number,
	"formatPercent":         formatPercent,
	"formatRatio":           figure.Percent[float64],
	"formatBytes":           figure.Bytes[int64],
	"formatAmount":          formatAmount,
	"formatElapsed":         formatElapsed,
	"formatPlural":          figure.Plural,
	"formatSeconds":         formatSeconds,
	"formatClockTime":       formatClockTime,
	"formatVolume":          figure.Volume,
	"formatDateTime":        formatDateTime,
	"newPeriodChart":        newPeriodChart,
	"newGauge":              newGauge,
	"newChart":              newChart,
	"visibleShares":         selectVisibleRows[observe.Share],
	"collapsedShares":       selectCollapsedRows[observe.Share],
	"visibleFingerprints":   selectVisibleRows[observe.Fingerprint],
	"collapsedFingerprints": selectCollapsedRows[observe.Fingerprint],
}

func selectVisibleRows[T any](rows []T) []T { return truncateSlice(rows, visibleRowCount) }

func selectCollapsedRows[T any](rows []T) []T { return rows[min(len(rows), visibleRowCount):] }

func formatPercent(fraction float64) string { return figure.Number(100*fraction) + "%" }

func formatSeconds(seconds float64) string {
	return figure.Duration(time.Duration(seconds * float64(time.Second)))
}

func formatElapsed(from, to time.Time) string {
	return figure.Duration(to.Sub(from).Round(time.Second))
}

func formatClockTime(t time.Time) string { return t.UTC().Format("15:04:05 UTC") }

func formatDateTime(t time.Time) string { return t.UTC().Format("Jan 2, 15:04 UTC") }

// formatAmount formats a value in the unit of a goal or a budget.
func formatAmount(unit string, value float64) string {
	switch unit {
	case "percent":
		return figure.Number(value) + "%"
	case "bytes":
		return figure.Bytes(value) + "/s"
	default:
		return figure.Number(value) + " " + unit + "/s"
	}
}
