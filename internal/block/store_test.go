package block

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/field"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

func packSpans(t require.TestingT, store *Store, names []string, groupIndexes []int32, groups []Group) []*Block {
	td := ptrace.NewTraces()
	spans := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for _, name := range names {
		span := spans.AppendEmpty()
		span.SetName(name)
		span.Status().SetMessage(strings.Repeat("padding ", 600))
	}
	payload, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
	require.NoError(t, err)
	blocks, err := store.Pack(Request{
		Origin:  Origin{Tenant: tenant.Policy{}.FromContext(context.Background())},
		Payload: payload, GroupIndexes: groupIndexes, Groups: groups, Results: newResultsForNames(names),
	})
	require.NoError(t, err)
	return blocks
}

// newResultsForNames returns condition results that differ between consecutive names.
func newResultsForNames(names []string) *ConditionResults {
	results := &ConditionResults{Conditions: []uint64{1, 2}}
	for _, name := range names {
		last := name[len(name)-1]
		results.Matches = append(results.Matches, last&1 != 0, last&2 != 0)
	}
	return results
}

func decodeSpanNames(t require.TestingT, payload []byte) (names []string) {
	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(payload)
	require.NoError(t, err)
	for _, resource := range td.ResourceSpans().All() {
		for _, span := range resource.ScopeSpans().At(0).Spans().All() {
			names = append(names, span.Name())
		}
	}
	return names
}

// The model holds a list of span names for each trace.
func TestStore_MatchesModel(t *testing.T) {
	const traceCount = 5
	rapid.Check(t, func(t *rapid.T) {
		var usedBytes atomic.Int64
		store := Store{OnUsageChange: func(_ Origin, bytes int64) { usedBytes.Add(bytes) }}
		var chains [traceCount]Chain
		var blocks []*Block
		model := map[int32][]string{}
		spanCount := 0
		releaseTrace := func(trace int32, keep bool) {
			var expected []string
			if keep {
				store.Take(chains[trace], int(trace))
				expected = model[trace]
			} else {
				store.Drop(chains[trace])
			}
			chains[trace] = Chain{}
			delete(model, trace)
			var actual wire.Builder
			for _, b := range store.ListModified() {
				require.NoError(t, b.ExtractRecords(func(tag int, r wire.Record) {
					require.EqualValues(t, trace, tag)
					actual.Add(r)
				}))
			}
			store.Sweep(time.Time{})
			require.ElementsMatch(t, expected, decodeSpanNames(t, actual.Finish()))
		}
		traceGenerator := rapid.Int32Range(0, traceCount-1)
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				groupIndexes := rapid.SliceOfN(traceGenerator, 0, 20).Draw(t, "batch")
				groups := make([]Group, traceCount)
				for i := range groups {
					groups[i].IsLikelyKept = rapid.Bool().Draw(t, "likely kept")
				}
				var names []string
				for _, trace := range groupIndexes {
					spanCount++
					names = append(names, fmt.Sprint(spanCount))
					model[trace] = append(model[trace], fmt.Sprint(spanCount))
				}
				added := packSpans(t, &store, names, groupIndexes, groups)
				store.Add(added)
				blocks = append(blocks, added...)
				for trace, group := range groups {
					chains[trace].Join(group.Chain)
				}
			},
			"release": func(t *rapid.T) { releaseTrace(traceGenerator.Draw(t, "trace"), rapid.Bool().Draw(t, "keep")) },
			"extract and join again": func(t *rapid.T) {
				trace := traceGenerator.Draw(t, "trace")
				matchRandomly := func(Origin) bool { return rapid.Bool().Draw(t, "match") }
				part, extractedCount := chains[trace].Extract(matchRandomly, rapid.Int64Range(0, 2000).Draw(t, "bytes"))
				rest, remainingCount := chains[trace].Extract(func(Origin) bool { return true }, math.MaxInt64)
				require.Len(t, model[trace], extractedCount+remainingCount)
				require.True(t, chains[trace].IsEmpty())
				part.Join(rest)
				chains[trace] = part
			},
			"compact": func(*rapid.T) { store.Compact(time.Time{}, true) },
		})
		var stored []string
		for _, b := range slices.DeleteFunc(blocks, (*Block).IsReleased) {
			payload, results, err := ReadUnreleased(field.NewReader(b.AppendStored(nil)), b.ReleasedSegments())
			require.NoError(t, err)
			require.Equal(t, newResultsForNames(decodeSpanNames(t, payload)), results)
			stored = append(stored, decodeSpanNames(t, payload)...)
		}
		require.ElementsMatch(t, slices.Concat(slices.Collect(maps.Values(model))...), stored)
		for trace := range int32(traceCount) {
			releaseTrace(trace, true)
		}
		require.Zero(t, usedBytes.Load())
	})
}
