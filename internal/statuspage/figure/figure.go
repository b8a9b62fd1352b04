// Package figure formats numbers for display, consistently on the status page and in reports.
package figure

import (
	"fmt"
	"strconv"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Count rounds value to an integer, and formats it with thousands separators.
func Count[N int | int64 | float64](value N) string {
	return message.NewPrinter(language.English).Sprintf("%.0f", float64(value))
}

// Plural formats a count followed by noun, which must have a regular plural.
func Plural(value int64, noun string) string {
	if value != 1 {
		noun += "s"
	}
	return Count(value) + " " + noun
}

// Number formats value with three significant digits, or as an integer if it is 100 or more.
// A nonzero value below 0.001 gives "<0.001", so value must not be negative.
func Number(value float64) string {
	switch {
	case value >= 100 || value == 0:
		return Count(value)
	case value < 0.001:
		return "<0.001"
	default:
		return strconv.FormatFloat(value, 'g', 3, 64)
	}
}

// Percent formats part as a percentage of whole, or returns "-" if whole is 0.
func Percent[N int | int64 | float64](part, whole N) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole))
}

// Duration formats d with at most two units, as in "0.25 s", "90 s" or "2 h 5 min".
func Duration(d time.Duration) string {
	seconds := int(d.Round(time.Second).Seconds())
	switch {
	case d > 0 && d < time.Second:
		return Number(d.Seconds()) + " s"
	case seconds < 120:
		return fmt.Sprintf("%d s", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%d min %d s", seconds/60, seconds%60)
	case seconds < 86400:
		return fmt.Sprintf("%d h %d min", seconds/3600, seconds/60%60)
	default:
		return fmt.Sprintf("%d d %d h", seconds/86400, seconds/3600%24)
	}
}

// Bytes formats a size in the largest binary unit, up to TiB, in which it is at least 1.
func Bytes[N int | int64 | float64](value N) string {
	return formatSize(float64(value), 1024, "B", "KiB", "MiB", "GiB", "TiB")
}

// Volume formats the volume of a budget period in unit, which is "spans", "traces" or "bytes". Bytes have decimal
// prefixes, as in a backend's bill.
func Volume(unit string, value float64) string {
	if unit == "bytes" {
		return formatSize(value, 1000, "B", "kB", "MB", "GB", "TB", "PB")
	}
	return Count(value) + " " + unit
}

// formatSize uses the largest of units in which size is at least 1. Each unit is base times the previous one.
func formatSize(size, base float64, units ...string) string {
	for ; size >= base && len(units) > 1; units = units[1:] {
		size /= base
	}
	return Number(size) + " " + units[0]
}
