package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
)

var firstSeed = flag.Uint64("seed", 1, "first seed for the features, traffic and faults of the fault tests")

func TestFaultInjection_LosesNoAcknowledgedData(t *testing.T) {
	t.Parallel()
	runFaultTests(t, 2, 4, 600*time.Millisecond)
}

// runFaultTests runs one parallel subtest for each of seedCount seeds. Receiver tests use the next seedCount seeds,
// so that they cover different scenarios.
func runFaultTests(t *testing.T, seedCount uint64, minKills int, maxPause time.Duration) {
	first := *firstSeed
	if strings.HasPrefix(t.Name(), "TestReceiver") {
		first += seedCount
	}
	for n := range seedCount {
		t.Run(fmt.Sprint(first+n), func(t *testing.T) {
			t.Parallel()
			f := startFaultTest(t, newFaultScenario(first+n))
			f.injectFaults(minKills, maxPause)
			f.stopAndVerify()
		})
	}
}

// faultTest runs production.yaml under load, and injects faults into the Collector and its backend.
type faultTest struct {
	*fixture
	faultScenario
	t *testing.T
	// members has the embedded fixture and, in a fleet, a second member that gets no faults.
	members   []*fixture
	clients   []*loadClient
	random    *rand.Rand
	ledger    ledger
	stepCount atomic.Int64
	// stopLoad stops the clients and the transient faults of the backend.
	stopLoad func()

	// runNumber is incremented for each start and reload.
	runNumber int
	killCount int
	// killedRuns is the set of run numbers that SIGKILL may have ended.
	killedRuns map[int]bool
	// hadFullDisk is true if writes have failed since the last start.
	hadFullDisk bool
}

func startFaultTest(t *testing.T, s faultScenario) *faultTest {
	f := &faultTest{fixture: newFixture(t), faultScenario: s, t: t, random: rand.New(rand.NewPCG(s.seed, 0)), killedRuns: map[int]bool{}}
	t.Logf("%+v", s)
	f.sink.SetLatency(s.Latency)
	f.prepareNextRun()
	documents := append([]string{readExample(t, "production.yaml")}, s.buildOverlays(t)...)
	f.members = []*fixture{f.start(documents...)}
	if s.Fleet {
		other := newFixture(t)
		other.env = append(other.env, "OTLP_BACKEND="+f.sink.Endpoint)
		writeFile(t, other.resolvePath("run.txt"), fmt.Sprint("run ", secondMemberRun))
		writeFile(t, other.resolvePath("rules.yaml"), s.buildRules(lowPercentage))
		f.members = append(f.members, other.start(documents...))
	}

	var wg sync.WaitGroup
	stop := make(chan struct{})
	f.stopLoad = sync.OnceFunc(func() {
		close(stop)
		wg.Wait()
	})
	t.Cleanup(f.stopLoad)
	for i, protocol := range []string{"grpc", "http"} {
		c := &loadClient{
			spanBuilder:   newSpanBuilder(s.seed<<8 + uint64(i)),
			faultScenario: s,
			ledger:        &f.ledger,
			stepCount:     &f.stepCount,
			plan:          map[int][]plannedSpan{},
		}
		if s.Tenants {
			c.tenant = protocol
		}
		for _, member := range f.members {
			c.senders = append(c.senders, member.selectSender(protocol))
		}
		f.clients = append(f.clients, c)
		wg.Go(func() { assert.NoError(t, c.run(t.Context(), stop)) })
	}
	for i := range uint64(2) {
		endpoint := f.members[int(i)%len(f.members)].StatusEndpoint
		wg.Go(func() { f.requestRestores(endpoint, rand.New(rand.NewPCG(s.seed, 4+i)), stop) })
	}
	wg.Go(func() { s.injectSinkFaults(f.sink, stop) })
	return f
}

func randomDuration(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}

// injectFaults injects every kind of fault in random order, and repeats until the Collector has been killed at
// least minKills times.
func (f *faultTest) injectFaults(minKills int, maxPause time.Duration) {
	faults := []func(){
		f.injectKill, f.killAndCorruptArchive, f.injectFullDisk, f.injectReload, f.injectRestart, f.injectProcessPause,
		func() { f.killAfterSignal(syscall.SIGTERM) },
		func() { f.killAfterSignal(syscall.SIGHUP) },
	}
	for f.killCount < minKills {
		for _, i := range f.random.Perm(len(faults)) {
			steps := f.stepCount.Load()
			f.waitUntil("traffic to flow", func() bool { return f.stepCount.Load() > steps+2 })
			time.Sleep(randomDuration(f.random, maxPause))
			faults[i]()
		}
	}
}

// prepareNextRun writes the run number and randomly selected rules for the next start or reload.
func (f *faultTest) prepareNextRun() {
	f.runNumber++
	writeFile(f.t, f.resolvePath("run.txt"), fmt.Sprint("run ", f.runNumber))
	writeFile(f.t, f.resolvePath("rules.yaml"), f.buildRules([]int{lowPercentage, highPercentage}[f.random.IntN(2)]))
}

func (f *faultTest) injectKill() {
	f.Kill()
	f.killCount++
	f.killedRuns[f.runNumber] = true
	f.checkLogAndRestart()
}

// killAfterSignal kills the Collector during the shutdown (SIGTERM) or the reload and recovery (SIGHUP) that signal
// starts.
func (f *faultTest) killAfterSignal(signal os.Signal) {
	f.killedRuns[f.runNumber] = true
	f.prepareNextRun()
	require.NoError(f.t, f.Signal(signal))
	time.Sleep(randomDuration(f.random, 60*time.Millisecond))
	f.injectKill()
}

func (f *faultTest) injectRestart() {
	require.NoError(f.t, f.Stop())
	f.checkLogAndRestart()
}

func (f *faultTest) checkLogAndRestart() {
	// The word boundary excludes the field name if_bbolt_panics, which every start logs.
	require.NotRegexp(f.t, `Corrupt records|\bpanic`, f.Log())
	if !f.hadFullDisk {
		require.NotRegexp(f.t, `Cannot write to (storage|the archive)`, f.Log())
	}
	f.hadFullDisk = false
	f.prepareNextRun()
	require.NoError(f.t, f.Restart())
}

func (f *faultTest) injectReload() {
	f.prepareNextRun()
	require.NoError(f.t, f.Reload())
}

func (f *faultTest) injectProcessPause() {
	require.NoError(f.t, f.Signal(syscall.SIGSTOP))
	time.Sleep(randomDuration(f.random, time.Second))
	require.NoError(f.t, f.Signal(syscall.SIGCONT))
}

func (f *faultTest) stopAndVerify() {
	f.stopLoad()
	// Recovered records are exported only after their client sends its credential again.
	for _, c := range f.clients {
		c.addRootWithID(pcommon.TraceID{15: 1}, "dropped")
		f.sendWith(c.senders[0], c.takeBatch(), c.buildHeader())
	}
	for _, member := range f.members {
		member.pollUntil("an empty buffer", func() bool {
			// An invalid span is discarded only while the backend accepts other spans of its tenant.
			if f.InvalidSpans && member.readMetric("spans_undelivered") > 0 {
				for _, c := range f.clients {
					c.sendValidErrorTrace(f.t.Context())
				}
			}
			return member.readMetric("buffer_bytes") == 0
		})
	}
	for _, member := range f.members {
		require.NoError(f.t, member.Stop())
	}
	f.t.Logf("%d kills", f.killCount)
	f.ledger.verifyDeliveries(f.t, f.sink.TakeRequests(), f.killedRuns)
}
