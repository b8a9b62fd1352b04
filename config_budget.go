package adaptivetailsamplingprocessor

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"go.opentelemetry.io/collector/confmap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/validation"
)

// BudgetConfig limits all rules together: by a throughput, by a volume for each period, or by both. 0 means unset.
type BudgetConfig struct {
	Throughput float64        `mapstructure:"throughput"`
	Unit       ThroughputUnit `mapstructure:"unit"`
	Volume     float64        `mapstructure:"volume"`
	Period     BudgetPeriod   `mapstructure:"period"`
}

// BudgetPeriod is a calendar period in UTC.
type BudgetPeriod string

// The periods.
const (
	PeriodDay   BudgetPeriod = "day"
	PeriodMonth BudgetPeriod = "month"
)

// bytesBySuffix has lower-case keys.
var bytesBySuffix = map[string]float64{
	"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
}

// rejectScalarBudget explains a budget that is a bare value.
func rejectScalarBudget(conf *confmap.Conf) error {
	if _, isMap := conf.Get("budget").(map[string]any); !isMap && conf.Get("budget") != nil {
		return fmt.Errorf("budget is %v; use a map, as in budget: {throughput: 2000, unit: spans} or budget: {volume: 2TB, period: month}",
			conf.Get("budget"))
	}
	return nil
}

// Unmarshal accepts a volume with a suffix such as TB, which also makes bytes the default unit.
func (c *BudgetConfig) Unmarshal(conf *confmap.Conf) error {
	text, isText := conf.Get("volume").(string)
	if !isText {
		return conf.Unmarshal(c)
	}
	volume, isBytes, err := parseVolume(text)
	if err != nil {
		return err
	}
	settings := conf.ToStringMap()
	settings["volume"] = volume
	if err := confmap.NewFromStringMap(settings).Unmarshal(c); err != nil {
		return err
	}
	if !isBytes {
		return nil
	}
	c.Unit = cmp.Or(c.Unit, UnitBytes)
	if c.Unit != UnitBytes {
		return fmt.Errorf("volume is %q and unit is %q; use unit: bytes, or a volume without a suffix", text, c.Unit)
	}
	return nil
}

func parseVolume(text string) (volume float64, isBytes bool, _ error) {
	trimmed := strings.TrimSpace(text)
	number := strings.TrimRightFunc(trimmed, unicode.IsLetter)
	suffix := strings.ToLower(trimmed[len(number):])
	multiplier, isBytes := bytesBySuffix[suffix]
	volume, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || suffix != "" && !isBytes {
		return 0, false, fmt.Errorf("volume is %q; use a number such as 5e9, or bytes with a suffix from kB to TB or KiB to TiB, such as 1.5TB",
			text)
	}
	return volume * cmp.Or(multiplier, 1), isBytes, nil
}

// validateBudget checks a budget from the configuration or from its rules file. budget may be nil.
func (c *Config) validateBudget(budget *BudgetConfig) error {
	if budget == nil {
		return nil
	}
	var v validation.Errors
	hasPeriod := budget.Volume != 0 || budget.Period != ""
	if budget.Throughput != 0 || !hasPeriod {
		v.Check(isPositive(budget.Throughput), "budget.throughput", budget.Throughput, "a value above 0, or set budget.volume")
	}
	if hasPeriod {
		v.Check(isPositive(budget.Volume), "budget.volume", budget.Volume, "a value above 0, or remove budget.period")
		v.Check(budget.Period == PeriodDay || budget.Period == PeriodMonth, "budget.period", strconv.Quote(string(budget.Period)), "day or month")
		v.Check(c.Storage != nil || c.Fleet.HasValue() || c.isReplay, "budget.volume", "set without storage or fleet",
			"one of them, since a restart would otherwise forget the volume that has been spent")
	}
	return errors.Join(append(v, validateChoice("budget.unit", budget.Unit, UnitSpans, UnitTraces, UnitBytes))...)
}
