package replay

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRuleNotesSimulation_NameTheLimitThatLoweredTheProbability(t *testing.T) {
	// For two minutes, 100 traces a second, of which ten fail. One service sends nine in ten.
	recording := newRecording(12_000, func(i int) spanSpec {
		service := "busy"
		if i%10 == 1 {
			service = "quiet"
		}
		return spanSpec{trace: i, end: time.Duration(i) * 10 * ms, hasError: i%10 == 0, service: service}
	})
	buildRules := func(extraSettings string) string {
		return `rules: [{name: errors, conditions: [span.status.code == STATUS_CODE_ERROR], sampler: {type: always_sample}},
			{name: rest, sampler: {type: always_sample` + extraSettings + "}}]\n"
	}
	getLastNote := func(o Outcome) string { return o.RuleNotes()[len(o.RuleNotes())-1] }

	outcome := replayConfig(t, buildRules("")+"budget: {throughput: 40, unit: traces}", recording...)
	require.NotNil(t, outcome.Budget)
	assert.InEpsilon(t, 40, outcome.Budget.Achieved, 0.1)
	assert.InEpsilon(t, 100, outcome.Budget.Offered, 0.05)
	assert.Regexp(t, `\ntotal .* budget +40 traces/s`, outcome.GoalTable().String())
	assert.Contains(t, getLastNote(outcome), "Rule rest: the budget lowered the probability of")

	outcome = replayConfig(t, buildRules(", max_throughput: 30"), recording...)
	assert.Nil(t, outcome.Budget)
	assert.Contains(t, getLastNote(outcome), "Rule rest: max_throughput lowered the probability of")

	outcome = replayConfig(t, buildRules(`, max_throughput: 30, share_by: ['resource.attributes["service.name"]']`), recording...)
	assert.Contains(t, getLastNote(outcome), "Rule rest: share_by lowered the probability of")
}

func TestProblems_GiveSpecificAdviceForShareBySelectors(t *testing.T) {
	const config = `
rules:
  - name: all
    sampler: {type: always_sample, max_throughput: 50, share_by: ['span.attributes["typo"]', 'span.attributes["key"]']}`
	outcome := replayConfig(t, config, newRecording(300, func(i int) spanSpec {
		return spanSpec{trace: i, end: time.Duration(i) * 5 * ms, key: strconv.Itoa(i)}
	})...)

	problems := strings.Join(outcome.Problems(), "\n")
	assert.Regexp(t, `typo.* in share_by has been missing .* that senders set it`, problems)
	assert.Regexp(t, `key.* in share_by has a different value .* such as a team`, problems)
	assert.NotRegexp(t, `root\.name|route`, problems)
}

func TestGoalNotes_StateAPeriodThatExceedsTheRecording(t *testing.T) {
	const budget = "budget: {throughput: 1000}\n"
	// A trace without a root span is decided trace_timeout, 60 s, later than one with a root span.
	halfRootless := newRecording(101, func(i int) spanSpec {
		return spanSpec{trace: i, end: time.Duration(i) * time.Second, isChild: i%2 == 1}
	})
	allRooted := newRecording(101, func(i int) spanSpec { return spanSpec{trace: i, end: time.Duration(i) * time.Second} })

	outcome := replayConfig(t, budget+keepAllRules, halfRootless...)

	assert.InDelta(t, outcome.Total.Kept.Spans, outcome.Budget.Achieved*outcome.ThroughputSeconds, 1e-6)
	require.Len(t, outcome.GoalNotes(), 1)
	assert.Regexp(t, `averaged over up to 2m\d+s, not the recording's 1m40s`, outcome.GoalNotes()[0])
	assert.Empty(t, replayConfig(t, budget+keepAllRules, allRooted...).GoalNotes())
	assert.Empty(t, replayConfig(t, keepAllRules, halfRootless...).GoalNotes())
}

func TestProblems_NameUniqueAndMissingSelectors(t *testing.T) {
	config := strings.Replace(adaptiveRules, `"key"]'`, `"key"]', 'span.attributes["absent"]', 'resource.attributes["service.name"]'`, 1)
	recording := newRecording(1500, func(i int) spanSpec {
		return spanSpec{trace: i, end: time.Duration(i) * ms, key: strconv.Itoa(i), service: "shop"}
	})

	problems := replayConfig(t, config, recording...).Problems()

	require.Len(t, problems, 2)
	assert.Contains(t, problems[0], `Rule default: the selector span.attributes["key"] has a different value in nearly every trace`)
	assert.Contains(t, problems[1], `span.attributes["absent"] has been missing from every trace`)
}
