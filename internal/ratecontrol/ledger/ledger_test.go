package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var (
	testTime   = time.Date(2028, time.February, 29, 13, 30, 0, 0, time.UTC)
	errTimeout = errors.New("timeout")
)

// fakeStore is a LocalStore and a SharedStore.
type fakeStore struct {
	data []byte
	// isDown fails each call, and losesReplies fails a swap after applying it.
	isDown, losesReplies bool
	// beforeSwap, if set, runs once between a load and its swap.
	beforeSwap func()
}

func (s *fakeStore) Save(_ context.Context, data []byte) error {
	s.data = data
	return nil
}

func (s *fakeStore) LoadLedger(context.Context) ([]byte, error) {
	if s.isDown {
		return nil, errTimeout
	}
	return s.data, nil
}

func (s *fakeStore) SwapLedger(_ context.Context, previous, next []byte) (bool, error) {
	if interleave := s.beforeSwap; interleave != nil {
		s.beforeSwap = nil
		interleave()
	}
	if !bytes.Equal(s.data, previous) {
		return false, nil
	}
	s.data = next
	if s.losesReplies {
		return false, errTimeout
	}
	return true, nil
}

func restoreView(t require.TestingT, now time.Time, data []byte) View {
	view := New().OpenView(now, "bytes")
	require.NoError(t, view.ledger.Restore(now, data))
	return view
}

func TestSync_CountsEachIncrementOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shared := &fakeStore{}
		storages := []*fakeStore{{}, {}, {}}
		views := make([]View, len(storages))
		for i := range views {
			views[i] = restoreView(t, testTime, nil)
		}
		syncMember := func(index int) error {
			return views[index].ledger.Sync(context.Background(), testTime, storages[index], shared)
		}
		syncAll := func() {
			*shared = fakeStore{data: shared.data}
			for index := range 2 * len(views) {
				require.NoError(t, syncMember(index%len(views)))
			}
		}
		var expected float64
		drawMember := func(t *rapid.T) int { return rapid.IntRange(0, len(views)-1).Draw(t, "member") }
		t.Repeat(map[string]func(*rapid.T){
			"record": func(t *rapid.T) {
				view := views[drawMember(t)]
				view.RecordDemand(testTime, "default", 2)
				view.RecordSpending(testTime, "default", 1, map[string]float64{"team \xff": 1})
				expected++
			},
			"sync": func(t *rapid.T) { _ = syncMember(drawMember(t)) },
			"sync with a conflict": func(t *rapid.T) {
				index := drawMember(t)
				shared.beforeSwap = func() { _ = syncMember((index + 1) % len(views)) }
				_ = syncMember(index)
				shared.beforeSwap = nil
			},
			"change the store's state": func(t *rapid.T) {
				shared.isDown = rapid.Bool().Draw(t, "isDown")
				shared.losesReplies = rapid.Bool().Draw(t, "losesReplies")
			},
			"crash after a sync": func(t *rapid.T) {
				index := drawMember(t)
				_ = syncMember(index)
				views[index] = restoreView(t, testTime, storages[index].data)
			},
			"lose the store's data": func(t *rapid.T) {
				older := shared.data
				syncAll()
				shared.data = rapid.SampledFrom([][]byte{nil, older, []byte("corrupt")}).Draw(t, "data")
			},
		})
		syncAll()
		for _, view := range views {
			for _, period := range []Period{Hour, Day, Month} {
				assert.InDelta(t, expected, view.ReadSpent(period, testTime), 0)
			}
			assert.InDelta(t, expected, view.ReadBreakdown(Day, testTime).ByRuleAndShare["default"]["team \uFFFD"], 0)
		}
	})
}

func TestSync_LeavesNewerFormatUnchanged(t *testing.T) {
	shared := &fakeStore{data: []byte(`{"version":2,"totals":"another layout"}`)}
	require.ErrorContains(t, New().Sync(t.Context(), testTime, nil, shared), "format version 2")
	assert.Contains(t, string(shared.data), "another layout")
}

func TestSync_BoundsDocument(t *testing.T) {
	view := restoreView(t, testTime, nil)
	now := testTime
	for hour := range 100 * 24 {
		now = testTime.Add(time.Duration(hour) * time.Hour)
		view.RecordDemand(now, "default", 1)
		view.RecordSpending(now, "default", 1, nil)
	}
	for share := range 3 * maxShareCount {
		view.RecordSpending(now, "default", 0, map[string]float64{strconv.Itoa(share): float64(share)})
	}
	require.NoError(t, view.ledger.Sync(t.Context(), now, nil, nil))

	assert.Less(t, len(view.ledger.state.Totals), 2*maxShareCount+40*24+20)
	shares := view.ReadBreakdown(Month, now).ByRuleAndShare["default"]
	assert.Len(t, shares, maxShareCount)
	assert.Contains(t, shares, strconv.Itoa(3*maxShareCount-1))
	assert.InDelta(t, 1, view.ReadDemand(now, "default")[0], 0)
	assert.InDelta(t, 1, view.ReadSpent(Hour, now.Add(-31*24*time.Hour)), 0)
}

func TestSync_KeepsSpentVolumeWhenClockJumpsAheadAndBack(t *testing.T) {
	for period, jumpedTime := range map[Period]time.Time{Day: testTime.AddDate(0, 0, 20), Month: testTime.AddDate(10, 0, 0)} {
		view := restoreView(t, testTime, nil)
		view.RecordDemand(testTime, "default", 9)
		view.RecordSpending(testTime, "default", 7, nil)
		local := &fakeStore{}
		for _, now := range []time.Time{testTime, jumpedTime, jumpedTime} {
			view.RecordDemand(now, "default", 1)
			view.RecordSpending(now, "default", 0, nil)
			require.NoError(t, view.ledger.Sync(t.Context(), now, local, nil))
		}
		assert.InDelta(t, 7, view.ReadSpent(period, testTime), 0, period)
		assert.InDelta(t, 7, restoreView(t, testTime, local.data).ReadSpent(period, testTime), 0, "%s, after a restart", period)
	}
}

func TestPeriod_FollowsCalendarInUTC(t *testing.T) {
	local := time.Date(2028, time.March, 1, 3, 30, 0, 0, time.FixedZone("", 5*3600+1800))
	for period, expected := range map[Period][2]string{
		Hour:  {"2028-02-29 22:00:00", "2028-02-29 23:00:00"},
		Day:   {"2028-02-29 00:00:00", "2028-03-01 00:00:00"},
		Month: {"2028-02-01 00:00:00", "2028-03-01 00:00:00"},
	} {
		assert.Equal(t, expected, [2]string{period.Start(local).Format(time.DateTime), period.End(local).Format(time.DateTime)})
	}
}

func readSample(t require.TestingT) []byte {
	data, err := os.ReadFile("../../../testdata/budget-v1.json")
	require.NoError(t, err)
	return data
}

// Every release must read this sample. Never regenerate it.
func TestRestore_ReadsVersion1(t *testing.T) {
	view := restoreView(t, testTime, readSample(t))
	assert.Equal(t, testTime.Add(-2*time.Hour), view.Since())
	// The totals have 100. The batch of 20 and the unsent 3 stand for two members.
	assert.InDelta(t, 146, view.ReadSpent(Month, testTime), 0)
	require.NoError(t, view.ledger.Sync(t.Context(), testTime, nil, nil))
	expected := Breakdown{
		ByRule:         map[string]float64{"default": 120, "errors": 3},
		ByRuleAndShare: map[string]map[string]float64{"default": {"payments": 70, "search": 50}},
	}
	assert.Equal(t, expected, view.ReadBreakdown(Day, testTime))
	demand := view.ReadDemand(testTime, "default")
	assert.Equal(t, []float64{0, 1000, 200}, demand[len(demand)-3:])
}

func TestRestore_ForgetsStartOfExpiredHistory(t *testing.T) {
	local := &fakeStore{}
	view := restoreView(t, testTime, readSample(t))
	require.NoError(t, view.ledger.Sync(t.Context(), testTime, local, nil))
	later := testTime.AddDate(0, 2, 0)
	view = restoreView(t, later, local.data)
	assert.Equal(t, later, view.Since())

	// After the clock is corrected, the start and the spending must still describe the same time.
	view.RecordDemand(testTime, "default", 9)
	view.RecordSpending(testTime, "default", 7, nil)
	assert.Equal(t, testTime, view.Since())
	assert.InDelta(t, 7, view.ReadSpent(Month, testTime), 0)
}

func FuzzRestore(f *testing.F) {
	f.Add(readSample(f))
	f.Add([]byte(`{"version":1,"totals":null,"since":null,"batch":{"sequence":1},"member_count":-3}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		view := New().OpenView(testTime, "bytes")
		if view.ledger.Restore(testTime, data) != nil {
			return
		}
		view.RecordDemand(testTime, "default", 1)
		view.RecordSpending(testTime, "default", 1, nil)
		local := &fakeStore{}
		require.NoError(t, view.ledger.Sync(t.Context(), testTime, local, &fakeStore{}))
		assert.True(t, json.Valid(local.data))
		assert.GreaterOrEqual(t, view.ReadSpent(Day, testTime), 1.0)
	})
}
