package integration

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/group"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

const adaptiveRule = "  - {name: rest, sampler: {type: adaptive_percentage, goal_percentage: 30, fingerprint_attributes: [root.name]}}\n"

func TestGroupsSimulation_AreKeptCompletelyOrDropped(t *testing.T) {
	const (
		groupCount = 1200
		groupSize  = 5
	)
	for config, newMember := range map[string]func(groupIndex, memberIndex int) fixture.Span{
		fixture.GroupBySession: func(groupIndex, i int) fixture.Span {
			return fixture.NewSessionSpan(groupIndex*groupSize+i, fmt.Sprint(groupIndex), fmt.Sprint("page ", i*groupIndex%7))
		},
		fixture.FollowLinks: func(groupIndex, i int) fixture.Span {
			index := groupIndex*groupSize + i
			name := fmt.Sprint("queue ", i*groupIndex%7)
			if i == 0 {
				return fixture.NewLinkedSpan(index, name)
			}
			return fixture.NewLinkedSpan(index, name, index-1)
		},
	} {
		// The gaps make members arrive together, while the previous one is pending, after it is decided, and in reverse order.
		for _, gap := range []int{0, 3, 25, -1} {
			fixtures.Run(t, config+"rules:\n"+adaptiveRule, func(t *testing.T, f *fixture.Fixture) {
				spansBySecond := make([][]fixture.Span, 200)
				for groupIndex := range groupCount {
					for i := range groupSize {
						second := groupSize + groupIndex/20 + i*gap
						spansBySecond[second] = append(spansBySecond[second], newMember(groupIndex, i))
					}
				}
				for _, spans := range spansBySecond {
					f.Send(spans...)
					fixture.AdvanceTime(time.Second)
				}
				kept := fixture.AssertCompleteGroups(t, groupSize, f.ExportedSpans())
				assert.InEpsilon(t, 0.3*groupCount, kept, 0.15, "three standard errors, with %s and a gap of %d s", config, gap)
				assert.Equal(t, groupCount*(groupSize-1), f.ReadCount("traces_grouped")+countZeroThresholds(f.ExportedSpans())*(groupSize-1)/groupSize)
				assert.Equal(t, groupCount, f.ReadCount("groups"))
				fixture.AdvanceTime(group.Lifetime + time.Minute)
				assert.Zero(t, f.ReadCount("groups"))
			})
		}
	}
}

func countZeroThresholds(spans []ptrace.Span) (n int) {
	for _, span := range spans {
		if strings.HasSuffix(span.TraceState().AsRaw(), "th:0") {
			n++
		}
	}
	return n
}

func TestGroups_RandomnessIsDocumentedHash(t *testing.T) {
	fixtures.Run(t, fixture.GroupBySession+fixture.FollowLinks+fixture.KeepAll, func(t *testing.T, f *fixture.Fixture) {
		withRValue := fixture.NewSessionSpan(3, "s", "own")
		sampled := fixture.NewSessionSpan(4, "s", "sampled")
		withRValue.TraceState = "ot=rv:00000000000001"
		sampled.TraceState = "ot=th:0001"
		f.Send(
			fixture.NewSessionSpan(1, "s", "keyed"),
			fixture.NewLinkedSpan(2, "linked", 9),
			withRValue,
			sampled,
			fixture.NewLinkedSpan(5, "linked to a session", 1),
		)
		fixture.AdvanceTime(fixture.AfterDelay)
		producer := fixture.RandomID(9)
		describeDecision := func(key []byte) string { return fmt.Sprintf("all root_span ot=rv:%.7x;th:0", sha256.Sum256(key)) }
		assert.Equal(t, map[string]string{
			"keyed": describeDecision([]byte("s")), "linked to a session": describeDecision([]byte("s")), "linked": describeDecision(producer[:]),
			"own": "all root_span ot=rv:00000000000001;th:0", "sampled": "all root_span ot=th:0001",
		}, f.DescribeDecisions())
	})
}

func TestGroups_ErrorKeepsPendingAndLaterMembers(t *testing.T) {
	const limitedErrorsRule = "  - {name: errors, conditions: ['span.status.code == STATUS_CODE_ERROR'], " +
		"sampler: {type: always_sample, max_throughput: 100}}\n"
	for _, rules := range []string{
		fixture.ErrorsRule + fixture.HealthRule + fixture.MillionthRule,
		fixture.HealthRule + fixture.ErrorsRule,
		fixture.HealthRule + limitedErrorsRule + fixture.MillionthRule,
	} {
		for config, members := range map[string][]fixture.Span{
			fixture.GroupBySession: {
				fixture.NewSessionSpan(1, "s", "long before"),
				fixture.NewSessionSpan(2, "s", "pending"),
				fixture.WithError(fixture.NewSessionSpan(3, "s", "failed")),
				fixture.NewSessionSpan(4, "s", "after"),
				fixture.NewSessionSpan(5, "s", "ping"),
				fixture.NewSessionSpan(6, "other", "other"),
			},
			fixture.FollowLinks: {
				fixture.NewLinkedSpan(1, "long before"),
				fixture.NewLinkedSpan(2, "pending", 1),
				fixture.WithError(fixture.NewLinkedSpan(3, "failed", 2)),
				fixture.NewLinkedSpan(4, "after", 3),
				fixture.NewLinkedSpan(5, "ping", 4),
				fixture.NewLinkedSpan(6, "other", 7),
			},
		} {
			fixtures.Run(t, config+"rules:\n"+rules, func(t *testing.T, f *fixture.Fixture) {
				for i, wait := range []int{30, 19, 60, 0, 0, 30} {
					f.Send(members[i])
					fixture.AdvanceTime(time.Duration(wait) * time.Second)
				}
				assert.Equal(t, []string{"after", "failed", "pending"}, f.ExportedNames(), config+rules)
				for _, span := range f.ExportedSpans() {
					assert.Equal(t, "errors", fixture.GetAnnotation(span, "rule"))
					assert.InDelta(t, 1, fixture.ParseProbability(t, span), 0)
				}
			})
		}
	}
}

func TestGroups_ErrorAppliesBeforeOrAfterGroupKey(t *testing.T) {
	for config, members := range map[string][]fixture.Span{
		fixture.GroupBySession: {
			fixture.NewSessionSpan(1, "s", "pending"),
			fixture.NewSessionSpan(2, "s", "root"),
			fixture.NewSessionSpan(3, "s", "after"),
		},
		fixture.FollowLinks: {fixture.NewLinkedSpan(1, "pending"), fixture.NewLinkedSpan(2, "root", 1), fixture.NewLinkedSpan(3, "after", 2)},
	} {
		failed := fixture.Span{TraceID: fixture.RandomID(2), Name: "failed", Failed: true}
		fixtures.Run(t, config+fixture.KeepErrors+fixture.MillionthRule, func(t *testing.T, f *fixture.Fixture) {
			f.Send(members[0], failed)
			fixture.AdvanceTime(5 * time.Second) // The failed span is now exported, before its group key arrives.
			f.Send(members[1])
			fixture.AdvanceTime(fixture.AfterDelay)
			assert.Equal(t, []string{"failed", "pending", "root"}, f.ExportedNames(), config)
		})
		fixtures.Run(t, config+fixture.KeepErrors+fixture.MillionthRule, func(t *testing.T, f *fixture.Fixture) {
			for _, span := range []fixture.Span{members[1], failed, members[2]} {
				f.Send(span)
				fixture.AdvanceTime(fixture.AfterDelay)
			}
			assert.Equal(t, []string{"after", "failed"}, f.ExportedNames(), config)
		})
	}
}

func TestGroups_ErrorKeepsLinkChainInAnyArrivalOrder(t *testing.T) {
	for _, chain := range [][]fixture.Span{
		{fixture.NewLinkedSpan(1, "a"), fixture.NewLinkedSpan(2, "b", 1), fixture.WithError(fixture.NewLinkedSpan(3, "c", 2))},
		{fixture.NewSessionSpan(1, "s", "a"), fixture.NewSessionSpan(2, "s", "b"), fixture.WithError(fixture.NewLinkedSpan(3, "c", 2))},
	} {
		for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
			config := fixture.GroupBySession + fixture.FollowLinks + "rules:\n" + fixture.ErrorsRule + fixture.MillionthRule
			fixtures.Run(t, config, func(t *testing.T, f *fixture.Fixture) {
				for _, i := range order {
					f.Send(chain[i])
					fixture.AdvanceTime(4 * time.Second)
				}
				fixture.AdvanceTime(fixture.AfterDelay)
				assert.Equal(t, []string{"a", "b", "c"}, f.ExportedNames(), order)
			})
		}
	}
}

func TestGroups_IgnoreEmptyValue(t *testing.T) {
	fixtures.Run(t, fixture.GroupBySession+fixture.KeepErrors+fixture.MillionthRule, func(t *testing.T, f *fixture.Fixture) {
		child := fixture.NewSessionSpan(4, "", "child")
		child.Root = false
		f.Send(
			fixture.WithError(fixture.NewSessionSpan(1, "", "failed ungrouped")),
			fixture.NewSessionSpan(2, "", "unrelated"),
			fixture.WithError(fixture.NewSessionSpan(3, "s", "failed")),
			fixture.NewSessionSpan(4, "s", "root"),
			child,
		)
		fixture.AdvanceTime(fixture.AfterDelay)
		assert.Equal(t, []string{"child", "failed", "failed ungrouped", "root"}, f.ExportedNames())
	})
}

func TestGroups_FollowAtMostMaxLinks(t *testing.T) {
	fixtures.Run(t, fixture.FollowLinks+fixture.KeepErrors+fixture.MillionthRule, func(t *testing.T, f *fixture.Fixture) {
		var producers []int
		for n := range 1000 {
			producers = append(producers, n)
			f.Send(fixture.NewLinkedSpan(n, "producer"))
		}
		before := f.ReadCount("buffer_bytes")
		batch := fixture.WithError(fixture.NewLinkedSpan(5000, "batch", producers...))
		f.Send(batch)
		encoded := new(ptrace.ProtoMarshaler).TracesSize(fixture.NewTraces(batch))
		assert.Less(t, f.ReadCount("buffer_bytes")-before, encoded+4000, "the summary's size is bounded")
		fixture.AdvanceTime(fixture.AfterDelay)
		assert.Equal(t, append([]string{"batch"}, slices.Repeat([]string{"producer"}, group.MaxLinks)...), f.ExportedNames())
		assert.LessOrEqual(t, f.ReadCount("groups"), group.MaxLinks+1)
	})
}

func TestGroups_MutuallyLinkedTracesShareDecision(t *testing.T) {
	fixtures.Run(t, fixture.FollowLinks+"rules:\n"+adaptiveRule, func(t *testing.T, f *fixture.Fixture) {
		for n := 0; n < 300; n += 3 {
			f.Send(fixture.NewLinkedSpan(n, "a", n+1), fixture.NewLinkedSpan(n+1, "b", n), fixture.NewLinkedSpan(n+2, "c", n+1))
			fixture.AdvanceTime(time.Second)
		}
		fixture.AdvanceTime(fixture.AfterDelay)
		assert.Positive(t, fixture.AssertCompleteGroups(t, 3, f.ExportedSpans()))
	})
}

func TestGroups_ErrorKeepsLinkChainOnlyForGroupLifetime(t *testing.T) {
	fixtures.Run(t, fixture.FollowLinks+fixture.KeepErrors+fixture.MillionthRule, func(t *testing.T, f *fixture.Fixture) {
		f.Send(fixture.WithError(fixture.NewLinkedSpan(0, "run")))
		for n := range 60 {
			fixture.AdvanceTime(time.Minute)
			f.Send(fixture.NewLinkedSpan(n+1, "run", n))
		}
		assert.InDelta(t, group.Lifetime.Minutes(), len(f.ExportedSpans()), 2)
	})
}

// listPairGenerators maps each grouping setting to a function that returns the two members of group n.
func listPairGenerators() map[string]func(n int) [2]fixture.Span {
	return map[string]func(int) [2]fixture.Span{
		fixture.GroupBySession: func(n int) [2]fixture.Span {
			return [2]fixture.Span{fixture.NewSessionSpan(2*n, fmt.Sprint(n), "first"), fixture.NewSessionSpan(2*n+1, fmt.Sprint(n), "second")}
		},
		fixture.FollowLinks: func(n int) [2]fixture.Span {
			return [2]fixture.Span{fixture.NewLinkedSpan(2*n, "first"), fixture.NewLinkedSpan(2*n+1, "second", 2*n)}
		},
	}
}

// formatRulesAtRate returns rules that differ only in percentage, so a second threshold within a group is detectable.
func formatRulesAtRate(percentage int) string {
	return fmt.Sprintf("rules:\n%s  - {name: rest, sampler: {type: probabilistic, sampling_percentage: %d}}\n", fixture.ErrorsRule, percentage)
}

// sendOneMemberPerGroup sends the member at memberIndex of each of 100 groups. Member 0 of every tenth group fails.
func sendOneMemberPerGroup(f *fixture.Fixture, pair func(int) [2]fixture.Span, memberIndex int) {
	for n := range 100 {
		span := pair(n)[memberIndex]
		span.Failed = memberIndex == 0 && n%10 == 0
		f.Send(span)
	}
}

func TestGroups_PersistAcrossRestart(t *testing.T) {
	for config, pair := range listPairGenerators() {
		synctest.Test(t, func(t *testing.T) {
			f, store := fixtures.NewWithStorage(t, config+formatRulesAtRate(50), nil)
			sendOneMemberPerGroup(f.Start(), pair, 0)
			fixture.AdvanceTime(fixture.AfterDelay)
			restarted, _ := fixtures.NewWithStorage(t, config+formatRulesAtRate(5), store.Snapshot())
			sendOneMemberPerGroup(restarted.Start(), pair, 1)
			fixture.AdvanceTime(fixture.AfterDelay)
			assert.InDelta(t, 55, fixture.AssertCompleteGroups(t, 2, append(f.ExportedSpans(), restarted.ExportedSpans()...)), 15, config)
		})
	}
}

func TestGroups_EarlyDecisionKeepsGroupAfterRestart(t *testing.T) {
	const config = fixture.GroupBySession + fixture.FollowLinks + "rules:\n" + fixture.ErrorsRule + fixture.MillionthRule
	failed := fixture.Span{TraceID: fixture.RandomID(3), Name: "failed", Failed: true}
	for _, exports := range [][]fixture.Span{
		{fixture.WithError(fixture.NewLinkedSpan(3, "c", 2)), fixture.NewLinkedSpan(1, "a"), fixture.NewLinkedSpan(2, "b", 1)},
		{failed, fixture.NewLinkedSpan(3, "c", 2), fixture.NewLinkedSpan(1, "a"), fixture.NewLinkedSpan(2, "b", 1)},
		{failed, fixture.NewSessionSpan(1, "s", "a"), fixture.NewSessionSpan(2, "s", "b"), fixture.NewSessionSpan(3, "s", "c")},
	} {
		synctest.Test(t, func(t *testing.T) {
			f, store := fixtures.NewWithStorage(t, config, nil)
			f.Start()
			for _, span := range exports {
				f.Send(span)
				fixture.AdvanceTime(4 * time.Second)
			}
			restarted, _ := fixtures.NewWithStorage(t, config, store.Snapshot())
			restarted.Start()
			fixture.AdvanceTime(fixture.AfterDelay)
			assert.Subset(t, restarted.ExportedNames(), []string{"a", "b"})
		})
	}
}

func TestGroups_AreSharedAcrossFleet(t *testing.T) {
	t.Parallel()
	for config, pair := range listPairGenerators() {
		server, members := startFleet(t, noDelay+config+formatRulesAtRate(50), noDelay+config+formatRulesAtRate(5))
		for memberIndex, member := range members {
			sendOneMemberPerGroup(member, pair, memberIndex)
			waitUntilDrained(t, member)
		}
		assert.InDelta(t, 55, fixture.AssertCompleteGroups(t, 2, append(members[0].ExportedSpans(), members[1].ExportedSpans()...)), 15, config)

		// A failure on one member keeps a trace that is pending on another.
		late := pair(1000)
		late[0].Root = false
		members[0].Sink.Reset()
		sendAndWaitForStore(server, members[0], late[0])
		members[1].Send(fixture.WithError(late[1]))
		waitUntilDrained(t, members[1])
		members[0].Send(fixture.Span{TraceID: late[0].TraceID, Root: true})
		waitUntilDrained(t, members[0])
		require.Len(t, members[0].ExportedSpans(), 2, config)
		assert.Equal(t, "errors", fixture.GetAnnotation(members[0].ExportedSpans()[0], "rule"))
	}
}

func TestGroups_ErrorAppliesWhenGroupKeyIsOnAnotherMember(t *testing.T) {
	t.Parallel()
	for config, pair := range listPairGenerators() {
		// The budget delays the decision on the failed trace, so it is decided after the group's first trace.
		config += "decision_delay: 100ms\nbudget: {throughput: 1000}\nrules:\n" + fixture.ErrorsRule + fixture.MillionthRule
		_, members := startFleet(t, config, config)
		first := pair(0)[0]
		second := pair(0)[1]
		first.Root = false
		second.Root = false
		members[1].Send(fixture.Span{TraceID: second.TraceID, Name: "failed", Failed: true})
		members[0].Send(first, second)
		require.Eventually(t, func() bool { return members[1].ReadCount("groups") > strings.Count(config, fixture.FollowLinks) },
			20*time.Second, 20*time.Millisecond, config)
		members[0].Send(fixture.Span{TraceID: first.TraceID, Root: true, Name: "root"})
		require.Eventually(t, func() bool { return slices.Contains(members[0].ExportedNames(), "root") }, 20*time.Second, 20*time.Millisecond,
			config)
	}
}

func TestGroupsSimulation_TableIsBounded(t *testing.T) {
	fixtures.Run(t, fixture.GroupBySession+"num_traces: 200000\n"+fixture.KeepTenth, func(t *testing.T, f *fixture.Fixture) {
		td := fixture.NewTraces(slices.Repeat([]fixture.Span{fixture.NewSessionSpan(0, "", "")}, 1000)...)
		for n := 0; n < group.MaxGroups+2000; {
			for _, span := range fixture.ListSpans(td) {
				n++
				span.SetTraceID(pcommon.TraceID{byte(n), byte(n >> 8), byte(n >> 16)})
				span.Attributes().PutInt("session.id", int64(n))
			}
			require.NoError(t, f.Processor.ConsumeTraces(t.Context(), td))
		}
		fixture.AdvanceTime(fixture.AfterDelay) // All traces are decided in one cycle.
		assert.Equal(t, group.MaxGroups, f.ReadCount("groups"))
		assert.InEpsilon(t, group.MaxGroups/10, f.Sink.SpanCount(), 0.06)
	})
}
