package adaptivetailsamplingprocessor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

func TestBudgetConfig_ParsesVolume(t *testing.T) {
	for text, expected := range map[string]BudgetConfig{
		"5000":       {Volume: 5000},
		"5e9":        {Volume: 5e9},
		`"5e9"`:      {Volume: 5e9},
		"1_000_000":  {Volume: 1e6},
		"2TB":        {Volume: 2e12, Unit: UnitBytes},
		"1.5 tb":     {Volume: 1.5e12, Unit: UnitBytes},
		"300kB":      {Volume: 3e5, Unit: UnitBytes},
		`" 512GiB "`: {Volume: 512 << 30, Unit: UnitBytes},
	} {
		cfg, err := loadConfig(fixture.KeepAll + "storage: file_storage\nbudget: {period: day, volume: " + text + "}")
		require.NoError(t, err, text)
		expected.Period = PeriodDay
		assert.Equal(t, expected, *cfg.Budget.Get(), text)
	}
}

func TestSamplerConfig_KeepsKeysOfShareWeights(t *testing.T) {
	cfg, err := loadConfig(`rules: [{name: a, sampler: {type: always_sample, max_throughput: 5, share_by: [root.name],
		share_weights: {Payments: 5, a.b: 0.5, "Cart::Add": 2, 42: 3, true: 4, <missing>: 6}}}]`)
	require.NoError(t, err)
	expected := ShareWeights{"Payments": 5, "a.b": 0.5, "Cart::Add": 2, "42": 3, "true": 4, "<missing>": 6}
	assert.Equal(t, expected, cfg.Rules[0].Sampler.ShareWeights)
	assert.Equal(t, map[string]string{"max_throughput": "5"}, formatSamplerSettings(cfg.Rules[0].Sampler))
}

func FuzzParseVolume(f *testing.F) {
	f.Add("1.5 TiB")
	f.Add("é")
	f.Fuzz(func(t *testing.T, text string) {
		if _, _, err := parseVolume(text); err != nil {
			assert.ErrorContains(t, err, "volume is ")
		}
	})
}
