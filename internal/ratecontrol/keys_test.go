package ratecontrol

import (
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const testPeriod = 15 * time.Second

func newKeyedSampler(t *testing.T, maxKeys int) *Sampler {
	config := percentageConfig(10)
	config.Fingerprints.MaxKeys = maxKeys
	sampler := NewSampler(config, nil)
	t.Cleanup(sampler.Stop)
	return sampler
}

// assignKeys assigns one trace of each fingerprint, at a time since epoch.
func assignKeys(sampler *Sampler, at time.Duration, spans int64, fingerprints ...string) {
	traces := newTraces(len(fingerprints), spans)
	for i, fingerprint := range fingerprints {
		traces[i].Fingerprint = fingerprint
	}
	sampler.Assign(epoch.Add(at), traces, Backlog{})
	sampler.WaitForRates()
}

func listTracked(sampler *Sampler) (fingerprints []string) {
	for _, k := range sampler.keys.entries {
		if k.isLocal {
			fingerprints = append(fingerprints, k.fingerprint)
		}
	}
	return fingerprints
}

func weightOf(sampler *Sampler, fingerprint string) float64 {
	return sampler.keys.find(Hash(fingerprint)).weight
}

func TestKeyTable_AdmitsFingerprintOnSecondTrace(t *testing.T) {
	sampler := newKeyedSampler(t, 10)
	assignKeys(sampler, 0, 1, "a", "b", "")
	sampler.Charge(epoch, Trace{Fingerprint: "b", Size: Size{Spans: 1}, Upstream: 1, Probability: 1})
	assignKeys(sampler, time.Minute, 1, "a", "")
	assert.Equal(t, []string{"a", ""}, listTracked(sampler))
}

func TestKeyTable_ExpiresIdleKeyEarlyOnlyWhenFull(t *testing.T) {
	sampler := newKeyedSampler(t, 2)
	assignKeys(sampler, 0, 1, "idle", "idle", "active", "active")
	assignKeys(sampler, time.Minute, 1, "active", "new", "new")
	assert.Equal(t, []string{"idle", "active"}, listTracked(sampler))
	assignKeys(sampler, time.Minute+time.Second, 1, "new")
	assert.Equal(t, []string{"active", "new"}, listTracked(sampler))
	assignKeys(sampler, time.Hour, 1, "unique")
	assert.Empty(t, listTracked(sampler))
}

func TestKeyTable_IsBoundedUnderChurn(t *testing.T) {
	const maxKeys = 20
	sampler := newKeyedSampler(t, maxKeys)
	for i := range 4 * minSeenOnce {
		assignKeys(sampler, time.Duration(i)*20*time.Millisecond, 1, strconv.Itoa(i), strconv.Itoa(i))
	}
	assert.LessOrEqual(t, len(sampler.keys.entries), maxKeys+1)
	assert.LessOrEqual(t, len(sampler.keys.seenOnce), minSeenOnce)
	classCount := len(sampler.controllers[0].estimate.shares.classes.byHash)
	assert.LessOrEqual(t, classCount, maxKeys*int(2*maxInterval/seconds(testPeriod.Seconds())+1))
}

func TestKeyTable_FloorAccruesEvenlyAndIsSharedByBatch(t *testing.T) {
	table := newKeyTable(percentageConfig(10).Fingerprints)
	takeFloor := func(at time.Duration, traceCount int) float64 {
		var k *key
		for range traceCount {
			k = table.observe(epoch.Add(at), "a")
		}
		return table.takeFloor(epoch.Add(at), k)
	}
	assert.Zero(t, takeFloor(0, 1), "an untracked fingerprint")
	assert.InDelta(t, 1, takeFloor(0, 1), 0)
	assert.InDelta(t, refillMargin/3/2, takeFloor(testPeriod/3, 2), 1e-9)
	assert.InDelta(t, 1, takeFloor(5*testPeriod, 2), 0)
}

func TestKeyTable_PublishesLargestKeysAndWholeVolume(t *testing.T) {
	const keyCount = maxDemandKeys + 100
	sampler := newKeyedSampler(t, 0)
	for i := range keyCount {
		assignKeys(sampler, 0, int64(i+1), strconv.Itoa(i), strconv.Itoa(i))
	}
	keys := sampler.Demand(epoch).Keys
	require.Len(t, keys, maxDemandKeys)
	assert.True(t, slices.ContainsFunc(keys, func(k KeyDemand) bool { return k.Hash == Hash(strconv.Itoa(keyCount-1)) }))
	var total float64
	for _, k := range keys {
		total += float64(k.Size)
	}
	assert.InEpsilon(t, keyCount*(keyCount+1), total, 1e-6)
}

func TestShareTable_BoundsSharesAndClasses(t *testing.T) {
	sampler := NewSampler(withShares(emaConfig(100)), nil)
	traces := newTraces(3*maxClasses, 1)
	for i := range traces {
		traces[i].ShareValue = strconv.Itoa(i % (2*MaxShares + 1))
		traces[i].Fingerprint = strconv.Itoa(i % 100)
	}
	sampler.Assign(epoch, traces, Backlog{})
	table := &sampler.ceiling.estimate.shares
	assert.Len(t, table.shares.entries, MaxShares+1)
	assert.LessOrEqual(t, len(table.classes.byHash), maxClasses+MaxShares+1)
	assert.InEpsilon(t, 100, sumKeptSpans(traces), 1e-6)

	sampler.Assign(epoch.Add(time.Minute), traces[:1], Backlog{})
	sampler.Stop()
	assert.Len(t, table.shares.entries, 2)
	assert.Len(t, table.classes.byHash, 1)
}

func TestWeights_AreLearnedFromWholeFleet(t *testing.T) {
	local := newKeyedSampler(t, 10)
	remote := newKeyedSampler(t, 10)
	for at := time.Duration(0); at < 2*testPeriod; at += time.Second {
		assignKeys(local, at, 100, "a", "b")
		assignKeys(remote, at, 10_000, "b", "c")
		local.SetPeers(epoch.Add(at), []Demand{remote.Demand(epoch.Add(at))})
	}
	assert.Greater(t, weightOf(local, "a"), 5*weightOf(local, "b"))
	assert.Equal(t, []string{"a", "b"}, listTracked(local))
	assignKeys(local, 2*testPeriod, 1, "c")
	assert.Equal(t, []string{"a", "b", "c"}, listTracked(local), "a peer has seen the fingerprint before")
}

func TestWeights_FollowConfiguredHistory(t *testing.T) {
	for name, tt := range map[string]struct {
		config        FingerprintConfig
		keepsOldOrder bool
	}{
		"low weight":   {FingerprintConfig{Weight: 0.02}, true},
		"high weight":  {FingerprintConfig{Weight: 0.9}, false},
		"long window":  {FingerprintConfig{Lookback: time.Minute}, true},
		"short window": {FingerprintConfig{Lookback: 5 * time.Second}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tt.config.Interval = time.Second
				tt.config.InitialProbability = 1
				sampler := NewSampler(Config{GoalThroughput: 20, Fingerprints: &tt.config}, nil)
				defer sampler.Stop()
				frequent := "first"
				rare := "second"
				for second := range 40 {
					if second == 30 {
						frequent, rare = rare, frequent
					}
					assignKeys(sampler, time.Duration(second)*time.Second, 1000, frequent)
					assignKeys(sampler, time.Duration(second)*time.Second+time.Second/2, 10, rare)
				}
				assert.Equal(t, tt.keepsOldOrder, weightOf(sampler, "first") < weightOf(sampler, "second"))
			})
		})
	}
}

// No time passes in the bubble unless the test blocks, so a sampler that waited for the library would have its rates.
func TestWeights_AssignDoesNotWaitForLibrary(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sampler := NewSampler(percentageConfig(10), nil)
		traces := newTraces(1000, 1)
		traces[0].Fingerprint = "rare"
		for at := time.Duration(0); at < 3*testPeriod; at += time.Second {
			sampler.Assign(epoch.Add(at), traces, Backlog{})
		}
		assert.InDelta(t, weightOf(sampler, "key"), weightOf(sampler, "rare"), 0)
		time.Sleep(time.Second)
		assignKeys(sampler, 3*testPeriod, 1, "rare")
		assert.Less(t, weightOf(sampler, "key"), weightOf(sampler, "rare"))
		sampler.Stop()
	})
}

func TestLibrary_RatesDoNotDependOnTicker(t *testing.T) {
	counts := []float64{10, 1000, 100_000}
	for name, tt := range map[string]struct {
		library  library
		expected []int
	}{
		// A moving average gives the largest key what the others leave, 940 - 10 - 1000/3. A window gives each key a third.
		"percentage": {library{goalFraction: 0.01}, []int{1, 3, 150}},
		"throughput": {library{}, []int{1, 3, 168}},
		"windowed":   {library{windowed: true}, []int{1, 3, 319}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				assert.Equal(t, tt.expected, tt.library.computeRates(counts, 940))
				assert.Equal(t, tt.expected, tt.library.tryComputeRates(20*time.Millisecond, counts, 940))
			})
		})
	}
}
