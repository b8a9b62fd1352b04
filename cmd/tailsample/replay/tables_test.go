package replay

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestShareTableSimulation_ListsTheVolumeOfEachValue(t *testing.T) {
	const config = `
rules:
  - name: errors
    conditions: [span.status.code == STATUS_CODE_ERROR]
    sampler: {type: always_sample, max_throughput: 1000, share_by: ['span.attributes["key"]']}
  - {name: rest, sampler: {type: always_sample, max_throughput: 50, share_by: ['root.attributes["key"]']}}`
	// For a minute, one team sends 190 spans a second, and another 10.
	recording := newRecording(12_000, func(i int) spanSpec {
		return spanSpec{trace: i, end: time.Duration(i) * 5 * ms, key: map[bool]string{true: "quiet", false: "busy"}[i%20 == 0]}
	})
	// A late span has no root to give it a value, and counts under that of its trace.
	recording = append(recording, newRequest(
		spanSpec{trace: 0, end: 50 * time.Second, isChild: true},
		spanSpec{trace: -1, end: time.Minute, hasError: true, key: "busy"},
	))
	outcome := replayConfig(t, config, recording...)

	require.Len(t, outcome.Shares.Busiest, 3)
	busy := outcome.Shares.Busiest[0]
	quiet := outcome.Shares.Busiest[1]
	assert.Equal(t, []int64{11_400, 601}, []int64{busy.In.Spans, quiet.In.Spans})
	assert.Equal(t, outcome.Rules[1].Kept.Spans, busy.Kept.Spans+quiet.Kept.Spans)
	assert.Regexp(t, `\nquiet +rest +600 +\d+ +601 .*\nbusy +errors +1 +1 `, outcome.ShareTable().String())

	outcome.Shares.Distinct += 7
	assert.Contains(t, outcome.ShareTable().String(), "(7 more)")
	assert.Nil(t, replayConfig(t, keepAllRules, recording[0]).ShareTable())
}
