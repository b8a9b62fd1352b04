package adaptivetailsamplingprocessor

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

func TestStatus_ShowsPeriodWeightsAndNotices(t *testing.T) {
	config := "budget: {volume: 100000, period: day}\n" + fixture.KeepErrors +
		"  - {name: rest, sampler: {type: always_sample, share_weights: {payments: 5}, " + fixture.ShareByService + "}}\n"
	synctest.Test(t, func(t *testing.T) {
		fixture.AdvanceTime(6 * time.Hour) // Virtual time starts at midnight UTC.
		f, _ := fixtures.NewWithStorage(t, config, nil)
		generator := &fixture.Generator{Fixture: f.Start()}
		generator.SendTraffic(30, map[string]int{"errors": 10, "payments": 10, "search": 10})
		fixture.AdvanceTime(time.Minute)
		generator.SendTraffic(30, map[string]int{"errors": 10})
		status := getEngine(f).newStatusSource(statuspage.NewCounter(time.Now())).Status()

		weights := map[string]float64{}
		for _, share := range status.Budget.Period.Rules[1].Shares {
			weights[share.Value] = share.Weight
		}
		assert.Equal(t, map[string]float64{"payments": 5, "search": 1}, weights, "idle shares have their weights")
		require.Len(t, status.Notices, 2)
		assert.Contains(t, status.Notices[0].What, "“errors” alone is forecast to exceed")
		assert.Contains(t, status.Notices[1].Effect, "75,000 spans of 100,000 spans")
	})
}
